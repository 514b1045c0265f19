"""The prose of a Markdown file, found through the source positions of pulldown-cmark."""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import pyromark

from fairseq_dlsm.documents.marked import ADDRESS, Atom, MarkedPassage, Role, Syntax, as_literal, characters
from fairseq_dlsm.documents.passages import Piece

_OPTIONS = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_FOOTNOTES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
    | pyromark.Options.ENABLE_HEADING_ATTRIBUTES
    | pyromark.Options.ENABLE_MATH
    | pyromark.Options.ENABLE_GFM
    | pyromark.Options.ENABLE_WIKILINKS
)
# Not the parser's option, which also takes the prose between any two rules further down for front matter.
_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*(?:\r\n?|\n)(?=[^\r\n]*\S)(?s:.*?)(?<=[\r\n])(?:\1|\.\.\.)[ \t]*(?![^\r\n])"
)
_SPANS = {"Emphasis", "Strong", "Strikethrough", "Link", "Image"}
_LEAVES = {"Text", "Code", "InlineHtml", "InlineMath", "DisplayMath", "FootnoteReference", "SoftBreak", "HardBreak"}
_TAG = re.compile(r"<(/?)([a-zA-Z][\w-]*)")
_CODE_TAGS = {"code", "kbd", "samp", "var", "tt", "pre", "script", "style", "svg", "math"}
_TEXT_TAGS = {"a", "b", "i", "u", "s", "em", "strong", "span", "mark", "small", "ins", "del", "q", "font"}
_LITERAL = re.compile(
    rf"{ADDRESS}|\[[^\[\]\0]{{0,200}}\]"  # citations, and references that are defined elsewhere
    r"|\{\{[^{}]{0,500}\}\}|\{%[^{}]{0,500}%\}|\{:[^{}]{0,200}\}"  # site generators' tags
    r"|^(?::::|!!! |\?\?\? ).*\n?|\n:::.*\n?"  # and their admonitions
    r"|\n?^\|.*\|$\n?"  # rows that only some parsers take for a table
    r"|(?<!\w):[a-z0-9_+-]{2,40}:(?!\w)",  # emoji
    re.MULTILINE,
)


class _Event(NamedTuple):
    """`side` is `Start` or `End` for what holds other events, such as a paragraph or a link. Offsets count bytes."""

    side: str
    name: str
    value: Any
    start: int
    end: int


def read_markdown(lines: Iterable[str], headings: bool) -> Iterator[Piece]:
    """The pieces of a document. It is parsed whole, since a link's address may be defined anywhere in it."""
    document = "".join(lines)
    front = match[0] if (match := _FRONT_MATTER.match(document)) else ""
    yield front
    document = document[len(front) :]
    source, done, line = document.encode(), 0, 1 + _count_lines(front)
    for run in _runs(_parse(document), {"CodeBlock", "HtmlBlock"} | (set() if headings else {"Heading"})):
        start = run[0].start - (run[0].name == "Text" and source[done : run[0].start].endswith(b"\\"))
        between = source[done:start].decode()
        syntax = Syntax(_LITERAL, _escape, functools.partial(_shape, _definitions(run)))
        passage = MarkedPassage(line + _count_lines(between), _atoms(run, source, start), syntax)
        yield from (between, passage)
        done, line = start + len(passage.raw.encode()), passage.line + _count_lines(passage.raw)
    yield source[done:].decode()


def _count_lines(text: str) -> int:
    return len(re.findall(r"\r\n?|\n", text))


def _parse(document: str) -> Iterator[_Event]:
    for event, span in pyromark.events_with_range(re.sub(r"\r(?!\n)", "\n", document), options=_OPTIONS):
        name, value = _named(event)
        side, (name, value) = (name, _named(value)) if name in ("Start", "End") else ("", (name, value))
        yield _Event(side, name, value, span["start"], span["end"])


def _named(variant: Any) -> tuple[str, Any]:
    return (variant, None) if isinstance(variant, str) else next(iter(variant.items()))


def _runs(events: Iterator[_Event], skipped: set[str]) -> Iterator[list[_Event]]:
    """The inline content of each paragraph, tight list item, cell or heading."""
    run: list[_Event] = []
    skipping = False
    for event in events:
        if event.name in _LEAVES or event.name in _SPANS:
            run += [] if skipping else [event]
            continue
        if run:
            yield run
        run, skipping = [], event.side == "Start" if event.name in skipped else skipping


def _atoms(run: Sequence[_Event], source: bytes, done: int) -> list[Atom]:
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
            atoms.append(Atom(Role.OPENER, raw))
        elif event.side == "End":
            atoms.append(Atom(Role.CLOSER, raw))
            code = code if code and code[2] < len(closed) else None
            if (first := closed.pop()) is not None:
                whole = as_literal(atoms[first:])
                atoms[first:] = [whole._replace(reading="") if event.name == "Image" else whole]
        elif event.name == "InlineHtml" and (tag := _TAG.match(event.value)):
            closes, name = bool(tag[1]), tag[2].lower()
            role = (Role.CLOSER if closes else Role.OPENER) if name in _TEXT_TAGS else Role.LITERAL
            atoms.append(Atom(Role.BREAK if name == "br" else role, raw))
            if name in _CODE_TAGS and not closes and not code:
                code = name, len(atoms) - 1, len(closed)
            elif code and closes and (name, len(closed)) == (code[0], code[2]):
                atoms[code[1] :], code = [as_literal(atoms[code[1] :])], None
        else:
            atoms += _leaf(event, raw)
    return atoms


def _stays_whole(event: _Event, source: bytes) -> bool:
    """Images do, and so do links whose text is their address or their label."""
    if event.name != "Link":
        return event.name == "Image"
    names_itself = source[event.start : event.end].startswith(f"[{event.value['dest_url']}]".encode())
    return names_itself or event.value["link_type"] not in ("Inline", "Reference")


def _leaf(event: _Event, raw: str) -> list[Atom]:
    if event.name == "Text" and event.value and raw.endswith(event.value):
        plain = len(raw) - len(event.value) + 1
        return characters(raw[:plain], event.value[0]) + characters(raw[plain:], event.value[1:])
    if event.name == "Text" and len(event.value) == 1:
        return characters(raw, event.value)
    role = {"SoftBreak": Role.WRAP, "HardBreak": Role.BREAK}.get(event.name, Role.LITERAL)
    return [Atom(role, raw, event.value if event.name in ("Code", "Text") else "")]


def _escape(character: str) -> str:
    return f"\\{character}" if character in "\\`*_[]<>&|~$#{}" else character


def _definitions(run: Sequence[_Event]) -> str:
    """Stand-ins for the definitions that a run refers to, so that it parses alone as it does in its document."""
    links = [event.value["id"] for event in run if event.side == "Start" and event.name in ("Link", "Image")]
    notes = [f"^{event.value}" for event in run if event.name == "FootnoteReference"]
    return "".join(f"\n\n[{label}]: x" for label in links + notes if label)


def _shape(definitions: str, fragments: Sequence[str]) -> object:
    alone = "".join(re.sub(r"(?<=[\r\n])[ \t>]*", "", part) if len(part) > 1 else part for part in fragments)
    events = [event[:3] for event in _parse(alone + definitions) if event.name not in ("Text", "SoftBreak")]
    return events, alone[:1].isspace(), alone[-1:].isspace()
