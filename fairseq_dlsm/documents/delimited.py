"""One column of a CSV or TSV file. Every other cell keeps its spelling, quotes included."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from fairseq_dlsm.documents.atoms import Atom, Role, plain
from fairseq_dlsm.documents.columns import HEAD, find_column, find_header
from fairseq_dlsm.documents.passages import Piece, count_lines
from fairseq_dlsm.documents.strings import string_passage
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.rows import ONE_COLUMN, Record, find_delimiter, first_rows, split_records

_FORMULA = re.compile(r"\s*[=+\-@]")


def read_delimited(
    lines: Iterable[str], name: str, tabs: bool, column: str | None, output: str | None
) -> Iterator[Piece]:
    """The pieces of a table. Its header is the row that names `column`."""
    lines = iter(lines)
    head = list(itertools.islice(lines, HEAD))
    if not "".join(head).strip():
        yield from itertools.chain(head, lines)
        return
    delimiter = find_delimiter(head, lambda cells: bool(find_column(cells, column)), "\t,;|" if tabs else ",;\t|")
    added = delimiter
    if _has_one_column(first_rows(head, delimiter), column):
        delimiter, added = ONE_COLUMN, "\t" if tabs else ","
    rows = split_records(itertools.chain(head, lines), delimiter, name)
    first = list(itertools.islice(rows, HEAD))
    top, index = find_header([row.cells for row in first], name, column, output)
    header = first[top]
    for row in itertools.chain(first, rows):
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
            before = _new_cell(text, added) if delimiter == ONE_COLUMN and row.raw[:end] == text else row.raw[:end]
            yield before + added * (1 + max(0, len(header.cells) - len(spans)))
            copy = _new_cell(output if is_header else text, added)
            yield from _cell(row.line, copy, text, added, quoting=True) if is_prose else [copy]
            yield row.raw[end:]
        elif is_prose:
            yield (before := row.raw[: spans[index].start])
            line = row.line + count_lines(before)
            yield from _cell(line, row.raw[spans[index]], text, delimiter, row.quoting and delimiter != "\t")
            yield row.raw[spans[index].stop :]
        else:
            yield row.raw


def _has_one_column(rows: Sequence[list[str]], column: str | None) -> bool:
    """A lone column is saved without quotes around its commas, but a lone cell may also be a table's title."""
    rows = [row for row in rows if "".join(row).strip()]
    if not rows or len(rows[0]) > 1:
        return False
    wide = list(itertools.dropwhile(lambda row: len(row) == 1, rows))
    if 2 * sum(len(row) == len(wide[0]) for row in wide) <= len(wide) or len(wide) < 2:
        return True
    is_named = any(find_column(row, column) for row in wide)
    return not is_named and any(len(cell.split()) > 4 or cell.endswith((".", "!")) for cell in wide[0])


def _cell(line: int, raw: str, text: str, delimiter: str, quoting: bool) -> Iterator[Piece]:
    """`quoting` says whether a cell without quotes may get them. In TSV they are text to half of the programs."""
    if raw != text:
        spelling = [
            Atom(Role.TEXT, '""', '"') if part == '"' else plain(part) for part in re.split('(")', text) if part
        ]
        finish = lambda new: None if makes_formula(text, new) else new  # noqa: E731
        yield from ('"', string_passage(line, spelling, lambda sign: sign.replace('"', '""'), finish), '"')
        return

    def enclose(new: str) -> str | None:
        if makes_formula(text, new):
            return None
        if quoting:
            signs = ",;" if delimiter == ONE_COLUMN else delimiter
            return _quoted(new) if '"' in new or any(new.count(sign) > text.count(sign) for sign in signs) else new
        opens = new.startswith('"')
        return new if opens == text.startswith('"') and (not opens or new.count('"') == text.count('"')) else None

    yield string_passage(line, [plain(text)], finish=enclose)


def makes_formula(old: str, new: str) -> bool:
    """Whether a spreadsheet would compute the `new` text of a cell, which the `old` one did not start as."""
    formula = _FORMULA.match(new)
    return formula is not None and not old.startswith(formula[0])


def _spans(row: Record, delimiter: str) -> Iterator[slice]:
    """Where the cells stand in the row, which the `csv` module does not tell."""
    start = 0
    for cell in row.cells:
        while delimiter not in ("\t", ONE_COLUMN) and row.raw.startswith(" ", start):
            start += 1
        end = start + len(_quoted(cell) if row.quoting and row.raw.startswith('"', start) else cell)
        yield slice(start, end)
        start = end + 1


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _new_cell(text: str, delimiter: str) -> str:
    return _quoted(text) if any(sign in text for sign in (delimiter, '"', "\r", "\n")) else text
