"""Documents for the review page. The page holds the work; the server only takes them apart and puts them together."""

from fastapi import APIRouter

from fairseq_dlsm.cli.server import limits
from fairseq_dlsm.cli.server.guard import Refusal
from fairseq_dlsm.cli.server.schemas import Document, Finished, Opened, Sentence, Written
from fairseq_dlsm.documents.atoms import PLACEHOLDER
from fairseq_dlsm.documents.columns import NoColumn
from fairseq_dlsm.documents.formats import Layout
from fairseq_dlsm.documents.kinds import format_of
from fairseq_dlsm.documents.passages import Passage, Piece
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.reading import lines_of

router = APIRouter(prefix="/document")


@router.post("/open")
def open_document(document: Document) -> Opened:
    """The sentences of a document, without markup."""
    kind = document.format or format_of(document.name)
    try:
        passages = [piece for piece in _read(document) if isinstance(piece, Passage)]
    except NoColumn as error:
        return Opened(format=kind, sentences=[], columns=error.columns)
    sentences = [
        Sentence(
            passage=number,
            line=passage.line,
            text=passage.text[span],
            literals={n: passage.literals[n] for n in PLACEHOLDER.findall(passage.text[span]) if n in passage.literals},
        )
        for number, passage in enumerate(passages)
        for span in passage.spans(by_sentence=True)
    ]
    return Opened(format=kind, sentences=sentences, columns=[])


@router.post("/write")
def write_document(document: Finished) -> Written:
    """The document with other texts in place of its sentences."""
    try:
        pieces = [
            (piece, piece.spans(by_sentence=True) if isinstance(piece, Passage) else []) for piece in _read(document)
        ]
    except NoColumn as error:
        raise Refusal(422, "column", f"it must be one of {', '.join(error.columns[:20])}") from None
    if (count := sum(len(spans) for _, spans in pieces)) != len(document.texts):
        raise Refusal(422, "texts", f"there are {len(document.texts)}, but the document has {count} sentences")
    parts, misfits, done = [], [], 0
    for piece, spans in pieces:
        if isinstance(piece, Passage):
            piece, left_out = piece.fit(spans, document.texts[done : done + len(spans)])
            misfits += [done + index for index in left_out]
        parts.append(piece)
        done += len(spans)
    return Written(content="".join(parts), misfits=misfits)


def _read(document: Document) -> list[Piece]:
    if len(document.content) > limits.DOCUMENT_CHARACTERS:
        most = f"{limits.DOCUMENT_CHARACTERS:,} characters"
        raise Refusal(413, "content", f"it is over the limit of {most}; split it, or use dlsm transfer")
    try:
        layout = Layout(document.format or format_of(document.name), document.column, None, document.headings)
    except UserError as error:
        raise Refusal(422, str(error).split()[0].lstrip("-"), str(error).replace("--", "")) from None
    try:
        return list(layout.read(lines_of(document.content), document.name))
    except NoColumn:
        raise
    except UserError as error:
        raise Refusal(422, "content", str(error)) from None
