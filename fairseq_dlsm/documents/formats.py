"""The one way from a document's bytes to its pieces, and back to bytes."""

import itertools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fairseq_dlsm.documents.columns import Columns, NoColumn
from fairseq_dlsm.documents.delimited import read_delimited
from fairseq_dlsm.documents.html_pages import read_html
from fairseq_dlsm.documents.json_values import read_json, read_json_lines
from fairseq_dlsm.documents.kinds import ARCHIVES, FORMATS, TABLES, archive_format, format_of
from fairseq_dlsm.documents.passages import LINE_END, Passage, Piece, raw_of
from fairseq_dlsm.documents.plain import read_text
from fairseq_dlsm.documents.subtitles import read_subtitles
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.reading import decode, display_name, lines_of, read_bytes

AnyPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Layout:
    """Where a document has its prose. The fields are named after the flags of `dlsm transfer`."""

    format: str = "text"
    column: str | None = None
    output_column: str | None = None
    headings: bool = False
    track_changes: bool = True

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise UserError(f"--format must be one of {', '.join(FORMATS)}, not {self.format!r}")
        for flag, value in (("--column", self.column), ("--output-column", self.output_column)):
            if value is not None and self.format not in TABLES:
                raise UserError(f"{flag} is for tables, and this is read as {self.format}; set --format, or drop it")
        if self.output_column is not None and self.format == "json":
            raise UserError("--output-column cannot add keys to a JSON file; drop it, and name a new file with --out")
        if self.headings and self.format not in ("markdown", "mdx"):
            raise UserError(f"--headings is for Markdown, and this is read as {self.format}; set --format, or drop it")

    @property
    def by_sentence(self) -> bool:
        """Whether results are told for each sentence, and not for each line or cell."""
        return self.format not in ("text", "lines", *TABLES)

    def read(self, lines: Iterable[str], name: str) -> Iterator[Piece]:
        """The pieces of a document that is text, from its lines with their endings. Messages call it `name`."""
        lines = iter(lines)
        first = next(lines, "")
        mark = "\ufeff" if first.startswith("\ufeff") else ""
        lines = filter(None, itertools.chain([first.removeprefix(mark)], lines))
        column = 1
        yield from filter(None, [mark])
        for piece in filter(None, self._pieces(lines, name)):
            if isinstance(piece, Passage):
                piece.column = column
            *ended, last = LINE_END.split(raw_of(piece))
            column = len(last) + (1 if ended else column)
            yield piece

    def _pieces(self, lines: Iterator[str], name: str) -> Iterator[Piece]:
        if self.format in ("markdown", "mdx"):
            from fairseq_dlsm.documents.markdown import read_markdown

            return read_markdown("".join(lines), self.headings, self.format == "mdx")
        if self.format == "po":
            from fairseq_dlsm.documents.catalogues import read_po

            return read_po("".join(lines), name)
        if self.format == "html":
            return read_html("".join(lines))
        if self.format in ("srt", "vtt"):
            return read_subtitles(lines, name, self.format == "vtt")
        if self.format == "json":
            return read_json("".join(lines), name, self.column)
        if self.format == "jsonl":
            return read_json_lines(lines, name, self.column, self.output_column)
        if self.format in ("csv", "tsv"):
            return read_delimited(lines, name, self.format == "tsv", self.column, self.output_column)
        return read_text(lines, wrapped=self.format == "text")


@dataclass(frozen=True)
class Document:
    """A document in memory. Get one from `open_document` or `read_document`."""

    name: str
    layout: Layout
    content: str | bytes
    """Its text, or the bytes of a Word file or a workbook."""
    encoding: str | None
    """The one that its text is saved in; None for a Word file or a workbook."""

    def pieces(self) -> Iterator[Piece]:
        """Its passages, and the strings between them. They are read afresh at each call, and as they are asked for.

        Raises:
            NoColumn: it is a table, and the layout names none of its columns.
            UserError: it is not what its kind must be.
        """
        if isinstance(self.content, str):
            return self.layout.read(lines_of(self.content), self.name)
        if self.layout.format == "docx":
            from fairseq_dlsm.documents.word import read_word

            return read_word(self.content, self.name)
        from fairseq_dlsm.documents.workbooks import read_workbook

        return read_workbook(self.content, self.name, self.layout.column, self.layout.output_column)

    def check(self) -> int:
        """Read it through, so that a fault shows before any work is done. The number of its passages."""
        return sum(isinstance(piece, Passage) for piece in self.pieces())

    def to_bytes(self, written: str) -> bytes:
        """The file for all the pieces joined, each passage as `Passage.fit` wrote it."""
        if isinstance(self.content, str):
            return written.encode(self.encoding or "utf-8")
        if self.layout.format == "docx":
            from fairseq_dlsm.documents.word import write_word

            return write_word(self.content, self.name, written, self.layout.track_changes)
        from fairseq_dlsm.documents.workbooks import write_workbook

        return write_workbook(self.content, self.name, written, self.layout.column, self.layout.output_column)

    def columns(self) -> Columns:
        """The columns of a table; none for another kind."""
        try:
            if self.layout.format in TABLES:
                Document(self.name, Layout(self.layout.format), self.content, self.encoding).check()
        except NoColumn as error:
            return Columns(error.columns, error.likeliest)
        return Columns([], None)


def open_document(
    content: str | bytes,
    name: str = "the document",
    *,
    format: str | None = None,
    column: str | None = None,
    output_column: str | None = None,
    headings: bool = False,
    track_changes: bool = True,
    encoding: str | None = None,
) -> Document:
    """A document from its bytes or its text. Without a `format`, its `name` and its content tell the kind.

    Raises:
        UnknownFormat: it has a structure of another kind.
    """
    archive = archive_format(name, content) if isinstance(content, bytes) else None
    if archive and format not in (None, archive):
        raise UserError(f"{name} is a Word or Excel file ({archive}), not {format}; drop --format")
    if archive:
        return Document(name, Layout(archive, column, output_column, headings, track_changes), content, None)
    text, encoding = decode(content, name, encoding) if isinstance(content, bytes) else (content, "utf-8")
    format = format or format_of(name, text)
    if format in ARCHIVES:
        raise UserError(
            f"{name} is {'text' if text else 'empty'}, and no {format} file; save it as one, or set --format"
        )
    return Document(name, Layout(format, column, output_column, headings), text, encoding)


def read_document(path: AnyPath, **settings: str | bool | None) -> Document:
    """The document in a file, or in standard input for `-`. The `settings` are those of `open_document`."""
    return open_document(read_bytes(path), display_name(path), **settings)  # type: ignore[arg-type]
