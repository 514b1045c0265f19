"""The prose of a Word file: its paragraphs, wherever they stand, and its footnotes.

No library for Word files reads footnotes or writes tracked changes across runs, so this works on the XML, with lxml.
"""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from fairseq_dlsm.documents.atoms import Atom, Role, Syntax, plain
from fairseq_dlsm.documents.office import END, Element, Package, RunsPassage, local, mark, unmark
from fairseq_dlsm.documents.passages import Piece
from fairseq_dlsm.documents.revisions import BOUNDARY, Item, Revisions, Style, characters_of

_EMPHASIS = {"b", "i", "u", "strike", "dstrike", "caps", "smallCaps"}
_EMPHASIS |= {"color", "highlight", "shd", "vertAlign", "rStyle"}
_SEEN = _EMPHASIS | {"sz", "rFonts"}
"""The properties in which two runs look different. Word also splits runs by language, spacing and editing session."""
_CODE_STYLE = re.compile(r"code|verbatim|preformatted|macrotext", re.IGNORECASE)
_CODE_FONT = re.compile(r"courier|consolas|menlo|monaco|\bmono\b", re.IGNORECASE)
_CHARACTERS = {"noBreakHyphen": "\u2011"}
_REMADE = {"pPr", "rPr", "proofErr", "lastRenderedPageBreak"}
"""Kept apart, or worked out again by Word."""
_HAS_WIDTH = {"sym", "object", "oMath", "oMathPara", "fldSimple", "sdt", "ruby", "pgNum"}
_UNTOUCHED = {"ins", "del", "moveFrom", "moveTo"}
_BOUND = {"dataBinding", "showingPlcHdr", "docPartObj", "bibliography"}
"""Content controls whose text Word fills in."""
_HOLDERS = {"ins", "moveTo", "sdt", "smartTag", "customXml", "r"}
HELD = "it is an earlier tracked change, hidden text or a content control"


class _Paragraph(RunsPassage):
    def _patch(self, span: slice, text: str) -> list[str] | None:
        """A rewritten sentence stands between two marks `b`, which say where in `raw` it started and ended."""
        (start, end), fragments = self._raw_span(span), super()._patch(span, text)
        return None if fragments is None else [mark("b", start), *fragments, mark("b", end)]


def read_word(data: bytes, name: str) -> Iterator[Piece]:
    """The pieces of a file. Paragraphs are numbered through, those of the footnotes last."""
    package = Package(data, name)
    for number, (_, paragraph, items, targets) in enumerate(_paragraphs(package, _parts(package)), 1):
        if any(item.node is None and item.text.strip() for item in items):
            atoms = list(_atoms(items, targets))
            finish = functools.partial(_in_order, _nodes("".join(atom.raw for atom in atoms)))
            passage: RunsPassage = _Paragraph(number, atoms, Syntax(finish=finish))
            passage.repeats = "Fallback" in map(local, paragraph.iterancestors())  # A text box is saved twice.
            yield passage
        elif words := "".join(item.text for item in items if item.node is not None and local(item.node) in _HOLDERS):
            passage = RunsPassage(number, [plain(words)], Syntax())
            passage.raw, passage.skipped = "", HELD
            yield passage
        yield END


def write_word(data: bytes, name: str, written: str, track_changes: bool) -> bytes:
    """The file in which the paragraphs say what the joined pieces do."""
    package = Package(data, name)
    parts, changed = _parts(package), {}
    revisions = Revisions(list(parts.values()), track_changes)
    for (part, paragraph, items, _), new in zip(_paragraphs(package, parts), written.split(END), strict=False):
        if ends := [end for kind, end, _ in unmark(new) if kind == "b"]:
            revisions.apply(paragraph, list(_with_boundaries(items, ends)), list(_new_items(items, new)))
            changed[part] = parts[part]
    return package.save(changed)


def _parts(package: Package) -> dict[str, Element]:
    main = package.main_part()
    notes = [target for _, kind, target in package.related(main) if kind in ("footnotes", "endnotes")]
    return {part: package.read(part) for part in (main, *sorted(notes, reverse=True))}


def _paragraphs(
    package: Package, parts: Mapping[str, Element]
) -> Iterator[tuple[str, Element, list[Item], dict[str, str]]]:
    """Each paragraph with its part, its content, and the addresses of that part's links."""
    for part, root in parts.items():
        targets, fields = {name: target for name, _, target in package.related(part)}, [0]
        for paragraph in list(root.iter(root.tag.rpartition("}")[0] + "}p")):
            items = list(_items(paragraph, None, fields))
            yield part, paragraph, [] if _stays(paragraph) else _with_code(items), targets


def _stays(paragraph: Element) -> bool:
    if _CODE_STYLE.search(_value(paragraph.find("{*}pPr/{*}pStyle"))):
        return True
    for ancestor in paragraph.iterancestors():
        properties = ancestor.iterfind("{*}sdtPr/*") if local(ancestor) == "sdt" else ()
        if local(ancestor) in _UNTOUCHED or _BOUND & set(map(local, properties)):
            return True
    return False


def _value(element: Element | None, name: str = "val") -> str:
    """An attribute, in whichever namespace."""
    attributes = () if element is None else element.items()
    return next((value for key, value in attributes if key.rpartition("}")[2] == name), "")


def _items(parent: Element, link: Element | None, fields: list[int]) -> Iterator[Item]:
    """The content of a paragraph or a link. `fields[0]` counts the open fields, which may span paragraphs."""
    for child in parent:
        kind = local(child)
        if kind == "hyperlink" and link is None and len(child):
            yield from _items(child, child, fields)
        elif kind == "r" and child.find("{*}rPr/{*}rPrChange") is None and child.find("{*}rPr/{*}vanish") is None:
            style = _style(child)
            for part in (part for part in child if local(part) not in _REMADE):
                step = _field_step(part)
                fields[0] += max(0, step)
                if local(part) in ("t", *_CHARACTERS) and not fields[0]:
                    yield Item(_CHARACTERS.get(local(part), part.text or ""), style, child, link, spelling=part)
                else:
                    yield Item(_reading(part), style, child, link, part, in_field=bool(fields[0]))
                fields[0] = max(0, fields[0] + min(0, step))
        elif kind not in _REMADE:
            yield Item(_reading(child), (), None, link, child, in_field=bool(fields[0]))
            fields[0] = max(0, fields[0] + sum(map(_field_step, child.iter("{*}fldChar"))))


def _field_step(element: Element) -> int:
    return {"begin": 1, "end": -1}.get(_value(element, "fldCharType"), 0) if local(element) == "fldChar" else 0


def _reading(element: Element) -> str:
    is_unseen = local(element) in ("del", "moveFrom", "drawing", "pict", "AlternateContent")
    return "" if is_unseen or not local(element) else "".join(text.text or "" for text in element.iter("{*}t"))


def _style(run: Element) -> Style:
    seen = ((local(p), _value(p, "ascii") or _value(p, "fill") or _value(p)) for p in run.iterfind("{*}rPr/*"))
    return tuple((name, value) for name, value in seen if name in _SEEN and (value or name != "rFonts"))


def _with_code(items: list[Item]) -> list[Item]:
    """The items, with words in a style or font for code as nodes. A paragraph all in such a font is typewritten."""

    def is_code(item: Item) -> bool:
        return any((_CODE_FONT if name == "rFonts" else _CODE_STYLE).search(value) for name, value in item.style)

    if all(is_code(item) for item in items if item.node is None):
        return items
    return [item._replace(node=item.spelling) if item.node is None and is_code(item) else item for item in items]


def _base(items: Sequence[Item]) -> Style:
    """The formatting of a paragraph's ordinary words."""
    sizes = Counter[Style]()
    for item in items:
        sizes[item.style] += len(item.text.strip()) if item.node is None else 0
    return min(sizes, key=lambda s: (not sizes[s], sum(name in _EMPHASIS for name, _ in s), -sizes[s]))


def _atoms(items: Sequence[Item], targets: Mapping[str, str]) -> Iterator[Atom]:
    """Marks name an item by its index: `a` opens its link and `s` its style, `z` and `e` close them, `n` is itself."""
    base = _base(items)
    for link, linked in itertools.groupby(enumerate(items), lambda pair: pair[1].link):
        own, opened = list(linked), base
        has_words = link is not None and any(item.node is None for _, item in own)
        if has_words:
            target = targets.get(_value(link, "id"), f"#{_value(link, 'anchor')}")
            yield Atom(Role.OPENER, mark("a", own[0][0]), target, "a")
        for is_node, group in itertools.groupby(own, lambda pair: pair[1].node is not None):
            members = list(group)
            following = next((item.style for index, item in own if index > members[-1][0] and item.node is None), base)
            for index, item in members:
                style = item.style if not is_node else opened if opened == following else base
                if style != opened:
                    yield from [Atom(Role.CLOSER, mark("e"), name=_name(opened))] * (opened != base)
                    yield from [Atom(Role.OPENER, mark("s", index), name=_name(style))] * (style != base)
                    opened = style
                yield from [] if is_node else [plain(item.text)]
            yield from _node_atoms(members) if is_node else []
        yield from [Atom(Role.CLOSER, mark("e"), name=_name(opened))] * (opened != base)
        yield from [Atom(Role.CLOSER, mark("z"), name="a")] * has_words


def _name(style: Style) -> str:
    return next((name for name, value in style if name in ("b", "i") and value not in ("0", "false")), "span")


def _node_atoms(members: Sequence[tuple[int, Item]]) -> Iterator[Atom]:
    for in_field, group in itertools.groupby(members, lambda pair: pair[1].in_field):
        for some in [list(group)] if in_field else ([pair] for pair in group):
            raw, reading = "".join(mark("n", index) for index, _ in some), "".join(item.text for _, item in some)
            node: Element = some[0][1].node
            if not in_field and local(node) in ("tab", "ptab", "br", "cr"):
                yield Atom(Role.TEXT, raw, "\t") if local(node).endswith("tab") else Atom(Role.BREAK, raw)
            elif reading or local(node) in _HAS_WIDTH or (len(node) and local(node[0]) == "inline"):
                yield Atom(Role.FIXED, raw, reading)
            else:
                yield Atom(Role.POINT, raw)


def _nodes(written: str) -> list[int]:
    return [index for kind, index, _ in unmark(written) if kind == "n"]


def _in_order(nodes: list[int], written: str) -> str | None:
    """Only words are deleted and inserted, so nothing else can change places."""
    return written if _nodes(written) == nodes else None


def _with_boundaries(items: Sequence[Item], ends: Sequence[int]) -> Iterator[Item]:
    """The content of a paragraph, with a boundary at each of these places in its spelling."""
    raw, characters = "".join(atom.raw for atom in _atoms(items, {})), characters_of(items)
    for start, end in itertools.pairwise([0, *ends]):
        size = sum((kind == "n") + len(text) for kind, _, text in unmark(raw[start:end]))
        yield from (*itertools.islice(characters, size), BOUNDARY)
    yield from characters


def _new_items(items: Sequence[Item], written: str) -> Iterator[Item]:
    base = _base(items)
    ordinary = next(item for item in items if item.style == base and item.node is None)
    model, link = ordinary, None
    for kind, index, text in unmark(written):
        if kind in ("n", "b"):
            yield items[index] if kind == "n" else BOUNDARY
        model = items[index] if kind == "s" else ordinary if kind == "e" else model
        link = items[index].link if kind == "a" else None if kind == "z" else link
        yield Item(text, model.style, model.run, link)
