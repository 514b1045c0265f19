"""The markup inside a passage that has no width: where it stands, and where it goes when a sentence is rewritten."""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

from fairseq_dlsm.documents.atoms import Atom, Role
from fairseq_dlsm.documents.following import Alignment

_KINDS = {"a": "link", "b": "bold", "strong": "bold", "i": "italic", "em": "italic"}

Placed = list[tuple[int, int]]
"""The position and the index of each of some marks, in the order of writing."""


class Style(NamedTuple):
    """A link or an emphasis on `text[start:end]`."""

    start: int
    end: int
    kind: str
    """`link`, `bold`, `italic` or `other`."""
    target: str


class Marks:
    """Openers, closers and points, each at a position of a passage's `text`."""

    def __init__(self, text: str, marks: Sequence[tuple[int, Atom]]) -> None:
        self._text = text
        self.positions = [position for position, _ in marks]
        self.atoms = [atom for _, atom in marks]
        self._partners: dict[int, int] = {}
        self._open: list[tuple[int, ...]] = [()]  # before each mark, and after the last
        for index, atom in enumerate(self.atoms):
            opened = self._open[-1]
            if atom.role is Role.OPENER:
                opened = (*opened[-100:], index)
            elif atom.role is Role.CLOSER and (named := [i for i in opened if self.atoms[i].name == atom.name]):
                self._partners[named[-1]] = index
                opened = opened[: opened.index(named[-1])]
            self._open.append(opened)

    def of(self, span: slice) -> range:
        """The marks of a span. At its ends, what opens goes with the words after it and all else with those before."""
        return range(self._cut(span.start) if span.start else 0, self._cut(span.stop))

    def staying(self, span: slice) -> Placed:
        """The marks of a span where they are, counted from its start."""
        return [(self.positions[index] - span.start, index) for index in self.of(span)]

    def following(self, span: slice, text: str) -> Placed | None:
        """The marks of a span in its rewrite; None if a link or an emphasis would be left without its words."""
        own, source = self.of(span), self._text[span]
        if not own or text == source:
            return self.staying(span)
        at = {index: self.positions[index] - span.start for index in own}
        pairs = {i: j for i in own if (j := self._partners.get(i, -1)) in own and source[at[i] : at[j]].strip()}
        partial = [(at[i], at[j]) for i, j in pairs.items() if at[j] - at[i] < len(source) - 1]
        alignment = Alignment(source, text, partial)

        def lay(indices: range, low: int, high: int) -> Placed | None:
            parts, index, last = list[tuple[int, int, Placed]](), indices.start, low
            while index < indices.stop:
                if index in pairs:
                    window = alignment.span(at[index], at[pairs[index]], low, high)
                    inner = window and lay(range(index + 1, pairs[index]), *window)
                    if window is None or inner is None:
                        return None
                    parts.append((*window, [(window[0], index), *inner, (window[1], pairs[index])]))
                else:  # Such marks keep their order: one may end what another began.
                    last = min(high, max(last, alignment.point(at[index], self.atoms[index].role is Role.OPENER)))
                    parts.append((last, last, [(last, index)]))
                index = pairs.get(index, index) + 1
            placed, done = Placed(), low
            for start, end, marks in sorted(parts, key=lambda part: part[:2]):
                if start < done and start < end:
                    return None
                placed += marks if start < end else [(max(start, done), marks[0][1])]
                done = max(done, end)
            return placed

        return lay(own, 0, len(text))

    def styles(self, span: slice, placed: Placed, length: int) -> list[Style]:
        """The links and emphasis of a span whose marks are `placed`, with those that reach into it from outside."""
        at = {index: position for position, index in placed}
        openers = [index for index in (*self._open[self.of(span).start], *at) if index in self._partners]
        found = [(at.get(index, 0), at.get(self._partners[index], length), self.atoms[index]) for index in openers]
        return [Style(start, end, _KINDS.get(a.name, "other"), a.reading) for start, end, a in found if start < end]

    def _cut(self, position: int) -> int:
        start, cut = bisect.bisect_left(self.positions, position), bisect.bisect_right(self.positions, position)
        if position == len(self._text):
            return cut
        closers = (index + 1 for index in reversed(range(start, cut)) if self.atoms[index].role is Role.CLOSER)
        return next((index for index in range(next(closers, start), cut) if self.atoms[index].role is Role.OPENER), cut)
