"""Scorers that only count words."""

import difflib
import functools
from collections import Counter
from collections.abc import Hashable, Sequence

from fairseq_dlsm.rewriting.proposing import Words
from fairseq_dlsm.rewriting.scoring import Choice

GRAMS_AN_EDIT = 6
"""Replacing a word loses it and two word pairs, and adds as many."""


def _grams(words: Sequence[Hashable]) -> Counter[tuple[Hashable, ...]]:
    return Counter([*zip(words), *zip([None, *words], words, strict=False)])


def count_edits(source: Sequence[Hashable], output: Sequence[Hashable]) -> float:
    """The words and word pairs lost and added, in units of one replaced word. Both sentences end in a mark."""
    before, after = _grams(source), _grams(output)
    return ((before - after).total() + (after - before).total()) / GRAMS_AN_EDIT


def count_repeats(source: Sequence[Hashable], output: Sequence[Hashable]) -> float:
    """The new repetitions.

    Saying a word again within two places is one repetition. Farther off it is a quarter, and a pair of words a half.
    """
    before, after = _grams(source), _grams(output)
    again = sum((after[gram] - max(1, before[gram])) * len(gram) / 4 for gram in after - before)
    stutters = [sum(word in words[at + 1 : at + 3] for at, word in enumerate(words)) for words in (source, output)]
    return again + max(0, stutters[1] - stutters[0])


@functools.lru_cache(maxsize=4096)
def find_edits(source: Words, output: Words) -> Sequence[tuple[range, range]]:
    """The positions in the source and in the output of each run of words that differs. Many scorers ask for them."""
    steps = difflib.SequenceMatcher(None, source, output, autojunk=False).get_opcodes()
    return [(range(start, stop), range(first, last)) for tag, start, stop, first, last in steps if tag != "equal"]


class CountingScorer:
    """A scorer that looks at one candidate at a time."""

    def score(self, choice: Choice, words: Words) -> float:
        raise NotImplementedError

    def __call__(self, choices: Sequence[Choice]) -> list[list[float]]:
        return [[self.score(choice, words) for words in choice.candidates] for choice in choices]


class Edits(CountingScorer):
    """How many words were replaced."""

    name = "edits"

    def score(self, choice: Choice, words: Words) -> float:
        return count_edits((*choice.words, ""), (*words, ""))


class Repeats(CountingScorer):
    """How many repetitions the source does not have."""

    name = "repeats"

    def score(self, choice: Choice, words: Words) -> float:
        return count_repeats(choice.words, words)
