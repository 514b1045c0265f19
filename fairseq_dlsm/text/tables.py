"""Labelled text in one CSV, TSV or JSON Lines file, as spreadsheets and scripts save it."""

import csv
import itertools
import json
import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.domains import MAX_DOMAINS, is_domain_name, name_for_label, plain_label
from fairseq_dlsm.text.reading import MAX_LINE_LENGTH, display_name, read_lines

logger = logging.getLogger(__name__)

_TEXT_NAMES = ("text", "sentence", "content", "review", "message", "comment", "body", "utterance", "tweet")
_LABEL_NAMES = ("label", "domain", "style", "class", "category", "sentiment")
_SPLITS = {"": "train", "train": "train", "test": "test"} | dict.fromkeys(
    ("valid", "validation", "val", "dev"), "valid"
)
_COMMENT = re.compile(r"\s*(#|//|```)")  # skipped in JSON only
_EXAMPLE = '{"text": "...", "label": "..."}'
_PLAIN_TEXT = "give plain text as --domain NAME=FILE, once for each domain"
_SAMPLE = 200  # rows that decide the delimiter and the header


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_table(
    path: str | os.PathLike[str], text_column: str | None, label_column: str | None, encoding: str | None
) -> dict[tuple[str, str], list[str]]:
    """The texts of each (split, domain). A column is given by its name, or by its number from 1."""
    name = display_name(path)
    lines = list(read_lines(path, encoding))
    first = next((line.strip() for line in lines if line.strip() and not _COMMENT.match(line)), "")
    if not any(map(str.strip, lines)):
        raise UserError(f"{name} is empty; give a table with a text column and a label column")
    if re.match(r'\[?\s*\{\s*"|\[?\s*\{$|\[$', first):
        header, rows = _json_table(lines, name)
    else:
        header, rows = _delimited_table(lines, name, text_column, label_column)
    text, label = _choose_columns(header, rows, name, text_column, label_column)
    split = _find_column(header, None, ("split",))
    return _group(rows, name, text, label, None if split in (text, label) else split)


def _json_table(lines: list[str], name: str) -> tuple[list[str], list[_Row]]:
    records = list(_json_records("\n".join("" if _COMMENT.match(line) else line for line in lines), name))
    header = list(dict.fromkeys(key for _, record in records for key in record))
    return header, [_Row(line, [_json_cell(record.get(key)) for key in header]) for line, record in records]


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
            raise UserError(f"{name}, line {line}: not a JSON object; check its commas and quotes against {_EXAMPLE}")
        yield line, record


def _json_cell(value: object) -> str:
    if value is None or isinstance(value, list | dict):
        return ""
    # An escape can spell half of an emoji, which no file could hold later.
    return re.sub("[\0\ud800-\udfff]", "\ufffd", value) if isinstance(value, str) else json.dumps(value)


def _delimited_table(
    lines: list[str], name: str, text_column: str | None, label_column: str | None
) -> tuple[list[str], list[_Row]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    if declared := re.fullmatch(r'"?sep=(.)"?', lines[0]):  # Excel's way to name the delimiter
        delimiter, lines = declared[1], ["", *lines[1:]]
    else:
        delimiter = max("\t,;|", key=lambda candidate: _delimiter_score(lines, candidate, text_column, label_column))
    rows = _parse(lines, delimiter, name)
    header, rows = _take_header(rows, name, text_column, label_column)
    for row in rows:
        if any(cell.strip() for cell in row.cells[len(header) :]):
            raise UserError(
                f"{name}, line {row.line}: {len(row.cells)} cells in a table of {len(header)} columns; "
                f"put double quotes around text that contains {delimiter!r}"
                + ("" if _known_names(header, text_column, label_column) else f", or {_PLAIN_TEXT}")
            )
    names = _fold(header)
    return header, [
        _Row(row.line, row.cells + [""] * (len(header) - len(row.cells)))
        for row in rows
        if _fold(row.cells) != names  # a header repeated where two files were joined
    ]


def _delimiter_score(lines: list[str], delimiter: str, text: str | None, label: str | None) -> tuple[bool, int]:
    """Whether the delimiter reveals a header, and how many rows it gives one width."""
    sample = (line.replace("\r", " ") + "\n" for line in itertools.islice(filter(str.strip, lines), _SAMPLE))
    try:
        rows = [row for row in csv.reader(sample, delimiter=delimiter) if len(row) > 1]
    except csv.Error:
        return False, 0
    widths = [len(row) for row in rows]
    return any(_known_names(row, text, label) == 2 for row in rows), max(map(widths.count, widths), default=0)


def _parse(lines: list[str], delimiter: str, name: str) -> list[_Row]:
    """The rows that are not empty. Scripts write TSV without quoting, so there a stray quote is text."""
    source = (line.replace("\r", " ") + "\n" for line in lines)
    reader = csv.reader(source, delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t")
    rows, start = [], 1
    try:
        for cells in reader:
            ends = lines[start - 1], lines[reader.line_num - 1]
            if delimiter == "\t" and reader.line_num > start and all(e.count("\t") == len(cells) - 1 > 0 for e in ends):
                raise csv.Error  # Two stray quotes have joined whole rows into one.
            rows.append(_Row(start, cells))
            start = reader.line_num + 1
    except csv.Error:
        if delimiter != "\t":
            raise UserError(
                f"{name}, line {start}: a quoted cell does not end at its closing quote; "
                'quote the whole cell and write each quote inside it as ""'
            ) from None
        rows = [_Row(number, line.split("\t")) for number, line in enumerate(lines, 1)]
    return [row for row in rows if any(cell.strip() for cell in row.cells)]


def _take_header(rows: list[_Row], name: str, text: str | None, label: str | None) -> tuple[list[str], list[_Row]]:
    """The column names, numbers if the table has none, and the rows below them. Titles above are dropped."""
    wide = [index for index, row in enumerate(rows[:_SAMPLE]) if sum(bool(cell.strip()) for cell in row.cells) > 1]
    if not wide:
        raise UserError(f"{name} is not a table with a text column and a label column; {_PLAIN_TEXT}")
    top = next((index for index in wide if _known_names(rows[index].cells, text, label) == 2), wide[0])
    first, below = rows[top].cells, rows[top + 1 :]
    # A first row is data if one of its cells occurs again in its column, as a label does.
    recurs = any(
        a.strip() and a == b for row in below if row.cells != first for a, b in zip(first, row.cells, strict=False)
    )
    if _known_names(first, text, label) == 2 or not recurs:
        return first, below
    return [str(number + 1) for number in range(len(first))], rows[top:]


def _fold(names: Iterable[str]) -> list[str]:
    return [" ".join(name.replace("_", " ").casefold().split()) for name in names]


def _known_names(cells: list[str], text: str | None, label: str | None) -> int:
    """How many of the two columns these cells name."""
    wanted = ((text, _TEXT_NAMES), (label, _LABEL_NAMES))
    folded = set(_fold(cells))
    return sum(
        bool(folded & set(_fold([given] if given and not given.isdecimal() else usual))) for given, usual in wanted
    )


def _find_column(header: list[str], given: str | None, usual: Sequence[str]) -> int | None:
    if given in header:
        return header.index(given)
    folded = _fold(header)
    for wanted in _fold([given] if given else usual):
        if wanted in folded:
            return folded.index(wanted)
    if given and given.isdecimal() and 1 <= int(given) <= len(header):
        return int(given) - 1
    return None


def _choose_columns(
    header: list[str], rows: list[_Row], name: str, text_column: str | None, label_column: str | None
) -> tuple[int, int]:
    text, label = _find_column(header, text_column, _TEXT_NAMES), _find_column(header, label_column, _LABEL_NAMES)
    columns = ", ".join(repr(column[:30]) for column in header[:20])
    for flag, given, found in (("--text-column", text_column, text), ("--label-column", label_column, label)):
        if given and found is None:
            raise UserError(f"{name} has no column {given!r}; set {flag} to one of {columns}")
    if not rows:
        raise UserError(f"{name} has no rows below its header; add text and labels")
    filled = [index for index in range(len(header)) if any(row.cells[index].strip() for row in rows)]
    if len(filled) == 2:
        fewer, more = sorted(filled, key=lambda index: len({row.cells[index] for row in rows}))
        if label is None:
            label = more if text == fewer else fewer
            _check_guess([row.cells[label] for row in rows], name)
        other = fewer if label == more else more
        if text is None and not all(row.cells[other].strip().isdigit() for row in rows):  # not a column of ids
            text = other
    if text is None or label is None or text == label:
        other_remedy = "" if _known_names(header, text_column, label_column) else f", or {_PLAIN_TEXT}"
        raise UserError(
            f"{name} has the columns {columns}; choose two with --text-column and --label-column{other_remedy}"
        )
    return text, label


def _check_guess(labels: list[str], name: str) -> None:
    """Labels recur. What follows the commas of plain text does not."""
    counts = Counter(filter(None, _fold(labels)))
    if 2 * sum(count == 1 for count in counts.values()) > counts.total():
        raise UserError(f"{name} has no column whose values recur as labels do; {_PLAIN_TEXT}, or set --label-column")


def _group(rows: list[_Row], name: str, text: int, label: int, split: int | None) -> dict[tuple[str, str], list[str]]:
    texts: dict[tuple[str, str], list[str]] = {}
    spellings: dict[str, Counter[str]] = {}  # `Formal` and `formal` are one domain, spelt as it mostly is
    labels: dict[str, str] = {}  # the first label of each domain
    incomplete = []
    for line, cells in rows:
        if not cells[text].strip() or not cells[label].strip():
            incomplete.append(line)
            continue
        domain = name_for_label(cells[label])
        if not is_domain_name(domain):
            raise UserError(
                f"{name}, line {line}: the label {cells[label][:50]!r} cannot name a domain; "
                "use a short word, or choose another column with --label-column"
            )
        first = labels.setdefault(domain.casefold(), cells[label])
        if first != cells[label] and len(set(_fold(map(plain_label, (first, cells[label]))))) > 1:
            raise UserError(
                f"{name}, line {line}: the labels {first[:50]!r} and {cells[label][:50]!r} would both be the domain "
                f"{domain}; spell them alike, or tell them apart by letters or digits"
            )
        spellings.setdefault(domain.casefold(), Counter())[domain] += 1
        if len(spellings) > MAX_DOMAINS:
            raise UserError(f"{name}, line {line}: over {MAX_DOMAINS} labels, the limit; check --label-column")
        part = "train" if split is None else _SPLITS.get(cells[split].strip().casefold())
        if part is None:
            raise UserError(f"{name}, line {line}: the split column must say train, valid or test; mend or rename it")
        texts.setdefault((part, domain.casefold()), []).append(cells[text].strip().replace("\n", " "))
    if incomplete:
        logger.warning("%s: skipped %d rows without text or label, from line %d", name, len(incomplete), incomplete[0])
    if not texts:
        raise UserError(f"{name} has no row with both a text and a label; check --text-column and --label-column")
    return {(part, spellings[key].most_common(1)[0][0]): lines for (part, key), lines in texts.items()}
