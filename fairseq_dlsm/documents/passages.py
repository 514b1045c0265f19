"""What every kind of document is read as: passages of prose, between strings that stay as they are.

A model reads only a passage's words. Emphasis, links and line breaks follow them afterwards.
"""

import bisect
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from fairseq_dlsm.documents.atoms import MARKS, PLACEHOLDER, Atom, Role, Syntax, hide
from fairseq_dlsm.documents.edits import find_edits, sentence_spans
from fairseq_dlsm.documents.marks import Marks, Placed, Style
from fairseq_dlsm.text.protecting import Terms, without_emphasis

LINE_END = re.compile(r"\r{0,2}\n|\r")
_LINE = re.compile(r"(?:^|(?<=\n))[^\n]*?(?=\r?\n|\Z)")
_ANCHOR = re.compile(rf"{PLACEHOLDER.pattern}|[\n\r\t]")
_CONTROL = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")

Patches = Mapping[tuple[int, int], list[str]]
"""The fragments that spell the rewrite of each of some spans."""


class Literal(NamedTuple):
    """Something inside a sentence that is not prose, such as a code span or an address."""

    raw: str
    """As it is shown to the user: as the file spells it, if that is text."""
    reading: str
    """The words that a reader sees, if any."""


class Passage:
    """Prose that is written back as a whole: a line, a paragraph, a cell or a subtitle.

    Attributes:
        line: the number of the line where it starts. In a Word file that of its paragraph, in a workbook of its row.
        column: where it starts in that line, from 1.
        raw: what is written if the text stays as it is.
        text: what a model reads. It has no markup, and a placeholder such as `{0}` for each of `literals`.
        skipped: why no model is asked about it, if none is.
        repeats: whether it is a copy of an earlier one, as in rolling captions.
    """

    column, repeats = 1, False
    skipped: str | None = None

    def __init__(self, line: int, atoms: Sequence[Atom], syntax: Syntax) -> None:
        self.line, self.syntax, self.literals = line, syntax, dict[str, Literal]()
        self._odd: dict[int, str] = {}  # the spelling of each character of the text that is not its own
        self._wraps: list[int] = []
        self._free: set[str] = set()
        parts, size, self._marked = [], 0, list[tuple[int, Atom]]()
        for atom in hide(atoms, syntax.literal):
            if atom.role in MARKS:
                self._marked.append((size, atom))
                continue
            shown = " " if atom.role is Role.WRAP else "\n" if atom.role is Role.BREAK else atom.reading
            if atom.role in (Role.LITERAL, Role.FIXED):
                shown = f"{{{len(self.literals)}}}"
                self.literals[shown] = Literal(atom.raw, atom.reading)
                self._free.update([shown] if atom.role is Role.LITERAL else [])
            if atom.role is Role.WRAP:
                self._wraps.append(size)
            if shown != atom.raw:
                self._odd.update(zip(range(size, size + len(shown)), [atom.raw, *[""] * len(shown)], strict=False))
            parts.append(shown)
            size += len(shown)
        self.raw, self.text = "".join(atom.raw for atom in atoms), "".join(parts)

    def spans(self, by_sentence: bool, terms: Terms | None = None) -> list[slice]:
        """The lines of `text` that are not blank, or its sentences. None ends inside one of the `terms`."""
        if self.skipped:
            return []
        if by_sentence:
            return sentence_spans(self.text, terms)
        return [slice(*line.span()) for line in _LINE.finditer(self.text) if line[0].strip()]

    def show(self, text: str) -> str:
        """`text`, a part of this passage or its rewrite, with the literals in place of their placeholders."""
        return PLACEHOLDER.sub(lambda m: self.literals[m[0]].raw if m[0] in self.literals else m[0], text)

    def quote(self, span: slice, text: str) -> str:
        """`text`, a span or its rewrite, as a result gives it."""
        return self.show(text)

    def prose(self) -> Iterator[str]:
        """The lines as a reader sees them, to learn from."""
        text = PLACEHOLDER.sub(lambda m: self.literals[m[0]].reading if m[0] in self.literals else m[0], self.text)
        for line in [] if self.repeats or self.skipped else text.split("\n"):
            if any(map(str.isalpha, line)):
                yield " ".join(without_emphasis(line).split())

    def place(self, offset: int) -> tuple[int, int]:
        """The line and the column in the file, both from 1, of the character `text[offset]`."""
        letters, marks, line_starts = self._offsets
        start = letters[offset] + marks[bisect.bisect_right(self._marks.positions, offset)]
        lines = bisect.bisect_right(line_starts, start)
        return self.line + lines, 1 + start - line_starts[lines - 1] if lines else self.column + start

    def styles(self, span: slice, text: str) -> list[Style] | None:
        """Where `fit` would put links and emphasis in `text`, a rewrite of a span; None if it could not."""
        placed = self._marks.following(span, text)
        return None if placed is None else self._marks.styles(span, placed, len(text))

    def fit(self, spans: Sequence[slice], texts: Sequence[str], encoding: str = "utf-8") -> tuple[str, list[int]]:
        """The passage as written with `texts` in its `spans`, and the indices of the texts that had to be left out.

        A text is left out if it would alter the document's structure, or if the `encoding` cannot spell it.
        """
        changed = {(s.start, s.stop): index for index, s in enumerate(spans) if texts[index] != self.text[s]}
        tried = {span: self._patch(slice(*span), texts[index]) for span, index in changed.items()}
        patches = {span: patch for span, patch in tried.items() if patch is not None and _can_spell(patch, encoding)}
        written = self._write(patches)
        if written is None:  # Most misfits show within their own sentence, which keeps the time linear.
            sound = [(span, patch) for span, patch in patches.items() if self._keeps_shape(slice(*span), patch)]
            patches = self._most({}, sound)
            written = self._write(patches) or self.raw
        return written, [index for span, index in changed.items() if span not in patches]

    @cached_property
    def _marks(self) -> Marks:
        return Marks(self.text, self._marked)

    @cached_property
    def _spellings(self) -> list[str]:
        spellings = list(self.text)
        for position, raw in self._odd.items():
            spellings[position] = raw
        return spellings

    @cached_property
    def _offsets(self) -> tuple[list[int], list[int], list[int]]:
        letters = list(itertools.accumulate(map(len, self._spellings), initial=0))
        marks = list(itertools.accumulate((len(atom.raw) for atom in self._marks.atoms), initial=0))
        return letters, marks, [end.end() for end in LINE_END.finditer(self.raw)]

    def _write(self, patches: Patches) -> str | None:
        if not patches:
            return self.raw
        fragments, done, marks_done = list[str](), 0, 0
        for (start, stop), patch in [*sorted(patches.items()), ((len(self.text), 0), None)]:
            own = range(len(self._marked), 0) if patch is None else self._marks.of(slice(start, stop))
            between = [(self._marks.positions[index] - done, index) for index in range(marks_done, own.start)]
            fragments += self._with_marks(self._spellings[done:start], between) + (patch or [])
            done, marks_done = stop, own.stop
        return (
            self.syntax.finish("".join(fragments)) if self._keeps_shape(slice(0, len(self.text)), fragments) else None
        )

    def _raw_span(self, span: slice) -> tuple[int, int]:
        """Where a span of `text` stands in `raw`, with its marks."""
        (letters, marks, _), own = self._offsets, self._marks.of(span)
        return letters[span.start] + marks[own.start], letters[span.stop] + marks[own.stop]

    def _most(
        self, taken: Patches, more: Sequence[tuple[tuple[int, int], list[str]]]
    ) -> dict[tuple[int, int], list[str]]:
        """`taken`, with as many of `more` as go with it."""
        if self._write(both := {**taken, **dict(more)}) is not None:
            return both
        half = len(more) // 2
        return self._most(self._most(taken, more[:half]), more[half:]) if half else dict(taken)

    def _keeps_shape(self, span: slice, fragments: list[str]) -> bool:
        shape = self.syntax.shape
        return not shape or shape(fragments) == shape(
            self._with_marks(self._spellings[span], self._marks.staying(span))
        )

    def _patch(self, span: slice, text: str) -> list[str] | None:
        """The spelling of `text` as the rewrite of a span, bit by bit."""
        source = self.text[span]
        old, new = (_ANCHOR.findall(side) for side in (source, text))
        if sorted(old) != sorted(new) or any(a != b for a, b in zip(self._fixed(old), self._fixed(new), strict=True)):
            return None
        for pattern in (self.syntax.forbidden, _CONTROL):
            if _count(pattern, text) > _count(pattern, source):
                return None
        spellings, placed = self._spell(span, text), self._marks.following(span, text)
        return None if spellings is None or placed is None else self._with_marks(spellings, placed)

    def _fixed(self, anchors: list[str]) -> list[str]:
        return [anchor for anchor in anchors if anchor not in self._free]

    def _spell(self, span: slice, text: str) -> list[str] | None:
        """A spelling for each character. Those that stay keep theirs, and each line break takes the nearest space."""
        source, old = self.text[span], self._spellings[span]
        spellings = list(map(self.syntax.escape, text))
        if old == list(source) and spellings == list(text):
            return spellings
        first, last = (bisect.bisect_left(self._wraps, end) for end in (span.start, span.stop))
        wraps = [wrap - span.start for wrap in self._wraps[first:last]]
        for wrap in wraps:
            old[wrap] = " "
        goals, done, new_done = list[float](), 0, 0
        for removed, added in [*find_edits(source, text), (slice(len(source), 0), slice(len(text), 0))]:
            spellings[new_done : added.start] = old[done : removed.start]
            for wrap in itertools.takewhile(max(removed.start, removed.stop).__gt__, wraps[len(goals) :]):
                share = (added.stop - added.start) / (removed.stop - removed.start) if wrap >= removed.start else 1
                goals.append(added.start + (wrap - removed.start) * share)
            done, new_done = removed.stop, added.stop
        anchors = (
            sorted(_ANCHOR.finditer(source), key=re.Match.group),
            sorted(_ANCHOR.finditer(text), key=re.Match.group),
        )
        for before, after in zip(*anchors, strict=True):
            spellings[slice(*after.span())] = old[slice(*before.span())]
        spaces = [index for index, character in enumerate(text) if character == " "]
        if self.syntax.keeps_wraps and len(spaces) < len(wraps):
            return None
        taken = 0
        for count, (wrap, goal) in enumerate(zip(wraps[: len(spaces)], goals, strict=False)):
            limit = max(taken, len(spaces) - len(wraps) + count)  # Those after it need a space too.
            later = min(limit, bisect.bisect_left(spaces, goal, taken))
            taken = 1 + min((later, max(taken, later - 1)), key=lambda place: abs(spaces[place] - goal))  # noqa: B023
            spellings[spaces[taken - 1]] = self._spellings[span.start + wrap]
        return spellings

    def _with_marks(self, spellings: list[str], placed: Placed) -> list[str]:
        fragments, done = list[str](), 0
        for position, index in placed:
            fragments += [*spellings[done:position], self._marks.atoms[index].raw]
            done = position
        return fragments + spellings[done:]


Piece = str | Passage


def _count(pattern: re.Pattern[str], text: str) -> int:
    return sum(not PLACEHOLDER.fullmatch(match[0]) for match in pattern.finditer(text))


def _can_spell(fragments: list[str], encoding: str) -> bool:
    try:
        "".join(fragments).encode(encoding)
    except UnicodeEncodeError:
        return False
    return True


def raw_of(piece: Piece) -> str:
    """A piece as the file has it."""
    return piece if isinstance(piece, str) else piece.raw


def count_lines(text: str) -> int:
    """How many lines end in a text."""
    return len(LINE_END.findall(text))


def split_ending(line: str) -> tuple[str, str]:
    """A line without its ending, and the ending."""
    content = line.rstrip("\r\n")
    return content, line[len(content) :]
