"""Read lists of terms to keep, to avoid and to replace, and those that a model folder holds."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fairseq_dlsm.documents.formats import AnyPath
from fairseq_dlsm.documents.kinds import suffix_of
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.reading import read_lines
from fairseq_dlsm.text.rows import Row, fold, one_line, read_sheet

SUFFIXES = (".txt", ".tsv", ".csv", ".xlsx")
_LISTED = ("term", "terms", "word", "words", "phrase", "phrases", "avoid")
"""The names of a column of terms."""
_TERM = (*_LISTED, "instead of", "find", "old", "from", "replace", "source")
_REPLACEMENT = ("replacement", "replace with", "preferred", "use", "write", "with", "new", "to", "replace", "target")
"""A glossary's header has one of the former and one of the latter. Of several, the first here counts."""


class Lists(NamedTuple):
    keep: tuple[str, ...] = ()
    avoid: tuple[str, ...] = ()
    replace: tuple[tuple[str, str], ...] = ()


def read_terms(path: AnyPath, encoding: str | None = None, header: bool = False) -> list[str]:
    """The words and phrases of a file, which has one on each line or in each cell.

    With `header`, a table may name their column. That is not for terms to keep, among which "Word" or "Term" is a name.
    """
    if suffix_of(path) not in (".csv", ".tsv", ".xlsx"):
        return [term for line in read_lines(path, encoding) if (term := line.strip())]
    rows = read_sheet(path, encoding, lambda _: False).rows
    for top in _tops(rows) if header else ():
        if columns := [at for at, name in enumerate(fold(rows[top].cells)) if name in _LISTED]:
            return [term for row in rows[top + 1 :] for at in columns if (term := _cell(row, at))]
    return [term for row in rows for cell in row.cells if (term := one_line(cell))]


def read_glossary(path: AnyPath, encoding: str | None = None) -> dict[str, str]:
    """A table for `replace`, of terms and what each must become. Without a header, those are its first two columns."""
    sheet, glossary = read_sheet(path, encoding, lambda cells: bool(_columns(cells))), dict[str, tuple[str, str]]()
    rows = sheet.rows
    first = min((at for row in rows for at, cell in enumerate(row.cells) if cell.strip()), default=0)
    headers = ((top + 1, named) for top in _tops(rows) if (named := _columns(rows[top].cells)))
    start, columns = next(headers, (0, (first, first + 1)))
    for row in rows[start:]:
        old, new = (_cell(row, at) for at in columns)
        if not (old or new):
            continue
        where = f"{sheet.name}, line {row.line}"
        if not (old and new):
            raise UserError(
                f"{where}: {old or new!r} stands alone; "
                "give a term and what it must become, with a tab or a comma between them"
            )
        if (earlier := glossary.setdefault(old.casefold(), (old, new))[1]) != new:
            raise UserError(f"{where}: {old!r} is to become both {earlier!r} and {new!r}; keep one")
    return dict(glossary.values())


def _tops(rows: Sequence[Row]) -> list[int]:
    """Where a header may stand: first, or as the first row of several cells, which has only titles above it."""
    return [0, next((at for at, row in enumerate(rows) if row.width > 1), 0)] if rows else []


def _columns(cells: list[str]) -> tuple[int, int] | None:
    """The columns of the terms and of their replacements, if the cells are a glossary's header."""
    names = fold(cells)
    olds, news = ([names.index(name) for name in known if name in names] for known in (_TERM, _REPLACEMENT))
    return next(((old, new) for old in olds for new in news if old != new), None)


def _cell(row: Row, at: int) -> str:
    return one_line(row.cells[at]) if at < len(row.cells) else ""


def read_lists(folder: Path) -> Lists:
    """The files `keep`, `avoid` and `replace` of a model folder, each with any of the `SUFFIXES`."""
    keep, avoid, replace = (
        [path for suffix in SUFFIXES if (path := folder / f"{name}{suffix}").is_file()] for name in Lists._fields
    )
    return Lists(
        tuple(term for path in keep for term in read_terms(path)),
        tuple(term for path in avoid for term in read_terms(path, header=True)),
        tuple(entry for path in replace for entry in read_glossary(path).items()),
    )
