"""One column of a workbook. openpyxl reads it, but would lose charts and images in saving, so lxml sets the cells."""

import copy
import functools
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from lxml import etree
from openpyxl.utils import column_index_from_string, get_column_letter

from fairseq_dlsm.documents.atoms import Atom, Role, plain
from fairseq_dlsm.documents.columns import HEAD, NoColumn, columns_of, find_column, find_header
from fairseq_dlsm.documents.delimited import makes_formula
from fairseq_dlsm.documents.office import END, SPACE, Element, Package, RunsPassage, local, mark, unmark
from fairseq_dlsm.documents.passages import Piece
from fairseq_dlsm.documents.strings import string_passage
from fairseq_dlsm.text.archives import workbook_sheets

LONGEST_CELL = 32_767
_ESCAPE = re.compile(r"(_x[\da-fA-F]{4}_)")


class _Place(NamedTuple):
    """Where the column is. Rows and columns count from 1."""

    part: str
    header: int
    column: int


class _Cell(NamedTuple):
    number: int
    element: Element
    runs: list[Element]
    """Its `r` elements, or the one `t` of a string that has none."""


def read_workbook(data: bytes, name: str, column: str | None, output: str | None) -> Iterator[Piece]:
    """The pieces of the first sheet that has `column`, which may also be given as `Sheet!column`."""
    package = Package(data, name)
    place = _find(package, column, output)
    for cell in _cells(package, package.read(place.part), place):
        spelling = list(_spelling(cell.runs))
        finish = functools.partial(_finish, "".join(atom.reading for atom in spelling))
        yield from (string_passage(cell.number, spelling, finish=finish, kind=RunsPassage), END)


def write_workbook(data: bytes, name: str, written: str, column: str | None, output: str | None) -> bytes:
    """The file in which the column, or a new one after the last, says what the joined pieces do."""
    package = Package(data, name)
    place = _find(package, column, output)
    sheet, changed = package.read(place.part), output is not None
    cells = list(_cells(package, sheet, place))
    target = place.column if output is None else _add_column(sheet, place, output)
    for cell, new in zip(cells, written.split(END), strict=False):
        if output is not None:
            _set(_new_cell(cell.element, cell.number, target), new, cell.runs)
        elif new != "".join(atom.raw for atom in _spelling(cell.runs)):
            _set(cell.element, new, cell.runs)
            changed = True
    parts = {place.part: sheet} if changed else {}
    book = package.read(package.main_part())
    calculation = book.find("{*}calcPr")
    has_formulas = sheet.find(".//{*}f") is not None or len(book.findall("{*}sheets/*")) > 1
    if changed and has_formulas and calculation is not None and calculation.get("fullCalcOnLoad") not in ("1", "true"):
        calculation.set("fullCalcOnLoad", "1")  # The values saved with formulas may be those of the old text.
        parts[package.main_part()] = book
    return package.save(parts)


def _find(package: Package, column: str | None, output: str | None) -> _Place:
    offered: dict[str, list[str]] = {}
    for title, cells in workbook_sheets(package.data, package.name):
        rows, wanted = list(itertools.islice(cells, HEAD)), column and column.removeprefix(f"{title}!")
        if any(find_column(row, wanted) for row in rows):
            header, index = find_header(rows, package.name, wanted, output)
            return _Place(_part_of(package, title), header + 1, index + 1)
        prefix = f"{title}!" if offered else ""
        offered |= {prefix + name: below for name, below in columns_of(rows).items()}
    raise NoColumn(package.name, column, offered, is_text=False)


def _part_of(package: Package, title: str) -> str:
    main = package.main_part()
    sheet = next(sheet for sheet in package.read(main).iterfind("{*}sheets/*") if sheet.get("name") == title)
    wanted = next(value for key, value in sheet.items() if key.endswith("}id"))
    return next(target for name, _, target in package.related(main) if name == wanted)


def _rows(sheet: Element) -> Iterator[tuple[int, Element]]:
    """A row or a cell that does not say where it is follows the one before."""
    number = 0
    for row in sheet.iterfind("{*}sheetData/{*}row"):
        number = int(row.get("r") or number + 1)
        yield number, row


def _columns(row: Element) -> Iterator[tuple[int, Element]]:
    number = 0
    for cell in row.iterfind("{*}c"):
        number = column_index_from_string(cell.get("r").rstrip("0123456789")) if cell.get("r") else number + 1
        yield number, cell


def _cells(package: Package, sheet: Element, place: _Place) -> Iterator[_Cell]:
    """The column's cells that hold text, and no formula."""
    parts = [target for _, kind, target in package.related(package.main_part()) if kind == "sharedStrings"]
    shared, header = package.read(parts[0]).findall("{*}si") if parts else [], None
    for number, row in _rows(sheet):
        cell = next((cell for index, cell in _columns(row) if index == place.column), None)
        if number < place.header or cell is None or cell.find("{*}f") is not None:
            continue
        index = cell.findtext("{*}v")
        string = shared[int(index)] if cell.get("t") == "s" and index else cell.find("{*}is")
        runs = [] if string is None else [part for part in string if local(part) in ("r", "t")]
        text = "".join(map(_text, runs))
        header = text if number == place.header else header
        if text.strip() and text != header:
            yield _Cell(number, cell, runs)


def _text(run: Element) -> str:
    return (run.text if local(run) == "t" else run.findtext("{*}t")) or ""


def _spelling(runs: list[Element]) -> Iterator[Atom]:
    """`s` opens the formatting of a run that is not as the longest one, and `e` closes it."""
    looks = [_look(run) for run in runs]
    for index, run in enumerate(runs):
        differs = len(runs) > 1 and looks[index] != _look(_ordinary(runs))
        name = next((local(p) for p in run.iterfind("{*}rPr/*") if local(p) in ("b", "i")), "span") if differs else ""
        yield from [Atom(Role.OPENER, mark("s", index), name=name)] * differs
        for part in filter(None, _ESCAPE.split(_text(run))):
            is_escape = _ESCAPE.fullmatch(part) and not 0xD800 <= int(part[2:6], 16) < 0xE000
            yield Atom(Role.TEXT, part, chr(int(part[2:6], 16))) if is_escape else plain(part)
        yield from [Atom(Role.CLOSER, mark("e"), name=name)] * differs


def _look(run: Element) -> list[tuple[str, list[tuple[str, str]]]]:
    return [(local(p), p.items()) for p in run.iterfind("{*}rPr/*")]


def _ordinary(runs: list[Element]) -> Element:
    return min(runs, key=lambda run: (sum(name in ("b", "i", "u") for name, _ in _look(run)), -len(_text(run))))


def _finish(old: str, new: str) -> str | None:
    text = "".join(part for _, _, part in unmark(new))
    return None if makes_formula(old, text) or len(text) > LONGEST_CELL else new


def _set(cell: Element, written: str, runs: list[Element]) -> None:
    """The string goes into the cell itself, since other cells may share the old one."""
    prefix = cell.tag.removesuffix("c")
    for child in cell.findall("{*}v") + cell.findall("{*}is"):
        cell.remove(child)
    cell.set("t", "inlineStr")
    cell.insert(0, string := cell.makeelement(f"{prefix}is"))
    is_rich = any(local(run) == "r" for run in runs)
    for kind, index, text in unmark(written):
        if text:
            holder = etree.SubElement(string, f"{prefix}r") if is_rich else string
            model = runs[index] if kind == "s" else _ordinary(runs) if is_rich else None
            holder.extend([] if model is None else map(copy.deepcopy, model.findall("{*}rPr")))
            etree.SubElement(holder, f"{prefix}t", {SPACE: "preserve"}).text = text


def _add_column(sheet: Element, place: _Place, title: str) -> int:
    """Head a new column, as wide as the one that it rewrites. Its number."""
    number = 1 + max(index for _, row in _rows(sheet) for index, cell in _columns(row) if len(cell))
    row = next(row for index, row in _rows(sheet) if index == place.header)
    _set(_new_cell(dict(_columns(row))[place.column], place.header, number), title, [])
    for size in sheet.iterfind("{*}dimension"):
        if (last := re.search(r":?([A-Z]+)(\d+)$", size.get("ref", ""))) and column_index_from_string(last[1]) < number:
            size.set("ref", f"{size.get('ref').partition(':')[0]}:{get_column_letter(number)}{last[2]}")
    widths = {range(int(c.get("min")), int(c.get("max")) + 1): c for c in sheet.iterfind("{*}cols/{*}col")}
    model = next((width for span, width in widths.items() if place.column in span), None)
    if model is not None and all(span.stop <= number for span in widths):
        etree.SubElement(model.getparent(), model.tag, {**model.attrib, "min": str(number), "max": str(number)})
    return number


def _new_cell(model: Element, row_number: int, number: int) -> Element:
    """An empty cell in the row of `model`, with its format."""
    row, cell = model.getparent(), model.makeelement(model.tag, {"r": f"{get_column_letter(number)}{row_number}"})
    cell.attrib.update({"s": model.get("s")} if model.get("s") else {})
    row.attrib.pop("spans", None)
    cells = dict(_columns(row))
    cells[max(index for index in cells if index < number)].addnext(cell)
    if number in cells:
        row.remove(cells[number])
    return cell
