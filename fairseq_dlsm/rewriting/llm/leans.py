"""How far words and sentences lean towards one domain and away from another, by the counts of the user's text."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from fairseq_dlsm.rewriting.llm.edits import is_word
from fairseq_dlsm.rewriting.llm.knowledge import RARE, Knowledge

OWN = 2.0
"""A word that leans so many nats, and so is seven times as frequent in its domain, is that domain's own."""
BANNED = 3.0
"""A word that leans so many nats is all but banned from the other domain."""
FUNCTION_WORDS = 120
"""The commonest words of a corpus are taken for its function words."""


class Leans:
    def __init__(self, knowledge: Knowledge, domain: int, target: int) -> None:
        self.knowledge, self.domain, self.target = knowledge, domain, target
        self.boundary = knowledge.boundaries.get((domain, target))
        self.closed = self.boundary is not None and self.boundary.closed
        self.inflected = self.boundary is not None and self.boundary.inflected
        self.is_open = self.boundary is not None and not self.closed and not knowledge.translates
        """The counts show that the style reaches beyond a list of words."""
        self.totals = knowledge.totals[domain], knowledge.totals[target]

    def counts(self, term: str) -> tuple[int, int]:
        """How many sentences of the domain have the term, and how many of the target.

        A term in lower case stands for all its spellings.
        """
        counts = self.knowledge.folded.get(term) or self.knowledge.counts.get(term)
        return (counts[self.domain], counts[self.target]) if counts else (0, 0)

    def form(self, term: str) -> str:
        """In lower case, unless its capital marks a closed style no less, as that of the German "Sie" does."""
        lower, upper = term.lower(), term.capitalize()
        return upper if self.closed and 0 < self.significance(upper) >= self.significance(lower) else lower

    def knows(self, key: str) -> bool:
        return key in self.knowledge.folded

    def lean(self, term: str) -> float:
        """The log-ratio of a term's rates in the domain and in the target, with one occurrence added to each."""
        return self._lean(*self.counts(term))

    def _lean(self, own: int, other: int) -> float:
        added = 1 / min(self.totals)
        return math.log((own / self.totals[0] + added) / (other / self.totals[1] + added))

    def significance(self, term: str) -> float:
        """The G statistic of that lean (Dunning 1993), with its sign."""
        return math.copysign(self.statistic(*self.counts(term)), self.lean(term))

    def statistic(self, *counts: int) -> float:
        expected = (sum(counts) * total / sum(self.totals) for total in self.totals)
        return 2 * sum(n * math.log(n / mean) for n, mean in zip(counts, expected, strict=True) if n)

    def evidence(self, keys: Sequence[str]) -> list[float]:
        """What tells the domains apart: the leans of the words and of their pairs, the extreme ones, and the length."""
        words = [self.lean(key if self.knows(key) else RARE) for key in set(keys)]
        pairs = sum(self.lean(" ".join(pair)) for pair in set(pairwise(keys)))
        return [sum(words), pairs, max(words, default=0), min(words, default=0), math.log1p(len(keys))]

    def log_odds(self, keys: Sequence[str]) -> float:
        """The log-ratio of a sentence's priors under the domain and under the target; 0 without enough text."""
        if self.boundary is None:
            return 0.0
        return sum(w * x for w, x in zip(self.boundary.weights, [1, *self.evidence(keys)], strict=True))

    def is_own(self, term: str) -> bool:
        return self.lean(term) >= OWN or not self.counts(term)[1]

    def is_banned(self, term: str) -> bool:
        return self.lean(term) >= BANNED or not self.counts(term)[1]

    def is_function_word(self, key: str) -> bool:
        return key in self.function_words or not is_word(key)

    @cached_property
    def function_words(self) -> dict[str, None]:
        """The commonest first."""
        words = [term for term in self.knowledge.folded if " " not in term and term != RARE]
        words.sort(key=lambda word: -min(self.counts(word)))
        return dict.fromkeys(words[: min(FUNCTION_WORDS, len(words) // 10)])
