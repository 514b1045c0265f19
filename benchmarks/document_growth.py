"""Time and memory for each kind of document at ten times the size, and for one long paragraph; see docs/documents.md.

document_growth.py [--sentences 1000] [--rounds 1] [KIND ...]

The model is a function that changes a word of every sentence, so the figures are those of reading, fitting and
writing alone. Except in tables, captions and plain text, every other sentence has bold words or a link. `paragraph` is
one paragraph of Markdown with a rewrite that does not fit, and `wrapped` is hard-wrapped plain text. The time is the
mean CPU time, and the short document gets ten times the rounds. The memory is the peak of a process after one round.
"""

import argparse
import gc
import json
import random
import re
import resource
import sys
import textwrap
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from fairseq_dlsm.documents import transfer_document
from fairseq_dlsm.rewriting.result import Result

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import office_files

GROWTH = 10
KINDS = ("paragraph", "wrapped", "markdown", "mdx", "html", "docx", "po", "srt", "csv", "xlsx", "jsonl", "json")
WORDS = "the our tea soup waiter table evening bread window garden served brought near after with and".split()  # noqa: SIM905
MEGABYTE = 1e6 if sys.platform == "darwin" else 1e6 / 1024
"""In the unit of `ru_maxrss`."""


class Function:
    changed = 0

    def rewrite(self, texts: list[str], to: str, **_: Any) -> list[Result]:
        self.changed += sum(text.count("awful") for text in texts)
        return [Result(text, text.replace("awful", "very good").replace("Well - ", "- "), True, 1.0) for text in texts]


def make(kind: str, count: int) -> tuple[bytes, dict[str, str]]:
    """A document of so many sentences, and how to read it."""
    chance = random.Random(1)
    parts = [("The " + " ".join(chance.choices(WORDS, k=10)) + " was ", "awful", " today. ") for _ in range(count)]

    def sentences(*forms: str) -> list[str]:
        return [
            a + (forms[n // 2 % len(forms)] if forms and n % 2 else "%s") % b + c for n, (a, b, c) in enumerate(parts)
        ]

    def paragraphs(*forms: str) -> list[str]:
        own = sentences(*forms)
        return ["".join(own[start : start + 4]).strip() for start in range(0, count, 4)]

    markdown, html, rows = ("**%s**", "[%s](a.html)"), ("<b>%s</b>", "<a href='a.html'>%s</a>"), enumerate(sentences())
    if kind == "docx":
        marked = {"*": office_files.bold("awful"), "@": office_files.link("awful")}
        split = (re.split("([*@])awful", text) for text in paragraphs("*%s", "@%s"))
        body = (office_files.paragraph(*(marked.get(part, part) for part in own)) for own in split)
        return office_files.word_file(*body), {}
    if kind == "xlsx":
        return office_files.workbook([("id", "text"), *rows]), {"column": "text"}
    text = {
        "paragraph": lambda: "Well - so. " + "".join(sentences(*markdown)),
        "wrapped": lambda: "\n\n".join(textwrap.fill(text, 72) for text in paragraphs()),
        "markdown": lambda: "\n\n".join(paragraphs(*markdown)),
        "mdx": lambda: "\n\n".join(f"<Note a={{1}}>\n  {text}\n</Note>" for text in paragraphs(*markdown)),
        "html": lambda: "\n".join(f"<p>{text}</p>" for text in paragraphs(*html)),
        "po": lambda: "\n".join(f'msgid "{n}"\nmsgstr "{text}"\n' for n, text in enumerate(sentences(*html))),
        "srt": lambda: "\n".join(f"{n}\n0:00:01,000 --> 0:00:02,000\n{text}\n" for n, text in rows),
        "csv": lambda: "id,text\n" + "".join(f"{n},{text}\n" for n, text in rows),
        "jsonl": lambda: "\n".join(json.dumps({"id": n, "text": text}) for n, text in rows),
        "json": lambda: json.dumps({"text": dict(enumerate(sentences(*html)))}, indent=2),
    }[kind]()
    column = {"column": "text"} if kind in ("csv", "jsonl", "json") else {}
    return text.encode(), {"format": {"paragraph": "markdown", "wrapped": "text"}.get(kind, kind)} | column


def measure(kind: str, count: int, data: bytes, settings: dict[str, str], rounds: int) -> tuple[float, float]:
    """Seconds and megabytes."""
    small, _ = make(kind, 4)
    transfer_document(Function(), small, "good", **settings)  # It loads the libraries.
    times, peaks = [], []
    for _ in range(rounds):
        gc.collect()
        model, start = Function(), time.process_time()
        written = transfer_document(model, data, "good", **settings)
        times.append(time.process_time() - start)
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    text = b"".join(office_files.unzipped(written).values()) if kind in ("docx", "xlsx") else written
    assert model.changed == text.count(b"very") == count, f"{kind}: not every sentence was rewritten"
    return sum(times) / rounds, peaks[0] / MEGABYTE


def in_new_process(job: Any, *arguments: Any) -> Any:
    """A child's peak starts from its parent's, so the parent does no work."""
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(job, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kinds", nargs="*", default=KINDS, metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--sentences", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()
    sizes = args.sentences, GROWTH * args.sentences
    print(f"| kind | seconds for {sizes[0]:,} | for {sizes[1]:,} | ratio | MB for {sizes[0]:,} | for {sizes[1]:,} |")
    print("|---|---|---|---|---|---|")
    for kind in args.kinds:
        found = []
        for count in sizes:
            rounds = args.rounds * sizes[1] // count
            found.append(in_new_process(measure, kind, count, *in_new_process(make, kind, count), rounds))
        (short, little), (long, much) = found
        print(f"| {kind} | {short:.2f} | {long:.1f} | {long / short:.1f} | {little:.0f} | {much:.0f} |", flush=True)


if __name__ == "__main__":
    main()
