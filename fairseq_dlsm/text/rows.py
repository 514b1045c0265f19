"""The rows of a CSV, TSV or JSON file, as spreadsheets and scripts save it. What they mean is for the caller to say."""

import csv
import itertools
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.reading import MAX_LINE_LENGTH, display_name, read_whole

SAMPLE = 200
"""So many rows decide the delimiter and the header."""
_COMMENT = re.compile(r"\s*(#|//|```)")  # skipped in JSON only


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """How many cells are not blank."""
        return sum(bool(cell.strip()) for cell in self.cells)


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
    """Read a table. A delimiter that reveals a row for which `is_header` holds is preferred to the others."""
    name, lines = display_name(path), read_whole(path, encoding)
    first = next((line.strip() for line in lines if line.strip() and not _COMMENT.match(line)), "")
    if re.match(r'\[?\s*\{\s*"|\[?\s*\{$|\[$', first):
        return Sheet(name, _json_rows(lines, name), None)
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_LENGTH))
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?', lines[0])):  # Excel's way to name the delimiter
        delimiter, lines = declared[1], ["", *lines[1:]]
    else:
        delimiter = max("\t,;|", key=lambda candidate: _delimiter_score(lines, candidate, is_header))
    return Sheet(name, [row for row in _delimited_rows(lines, delimiter, name) if row.width], delimiter)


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


def _delimiter_score(lines: list[str], delimiter: str, is_header: Callable[[list[str]], bool]) -> tuple[bool, int]:
    """Whether the delimiter reveals a header, and how many rows it gives one width."""
    sample = (line.replace("\r", " ") + "\n" for line in itertools.islice(filter(str.strip, lines), SAMPLE))
    try:
        rows = [row for row in csv.reader(sample, delimiter=delimiter) if len(row) > 1]
    except csv.Error:
        return False, 0
    widths = [len(row) for row in rows]
    return any(map(is_header, rows)), max(map(widths.count, widths), default=0)


def _delimited_rows(lines: list[str], delimiter: str, name: str) -> list[Row]:
    """Scripts write TSV without quoting, so there a stray quote is text."""
    source = (line.replace("\r", " ") + "\n" for line in lines)
    reader = csv.reader(source, delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t")
    rows, start = [], 1
    try:
        for cells in reader:
            ends = lines[start - 1], lines[reader.line_num - 1]
            if delimiter == "\t" and reader.line_num > start and all(e.count("\t") == len(cells) - 1 > 0 for e in ends):
                raise csv.Error  # Two stray quotes have joined whole rows into one.
            rows.append(Row(start, cells))
            start = reader.line_num + 1
    except csv.Error:
        if delimiter != "\t":
            raise UserError(
                f"{name}, line {start}: a quoted cell does not end at its closing quote; "
                'quote the whole cell and write each quote inside it as ""'
            ) from None
        rows = [Row(number, line.split("\t")) for number, line in enumerate(lines, 1)]
    return rows
