"""`dlsm transfer`."""

import argparse
import atexit
import contextlib
import json
import queue
import sys
import threading
from collections.abc import Iterator

from fairseq_dlsm.text.reading import read_lines

LINES_AT_ONCE = 500


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a folder from dlsm fit")
    parser.add_argument("file", nargs="?", default="-", metavar="FILE", help="the text (default: standard input)")
    parser.add_argument("--to", required=True, metavar="DOMAIN", help="the domain to write in")
    parser.add_argument("--from", dest="source", metavar="DOMAIN", help="the text's domain (default: the likeliest)")
    parser.add_argument(
        "--strength", type=float, help="from 0, keep the content, to 1, change the style (default: as fit chose)"
    )
    parser.add_argument("--beam", type=int, default=5, metavar="N", help="the width of the search (default: 5)")
    parser.add_argument("--nbest", type=int, metavar="N", help="print for each line a JSON list of texts and scores")
    parser.add_argument("--encoding", metavar="NAME", help="such as cp1252 (default: by byte order mark, or UTF-8)")
    parser.add_argument("--cpu", action="store_true", help="use no GPU")


def waiting_lines(lines: Iterator[str]) -> Iterator[list[str]]:
    """The lines that have arrived so far: one at a time from a person or a slow pipe, many from a file."""
    arrived: queue.Queue[str | Exception | None] = queue.Queue(LINES_AT_ONCE)

    def read() -> None:
        try:
            for line in lines:
                arrived.put(line)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        items = [arrived.get()]
        while len(items) < LINES_AT_ONCE and not arrived.empty():
            items.append(arrived.get())
        yield [item for item in items if isinstance(item, str)]
        if isinstance(items[-1], Exception):
            raise items[-1]
        if items[-1] is None:
            return


def _leave_input_open() -> None:
    """After Ctrl-C or a closed pipe the reading thread still holds standard input: closing it would abort Python."""
    with contextlib.suppress(AttributeError, ValueError):
        sys.stdin.detach()  # type: ignore[union-attr]


def run(args: argparse.Namespace) -> None:
    from fairseq_dlsm.hub import load

    model = load(args.model, "cpu" if args.cpu else None)
    options = {"source": args.source, "strength": args.strength, "beam": args.beam, "nbest": args.nbest}
    model.transfer([], args.to, **options)  # Refuses bad flags before anything is typed.
    if args.file == "-":
        atexit.register(_leave_input_open)
        if sys.stdin.isatty():
            print("Type a line and press Enter; Ctrl-D ends.", file=sys.stderr)
    number = 1
    for lines in waiting_lines(read_lines(args.file, args.encoding)):
        for result in model.transfer(lines, args.to, first_line=number, **options):
            print(result if isinstance(result, str) else json.dumps([r._asdict() for r in result], ensure_ascii=False))
        sys.stdout.flush()
        number += len(lines)
