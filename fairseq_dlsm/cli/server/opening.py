"""From what the page sends to a document under review. A refusal names the page's controls, and no flag."""

import base64
import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace

from fairseq_dlsm.cli.server import limits, schemas
from fairseq_dlsm.cli.server.guard import Refusal
from fairseq_dlsm.cli.server.reviewed import Reviewed
from fairseq_dlsm.documents import FORMATS, SUFFIXES, Document, open_document
from fairseq_dlsm.documents.columns import NoColumn
from fairseq_dlsm.documents.kinds import UnknownFormat
from fairseq_dlsm.documents.passages import Passage, Piece
from fairseq_dlsm.errors import UserError

_LABELS = {
    "text": "plain text",
    "lines": "separate lines",
    "markdown": "Markdown",
    "docx": "Word",
    "xlsx": "Excel",
    "jsonl": "JSON Lines",
}
KINDS = {
    kind: schemas.Kind(
        label=_LABELS.get(kind, kind.upper()), suffix=next((s for s in SUFFIXES if SUFFIXES[s] == kind), ".txt")
    )
    for kind in FORMATS
}
_WITH_HEADINGS = ("markdown", "mdx")
_FLAG = re.compile(r"[;,] [^;,]*(?<!\S)--[a-z][^;,]*")


@contextlib.contextmanager
def _in_the_pages_terms(name: str) -> Iterator[None]:
    try:
        yield
    except UnknownFormat as error:
        kinds = ", ".join(kind.label for kind in KINDS.values())
        remedy = "To rewrite it all the same, choose plain text under “Read as”."
        problem = f"{name} is {error.what}, which this page cannot read."
        raise Refusal(422, "content", f"{problem} {remedy if error.is_text else f'It reads {kinds}.'}") from None
    except UserError as error:
        remedy = ". Choose its kind under “Read as”." if "--format" in str(error) else ""
        raise Refusal(422, "content", _FLAG.sub("", str(error)) + remedy) from None


def identify(body: schemas.Document) -> Document:
    """The document with its kind and encoding. It is not read yet."""
    if body.format not in (None, *FORMATS):
        raise Refusal(422, "format", f"it must be one of {', '.join(FORMATS)}")
    try:
        content = body.content if body.data is None else base64.b64decode(body.data, validate=True)
    except ValueError:
        raise Refusal(422, "data", "it must be base64") from None
    if body.name.lower().endswith(".gz"):
        raise Refusal(422, "content", f"{body.name} is compressed. Unpack it, or rewrite it with dlsm transfer.")
    with _in_the_pages_terms(body.name):
        document = open_document(content, body.name, format=body.format, column=body.column)
        layout = replace(document.layout, headings=body.headings and document.layout.format in _WITH_HEADINGS)
    return replace(document, layout=layout)


def read(document: Document) -> Reviewed | list[schemas.Column]:
    """The document's sentences, or for a table whose column is not chosen yet, its columns."""
    with _in_the_pages_terms(document.name):
        try:
            return Reviewed(document, list(_within_limit(document)))
        except NoColumn as error:
            if not error.columns:
                raise UserError(f"{document.name} has no column of text") from None
            return [
                schemas.Column(name=name, sample=error.samples[name][:200], likeliest=name == error.likeliest)
                for name in error.columns
            ]


def _within_limit(document: Document) -> Iterator[Piece]:
    length = 0
    for piece in document.pieces():
        length += len(piece.text) if isinstance(piece, Passage) else 0
        if length > limits.DOCUMENT_CHARACTERS:
            most = f"{limits.DOCUMENT_CHARACTERS:,} characters of prose, the most that this page takes"
            raise Refusal(413, "content", f"{document.name} has over {most}. Split it, or use dlsm transfer.")
        yield piece
