"""Labelled text in one table: find its header, its column of text and its column of labels."""

import logging
import os
from collections import Counter
from collections.abc import Sequence

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.domains import MAX_DOMAINS
from fairseq_dlsm.text.labels import group_by_label
from fairseq_dlsm.text.rows import SAMPLE, Row, Sheet, fold, listed, read_sheet

logger = logging.getLogger(__name__)

_TEXT_NAMES = ("text", "sentence", "content", "review", "message", "comment", "body", "utterance", "tweet")
_LABEL_NAMES = ("label", "domain", "style", "class", "category", "sentiment")
_PLAIN_TEXT = "give plain text as --domain NAME=FILE, once for each domain"


def read_table(
    path: str | os.PathLike[str],
    text_column: str | None,
    label_column: str | None,
    encoding: str | None,
    only_domains: Sequence[str] = (),
) -> dict[tuple[str, str], list[str]]:
    """The texts of each (split, domain). A column is given by its name, or by its number from 1."""
    sheet = read_sheet(path, encoding, lambda cells: _known_names(cells, text_column, label_column) == 2)
    if not sheet.rows:
        raise UserError(f"{sheet.name} is empty; give a table with a text column and a label column")
    header, start = _find_header(sheet, text_column, label_column) if sheet.delimiter else (sheet.rows[0].cells, 1)
    other_remedy = "" if _known_names(header, text_column, label_column) else f", or {_PLAIN_TEXT}"
    rows = sheet.below(header, start, other_remedy)
    text, label = _choose_columns(header, rows, sheet.name, text_column, label_column)
    if text is None or label is None or text == label:
        raise UserError(
            f"{sheet.name} has the columns {listed(header)}; "
            f"choose two with --text-column and --label-column{other_remedy}"
        )
    split = next((index for index, name in enumerate(fold(header)) if name == "split"), None)
    texts = group_by_label(rows, sheet.name, text, label, None if split in (text, label) else split, only_domains)
    counts = Counter[str]()
    for (_, domain), lines in texts.items():
        counts[domain] += len(lines)
    sizes = ", ".join(f"{domain} {count:,}" for domain, count in sorted(counts.items()))
    logger.info(
        "%s: text from column %r, domains from column %r; rows: %s", sheet.name, header[text], header[label], sizes
    )
    return texts


def _find_header(sheet: Sheet, text: str | None, label: str | None) -> tuple[list[str], int]:
    """The column names, numbers if the table has none, and the index of the first row of data. Titles are dropped."""
    rows = sheet.rows
    wide = [index for index, row in enumerate(rows[:SAMPLE]) if row.width > 1]
    if not wide:
        raise UserError(f"{sheet.name} is not a table with a text column and a label column; {_PLAIN_TEXT}")
    top = next((index for index in wide if _known_names(rows[index].cells, text, label) == 2), None)
    if top is None:
        # A title or a header comes before the first row that has a recurring label.
        data = next((place for place, index in enumerate(wide[:5]) if _recurs(rows, index)), 1)
        if data == 0:
            return [str(number + 1) for number in range(len(rows[wide[0]].cells))], wide[0]
        top = max(wide[:data], key=lambda index: (_known_names(rows[index].cells, text, label), rows[index].width))
    return rows[top].cells, top + 1


def _recurs(rows: list[Row], index: int) -> bool:
    """Whether a cell of this row occurs again in its column, in a row that is no copy of this one."""
    cells = fold(rows[index].cells)
    others = (other for row in rows[index + 1 : 50 * SAMPLE] if (other := fold(row.cells)) != cells)
    return any(a and a == b for other in others for a, b in zip(cells, other, strict=False))


def _known_names(cells: list[str], text: str | None, label: str | None) -> int:
    """How many of the two columns these cells name."""
    wanted = ((text, _TEXT_NAMES), (label, _LABEL_NAMES))
    folded = set(fold(cells))
    return sum(
        bool(folded & set(fold([given] if given and not given.isdecimal() else usual))) for given, usual in wanted
    )


def _choose_columns(
    header: list[str], rows: list[Row], name: str, text_column: str | None, label_column: str | None
) -> tuple[int | None, int | None]:
    text = _given_column(header, text_column, "--text-column", name)
    label = _given_column(header, label_column, "--label-column", name)
    if not rows:
        raise UserError(f"{name} has no rows below its header; add text and labels")
    columns = {index: [row.cells[index].strip() for row in rows] for index in range(len(header))}
    columns = {index: cells for index, cells in columns.items() if any(cells)}
    if text is None:
        found = _usual_columns(header, _TEXT_NAMES, label)
        prose = [index for index in found if not all(map(str.isdigit, filter(None, columns.get(index, ()))))]
        text = _only(header, prose or found[:1], "text", name)
    if label is None:
        found = _usual_columns(header, _LABEL_NAMES, text)
        groupings = {_grouping(columns[index]): index for index in reversed(found) if index in columns}
        plausible = [index for grouping, index in groupings.items() if 0 < max(grouping) < MAX_DOMAINS]
        label = _only(header, sorted(plausible) or found[:1], "label", name)
    if len(columns) == 2:
        fewer, more = sorted(columns, key=lambda index: len(set(columns[index])))
        if label is None:
            label = more if text == fewer else fewer
            _check_guess(columns[label], name)
        other = fewer if label == more else more
        if text is None and not all(map(str.isdigit, columns[other])):  # not a column of ids
            text = other
    return text, label


def _given_column(header: list[str], given: str | None, flag: str, name: str) -> int | None:
    if not given:
        return None
    found = [index for index, column in enumerate(header) if column == given]
    found = found or [index for index, column in enumerate(fold(header)) if [column] == fold([given])]
    if len(found) > 1:
        raise UserError(f"{name} has {len(found)} columns called {given!r}; give {flag} a number, counting from 1")
    if not found and not (given.isdecimal() and 1 <= int(given) <= len(header)):
        raise UserError(f"{name} has no column {given!r}; set {flag} to one of {listed(header)}")
    return found[0] if found else int(given) - 1


def _usual_columns(header: list[str], usual: Sequence[str], taken: int | None) -> list[int]:
    """The columns that have one of the `usual` names, in the order of those."""
    names = fold(header)
    return [index for wanted in usual for index, name in enumerate(names) if name == wanted and index != taken]


def _grouping(labels: list[str]) -> tuple[int, ...]:
    """The labels, numbered as they first appear. Columns with one grouping only name the same domains differently."""
    numbers: dict[str, int] = {}
    return tuple(numbers.setdefault(label, len(numbers)) for label in labels)


def _only(header: list[str], candidates: list[int], kind: str, name: str) -> int | None:
    """The one column that can be meant. Of several, only one that is called just `text` or `label` is taken."""
    if len(candidates) < 2:
        return candidates[0] if candidates else None
    doubt = f"{name}: each of the columns {listed(header[index] for index in candidates)} could be the {kind}"
    exact = [index for index in candidates if fold(header)[index] == kind]
    if len(exact) != 1:
        raise UserError(f"{doubt}; choose one with --{kind}-column, by its name or its number")
    logger.warning("%s; taking %r, unless you give --%s-column", doubt, header[exact[0]], kind)
    return exact[0]


def _check_guess(labels: list[str], name: str) -> None:
    """Labels recur. What follows the commas of plain text does not, nor does the other side of a pair."""
    counts = Counter(filter(None, fold(labels)))
    if 2 * sum(count == 1 for count in counts.values()) > counts.total():
        raise UserError(
            f"{name} has no column whose values recur as labels do; {_PLAIN_TEXT}, "
            "give a table with a column for each domain as --pairs FILE, or set --label-column"
        )
