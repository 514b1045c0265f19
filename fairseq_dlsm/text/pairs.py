"""Pairs: texts that say the same thing in different domains, from a table with a column for each or from Python."""

import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.domains import is_domain_name, name_for_label
from fairseq_dlsm.text.rows import SAMPLE, Row, Sheet, fold, listed, one_line, read_sheet, split_of

logger = logging.getLogger(__name__)

Pair = dict[str, str]
"""One text in each of two or more domains."""
AnyPairs = str | os.PathLike[str] | Iterable[Mapping[str, str]] | Mapping[str, Sequence[str]]
"""The path of a table, a `{domain: text}` for each pair, or for each domain a list with one text of each pair."""

_COLUMN_NAME = re.compile(r"[^\W\d][\w-]*( [\w-]+){0,2}")
_NO_TEXT = re.compile(r"[-+.,:/%\s\d]*|NaN|nan|NULL|#N/A")
"""A number, a date, or what a program writes for a missing value."""
_NAME_THEM = "head each column with its domain, as in formal,casual, or name those columns with --only-domains"


def read_pairs(pairs: AnyPairs, domains: Sequence[str] = (), encoding: str | None = None) -> dict[str, list[Pair]]:
    """The pairs of each split. Given two or more `domains`, only their columns are read; else the columns name them."""
    known = {_key(domain): domain for domain in domains}

    def is_header(cells: list[str]) -> bool:
        return len(known.keys() & set(map(_key, cells))) > 1 if len(known) > 1 else _looks_like_names(cells)

    sheet = read_sheet(pairs, encoding, is_header) if isinstance(pairs, str | os.PathLike) else _python_sheet(pairs)
    if not sheet.rows:
        raise UserError(f"{sheet.name} is empty; give pairs as a table with a column for each domain")
    top = next((index for index, row in enumerate(sheet.rows[:SAMPLE]) if is_header(row.cells)), None)
    if sheet.delimiter is None:
        top = 0 if top == 0 or len(known) < 2 else None
    elif top is not None and len(known) < 2:
        _check_header(sheet, top)
    if top is None:
        wanted = f"head two columns with {listed(domains)}" if len(known) > 1 else _NAME_THEM
        raise UserError(f"{sheet.name} has no header that names domains, only {listed(sheet.rows[0].cells)}; {wanted}")
    header = sheet.rows[top].cells
    rows = sheet.below(header, top + 1)
    if not rows:
        raise UserError(f"{sheet.name} has no rows below its header; add pairs")
    if len(known) > 1:
        columns = {index: known[_key(name)] for index, name in enumerate(header) if _key(name) in known}
    else:
        names = _text_columns(header, rows, sheet.name)
        columns = {index: known.get(_key(name), name_for_label(name)) for index, name in names.items()}
    if len(set(map(_key, columns.values()))) < len(columns):
        raise UserError(f"{sheet.name} has two columns for one domain among {listed(header)}; give each pair a row")
    return _collect(header, rows, columns, sheet.name)


def _key(name: str) -> str:
    return name_for_label(name).casefold()


def _python_sheet(pairs: Iterable[Mapping[str, str]] | Mapping[str, Sequence[str]]) -> Sheet:
    mistake = UserError("pairs must be a path, a list of {domain: text}, or {domain: [texts]} with lists of one length")
    try:
        if isinstance(pairs, Mapping):
            if any(isinstance(texts, str) for texts in pairs.values()):
                raise mistake
            pairs = [dict(zip(pairs, texts, strict=True)) for texts in zip(*pairs.values(), strict=True)]
        records = [dict(record.items()) for record in pairs]
    except (AttributeError, TypeError, ValueError):
        raise mistake from None
    header = list(dict.fromkeys(key for record in records for key in record))
    rows = [Row(number, [record.get(key) or "" for key in header]) for number, record in enumerate(records, 1)]
    if not all(isinstance(cell, str) for row in (Row(0, header), *rows) for cell in row.cells):
        raise mistake
    return Sheet("the list of pairs", [Row(0, header), *rows] if header else [], None)


def _looks_like_names(cells: list[str]) -> bool:
    names = [cell.strip() for cell in cells if cell.strip(" #")]
    return len(names) > 1 and all(_COLUMN_NAME.fullmatch(name) or name.startswith("Unnamed: ") for name in names)


def _check_header(sheet: Sheet, top: int) -> None:
    """With no domains to look for, a title or a pair of short texts could pass for the header."""
    header, above, rest = sheet.rows[top], sheet.rows[:top], sheet.rows[top + 1 : top + SAMPLE]
    short = [_looks_like_names(row.cells) for row in rest]
    follows_pairs = sum(row.width >= header.width for row in above) > 2
    single_words = bool(rest) and all(len(cell.split()) < 2 for cell in rest[0].cells)
    phrases = all(len(cell.split()) > 1 for cell in header.cells if cell.strip())
    if follows_pairs or phrases or (single_words and short[0] and 2 * sum(short) <= len(short)):
        raise UserError(f"{sheet.name}, line {header.line}: {listed(header.cells)} may not be the header; {_NAME_THEM}")


def _text_columns(header: list[str], rows: list[Row], name: str) -> dict[int, str]:
    """The columns that hold text, and not ids, numbers or the split. One that may hold labels or notes is refused."""
    columns = {}
    for index, (column, folded) in enumerate(zip(header, fold(header), strict=True)):
        cells = [cell for row in rows if (cell := row.cells[index].strip())]
        if folded in ("", "id", "split") or all(map(_NO_TEXT.fullmatch, cells)):
            continue
        if 2 * len(cells) <= len(rows) or 5 * len(set(cells)) < len(cells) or not is_domain_name(_key(column)):
            raise UserError(f"{name}: the column {column[:30]!r} seems to hold notes or labels; {_NAME_THEM}")
        columns[index] = column
    if len(columns) < 2:
        raise UserError(f"{name} has fewer than two columns of text among {listed(header)}; {_NAME_THEM}")
    return columns


def _collect(header: list[str], rows: list[Row], columns: dict[int, str], name: str) -> dict[str, list[Pair]]:
    split = next((index for index, column in enumerate(fold(header)) if column == "split"), None)
    found: dict[str, list[Pair]] = {}
    lone = []
    for line, cells in rows:
        pair = {domain: text for index, domain in columns.items() if (text := one_line(cells[index].replace("\r", "")))}
        if sum(not _NO_TEXT.fullmatch(text) for text in pair.values()) < 2:  # Such as the row `Total,400`.
            lone.append(line)
            continue
        part = "train" if split is None or split in columns else split_of(cells[split], f"{name}, line {line}")
        found.setdefault(part, []).append(pair)
    if "train" not in found:
        raise UserError(f"{name} has no training row with text in two of {listed(columns.values())}; add pairs")
    if lone:
        logger.warning("%s: skipped %d rows that lack text in a second column, from line %d", name, len(lone), lone[0])
    logger.info("%s: %d pairs, from the columns %s", name, len(rows) - len(lone), listed(header[i] for i in columns))
    return found
