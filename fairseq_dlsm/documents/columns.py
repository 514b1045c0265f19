"""What tables share: their header, the column of prose in it, and the likeliest one where none is named."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fairseq_dlsm.errors import UserError

HEAD = 100
"""The column's name is looked for in so many rows."""
USUAL = ("text", "sentence", "content", "review", "message", "comment", "body")
_WORD = re.compile(r"(?<!\S)[^\W\d_]+\b[^\w\s]?(?!\S)")


class Columns(NamedTuple):
    """What `column` can be for a table."""

    names: list[str]
    likeliest: str | None
    """The one that has the most prose."""


class NoColumn(UserError):
    """The table's column of prose was not named, or is not among `columns`."""

    def __init__(self, name: str, wanted: str | None, cells: Mapping[str, Sequence[str]], is_text: bool = True) -> None:
        """`cells` has some of each column's."""
        self.columns = list(cells)
        self.samples = {column: next(filter(str.strip, own), "") for column, own in cells.items()}
        self.likeliest = max(cells, key=lambda column: _prose_in(column, cells[column]), default=None)
        problem = "is a table" if wanted is None else f"has no column {wanted!r}"
        listed = ", ".join(repr(column[:30]) for column in self.columns[:20])
        super().__init__(f"{name} {problem}; set --column to one of {listed}{', or use --format text' * is_text}")


def _prose_in(column: str, cells: Sequence[str]) -> int:
    return (1 + sum(len(_WORD.findall(cell)) for cell in cells)) * (2 if column.strip().casefold() in USUAL else 1)


def find_column(header: Sequence[str], wanted: str | None) -> list[int]:
    """The columns of that name; failing those, the ones that differ from it only in case or surrounding space."""
    if wanted is None:
        return []
    exact = [index for index, name in enumerate(header) if name == wanted]
    return exact or [i for i, name in enumerate(header) if name.strip().casefold() == wanted.strip().casefold()]


def find_header(rows: Sequence[Sequence[str]], name: str, column: str | None, output: str | None) -> tuple[int, int]:
    """The index of the row that names `column`, and the column's own. A title above the table may name it too."""
    top = _likeliest_header(rows)
    for index in sorted(range(len(rows)), key=lambda index: (index > top, abs(index - top))):
        found = find_column(rows[index], column)
        if len(found) > 1:
            raise UserError(f"{name} has {len(found)} columns named {column!r}; rename all but one")
        if found and find_column(rows[index], output):
            raise taken(name, output or "")
        if found:
            return index, found[0]
    raise NoColumn(name, column, columns_of(rows))


def columns_of(rows: Sequence[Sequence[str]]) -> dict[str, list[str]]:
    """The cells below each name in the likeliest header."""
    header, *below = rows[_likeliest_header(rows) :] or [[]]
    named = ((index, name.strip()) for index, name in enumerate(header) if name.strip())
    return {name: [row[index] for row in below if index < len(row)] for index, name in named}


def _likeliest_header(rows: Sequence[Sequence[str]]) -> int:
    """The first row that is over half as wide as the table. The first column may lack a name, as an index does."""
    widths = [sum(bool(cell.strip()) for cell in row[1:]) + bool("".join(row).strip()) for row in rows]
    return next((index for index, width in enumerate(widths) if 2 * width > max(widths)), 0)


def taken(name: str, column: str) -> UserError:
    """The error for an output column that would overwrite one."""
    return UserError(f"{name} already has a column {column!r}; give --output-column a new name")
