"""Which words mark a domain's style, by their counts in the training text."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence

from fairseq_dlsm.evaluation.words import split_words

MAX_LINES = 30_000
"""Words are counted in this many lines of each domain."""
SMOOTHING = 2.0


class Markers:
    """Rates of words in each domain, without regard to case."""

    def __init__(self, training: Mapping[str, Sequence[str]]) -> None:
        self.counts = {
            domain: Counter(word for line in lines[:MAX_LINES] for word in split_words(line.lower()))
            for domain, lines in training.items()
        }
        self._totals = {domain: max(counts.total(), 1) for domain, counts in self.counts.items()}
        self._floor = SMOOTHING / min(self._totals.values())

    def ratio(self, word: str, domain: str, other: str) -> float:
        """How many times as frequent the word is in `domain` as in `other`. A rare word stays near 1."""
        here, there = (self.counts[name][word.lower()] / self._totals[name] + self._floor for name in (domain, other))
        return here / there

    def largest_ratio(self, word: str) -> float:
        """The ratio between the two domains that the word tells apart best."""
        return max(self.ratio(word, *pair) for pair in itertools.permutations(self.counts, 2))
