"""`dlsm transfer`."""

import argparse
import contextlib
import dataclasses
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from fairseq_dlsm.cli.inputs import (
    Input,
    add_document_flags,
    add_model_flags,
    is_many,
    model_options,
    read_inputs,
    remembering,
)
from fairseq_dlsm.cli.remembering import LARGEST_BATCH, Remembering
from fairseq_dlsm.cli.transfer_output import PLAIN, Output, json_lines
from fairseq_dlsm.cli.transfer_stream import ArrivingLines, is_stream
from fairseq_dlsm.documents.formats import Layout
from fairseq_dlsm.documents.passages import Passage, Piece
from fairseq_dlsm.documents.transferring import Batch, listed_terms, rewrite_batch, sentences_of
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.rewriting.proposing import Excerpt
from fairseq_dlsm.text.protecting import Terms
from fairseq_dlsm.text.reading import bare_lines

Stretch = tuple[Input, list[Piece] | None]
"""Some pieces of an input, or None for its end."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a folder from dlsm fit")
    parser.add_argument(
        "paths", nargs="*", default=["-"], metavar="PATH", help="files and folders (default: standard input)"
    )
    add_model_flags(parser, "the domain to write in")
    add = parser.add_argument_group("rewriting").add_argument
    add("--strength", type=float, help="from 0, keep the content, to 1, change the style (default: as fit chose)")
    add("--min-confidence", type=float, metavar="C", help="withhold rewrites below it, 0 to 1 (default: as fit chose)")
    add("--no-checks", action="store_true", help="check and withhold nothing, as in the literature")
    add("--beam", type=int, default=5, metavar="N", help="the width of the search (default: 5)")
    add = add_document_flags(parser).add_argument
    add("--output-column", metavar="NAME", help="a new column for the rewrites (default: in place)")
    add("--no-track-changes", dest="track_changes", action="store_false", help="change a Word file outright")
    add = parser.add_argument_group("output").add_argument
    add("--out", metavar="PATH", help="the file to write, or for several the folder (default: standard output)")
    add("--diff", action="store_true", help="print the edits and what was withheld; --out still gets the document")
    add("--json", action="store_true", help="print for each line a JSON record with its source, text and confidence")
    add("--nbest", type=int, metavar="N", help="print for each line a JSON list of texts and scores")


def run(args: argparse.Namespace) -> None:
    lists = args.json or args.nbest is not None
    if args.diff and lists:
        raise UserError("--diff cannot go with --json or --nbest; choose one")
    if args.nbest is not None and args.nbest < 1:
        raise UserError(f"--nbest must be at least 1, not {args.nbest}")
    options = model_options(args) | {name: getattr(args, name) for name in ("strength", "beam", "min_confidence")}
    options |= {"checks": not args.no_checks, "alternatives": (args.nbest or 1) - 1}
    streams = args.paths == ["-"] and args.format in (None, *PLAIN) and (lists or not args.out) and is_stream()
    if streams:
        Layout("lines", args.column, args.output_column, args.headings)  # It refuses the flags of other kinds.
    inputs = [Input("-", Path(), None)] if streams else _inputs(args)
    output, typed = Output(args, inputs), streams and sys.stdin.isatty()
    with remembering(args, options, cached=not typed) as model, _progress(args, inputs, typed) as advance:
        if streams:
            arriving = ArrivingLines(args.encoding, is_text=bool(args.format))
            if typed:  # The wait comes before the prompt.
                model.model.rewriter.prepare()
            batches: Iterator[list[Stretch]] = ([(inputs[0], p)] for p in arriving.batches(lambda: model.pace.size))
        else:
            batches = _batches(inputs, model, options)
        try:
            for stretches in batches:
                advance(_rewrite(stretches, model, output, options))
        except KeyboardInterrupt:
            if model.cache and model.asked:
                print("\nWhat is done is kept; run the same command to go on.", file=sys.stderr)
            raise
        if not model.recalled:
            _ = model.model  # A mistake in the flags shows even if there was no text.
    output.close()


def _inputs(args: argparse.Namespace) -> list[Input]:
    """The documents. Plain text that is printed becomes lines of UTF-8 that end in LF, however it was saved."""
    inputs = read_inputs(args, args.out)
    document, bare_lists = inputs[0].document, args.nbest and not args.json
    is_plain = document and document.layout.format in PLAIN and not is_many(args.paths)
    if bare_lists and not is_plain:
        kind = document.layout.format if document and not is_many(args.paths) else "several files"
        raise UserError(f"--nbest is for plain text, and this is read as {kind}; add --json, or --format text")
    if document and is_plain and (args.json or args.nbest or not args.out):
        content = "".join(f"{line}\n" for line in bare_lines(str(document.content)))
        layout = Layout("lines") if bare_lists else document.layout
        document = dataclasses.replace(document, content=content, layout=layout, encoding="utf-8")
        return [inputs[0]._replace(document=document)]
    return inputs


def _batches(inputs: list[Input], model: Remembering, options: dict[str, Any]) -> Iterator[list[Stretch]]:
    """Pieces with as many new sentences as the pace allows by then, of one document or more. Copies stay together."""
    batch: list[Stretch] = []
    terms, new, passages = listed_terms(model, options), 0, 0
    for found in inputs:
        pieces: list[Piece] = []
        for piece in found.document.pieces() if found.document else ():
            if found.document and isinstance(piece, Passage) and not piece.repeats:
                if new >= model.pace.size or passages >= LARGEST_BATCH:
                    yield [*batch, (found, pieces)]
                    batch, pieces, new, passages = [], [], 0, 0
                new += model.unknown(_texts([piece], found.document.layout, terms))
                passages += 1
            pieces.append(piece)
        batch += [(found, pieces), (found, None)]
    yield batch


def _texts(pieces: list[Piece], layout: Layout, terms: Terms) -> list[Excerpt]:
    passages = sentences_of(pieces, layout, terms)
    return [text for passage, spans in passages for text in Excerpt.among([passage.text[span] for span in spans])]


def _rewrite(stretches: list[Stretch], model: Remembering, output: Output, options: dict[str, Any]) -> int:
    """Hand a batch's results to the `output`, and count the characters of its prose."""
    parts = [(pieces, found.document.layout) for found, pieces in stretches if pieces and found.document]
    if len(parts) > 1:  # Small files share the model's batches.
        terms = listed_terms(model, options)
        model.rewrite([text for part in parts for text in _texts(*part, terms)], **options)
    for found, pieces in stretches:
        layout, encoding = (
            (found.document.layout, found.document.encoding) if found.document else (Layout("lines"), None)
        )
        if pieces is None:
            output.end(found)
        elif output.args.nbest and not output.args.json:
            output.add(found, _n_best(model, pieces, options))
        else:
            output.add(found, rewrite_batch(model, pieces, layout, encoding, **options))
    model.forget()
    return sum(_length(pieces or []) for _, pieces in stretches)


def _n_best(model: Remembering, pieces: list[Piece], options: dict[str, Any]) -> Batch:
    """Bare lists of texts and scores, which are not cached."""
    lines, options = [piece for piece in pieces if isinstance(piece, Passage)], dict(options)
    options |= {"nbest": options.pop("alternatives") + 1, "first_line": lines[0].line if lines else 1}
    transfer, began = model.model.transfer, time.monotonic()
    found = transfer([line.text for line in lines], **options)
    model.pace.note(len(lines), time.monotonic() - began)
    lists = (
        [rewrite._asdict() | {"text": line.quote(slice(0, len(line.text)), rewrite.text)} for rewrite in rewrites]
        for line, rewrites in zip(lines, found, strict=True)
    )
    return Batch("", json_lines(lists), [])


def _length(pieces: Iterator[Piece] | list[Piece]) -> int:
    return sum(len(piece.text) for piece in pieces if isinstance(piece, Passage))


@contextlib.contextmanager
def _progress(args: argparse.Namespace, inputs: list[Input], typed: bool) -> Iterator[Callable[[int], object]]:
    """One bar for the prose of all the inputs, unless it would stand among typed or printed lines."""
    if not sys.stderr.isatty() or typed or (sys.stdout.isatty() and (args.diff or not args.out)):
        yield int
        return
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    total = _length(itertools.chain.from_iterable(found.document.pieces() for found in inputs if found.document))
    with tqdm(total=total or None, unit="B", unit_scale=True, leave=False) as bar, logging_redirect_tqdm():
        yield bar.update
