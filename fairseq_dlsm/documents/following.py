"""Where the words of a sentence went in its rewrite, so that links, emphasis and footnotes can follow them."""

import itertools
import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Levenshtein

from fairseq_dlsm.documents.edits import WORD

_SHORT = 3
"""A word of so many letters or fewer is mostly grammar, and no evidence of where another one went."""


class Alignment:
    """Links between the words of `source` and of `text`. `marked` are the spans of `source` that matter."""

    def __init__(self, source: str, text: str, marked: Sequence[tuple[int, int]]) -> None:
        self._source, self._text = source, text
        self._before, self._after = ([word.span() for word in WORD.finditer(side)] for side in (source, text))
        self._old = [source[start:end].lower() for start, end in self._before]
        self._new = [text[start:end].lower() for start, end in self._after]
        self._spans = [self._inside(*span) for span in marked]
        self._marked = {index for span in self._spans for index in span}
        self._images, self._origins = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)
        self._link_marked()
        for start, new_start, size in Levenshtein.opcodes(self._old, self._new).as_matching_blocks():
            for offset in range(size):
                self._link_if_free(start + offset, new_start + offset)
        self._link_alike(sorted(self._marked))
        self._link_gaps(longest=2)
        self._link_alike(range(len(self._old)))
        self._link_gaps(longest=len(self._old) + len(self._new))

    def span(self, start: int, end: int, low: int, high: int) -> tuple[int, int] | None:
        """Where `source[start:end]` lies within `text[low:high]`; None if its words are gone or cannot be told."""
        own = self._inside(start, end)
        room = [index for index, (left, right) in enumerate(self._after) if low < right and left < high]
        window = self._best_window(own, room)
        words = [index for index in room if _is_word(self._new[index])]
        if words and all(index in own for index, word in enumerate(self._old) if _is_word(word)):
            first, last = window or (words[0], words[-1])
            window = room[0] if own[0] == 0 else min(first, words[0]), max(last, words[-1])
            window = window[0], room[-1] if own[-1] == len(self._old) - 1 else window[1]
        if window is None:
            return None
        left = self._within(start, own[0], window[0]) if start > self._before[own[0]][0] else self._after[window[0]][0]
        right = self._within(end, own[-1], window[1]) if end < self._before[own[-1]][1] else self._after[window[1]][1]
        if left is None or right is None or max(low, left) >= min(high, right):
            return None
        return (
            (max(low, left), min(high, right))
            if _is_word(self._text[left:right]) >= _is_word(self._source[start:end])
            else None
        )

    def point(self, position: int, opens: bool) -> int:
        """Where a position lies in `text`. It clings to the word that it touches, or to the next if it `opens`."""
        if position in (0, len(self._source)):
            return len(self._text) if position else 0
        touches_last, touches_next = (not self._source[position + step].isspace() for step in (-1, 0))
        forward = opens if touches_last == touches_next else touches_next
        if forward:
            neighbours = (index for index, (_, end) in enumerate(self._before) if end > position)
        else:
            neighbours = (index for index in reversed(range(len(self._old))) if self._before[index][0] < position)
        index = next((index for index in neighbours if index in self._images), None)
        if index is None:
            return len(self._text) if forward else 0
        image = min(self._images[index]) if forward else max(self._images[index])
        start, end = self._before[index]
        inner = self._within(position, index, image) if start < position < end else None
        if inner is not None:
            return inner
        place, spaces = self._after[image][not forward], self._source[position:start] + self._source[end:position]
        beyond = place - len(spaces) if forward else place + len(spaces)
        return beyond if spaces.isspace() and self._text[slice(*sorted((place, beyond)))] == spaces else place

    def _inside(self, start: int, end: int) -> range:
        own = [index for index, (left, right) in enumerate(self._before) if start < right and left < end]
        return range(own[0], own[-1] + 1) if own else range(0)

    def _within(self, position: int, index: int, image: int) -> int | None:
        """A position inside a word stays with the part of it that is still there."""
        (start, end), (new_start, new_end) = self._before[index], self._after[image]
        if self._new[image].startswith(self._source[start:position].lower()):
            return new_start + position - start
        return new_end - (end - position) if self._new[image].endswith(self._source[position:end].lower()) else None

    def _best_window(self, own: range, room: Sequence[int]) -> tuple[int, int] | None:
        """The run of new words that has the most letters that came from `own`, less those that came from elsewhere."""
        best, window, total, first = 0, None, 0, 0
        for index in room:
            origins = self._origins.get(index, ())
            sign = 1 if any(origin in own for origin in origins) else -bool(origins)
            total, first = (total, first) if total > 0 else (0, index)
            total += sign * len(self._new[index])
            if total > best:
                best, window = total, (first, index)
        return window

    def _link(self, index: int, image: int) -> None:
        self._images[index].append(image)
        self._origins[image].append(index)

    def _link_if_free(self, index: int, image: int) -> bool:
        if free := index not in self._images and image not in self._origins:
            self._link(index, image)
        return free

    def _link_marked(self) -> None:
        """A marked word that occurs once on each side is the same one wherever it stands, and takes its neighbours."""
        counts, new_counts = Counter(self._old), Counter(self._new)
        for index in sorted(self._marked, key=lambda index: (-len(self._old[index]), index)):
            word = self._old[index]
            is_telling = len(word) > _SHORT or not any(
                len(self._old[other]) > _SHORT for span in self._spans if index in span for other in span
            )
            if is_telling and _is_word(word) and counts[word] == new_counts[word] == 1:
                image = self._new.index(word)
                self._link_if_free(index, image)
                for step in (-1, 1):
                    i, j = index + step, image + step
                    while i in self._marked and 0 <= j < len(self._new) and self._old[i] == self._new[j]:
                        if not self._link_if_free(i, j):
                            break
                        i, j = i + step, j + step

    def _link_alike(self, indices: Sequence[int]) -> None:
        """Words that moved, or were inflected or clipped: `terminate` and `termination`, `documents` and `docs`."""
        free = defaultdict[str, list[int]](list)
        for image, word in enumerate(self._new):
            if image not in self._origins:
                free[word[:_SHORT]].append(image)
        for index in (index for index in indices if index not in self._images):
            word = self._old[index]
            stems = {j: len(os.path.commonprefix([word, self._new[j]])) for j in free[word[:_SHORT]]}
            expected = index * len(self._new) / len(self._old)
            for _, _, image in sorted((-stem, abs(image - expected), image) for image, stem in stems.items()):
                shorter, longer = sorted(len(one.removesuffix("s")) for one in (word, self._new[image]))
                alike = longer > _SHORT and stems[image] >= max(_SHORT, min(shorter, max(4, shorter - 3)))
                if alike and self._link_if_free(index, image):
                    break

    def _link_gaps(self, longest: int) -> None:
        """Words that stand where others stood have replaced them."""
        runs, new_runs = (list(_runs(*side)) for side in ((self._old, self._images), (self._new, self._origins)))
        by_start, by_stop = {run.start: run for run in new_runs}, {run.stop: run for run in new_runs}
        facing: dict[range, range] = {}
        for run in runs:
            right_of = by_start.get(max(self._images[run.start - 1]) + 1 if run.start else 0)
            left_of = by_stop.get(min(self._images[run.stop]) if run.stop < len(self._old) else len(self._new))
            if right_of and right_of == left_of:
                facing[run] = right_of
            elif longest > 2 and (left_of or right_of) and not (left_of and right_of):
                facing[run] = left_of or right_of or range(0)
        rivals = Counter(facing.values())
        added = [run for run in new_runs if run not in rivals and any(len(self._new[j]) > _SHORT for j in run)]
        for run in runs:
            words = [index for index in run if _is_word(self._old[index])]
            is_uneven = longest > 2 and len(words) != sum(_is_word(self._new[j]) for j in facing.get(run, ()))
            if is_uneven and all(index in self._marked or len(self._old[index]) <= _SHORT for index in words):
                words = [index for index in words if index in self._marked] or words
            is_one = len({index in self._marked for index in words}) == 1
            moved = added[0] if longest > 2 and is_one and len(added) == 1 and words[0] in self._marked else range(0)
            images = [image for image in facing.get(run, moved) if _is_word(self._new[image])]
            size, new_size = len(words), len(images)
            # Of words that are only in part marked, the order tells which is which, unless some went or moved away.
            in_step = abs(size - new_size) <= max(1, min(size, new_size)) and not (added and size > new_size)
            if max(size, new_size) <= longest and (is_one or in_step) and rivals[facing.get(run, moved)] < 2:
                for place, index in enumerate(words):
                    for image in images[place * new_size // size : math.ceil((place + 1) * new_size / size)]:
                        self._link(index, image)


def _is_word(text: str) -> bool:
    return any(map(str.isalnum, text))


def _runs(words: Sequence[str], linked: dict[int, list[int]]) -> Iterator[range]:
    """The longest runs of words without a link."""
    for is_linked, group in itertools.groupby(range(len(words)), linked.__contains__):
        if not is_linked:
            indices = list(group)
            yield range(indices[0], indices[-1] + 1)
