"""`dlsm transfer`."""

import argparse
import atexit
import contextlib
import json
import os
import queue
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from fairseq_dlsm.documents import FORMATS, read_terms, word_diff
from fairseq_dlsm.documents.formats import Document, Layout, read_document, read_text
from fairseq_dlsm.documents.kinds import format_of
from fairseq_dlsm.documents.passages import Passage, Piece
from fairseq_dlsm.documents.transferring import SETTINGS, Batch, batches, rewrite_batch, whole_document
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.reading import read_lines

if TYPE_CHECKING:
    from fairseq_dlsm.hub import Model

LINES_AT_ONCE = 500


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a folder from dlsm fit")
    parser.add_argument("file", nargs="?", default="-", metavar="FILE", help="the text (default: standard input)")
    parser.add_argument("--to", required=True, metavar="DOMAIN", help="the domain to write in")
    parser.add_argument("--from", dest="source", metavar="DOMAIN", help="the text's domain (default: the likeliest)")
    parser.add_argument("--cpu", action="store_true", help="use no GPU")
    add = parser.add_argument_group("rewriting").add_argument
    add("--strength", type=float, help="from 0, keep the content, to 1, change the style (default: as fit chose)")
    add("--min-confidence", type=float, metavar="C", help="withhold rewrites below it, 0 to 1 (default: as fit chose)")
    add("--no-checks", action="store_true", help="check and withhold nothing, as in the literature")
    add("--keep", action="append", default=[], metavar="FILE", help="terms that must stay as they are, one a line")
    add("--avoid", action="append", default=[], metavar="FILE", help="terms that the output must not have, one a line")
    add("--beam", type=int, default=5, metavar="N", help="the width of the search (default: 5)")
    add = parser.add_argument_group("documents").add_argument
    add("--format", choices=FORMATS, help="the kind of document (default: by the file's suffix or content)")
    add("--column", metavar="NAME", help="the column of a table to rewrite")
    add("--output-column", metavar="NAME", help="a new column for the rewrites (default: in place)")
    add("--headings", action="store_true", help="rewrite Markdown's headings too")
    add("--encoding", metavar="NAME", help="such as cp1252 (default: told from the file)")
    add = parser.add_argument_group("output").add_argument
    add("--out", metavar="FILE", help="write to this file, whole or not at all (default: standard output)")
    add("--diff", action="store_true", help="print the edits word by word; --out still gets the document")
    add("--json", action="store_true", help="print for each line a JSON record with its source, text and confidence")
    add("--nbest", type=int, metavar="N", help="print for each line a JSON list of texts and scores")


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


def _as_lines_arrive(args: argparse.Namespace) -> Iterator[list[Piece]]:
    if args.file == "-":
        atexit.register(_leave_input_open)
        if sys.stdin.isatty():
            print("Type a line and press Enter; Ctrl-D ends.", file=sys.stderr)
    number = 1
    for lines in waiting_lines(read_lines(args.file, args.encoding)):
        if number == 1 and not args.format and (kind := format_of("", "\n".join(lines))) != "text":
            raise UserError(f"standard input looks like {kind}; give --format {kind}, or --format text")
        yield list(read_text((f"{line}\n" for line in lines), number))
        number += len(lines)


def _check_flags(args: argparse.Namespace, layout: Layout) -> None:
    lists = args.json or args.nbest is not None
    if args.diff and lists:
        raise UserError("--diff cannot go with --json or --nbest; choose one")
    if args.nbest is not None and args.nbest < 1:
        raise UserError(f"--nbest must be at least 1, not {args.nbest}")
    if args.nbest and not args.json and layout.format not in ("text", "lines"):
        raise UserError(f"--nbest is for plain text, and this is read as {layout.format}; add --json, or --format text")
    if lists and args.out and os.path.realpath(args.out) == os.path.realpath(args.file):
        raise UserError(f"--out would replace the text of {args.file} with JSON; name another file")
    if "-" in args.keep + args.avoid and args.file == "-":
        raise UserError("standard input cannot hold both the text and the terms; give --keep and --avoid a file")


def _options(args: argparse.Namespace) -> dict[str, Any]:
    """The arguments that `Model.transfer` and `Model.rewrite` share."""
    options = {name: getattr(args, name) for name in ("to", "source", "strength", "beam", "min_confidence")}
    for name in ("keep", "avoid"):
        options[name] = [term for path in getattr(args, name) for term in read_terms(path, args.encoding)]
    return options | {"checks": not args.no_checks}


@contextlib.contextmanager
def _output(args: argparse.Namespace, document: Document | None) -> Iterator[Callable[[str], object]]:
    """Takes the text of `document` stretch by stretch, or JSON if that is None."""
    is_archive = document is not None and document.encoding is None
    if is_archive and not args.out and not args.diff:
        raise UserError(f"{args.file} is no text to print; give --out FILE, or --diff")
    if args.out:
        parts: list[str] = []
        with whole_document(args.out) as stream:
            yield parts.append
            stream.write(document.to_bytes("".join(parts)) if document else "".join(parts).encode())
    elif document and args.encoding:
        yield lambda text: sys.stdout.buffer.write(document.to_bytes(text))
    else:
        yield sys.stdout.write


@contextlib.contextmanager
def _progress(args: argparse.Namespace) -> Iterator[Callable[[int], object]]:
    """A bar, unless it would stand among typed or printed lines."""
    prints = sys.stdout.isatty() and (args.diff or not args.out)
    if not sys.stderr.isatty() or prints or (args.file == "-" and sys.stdin.isatty()):
        yield int
        return
    from tqdm import tqdm

    size = os.path.getsize(args.file) if os.path.isfile(args.file) and not args.file.endswith(".gz") else None
    with tqdm(total=size, unit="B", unit_scale=True, leave=False) as bar:
        yield bar.update


def _json_lines(records: Iterator[object]) -> str:
    return "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records)


def _n_best(model: "Model", pieces: list[Piece], nbest: int, options: dict[str, Any]) -> Batch:
    lines = [piece for piece in pieces if isinstance(piece, Passage)]
    texts = [line.text for line in lines]
    found = model.transfer(texts, nbest=nbest, first_line=lines[0].line if lines else 1, **options)
    return Batch("\n".join(texts), _json_lines([r._asdict() for r in rewrites] for rewrites in found), [])


def _print_edits(batch: Batch) -> None:
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for line, result in batch.results:
        if result.changed:
            print(f"{line}: {word_diff(result.source, result.text, colour)}")


def run(args: argparse.Namespace) -> None:
    lists, document = args.json or args.nbest, None
    if args.file == "-" and args.format in (None, "text", "lines") and (lists or not args.out):
        layout = Layout("lines", args.column, args.output_column, args.headings)
        pieces, encoding = _as_lines_arrive(args), None
    else:
        document = read_document(args.file, **{name: getattr(args, name) for name in SETTINGS})
        document.check()
        layout, pieces, encoding = document.layout, batches(document.pieces()), document.encoding
    _check_flags(args, layout)
    options, outcomes = _options(args), Counter[str]()
    with contextlib.ExitStack() as stack:
        write = stack.enter_context(_output(args, None if lists else document))

        from fairseq_dlsm.hub import load

        model = load(args.model, "cpu" if args.cpu else None)
        model.transfer([], nbest=args.nbest, **options)  # Refuses bad flags before anything is typed.
        advance = stack.enter_context(_progress(args))
        for some in pieces:
            if args.nbest and not args.json:
                batch = _n_best(model, some, args.nbest, options)
            else:
                batch = rewrite_batch(model, some, layout, encoding, alternatives=(args.nbest or 1) - 1, **options)
            if args.json:
                placed = layout.format not in ("text", "lines")
                write(_json_lines(({"line": n} if placed else {}) | result.to_json() for n, result in batch.results))
            elif args.out or not args.diff:
                write(batch.text)
            if args.diff:
                _print_edits(batch)
            sys.stdout.flush()
            outcomes.update(result.outcome for _, result in batch.results)
            advance(len(batch.source.encode(encoding or "utf-8", "replace")))
    if args.json or not args.nbest:
        unit = ("sentence" if layout.by_sentence else "line") + "s" * (outcomes.total() != 1)
        counts = ", ".join(f"{outcomes[outcome]:,} {outcome}" for outcome in ("changed", "left", "withheld"))
        print(f"{outcomes.total():,} {unit}: {counts}", file=sys.stderr)
