"""Prose with markup inside it. A model reads only the words; emphasis, links and line breaks follow them afterwards."""

import enum
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fairseq_dlsm.documents.edits import WORD, Edit, find_edits
from fairseq_dlsm.documents.passages import PLACEHOLDER, Literal, Passage

ADDRESS = r"""(?:\b[a-zA-Z]{2,10}://|\bwww\.)[^\s<>\0]*[^\s<>\0.,;:!?'")\]]|\b[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"""
_ANCHOR = re.compile(rf"({PLACEHOLDER.pattern}|\n)")


class Role(enum.Enum):
    CHARACTER = enum.auto()
    WRAP = enum.auto()  # a line break that reads as a space
    BREAK = enum.auto()  # one that ends a sentence
    OPENER = enum.auto()
    CLOSER = enum.auto()
    LITERAL = enum.auto()


class Atom(NamedTuple):
    """The smallest part of a passage: how the file spells it, and how it reads."""

    role: Role
    raw: str
    reading: str = ""


@dataclass(frozen=True)
class Syntax:
    """What a kind of document has to say about its markup.

    Attributes:
        literal: finds what looks like text but must stay. It sees line breaks as LF, and other markup as NUL.
        escape: spells new words so that they are only text.
        shape: the structure of a passage that is given in fragments, to compare before and after.
    """

    literal: re.Pattern[str]
    escape: Callable[[str], str]
    shape: Callable[[Sequence[str]], object]


def characters(raw: str, reading: str) -> list[Atom]:
    """Text that reads as it is spelt, or else one escape or entity."""
    spellings = raw if raw == reading else [raw, *[""] * (len(reading) - 1)]
    return [Atom(Role.CHARACTER, *pair) for pair in zip(spellings, reading, strict=True)]


class MarkedPassage(Passage):
    def __init__(self, line: int, atoms: Sequence[Atom], syntax: Syntax) -> None:
        self._syntax = syntax
        self._spellings: list[str] = []  # of each character of the text
        self._wraps: list[int] = []
        self._marks: list[tuple[int, Atom]] = []
        text, literals = [], dict[str, Literal]()
        for atom in _join_literals(atoms, syntax.literal):
            if atom.role in (Role.OPENER, Role.CLOSER):
                self._marks.append((len(self._spellings), atom))
                continue
            if atom.role is Role.LITERAL:
                shown = f"{{{len(literals)}}}"
                literals[shown] = Literal(atom.raw, atom.reading)
            else:
                shown = {Role.WRAP: " ", Role.BREAK: "\n"}.get(atom.role, atom.reading)
            if atom.role is Role.WRAP:
                self._wraps.append(len(self._spellings))
            text.append(shown)
            self._spellings += [atom.raw, *[""] * (len(shown) - 1)]
        super().__init__(line, "".join(atom.raw for atom in atoms), "".join(text), literals)

    def write(self, text: str) -> str | None:
        if _ANCHOR.findall(text) != _ANCHOR.findall(self.text):
            return None
        if len(re.findall(ADDRESS, text)) > len(re.findall(ADDRESS, self.text)):
            return None
        before, after = self._fragments(self.text, []), self._fragments(text, list(_edits(self.text, text)))
        if before is None or after is None or self._syntax.shape(before) != self._syntax.shape(after):
            return None
        return "".join(after)

    def _fragments(self, text: str, edits: Sequence[Edit]) -> list[str] | None:
        """The spelling of `text`, bit by bit; None if a link or an emphasis would be left without words."""
        spellings, wraps, done = [], set(self._wraps), 0
        unwrapped = [" " if index in wraps else raw for index, raw in enumerate(self._spellings)]
        for edit in edits:
            spellings += [*unwrapped[done : edit.removed.start], *map(self._syntax.escape, text[edit.added])]
            done = edit.removed.stop
        spellings += unwrapped[done:]

        spaces = [index for index, spelling in enumerate(spellings) if spelling == " "]
        for wrap in self._wraps:
            if spaces:
                goal = _follow(wrap, self.text, text, edits, opens=False)
                nearest = min(spaces, key=lambda space: abs(space - goal))  # noqa: B023
                spellings[nearest] = self._spellings[wrap]
                spaces = spaces[spaces.index(nearest) + 1 :]

        marks, last, last_old, opened = defaultdict(list), 0, 0, False
        for old, mark in self._marks:
            opens = mark.role is Role.OPENER
            new = max(last, _follow(old, self.text, text, edits, opens))
            if (opened or not opens) and _has_words(self.text[last_old:old]) and not _has_words(text[last:new]):
                return None
            marks[new].append(mark.raw)
            last, last_old, opened = new, old, opens
        return [raw for index, spelling in enumerate([*spellings, ""]) for raw in (*marks[index], spelling)]


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def _join_literals(atoms: Sequence[Atom], literal: re.Pattern[str]) -> Iterator[Atom]:
    """The atoms, with one literal for each match of `literal`, and for text that looks like a placeholder."""
    signs = {Role.WRAP: "\n", Role.BREAK: "\n"}
    text = "".join(atom.reading if atom.role is Role.CHARACTER else signs.get(atom.role, "\0") for atom in atoms)
    done = 0
    for match in re.finditer(f"{literal.pattern}|{PLACEHOLDER.pattern}", text, literal.flags):
        yield from atoms[done : match.start()]
        yield as_literal(atoms[match.start() : match.end()])
        done = match.end()
    yield from atoms[done:]


def as_literal(atoms: Iterable[Atom]) -> Atom:
    """Several atoms as one that stays as it is."""
    parts = [(atom.raw, " " if atom.role in (Role.WRAP, Role.BREAK) else atom.reading) for atom in atoms]
    return Atom(Role.LITERAL, "".join(raw for raw, _ in parts), "".join(reading for _, reading in parts))


def _edits(source: str, text: str) -> Iterator[Edit]:
    """The edits between the placeholders and line ends, which both texts have in the same order."""
    start = new_start = 0
    for old, new in zip(_ANCHOR.split(source), _ANCHOR.split(text), strict=True):
        for removed, added in find_edits(old, new) if old != new else ():
            yield Edit(
                slice(start + removed.start, start + removed.stop),
                slice(new_start + added.start, new_start + added.stop),
            )
        start, new_start = start + len(old), new_start + len(new)


def _follow(position: int, source: str, text: str, edits: Sequence[Edit], opens: bool) -> int:
    """Where a position of `source` lies in `text`. It clings to the next word if it `opens`, or else to the last."""
    earlier = list(itertools.takewhile(lambda edit: edit.removed.start < position + opens, edits))
    if not earlier:
        return position
    removed, added = earlier[-1]
    if position > removed.stop:
        return added.stop + position - removed.stop
    old, new = list(WORD.finditer(source[removed])), list(WORD.finditer(text[added]))
    passed = sum(removed.start + word.start() < position for word in old)
    if opens:
        found = (
            added.stop if passed == len(old) or not new else added.start + new[passed * len(new) // len(old)].start()
        )
        return len(text) - len(text[found:].lstrip(" "))
    found = added.start + (new[math.ceil(passed * len(new) / len(old)) - 1].end() if passed and new else 0)
    return len(text[:found].rstrip(" "))
