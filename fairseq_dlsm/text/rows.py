"""The rows of a CSV, TSV, JSON or Excel file, however it was saved. What they mean is for the caller to say."""

import csv
import itertools
import json
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.archives import OLD_OFFICE, ZIP, workbook_sheets
from fairseq_dlsm.text.reading import MAX_LINE_LENGTH, bare_lines, decode, display_name, read_bytes

SAMPLE = 200
"""So many rows decide the delimiter and the header."""
ONE_COLUMN = "\x1f"
"""Stands for the delimiter of a table that has none."""
_DECLARED = re.compile(r'"?sep=(.)"?\s*')  # Excel's way to name the delimiter
_COMMENT = re.compile(r"\s*(#|//|```)")  # skipped in JSON only


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """How many cells are not blank."""
        return sum(bool(cell.strip()) for cell in self.cells)


class Record(NamedTuple):
    """A row of a delimited file, with its spelling."""

    line: int
    raw: str
    cells: list[str]
    quoting: bool
    """False for a row in which quotes are only text."""


class Sheet(NamedTuple):
    """The rows of a file that are not empty. In JSON, which has no `delimiter`, the first row is the objects' keys."""

    name: str
    rows: list[Row]
    delimiter: str | None

    def below(self, header: list[str], start: int, other_remedy: str = "") -> list[Row]:
        """The rows from `start` on, each as wide as `header`. A header repeated where files were joined is dropped."""
        names, rows = fold(header), []
        for line, cells in self.rows[start:]:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise UserError(
                    f"{self.name}, line {line}: {len(cells)} cells in a table of {len(header)} columns; "
                    f"put double quotes around text that contains {self.delimiter!r}{other_remedy}"
                )
            if max(map(len, cells)) > MAX_LINE_LENGTH:
                raise UserError(f"{self.name}, line {line}: a cell of over {MAX_LINE_LENGTH:,} characters; split it")
            if self.delimiter is None or fold(cells) != names:
                rows.append(Row(line, cells + [""] * (len(header) - len(cells))))
        return rows


def read_sheet(path: str | os.PathLike[str], encoding: str | None, is_header: Callable[[list[str]], bool]) -> Sheet:
    """Read a table. A delimiter or a sheet is preferred if it reveals a row for which `is_header` holds."""
    name, data = display_name(path), read_bytes(path)
    if data.startswith((ZIP, OLD_OFFICE)):
        return _workbook_sheet(data, name, is_header)
    lines = bare_lines(decode(data, name, encoding)[0])
    first = next((line.strip() for line in lines if line.strip() and not _COMMENT.match(line)), "")
    if re.match(r'\[?\s*\{\s*"|\[?\s*\{$|\[$', first):
        return Sheet(name, _json_rows(lines, name), None)
    lines = [line.replace("\r", " ") + "\n" for line in lines]
    delimiter = find_delimiter(lines, is_header)
    records = list(split_records(lines, delimiter, name))
    if all(record.quoting for record in records):
        rows = [Row(record.line, record.cells) for record in records]
    else:
        rows = [Row(number, line[:-1].split(delimiter)) for number, line in enumerate(lines, 1)]
    return Sheet(name, [row for row in rows if row.width], delimiter)


def find_delimiter(lines: Iterable[str], is_header: Callable[[list[str]], bool], choices: str = "\t,;|") -> str:
    """The one of `choices` that reveals a header, and gives the most rows one width. Ties go to the first."""
    sample = list(itertools.islice(filter(str.strip, lines), SAMPLE))
    if sample and (declared := _DECLARED.fullmatch(sample[0])):
        return declared[1]

    def score(delimiter: str) -> tuple[bool, int]:
        rows = [row for row in first_rows(sample, delimiter) if len(row) > 1]
        widths = [len(row) for row in rows]
        return any(map(is_header, rows)), max(map(widths.count, widths), default=0)

    return max(choices, key=score)


def first_rows(sample: Sequence[str], delimiter: str) -> list[list[str]]:
    """The rows that some lines seem to hold, with no complaint about their quotes."""
    try:
        rows = list(csv.reader(sample, delimiter=delimiter, skipinitialspace=delimiter != "\t"))
    except csv.Error:
        return []
    return rows[bool(sample and _DECLARED.fullmatch(sample[0])) :]


def split_records(lines: Iterable[str], delimiter: str, name: str) -> Iterator[Record]:
    """Every row of a file, from its lines with their endings. A line that names the delimiter has no cells."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_LENGTH))
    source, again, read = iter(lines), deque[str](), list[str]()
    loose = delimiter in ("\t", ONE_COLUMN)  # Scripts write these without quoting, so a stray quote is text.

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(source, ""):
            read.append(line)
            yield line

    number = 1
    while True:
        try:
            cells = next(csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=not loose), None)
        except csv.Error:
            if not loose:
                raise UserError(
                    f"{name}, line {number}: a quoted cell does not end at its closing quote; "
                    'quote the whole cell and write each quote inside it as ""'
                ) from None
            cells = None
        if not read:
            return
        # Two stray quotes parse, but join whole rows into one.
        joined = len(read) > 1 and read[0].count("\t") == read[-1].count("\t") == len(cells or "") - 1 > 0
        if cells is None or (loose and joined):
            again.extendleft(reversed(read[1:]))
            del read[1:]
            yield Record(number, read[0], read[0].rstrip("\r\n").split(delimiter), quoting=False)
        else:
            yield Record(number, "".join(read), [] if number == 1 and _DECLARED.fullmatch(read[0]) else cells, True)
        number += len(read)
        read.clear()


def _workbook_sheet(data: bytes, name: str, is_header: Callable[[list[str]], bool]) -> Sheet:
    """The first sheet that has a header, or else the first that has rows."""
    first = None
    for title, cells in workbook_sheets(data, name):
        rows = [row for row in itertools.starmap(Row, enumerate(cells, 1)) if row.width]
        width = max((len(row.cells) for row in rows), default=0)
        rows = [Row(line, cells + [""] * (width - len(cells))) for line, cells in rows]
        sheet = Sheet(f"{name}, sheet {title!r}", rows, "\t")
        if any(is_header(row.cells) for row in rows[:SAMPLE]):
            return sheet
        first = first or (sheet if rows else None)
    return first or Sheet(name, [], "\t")


def fold(names: Iterable[str]) -> list[str]:
    """Names of columns or labels, so that case, spacing and underscores make no difference."""
    return [" ".join(name.replace("_", " ").casefold().split()) for name in names]


def listed(names: Iterable[str]) -> str:
    """Names of columns or labels, for a message."""
    return ", ".join(repr(name[:30]) for name in itertools.islice(names, 20))


def one_line(cell: str) -> str:
    """The text of a cell, with a space for each line break."""
    return cell.strip().replace("\n", " ")


def split_of(cell: str, where: str) -> str:
    """The split that a cell of the column `split` names."""
    spellings = {"": "train", "validation": "valid", "val": "valid", "dev": "valid"}
    split = spellings.get(name := cell.strip().casefold(), name)
    if split not in ("train", "valid", "test"):
        raise UserError(f"{where}: the split column must say train, valid or test; mend or rename it")
    return split


def _json_rows(lines: list[str], name: str) -> list[Row]:
    records = list(_json_records("\n".join("" if _COMMENT.match(line) else line for line in lines), name))
    header = list(dict.fromkeys(key for _, record in records for key in record))
    rows = [Row(line, [_json_cell(record.get(key)) for key in header]) for line, record in records]
    return [Row(0, header), *rows] if header else []


def _json_records(document: str, name: str) -> Iterator[tuple[int, dict[str, object]]]:
    """Objects with their line numbers, whether one a line, indented, or in an array."""
    decoder, between = json.JSONDecoder(), re.compile(r"[\s,\[\]]*")
    line, counted, end = 1, 0, 0
    while (start := between.match(document, end).end()) < len(document):  # type: ignore[union-attr]
        line, counted = line + document.count("\n", counted, start), start
        try:
            record, end = decoder.raw_decode(document, start)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise UserError(
                f"{name}, line {line}: not a JSON object; check its commas and quotes against "
                '{"column": "...", "other column": "..."}'
            )
        yield line, record


def _json_cell(value: object) -> str:
    if value is None or isinstance(value, list | dict) or value != value:  # pandas writes NaN for an empty cell.
        return ""
    # An escape can spell half of an emoji, which no file could hold later.
    return re.sub("[\0\ud800-\udfff]", "\ufffd", value) if isinstance(value, str) else json.dumps(value)
