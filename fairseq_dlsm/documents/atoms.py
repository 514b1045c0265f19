"""What a reader of some kind of document says about a passage: its atoms, and the syntax of new words."""

import enum
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

PLACEHOLDER = re.compile(r"\{\d+\}")
ADDRESS = r"""(?:\b[a-zA-Z]{2,10}://|\bwww\.)[^\s<>\0]*[^\s<>\0.,;:!?'")\]]|\b[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"""
TEMPLATE = r"\{\{\{?[^{}]{0,500}\}\}\}?|\{%[^{}]{0,500}%\}|\{#[^{}]{0,500}#\}|<%[^\0]{0,500}?%>|<\?\S[^\0]{0,500}?\?>"
"""The tags of Liquid, Jinja, Hugo, Handlebars, ERB and PHP."""
PRINTF = r"%(?:\(\w+\)|\d+\$)?[-+0#']{0,3}(?:\d+|\*)?(?:\.(?:\d+|\*))?(?:<PRI\w+>|(?:hh?|ll?|[zjtL])?[a-zA-Z@])"
FIELD = (
    r"[$#%]\{[^{}\0]{0,200}\}|\{[^\s{}\0]{0,100}\}|\{ ?\w+ ?, ?(?:number|date|time|duration|ordinal)\b[^{}\0]{0,100}\}"
    r"|(?<![\w$])\$(?:t\([^()\0]{0,200}\)|[A-Za-z_]\w*)"
    rf"|(?<![\d%])(?:{PRINTF}(?![^\W\d])|%[1-9]\b(?![$.]\w))"
)
FORMULA = (
    r"\\\([^\0]{1,500}?\\\)|\\\[[^\0]{1,2000}?\\\]|\$\$[^$\0]{1,2000}\$\$"
    r"|(?<![\w$\\])\$(?![\s\d{])[^$\n\0]{1,200}(?<!\s)\$(?![\w{])"
)
CODE = rf"{ADDRESS}|{TEMPLATE}|{FORMULA}|{FIELD}"
"""What is no prose in any kind of document."""

_IN_ORDER = re.compile(r"\{%|\{\{\s*(?:[#/<%^]|(?:else|end|if|range|with)\b)|<[%?]|%(?![({]|\d+\$)|\{(?:[:!].*)?\}")
_INVISIBLE = r"[\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]+"
_SEPARATOR = r"(?<=[\w.,!?])(?<![\u0e00-\uffff])\u200b(?=\w)"  # A space without width, in a script that has spaces.
_HIDDEN = re.compile(rf"(?P<wrap>{_SEPARATOR})|(?P<point>{_INVISIBLE})")


class Role(enum.Enum):
    TEXT = enum.auto()  # reads as it is spelt, or else is one escape or entity
    WRAP = enum.auto()  # a line break that reads as a space
    BREAK = enum.auto()  # one that ends a sentence
    LITERAL = enum.auto()  # no prose, but a part of its sentence, like a code span; it may move within that
    FIXED = enum.auto()  # a literal that must keep its order, like `{% if %}` or `%s`
    OPENER = enum.auto()
    CLOSER = enum.auto()
    POINT = enum.auto()  # unseen, and clings to a word, like a footnote's reference


MARKS = (Role.OPENER, Role.CLOSER, Role.POINT)


class Atom(NamedTuple):
    """A part of a passage: how the file spells it, and how it reads."""

    role: Role
    raw: str
    reading: str = ""
    """For an opener, the address that it links to."""
    name: str = ""
    """What pairs an opener with its closer: HTML's name for it, where there is one."""


@dataclass(frozen=True)
class Syntax:
    """What a kind of document has to say about its markup.

    Attributes:
        literal: finds what looks like text but must stay. It sees line breaks as LF, and other markup as NUL.
        escape: spells a new character so that it is only text.
        forbidden: finds what a rewrite must not have more of than its source.
        shape: the structure of a passage that is given in fragments, to compare before and after.
        finish: the last word on a passage that was changed; None refuses it.
        keeps_wraps: whether a rewrite must have room for every line break.
    """

    literal: re.Pattern[str] = re.compile(CODE)
    escape: Callable[[str], str] = str
    forbidden: re.Pattern[str] = re.compile(CODE)
    shape: Callable[[Sequence[str]], object] | None = None
    finish: Callable[[str], str | None] = str
    keeps_wraps: bool = True


def plain(text: str) -> Atom:
    """Text that reads as it is spelt."""
    return Atom(Role.TEXT, text, text)


def as_literal(atoms: Iterable[Atom], role: Role = Role.LITERAL) -> Atom:
    """Several atoms as one that stays as it is."""
    parts = [(atom.raw, _seen(atom, " ") if atom.role not in MARKS else "") for atom in atoms]
    return Atom(role, "".join(raw for raw, _ in parts), "".join(reading for _, reading in parts))


def literal(raw: str, reading: str) -> Atom:
    """Code or a field, which keeps its order if it is logic, or is filled by position."""
    return Atom(Role.FIXED if _IN_ORDER.match(reading) or "\n" in raw else Role.LITERAL, raw, reading)


def hide(atoms: Sequence[Atom], pattern: re.Pattern[str]) -> Sequence[Atom]:
    """The atoms, with a literal for each match of `pattern`, and a point for what is invisible."""

    def as_one(_: re.Match[str], found: list[Atom]) -> Atom:
        return literal(*as_literal(found)[1:3])

    def unseen(match: re.Match[str], found: list[Atom]) -> Atom:
        return Atom(Role.WRAP if match["wrap"] else Role.POINT, as_literal(found).raw)

    return _replace(_replace(atoms, pattern, as_one), _HIDDEN, unseen)


def _seen(atom: Atom, line_break: str) -> str:
    return line_break if atom.role in (Role.WRAP, Role.BREAK) else atom.reading


def _replace(
    atoms: Sequence[Atom], pattern: re.Pattern[str], make: Callable[[re.Match[str], list[Atom]], Atom]
) -> Sequence[Atom]:
    views = [_seen(atom, "\n") if atom.role in (Role.TEXT, Role.WRAP, Role.BREAK) else "\0" for atom in atoms]
    matches = list(pattern.finditer("".join(views)))
    if not matches:
        return atoms
    cutter, result = Cutter(atoms, views), list[Atom]()
    for match in matches:
        result += cutter.until(match.start())
        if found := list(cutter.until(match.end())):
            result.append(make(match, found))
    return [*result, *cutter.rest()]


class Cutter:
    """Deals atoms out by their position in the joined `views`. Plain text is cut where needed, and nothing else is."""

    def __init__(self, atoms: Sequence[Atom], views: Sequence[str]) -> None:
        self._atoms, self._views, self._index, self._start, self._done = atoms, views, 0, 0, 0

    def until(self, stop: float) -> Iterator[Atom]:
        """Those that were not yet dealt and start before `stop`."""
        while self._index < len(self._atoms) and self._done < stop:
            atom, end = self._atoms[self._index], self._start + len(self._views[self._index])
            if atom.role is Role.TEXT and atom.raw == atom.reading:
                begin, self._done = self._done, int(min(stop, end))
                yield plain(atom.raw[begin - self._start : self._done - self._start])
            else:
                self._done = end
                yield atom
            if self._done == end:
                self._index, self._start = self._index + 1, end

    def rest(self) -> Iterator[Atom]:
        return self.until(float("inf"))


def trimmed(atoms: Sequence[Atom]) -> tuple[str, Sequence[Atom], str]:
    """The spelling of the line breaks at either end, and the atoms between them."""
    inner = [index for index, atom in enumerate(atoms) if atom.role not in (Role.WRAP, Role.BREAK)] or [len(atoms), -1]
    start, stop = inner[0], max(inner[0], inner[-1] + 1)
    return as_literal(atoms[:start]).raw, atoms[start:stop], as_literal(atoms[stop:]).raw
