"""One column of a CSV or TSV file. Every other cell keeps its spelling, quotes included."""

import csv
import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from fairseq_dlsm.documents.columns import HEAD, NoColumn, find_column, taken
from fairseq_dlsm.documents.passages import Passage, Piece, split_ending
from fairseq_dlsm.errors import UserError

LONGEST_CELL = 1_000_000
_FORMULA = re.compile(r"\s*[=+\-@]")


class _Row(NamedTuple):
    line: int
    raw: str
    cells: list[str]
    quoting: bool
    """False for a row of a TSV file in which quotes are only text."""


@dataclass
class _Cell(Passage):
    delimiter: str = ","
    quoting: bool = True
    new: bool = False

    def write(self, text: str) -> str | None:
        if (formula := _FORMULA.match(text)) and not self.text.startswith(formula[0]):
            return None
        if self.new:
            return _new_cell(text, self.delimiter)
        if self.quoting and self.raw.startswith('"'):
            return _quoted(text)
        if self.delimiter == "\t":  # Quotes would be text to half of the programs that read it.
            same_quotes = text.startswith('"') == self.text.startswith('"') and (
                not text.startswith('"') or text.count('"') == self.text.count('"')
            )
            return text if same_quotes and "\t" not in text else None
        return _quoted(text) if self.delimiter in text or '"' in text else text


def read_delimited(
    lines: Iterable[str], name: str, tabs: bool, column: str | None, output: str | None
) -> Iterator[Piece]:
    """The pieces of a table. Its header is the first row that names `column`, and that row tells the delimiter."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    lines = iter(lines)
    head = list(itertools.islice(lines, HEAD))
    if not "".join(head).strip():
        yield from itertools.chain(head, lines)
        return
    delimiter, header, index = _find_header(head, name, "\t,;|" if tabs else ",;\t|", column)
    if output is not None and find_column(header.cells, output):
        raise taken(name, output)
    for row in _rows(itertools.chain(head, lines), delimiter, name):
        if row.line < header.line or not "".join(row.cells).strip():
            yield row.raw
            continue
        if "".join(row.cells[len(header.cells) :]).strip():
            raise UserError(
                f"{name}, line {row.line}: {len(row.cells)} cells in a table of {len(header.cells)} columns; "
                f"put double quotes around text that contains {delimiter!r}"
            )
        text = row.cells[index] if index < len(row.cells) else ""
        is_header = row.cells == header.cells  # It comes again where two files were joined.
        is_prose = bool(text.strip()) and not is_header and not text.startswith("=")
        spans = list(_spans(row, delimiter))
        if output is not None:
            end = spans[: len(header.cells)][-1].stop
            yield row.raw[:end] + delimiter * (1 + max(0, len(header.cells) - len(spans)))
            copy = _new_cell(output if is_header else text, delimiter)
            yield _Cell(row.line, copy, text, {}, delimiter, new=True) if is_prose else copy
            yield row.raw[end:]
        elif is_prose:
            yield row.raw[: spans[index].start]
            yield _Cell(row.line, row.raw[spans[index]], text, {}, delimiter, row.quoting)
            yield row.raw[spans[index].stop :]
        else:
            yield row.raw


def _find_header(head: list[str], name: str, delimiters: str, column: str | None) -> tuple[str, _Row, int]:
    readings = {delimiter: list(_first_rows(head, delimiter)) for delimiter in delimiters}
    widest = {
        d: max(rows[:5], key=lambda row: len(list(filter(None, row.cells))), default=None)
        for d, rows in readings.items()
    }
    named = [
        (delimiter, row, found)
        for delimiter, rows in readings.items()
        for row in rows
        if (found := find_column(row.cells, column))
    ]
    if not named:
        likeliest = max((row.cells for row in widest.values() if row and row.line), key=len, default=[])
        raise NoColumn(name, column, likeliest)
    delimiter, header, found = max(named, key=lambda option: _heads_columns(option[1], readings[option[0]]))
    if len(found) > 1:
        raise UserError(f"{name} has {len(found)} columns named {column!r}; rename all but one")
    return delimiter, header, found[0]


def _heads_columns(header: _Row, rows: list[_Row]) -> bool:
    """A title above a table may be a column's name too, and so may a part of a lone column's cell."""
    below = [len(row.cells) > 1 for row in rows if row.line > header.line]
    return len(list(filter(None, header.cells))) > 1 and (header is rows[0] or 2 * sum(below) > len(below))


def _first_rows(head: list[str], delimiter: str) -> Iterator[_Row]:
    """The rows with cells, as far as the lines can be read with this delimiter."""
    try:
        yield from (row for row in _rows(head, delimiter, "") if "".join(row.cells).strip())
    except UserError:
        return


def _rows(lines: Iterable[str], delimiter: str, name: str) -> Iterator[_Row]:
    source, again, read = iter(lines), deque[str](), list[str]()

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(source, ""):
            read.append(line)
            yield line

    number = 1
    while True:
        try:
            cells = next(csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t"), None)
        except csv.Error:
            if delimiter != "\t":
                raise UserError(
                    f"{name}, line {number}: a quoted cell does not end at its closing quote; "
                    'quote the whole cell and write each quote inside it as ""'
                ) from None
            cells = None
        if not read:
            return
        # Scripts write TSV without quoting. There a stray quote fails to parse, or joins whole rows into one.
        joined = (
            delimiter == "\t"
            and len(read) > 1
            and read[0].count("\t") == read[-1].count("\t") == len(cells or "") - 1 > 0
        )
        if cells is None or joined:
            again.extendleft(reversed(read[1:]))
            del read[1:]
            yield _Row(number, read[0], split_ending(read[0])[0].split("\t"), quoting=False)
        else:
            yield _Row(number, "".join(read), cells, quoting=True)
        number += len(read)
        read.clear()


def _spans(row: _Row, delimiter: str) -> Iterator[slice]:
    """Where the cells stand in the row, which the `csv` module does not tell."""
    start = 0
    for cell in row.cells:
        while delimiter != "\t" and row.raw.startswith(" ", start):
            start += 1
        end = start + len(_quoted(cell) if row.quoting and row.raw.startswith('"', start) else cell)
        yield slice(start, end)
        start = end + 1


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _new_cell(text: str, delimiter: str) -> str:
    """A cell that was not in the file. A leading apostrophe keeps a spreadsheet from computing it."""
    text = f"'{text}" if _FORMULA.match(text) else text
    return _quoted(text) if any(sign in text for sign in (delimiter, '"', "\r", "\n")) else text
