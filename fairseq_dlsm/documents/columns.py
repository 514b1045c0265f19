"""What CSV and JSON Lines files share: finding the column of prose by its name."""

from collections.abc import Sequence

from fairseq_dlsm.errors import UserError

HEAD = 100
"""The column's name is looked for in so many rows."""


class NoColumn(UserError):
    """The table's column of prose was not named, or is not among `columns`."""

    def __init__(self, name: str, wanted: str | None, columns: Sequence[str]) -> None:
        self.columns = list(columns)
        problem = "is a table" if wanted is None else f"has no column {wanted!r}"
        listed = ", ".join(repr(column[:30]) for column in columns[:20])
        super().__init__(f"{name} {problem}; set --column to one of {listed}, or use --format text")


def find_column(header: Sequence[str], wanted: str | None) -> list[int]:
    """The columns of that name; failing those, the ones that differ from it only in case or surrounding space."""
    if wanted is None:
        return []
    exact = [index for index, name in enumerate(header) if name == wanted]
    return exact or [i for i, name in enumerate(header) if name.strip().casefold() == wanted.strip().casefold()]


def taken(name: str, column: str) -> UserError:
    """The error for an output column that would overwrite one."""
    return UserError(f"{name} already has a column {column!r}; give --output-column a new name")
