"""Time `dlsm transfer` on a folder, and again after one paragraph was edited; see docs/speed.md.

second_run.py MODEL --to DOMAIN [--folder docs]

It works on a copy of the folder, with a cache of its own. The times are CPU seconds of the whole command.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from fairseq_dlsm.documents import read_document
from fairseq_dlsm.documents.passages import Passage


def seconds(command: list[str], work: Path) -> float:
    before = os.times()
    subprocess.run(command, env=os.environ | {"DLSM_CACHE": str(work / "cache"), "OMP_NUM_THREADS": "1"}, check=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def edit_one_paragraph(page: Path) -> None:
    """Add a sentence to the page's first paragraph."""
    first = next(piece for piece in read_document(page).pieces() if isinstance(piece, Passage))
    edited = f"{first.raw} You really don't have to tell me that you are tired."
    page.write_text(page.read_text(encoding="utf-8").replace(first.raw, edited, 1), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--to", required=True)
    parser.add_argument("--folder", type=Path, default=Path(__file__).parents[1] / "docs")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        docs = shutil.copytree(args.folder, work / "docs")
        command = [sys.executable, "-m", "fairseq_dlsm", "transfer", args.model, "--cpu", "--to", args.to]
        command += [str(docs), "--out", str(work / "new")]
        first, unedited = seconds(command, work), seconds(command, work)
        edit_one_paragraph(min(docs.rglob("*.md")))
        edited = seconds(command, work)
    figures = {"first_seconds": first, "unedited": unedited / first, "one_edit": edited / first}
    print(json.dumps({name: round(value, 3) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
