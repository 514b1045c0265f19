"""Lay out GYAFC (Rao and Tetreault 2018), as its licensees get it, as a corpus folder.

The text stays raw, since case and punctuation are part of formality. Each training side is shuffled on its own.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from corpora import Files, shuffled, write_corpus

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.reading import read_lines

GENRES = ("Entertainment_Music", "Family_Relationships")


def convert(folder: Path) -> Files:
    """The corpus of one genre. GYAFC's `formal.ref0` is a formal rewriting of the file `informal`."""
    files = {}
    for source, target in (("formal", "informal"), ("informal", "formal")):
        files[f"train.{source}"] = shuffled(read_lines(folder / "train" / source), source)
        for split, part in (("valid", folder / "tune"), ("test", folder / "test")):
            files[f"{split}.{source}"] = sources = list(read_lines(part / source))
            for number in range(4):
                path = part / f"{target}.ref{number}"
                files[f"{split}.{source}-{target}.ref{number}"] = reference = list(read_lines(path))
                if len(reference) != len(sources):
                    raise UserError(
                        f"{path} has {len(reference)} lines and {part / source} has {len(sources)}; unpack GYAFC again"
                    )
    return files


def main(argv: Sequence[str] | None = None) -> None:
    """Convert one genre."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gyafc", metavar="GYAFC_Corpus", type=Path, help="the unpacked corpus, or one genre's folder")
    parser.add_argument("out", metavar="OUT", type=Path, help="the folder to write")
    parser.add_argument("--genre", choices=GENRES, default=GENRES[0], help="default: %(default)s, as in the paper")
    args = parser.parse_args(argv)
    try:
        write_corpus(convert(args.gyafc if (args.gyafc / "tune").is_dir() else args.gyafc / args.genre), args.out)
    except (UserError, OSError) as error:
        sys.exit(f"gyafc.py: error: {error}")


if __name__ == "__main__":
    main()
