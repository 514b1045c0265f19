"""The kinds of document, and the way from a file to its pieces."""

import io
import itertools
import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePath

from fairseq_dlsm.documents.columns import NoColumn, find_column
from fairseq_dlsm.documents.delimited import read_delimited
from fairseq_dlsm.documents.json_lines import read_json_lines
from fairseq_dlsm.documents.passages import Passage, Piece, split_ending
from fairseq_dlsm.documents.subtitles import read_subtitles
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.reading import display_name, read_lines

logger = logging.getLogger(__name__)

AnyPath = str | os.PathLike[str]
TABLES = ("csv", "tsv", "jsonl")
FORMATS = ("text", "markdown", "srt", "vtt", *TABLES)
SUFFIXES = {".txt": "text", ".md": "markdown", ".markdown": "markdown", ".ndjson": "jsonl"} | {
    f".{kind}": kind for kind in ("srt", "vtt", *TABLES)
}
"""The kind of document that each suffix stands for."""
_USUAL_COLUMNS = ("text", "sentence", "content", "review", "message", "comment", "body")


def format_of(path: AnyPath) -> str:
    """The kind that a file's suffix names, or the one before `.gz`. Any other file is `text`."""
    return SUFFIXES.get(PurePath(os.fspath(path).lower().removesuffix(".gz")).suffix, "text")


@dataclass(frozen=True)
class Layout:
    """Where a document has its prose. The fields are named after the flags of `dlsm transfer`."""

    format: str = "text"
    column: str | None = None
    output_column: str | None = None
    headings: bool = False

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise UserError(f"--format must be one of {', '.join(FORMATS)}, not {self.format!r}")
        for flag, value in (("--column", self.column), ("--output-column", self.output_column)):
            if value is not None and self.format not in TABLES:
                raise UserError(f"{flag} is for tables, and this is read as {self.format}; set --format, or drop it")
        if self.headings and self.format != "markdown":
            raise UserError(f"--headings is for Markdown, and this is read as {self.format}; set --format, or drop it")

    @property
    def by_sentence(self) -> bool:
        """Whether a model gets a passage's sentences one by one, so that one misfit does not hold back the others."""
        return self.format in ("markdown", "srt", "vtt")

    def read(self, lines: Iterable[str], name: str) -> Iterator[Piece]:
        """The pieces of a document, from its lines with their endings. Messages call it `name`."""
        lines = iter(lines)
        first = next(lines, "")
        mark = "\ufeff" if first.startswith("\ufeff") else ""
        lines = filter(None, itertools.chain([first.removeprefix(mark)], lines))
        if self.format == "markdown":
            from fairseq_dlsm.documents.markdown import read_markdown

            pieces = read_markdown(lines, self.headings)
        elif self.format in ("srt", "vtt"):
            pieces = read_subtitles(lines, name, self.format == "vtt")
        elif self.format == "jsonl":
            pieces = read_json_lines(lines, name, self.column, self.output_column)
        elif self.format in TABLES:
            pieces = read_delimited(lines, name, self.format == "tsv", self.column, self.output_column)
        else:
            pieces = read_text(lines)
        yield from filter(None, itertools.chain([mark], pieces))


def read_text(lines: Iterable[str], first_line: int = 1) -> Iterator[Piece]:
    """Plain text, in which every line is a passage."""
    for number, (content, ending) in enumerate(map(split_ending, lines), first_line):
        yield from (Passage(number, content, content), ending)


def lines_of(text: str) -> Iterator[str]:
    """The lines of a string, with their endings as they are."""
    return io.StringIO(text, newline="")


def prose_of(path: AnyPath, encoding: str | None = None, column: str | None = None) -> Iterator[str]:
    """The paragraphs, cues or cells of a document, each as one line without markup.

    A table gives its `column`, or else the one that has a usual name, such as `text`.
    """
    kind = format_of(path)
    if kind == "text":
        yield from filter(str.strip, read_lines(path, encoding))
        return
    lines = (f"{line}\n" for line in read_lines(path, encoding))
    try:
        for piece in Layout(kind, column if kind in TABLES else None).read(lines, display_name(path)):
            if isinstance(piece, Passage):
                yield from piece.prose()
    except NoColumn as error:
        usual = [name for name in _USUAL_COLUMNS if find_column(error.columns, name)]
        if column is not None or not (len(usual) == 1 or "text" in usual):
            listed = ", ".join(map(repr, error.columns[:20]))
            raise UserError(f"{display_name(path)} has the columns {listed}; choose one with --text-column") from None
        logger.info("%s: text from column %r", display_name(path), usual[0])
        yield from prose_of(path, encoding, usual[0])
