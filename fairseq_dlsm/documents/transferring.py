"""Rewrite a document: its passages go through a model in batches, and what fits is written back."""

import contextlib
import dataclasses
import functools
import gzip
import logging
import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, overload

from fairseq_dlsm.documents.edits import sentence_spans
from fairseq_dlsm.documents.formats import AnyPath, Document, Layout, open_document, read_document
from fairseq_dlsm.documents.passages import Passage, Piece, raw_of
from fairseq_dlsm.documents.terms import Lists
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.rewriting.options import check_terms
from fairseq_dlsm.rewriting.proposing import Excerpt
from fairseq_dlsm.rewriting.result import Result, Rewrites
from fairseq_dlsm.storage import whole_file
from fairseq_dlsm.text.protecting import Terms

logger = logging.getLogger(__name__)

PASSAGES_AT_ONCE = 500
CHARACTERS_AT_ONCE = 1_000_000
SETTINGS = ("format", "column", "output_column", "headings", "track_changes", "encoding")
"""The options that say how a document is read."""
MISFIT = "the rewrite does not fit the document's markup or encoding"


class Batch(NamedTuple):
    """A stretch of a document."""

    source: str
    text: str
    results: list[tuple[int, Result]]
    """Each with the number of the line where it starts."""


class Counts(NamedTuple):
    """What became of a document's lines, or in Markdown and subtitles of its sentences."""

    changed: int = 0
    left: int = 0
    withheld: int = 0


def batches(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """The pieces in lists of a bounded size. A passage stays with its copies."""
    batch, passages, characters = list[Piece](), 0, 0
    for piece in pieces:
        is_full = passages >= PASSAGES_AT_ONCE or characters >= CHARACTERS_AT_ONCE
        if is_full and isinstance(piece, Passage) and not piece.repeats:
            yield batch
            batch, passages, characters = [], 0, 0
        batch.append(piece)
        passages += isinstance(piece, Passage)
        characters += len(raw_of(piece))
    yield batch


def sentences_of(pieces: Iterable[Piece], layout: Layout, terms: Terms) -> list[tuple[Passage, list[slice]]]:
    """Each passage, with the spans of it that a model is given. None ends within one of the `terms`."""
    return [(piece, piece.spans(layout.by_sentence, terms)) for piece in pieces if isinstance(piece, Passage)]


def listed_terms(model: object, options: Mapping[str, Any]) -> Terms:
    """The terms of the `options` and of the model's own lists in which a sentence could seem to end."""
    own = getattr(model, "lists", Lists())
    keep, avoid = (check_terms(options.get(name, ()), f"--{name}", getattr(own, name)) for name in ("keep", "avoid"))
    replace = options.get("replace")
    return _with_stops(keep, avoid, (*dict(own.replace), *(replace if isinstance(replace, Mapping) else ())))


@functools.lru_cache(maxsize=1)
def _with_stops(keep: Terms, avoid: Terms, replaced: tuple[str, ...]) -> Terms:
    terms = map(str, (*keep.terms, *avoid.terms, *replaced))
    return Terms(term for term in terms if not term.replace(" ", "").isalnum())


def rewrite_batch(
    model: Rewrites, pieces: Sequence[Piece], layout: Layout, encoding: str | None, to: str, **options: Any
) -> Batch:
    """Rewrite some pieces of a document that is to be saved in `encoding`. `options` are those of `Model.rewrite`."""
    passages = sentences_of(pieces, layout, listed_terms(model, options))
    texts = [text for passage, spans in passages for text in Excerpt.among([passage.text[span] for span in spans])]
    fresh = _without_repeats(passages, texts)
    found = model.rewrite(
        [texts[index] for index in dict.fromkeys(fresh)],
        to,
        first_line=passages[0][0].line if passages else 1,
        **options,
    )
    answers = map(dict(zip(dict.fromkeys(fresh), found, strict=True)).__getitem__, fresh)
    written, results = {}, []
    for passage, spans in passages:
        own = [next(answers) for _ in spans]
        written[id(passage)], misfits = passage.fit(spans, [result.text for result in own], encoding or "utf-8")
        for index in misfits:
            source, text = own[index].source, own[index].text
            avoid = check_terms(options.get("avoid", ()), "--avoid", getattr(model, "lists", Lists()).avoid)
            left = tuple(source[slice(*span)] for span in avoid.spans(source))
            own[index] = dataclasses.replace(
                own[index], text=source, changed=False, reason=MISFIT, withheld=text, off_style=True, unavoided=left
            )
        for span, result in zip(spans, own, strict=True):
            line = passage.place(span.start)[0] if span.start else passage.line
            results.append((line, _spelt_out(result, functools.partial(passage.quote, span))))
        for span in (sentence_spans(passage.text) if layout.by_sentence else [slice(None)]) if passage.skipped else []:
            source = passage.show(passage.text[span])
            results.append((passage.line, Result(source, source, False, 1.0, passage.skipped)))
    text = "".join(piece if isinstance(piece, str) else written[id(piece)] for piece in pieces)
    return Batch("".join(map(raw_of, pieces)), text, results)


def _without_repeats(passages: Sequence[tuple[Passage, list[slice]]], texts: Sequence[str]) -> list[int]:
    """For each text, the index of the one whose answer it takes: its own, or that of the one that it repeats."""
    repeats = (passage.repeats for passage, spans in passages for _ in spans)
    latest: dict[str, int] = {}
    indices = []
    for index, (text, is_copy) in enumerate(zip(texts, repeats, strict=True)):
        latest[text] = latest.get(text, index) if is_copy else index
        indices.append(latest[text])
    return indices


def _spelt_out(result: Result, show: Callable[[str], str]) -> Result:
    return dataclasses.replace(
        result,
        source=show(result.source),
        text=show(result.text),
        withheld=result.withheld and show(result.withheld),
        alternatives=tuple(map(show, result.alternatives)),
    )


def check_target(path: AnyPath) -> Path:
    """The file that `path` leads to, if a document can be written there."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise UserError(f"--out {os.fspath(path)} is a folder or a device; name a file")
    if not target.parent.is_dir():
        raise UserError(f"--out {os.fspath(path)} is in a folder that does not exist; make it first")
    if not os.access(target.parent, os.W_OK):
        raise UserError(f"--out {os.fspath(path)} is in a folder that cannot be written to; name another")
    return target


@contextlib.contextmanager
def whole_document(path: AnyPath) -> Iterator[BinaryIO]:
    """A stream that becomes the file `path` if the block succeeds. A file that was there keeps its permissions."""
    target = check_target(path)
    opener: Callable[..., Any] = gzip.open if target.suffix.lower() == ".gz" else open
    with whole_file(target) as partial, opener(partial, "wb") as stream:
        if target.exists():
            shutil.copymode(target, partial)
        yield stream


def _rewritten(model: Rewrites, document: Document, to: str, options: dict[str, Any]) -> Iterator[Batch]:
    document.check()
    options = {name: list(value) if isinstance(value, Iterator) else value for name, value in options.items()}
    for pieces in batches(document.pieces()):
        batch = rewrite_batch(model, pieces, document.layout, document.encoding, to, **options)
        for line, result in batch.results:
            for term in result.unavoided:
                logger.warning("line %d: %r is still there, as no sound rewrite does without it", line, term)
        yield batch


@overload
def transfer_document(model: Rewrites, document: str, to: str, **options: Any) -> str: ...


@overload
def transfer_document(model: Rewrites, document: bytes, to: str, **options: Any) -> bytes: ...


def transfer_document(model: Rewrites, document: str | bytes, to: str, **options: Any) -> str | bytes:
    """The text or the bytes of a document, with its prose rewritten into the domain `to`.

    The `options` are `format`, `column`, `output_column`, `headings`, `track_changes` and `encoding`, as the flags of
    `dlsm transfer`, and those of `Model.rewrite`.
    Without a `format`, the content tells it.
    """
    opened = open_document(document, **_take_settings(options))
    written = "".join(batch.text for batch in _rewritten(model, opened, to, options))
    return written if isinstance(document, str) else opened.to_bytes(written)


def transfer_file(
    model: Rewrites,
    path: AnyPath,
    out: AnyPath,
    to: str,
    *,
    on_result: Callable[[int, Result], object] | None = None,
    **options: Any,
) -> Counts:
    """Rewrite the prose of the file `path` into the file `out`, whole or not at all. They may be the same.

    The `options` are those of `transfer_document`. `on_result` is called with each line number and `Result`.
    """
    document, outcomes, parts = read_document(path, **_take_settings(options)), Counter[str](), []
    with whole_document(out) as stream:
        for batch in _rewritten(model, document, to, options):
            parts.append(batch.text)
            for line, result in batch.results:
                outcomes[result.outcome] += 1
                if on_result:
                    on_result(line, result)
        stream.write(document.to_bytes("".join(parts)))
    return Counts(**outcomes)


def _take_settings(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options.pop(name) for name in SETTINGS if name in options}
