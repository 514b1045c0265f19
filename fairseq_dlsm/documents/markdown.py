"""The prose of a Markdown file, found through the source positions of pulldown-cmark."""

import functools
import html
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyromark

from fairseq_dlsm.documents.atoms import ADDRESS, CODE, Atom, Role, Syntax, as_literal, plain
from fairseq_dlsm.documents.dialects import Shadow
from fairseq_dlsm.documents.html_pages import CODE_TAGS, TEXT_TAGS, read_html
from fairseq_dlsm.documents.passages import Passage, Piece, count_lines

HTML_BLOCK = "it is in a block of HTML"
_OPTIONS = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_FOOTNOTES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
    | pyromark.Options.ENABLE_HEADING_ATTRIBUTES
    | pyromark.Options.ENABLE_MATH
    | pyromark.Options.ENABLE_GFM
    | pyromark.Options.ENABLE_DEFINITION_LIST
    | pyromark.Options.ENABLE_WIKILINKS
)
# Not the parser's option, which also takes the prose between any two rules further down for front matter.
_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*(?:\r{0,2}\n|\r)(?=[^\r\n]*\S)(?s:.*?)(?<=[\r\n])(?:\1|\.\.\.)[ \t]*(?![^\r\n])"
)
_SPANS = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "s", "Link": "a", "Image": "img"}
_LEAVES = {"Text", "Code", "InlineHtml", "InlineMath", "DisplayMath", "FootnoteReference", "SoftBreak", "HardBreak"}
_ROLES = {"SoftBreak": Role.WRAP, "HardBreak": Role.BREAK, "FootnoteReference": Role.POINT}
_TAG = re.compile(r"<(/?)([a-zA-Z][\w-]*)")
_LITERAL = re.compile(
    rf"{CODE}|\^?\[[^\[\]\0]{{0,200}}\]"  # citations, inline notes, and references that are defined elsewhere
    r"|(?<!\w)@\w(?:[\w:./-]*\w)?|\+\+\w[\w+-]*\+\+"  # citations and mentions; keys
    r"|\{[:.#][^{}]{0,200}\}"  # attributes
    r"|\n?^\|.*\|$\n?"  # rows that only some parsers take for a table
    r"|(?<!\w):[a-z0-9_+-]{2,40}:(?!\w)",  # emoji
    re.MULTILINE,
)
_FORBIDDEN = re.compile(ADDRESS)
_FRAGMENT = re.compile(r"""(?:\]\(<?|\]: *|href=["'])[^\s()#"']*#([^\s()>"']+)""")


class _Event(NamedTuple):
    """`side` is `Start` or `End` for what holds other events, such as a paragraph or a link. Offsets count bytes."""

    side: str
    name: str
    value: Any
    start: int
    end: int


def read_markdown(document: str, headings: bool, mdx: bool) -> Iterator[Piece]:
    """The pieces of a document. It is parsed whole, since a link's address may be defined anywhere in it."""
    front = match[0] if (match := _FRONT_MATTER.match(document)) else ""
    yield front
    source, done, line = document[len(front) :].encode(), 0, 1 + count_lines(front)
    shadow, anchors = Shadow(source, mdx), _Anchors(document if headings else "")
    for block, run in _runs(_parse(shadow)):
        if block.name == "CodeBlock" or (block.name == "Heading" and not headings):
            continue
        start = run[0].start - (run[0].name == "Text" and source[done : run[0].start].endswith(b"\\"))
        between = source[done:start].decode()
        yield between
        line += count_lines(between)
        if block.name == "HtmlBlock":
            raw = source[start : block.end].decode()
            yield from read_html(raw, line, skipped=HTML_BLOCK)
        else:
            atoms = _atoms(run, source, shadow, start)
            shape = functools.partial(_shape, _definitions(run), mdx)
            anchor = anchors.take(atoms, block.value["id"]) if block.name == "Heading" else ""
            finish = functools.partial(_followed_by, anchor)
            yield (passage := Passage(line, atoms, Syntax(_LITERAL, _escape, _FORBIDDEN, shape, finish, False)))
            raw = passage.raw
        done, line = start + len(raw.encode()), line + count_lines(raw)
    yield source[done:].decode()


class _Anchors:
    """A heading's address is made of its words. One that the document links to is kept for it, as HTML."""

    def __init__(self, document: str) -> None:
        self._linked, self._seen = defaultdict[str, set[str]](set), Counter[str]()
        for fragment in map(unquote, _FRAGMENT.findall(document)):
            self._linked[self._key(fragment)].add(fragment)

    def take(self, heading: Sequence[Atom], own_id: str | None) -> str:
        """What must follow the next heading if its words change."""
        key = self._key(as_literal(heading).reading)
        self._seen[key] += 1
        linked = self._linked[f"{key}{self._seen[key] - 1 or ''}"] - {own_id}
        return "".join(f'<a id="{html.escape(fragment)}"></a>' for fragment in sorted(linked))

    @staticmethod
    def _key(text: str) -> str:
        """Site generators differ in what they make of punctuation."""
        return re.sub(r"[\W_]", "", text).casefold()


def _followed_by(anchor: str, written: str) -> str:
    return written + anchor


def _parse(shadow: Shadow) -> Iterator[_Event]:
    for event, span in pyromark.events_with_range(shadow.text, options=_OPTIONS):
        name, value = _named(event)
        side, (name, value) = (name, _named(value)) if name in ("Start", "End") else ("", (name, value))
        yield _Event(side, name, value, shadow.offset(span["start"]), shadow.offset(span["end"]))


def _named(variant: Any) -> tuple[str, Any]:
    return (variant, None) if isinstance(variant, str) else next(iter(variant.items()))


def _runs(events: Iterator[_Event]) -> Iterator[tuple[_Event, list[_Event]]]:
    """The content of each paragraph, tight list item, cell, heading or block, with the event before it."""
    block, run = _Event("", "", None, 0, 0), list[_Event]()
    for event in events:
        if event.name in _LEAVES or event.name in _SPANS or event.name == "Html":
            run.append(event)
            continue
        if run:
            yield block, run
        block, run = event if event.side == "Start" else event._replace(name=""), []


def _atoms(run: Sequence[_Event], source: bytes, shadow: Shadow, done: int) -> list[Atom]:
    """The atoms of a run, which spell `source` from `done` on, without a gap."""
    atoms: list[Atom] = []
    closed: list[int | None] = []  # For each open span, where its atoms start if it is to stay whole.
    code: tuple[str, int, int] | None = None  # an open tag such as <kbd>, where its atoms start, and in how many spans
    for event in run:
        start = max(done, event.start) if event.side != "End" else done
        gap = source[done:start].decode()  # an opener's spelling, a quote's or list's margin, or an escape's backslash
        backslash = "\\" if event.name == "Text" and gap.endswith("\\") else ""
        if gap := gap.removesuffix(backslash):
            if atoms and atoms[-1].role in (Role.OPENER, Role.WRAP, Role.BREAK):
                atoms[-1] = atoms[-1]._replace(raw=atoms[-1].raw + gap)
            else:
                backslash = gap + backslash
        done = start if event.side == "Start" else max(start, event.end)
        raw = backslash + source[start:done].decode()
        if event.side == "Start":
            closed.append(len(atoms) if _stays_whole(event, source) else None)
            atoms.append(Atom(Role.OPENER, raw, event.value["dest_url"] if event.value else "", _SPANS[event.name]))
        elif event.side == "End":
            atoms.append(Atom(Role.CLOSER, raw, name=_SPANS[event.name]))
            code = code if code and code[2] < len(closed) else None
            if (first := closed.pop()) is not None:
                whole = as_literal(atoms[first:])
                atoms[first:] = [whole._replace(reading="") if event.name == "Image" else whole]
        elif event.name == "InlineHtml" and (tag := _TAG.match(event.value)):
            closes, name = bool(tag[1]), tag[2].lower()
            role = (Role.CLOSER if closes else Role.OPENER) if name in TEXT_TAGS else Role.FIXED
            atoms.append(Atom(Role.BREAK if name == "br" else role, raw, name=name))
            if name in CODE_TAGS and not closes and not code:
                code = name, len(atoms) - 1, len(closed)
            elif code and closes and (name, len(closed)) == (code[0], code[2]):
                atoms[code[1] :], code = [as_literal(atoms[code[1] :])], None
        elif event.name == "Text" and (masks := shadow.masks(start, done)):
            for mask in masks:
                atoms += [*_text(backslash, source[start : mask.start].decode()), mask.atom]
                start, backslash = mask.end, ""
            atoms += _text("", source[start:done].decode())
        elif event.name == "Text" and event.value and raw.endswith(event.value):
            atoms += _text(raw[: -len(event.value)], event.value)
        elif event.name == "Text" and len(event.value) == 1:
            atoms.append(Atom(Role.TEXT, raw, event.value))
        else:
            reading = event.value if event.name in ("Code", "Text") else ""
            atoms.append(Atom(_ROLES.get(event.name, Role.LITERAL), raw, reading))
    return atoms


def _text(backslash: str, text: str) -> list[Atom]:
    atoms = [Atom(Role.TEXT, backslash + text[:1], text[:1]), plain(text[1:])] if backslash else [plain(text)]
    return [atom if atom.reading else Atom(Role.POINT, atom.raw) for atom in atoms if atom.raw]


def _stays_whole(event: _Event, source: bytes) -> bool:
    """Images do, and so do links whose text is their address or their label."""
    if event.name != "Link":
        return event.name == "Image"
    names_itself = source[event.start : event.end].startswith(f"[{event.value['dest_url']}]".encode())
    return names_itself or event.value["link_type"] not in ("Inline", "Reference")


def _escape(character: str) -> str:
    return f"\\{character}" if character in "\\`*_[]<>&|~$#{}" else character


def _definitions(run: Sequence[_Event]) -> str:
    """Stand-ins for the definitions that a run refers to, so that it parses alone as it does in its document."""
    links = [event.value["id"] for event in run if event.side == "Start" and event.name in ("Link", "Image")]
    notes = [f"^{event.value}" for event in run if event.name == "FootnoteReference"]
    return "".join(f"\n\n[{label}]: x" for label in dict.fromkeys(links + notes) if label)


def _shape(definitions: str, mdx: bool, fragments: Sequence[str]) -> object:
    """What there is besides words, each with what it lies within. Their order may change, as words move."""
    alone = "".join(re.sub(r"(?<=[\r\n])[ \t>]*", "", part) if len(part) > 1 else part for part in fragments)
    found, within = Counter[str](), list[str]()
    for event in _parse(Shadow((alone + definitions).encode(), mdx)):
        if event.side == "End":
            within.pop()
        elif event.name not in ("Text", "SoftBreak"):
            found[f"{within} {event.name} {event.value}"] += 1
            within += [event.name] * (event.side == "Start")
    return found, alone[:1].isspace(), alone[-1:].isspace(), bool(re.search(r"^(?:import|export)\s|^:::", alone, re.M))
