"""Read lists of terms to keep, to avoid and to replace, and those that a model folder holds."""

from pathlib import Path
from typing import NamedTuple

from fairseq_dlsm.documents.formats import AnyPath
from fairseq_dlsm.documents.kinds import suffix_of
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.reading import read_lines
from fairseq_dlsm.text.rows import one_line, read_sheet

SUFFIXES = (".txt", ".tsv", ".csv", ".xlsx")
_TERM = {"term", "terms", "word", "phrase", "find", "old", "from", "source", "avoid", "instead of", "replace"}
_REPLACEMENT = {"replacement", "replace", "replace with", "with", "new", "to", "target", "use", "write", "preferred"}
"""A glossary's first row is a header if its cells are one of the former and one of the latter."""


class Lists(NamedTuple):
    keep: tuple[str, ...] = ()
    avoid: tuple[str, ...] = ()
    replace: tuple[tuple[str, str], ...] = ()


def read_terms(path: AnyPath, encoding: str | None = None) -> list[str]:
    """The words and phrases of a file for `keep` or `avoid`, which has one on each line or in each cell."""
    if suffix_of(path) in (".csv", ".tsv", ".xlsx"):
        rows = read_sheet(path, encoding, lambda _: False).rows
        return [term for row in rows for cell in row.cells if (term := one_line(cell))]
    return [term for line in read_lines(path, encoding) if (term := line.strip())]


def read_glossary(path: AnyPath, encoding: str | None = None) -> dict[str, str]:
    """A table for `replace`: terms in its first column, and what each must become in its second. Others are notes."""
    sheet, glossary = read_sheet(path, encoding, _is_header), dict[str, tuple[str, str]]()
    for number, (line, cells) in enumerate(sheet.rows):
        old, new = map(one_line, [*cells, ""][:2])
        if not (old or new) or (number == 0 and _is_header(cells)):
            continue
        if not (old and new):
            raise UserError(
                f"{sheet.name}, line {line}: {old or new!r} stands alone; "
                "give a term and what it must become, with a tab or a comma between them"
            )
        if (first := glossary.setdefault(old.casefold(), (old, new))[1]) != new:
            raise UserError(f"{sheet.name}, line {line}: {old!r} is to become both {first!r} and {new!r}; keep one")
    return dict(glossary.values())


def _is_header(cells: list[str]) -> bool:
    return len(cells) > 1 and cells[0].strip().lower() in _TERM and cells[1].strip().lower() in _REPLACEMENT


def read_lists(folder: Path) -> Lists:
    """The files `keep`, `avoid` and `replace` of a model folder, each with any of the `SUFFIXES`."""
    keep, avoid, replace = (
        [path for suffix in SUFFIXES if (path := folder / f"{name}{suffix}").is_file()] for name in Lists._fields
    )
    return Lists(
        tuple(term for path in keep for term in read_terms(path)),
        tuple(term for path in avoid for term in read_terms(path)),
        tuple(entry for path in replace for entry in read_glossary(path).items()),
    )
