"""Documents as training text: their prose as a reader sees it."""

import dataclasses
import itertools
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path

from fairseq_dlsm.documents.columns import USUAL, NoColumn, find_column
from fairseq_dlsm.documents.formats import AnyPath, Document, Layout, open_document, read_document
from fairseq_dlsm.documents.kinds import SUFFIXES, TABLES, UnknownFormat, suffix_of
from fairseq_dlsm.documents.passages import Passage
from fairseq_dlsm.documents.plain import is_hard_wrapped
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text import corpus
from fairseq_dlsm.text.domains import check_domains
from fairseq_dlsm.text.reading import bare_lines, decode, display_name, lines_of, read_bytes
from fairseq_dlsm.text.rows import one_line, read_sheet
from fairseq_dlsm.text.sources import Source

logger = logging.getLogger(__name__)

STREAMED = 50_000_000
"""A file of over so many bytes is a line for each text, unless its suffix names a kind of document."""
_SAMPLE = 2000
"""So many lines tell whether plain text is hard-wrapped."""
_MOST_NAMED = 20


class Corpus(corpus.Corpus):
    """The text of named domains, and any pairs. Make one with `open`, `from_files`, `from_texts` or `from_pairs`."""

    @classmethod
    def from_files(
        cls, files: Mapping[str, AnyPath], *, encoding: str | None = None, text_column: str | None = None
    ) -> "Corpus":
        """For each domain a file of plain text, a document or a folder of documents. `text_column` is for tables."""
        check_domains(files, "the corpus")
        sources = {("train", domain): _source(Path(path), encoding, text_column) for domain, path in files.items()}
        return cls(sources, "the corpus", encoding)


def prose_of(path: AnyPath, encoding: str | None = None, column: str | None = None) -> Iterator[str]:
    """The paragraphs, cues or cells of a document, each as one line without markup.

    A table gives its `column`, or else the one that has a usual name, such as `text`.
    """
    return iter(_prose(read_document(path, encoding=encoding), column))


def _prose(document: Document, column: str | None) -> list[str]:
    kind = document.layout.format
    pieces = dataclasses.replace(document, layout=Layout(kind, column if kind in TABLES else None)).pieces()
    try:
        return [line for piece in pieces if isinstance(piece, Passage) for line in piece.prose()]
    except NoColumn as error:
        usual = [name for name in USUAL if find_column(error.columns, name)]
        if column is not None or not (len(usual) == 1 or "text" in usual):
            listed = ", ".join(map(repr, error.columns[:20]))
            raise UserError(f"{document.name} has the columns {listed}; choose one with --text-column") from None
    logger.info("%s: text from column %r", document.name, usual[0])
    return _prose(document, usual[0])


def _source(file: Path, encoding: str | None, column: str | None) -> Source:
    """The text of one domain: a file of plain text, the prose of a document, or that of a folder's documents."""
    if file.is_dir():
        return _folder_prose(file, encoding, column)
    if not file.is_file():  # A pipe cannot be read twice.
        return bare_lines(decode(read_bytes(file), display_name(file), encoding)[0])
    is_named = SUFFIXES.get(suffix_of(file), "text") != "text"
    if not is_named and file.stat().st_size > STREAMED:
        return file
    try:
        document = open_document(read_bytes(file), str(file), encoding=encoding)
    except UnknownFormat as error:
        raise UserError(f"{file} is {error.what}; save its prose as a kind that can be read, such as .txt") from None
    kind = document.layout.format
    if kind == "text" and not is_hard_wrapped(itertools.islice(lines_of(str(document.content)), _SAMPLE)):
        return file
    try:
        prose = _prose(document, column)
    except UserError as error:
        if column or kind not in ("csv", "tsv", "xlsx"):
            raise
        rows = read_sheet(file, encoding, lambda _: False).rows
        if all(row.width == 1 for row in rows):
            prose = [one_line("".join(row.cells)) for row in rows]  # One column needs no header.
        elif 4 * sum(len(row.cells) == 1 for row in rows[1:]) > len(rows):
            logger.warning("%s is read as plain text, since many of its lines are no rows of a table", file)
            return file
        elif is_named and kind != "xlsx":
            raise UserError(f"{error}; if it is plain text, end its name in .txt") from None
        else:
            raise
    if not prose:
        raise UserError(f"{file} has no prose when it is read as {kind}; if it is plain text, end its name in .txt")
    return prose


def _folder_prose(folder: Path, encoding: str | None, column: str | None) -> list[str]:
    """Hidden files and folders are left out. So are other kinds, and tables without a column of text, by name."""
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    files = [path for path in paths if not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)]
    prose, skipped, others = list[str](), 0, [file for file in files if suffix_of(file) not in SUFFIXES]
    for file in sorted({*files} - {*others}):
        document = None
        try:
            document = read_document(file, encoding=encoding)
            prose += _prose(document, column)
        except UserError as error:
            if not isinstance(error, UnknownFormat) and (document is None or document.layout.format not in TABLES):
                raise
            logger.warning("skipped: %s", f"{file} is {error.what}" if isinstance(error, UnknownFormat) else error)
            skipped += 1
    if others:
        names = ", ".join(str(file.relative_to(folder)) for file in others[:_MOST_NAMED])
        rest = sorted({file.suffix or "no suffix" for file in others[_MOST_NAMED:]})
        more = f", and {len(others) - _MOST_NAMED:,} more ({', '.join(rest)})" if rest else ""
        logger.warning("%s: skipped what is no document: %s%s", folder, names, more)
    if not prose:
        raise UserError(f"the folder {folder} has no prose in files that end in {', '.join(SUFFIXES)}; check the path")
    read = len(files) - len(others) - skipped
    logger.info("%s: %d paragraphs from %d of its %d files", folder, len(prose), read, len(files))
    return prose
