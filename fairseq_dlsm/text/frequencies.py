"""How often each domain uses each word."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

MOST_WORDS = 50_000
SHRINKAGE = 2.0
"""So many occurrences are added on both sides of a ratio, so that a word seen twice says little."""
FEWEST_STARTS, INSIDE = 20, 0.03
"""A word seen so often with a capital is no name if under this share of those uses follow another word."""


def log_frequencies(counts: Any) -> Any:
    """(D, V) smoothed log-frequencies from (D, V) counts. A word that a domain lacks is equally rare in all of them."""
    totals = np.maximum(np.sum(counts, 1, keepdims=True), 1)
    return np.log(counts / totals + 1 / totals.min())


class WordRates:
    """The smoothed frequency of each word in each domain."""

    def __init__(self, words: Sequence[str], log_rates: Any) -> None:
        """`log_rates` (D, V) are the `log_frequencies` of `words`."""
        self.words, self.table = list(words), np.exp(np.asarray(log_rates, dtype=np.float64))
        self.domains = len(self.table)
        self.unseen = float(self.table.min(initial=1.0))
        self._rates = dict(zip(self.words, self.table.T.tolist(), strict=True))
        self._unknown = [self.unseen] * self.domains

    @classmethod
    def count(cls, domains: Iterable[Iterable[Sequence[str]]]) -> "WordRates":
        """Count the words of each domain's sentences. One like "Yes", whose capital only starts them, has none."""
        counters: list[Counter[str]] = []
        inside: Counter[str] = Counter()
        for sentences in domains:
            counters.append(Counter())
            for sentence in sentences:
                counters[-1].update(sentence)
                inside.update(word for before, word in pairwise(sentence) if before[-1:].isalpha())
        for word, count in sum(counters, Counter()).items():
            if word[:1].isupper() and count >= FEWEST_STARTS and inside[word] < INSIDE * count:
                for counter in counters:
                    counter[word.lower()] += counter.pop(word, 0)
        words = [word for word, _ in sum(counters, Counter()).most_common(MOST_WORDS)]
        return cls(words, log_frequencies(np.array([[counter[word] for word in words] for counter in counters])))

    def to_state(self) -> dict[str, Any]:
        """Everything, as JSON's types."""
        return {"words": self.words, "log_rates": np.log(self.table).round(3).tolist()}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "WordRates":
        """The rates that `to_state` described."""
        return cls(state["words"], state["log_rates"])

    def __contains__(self, word: str) -> bool:
        return word in self._rates

    def of(self, word: str) -> Sequence[float]:
        """The word's share of each domain's words."""
        return self._rates.get(word, self._unknown)

    def occurrences(self, word: str) -> float:
        """About how often the word was seen, were all domains as small as the smallest."""
        return sum(self.of(word)) / self.unseen - self.domains

    def lean(self, word: str, domain: int, other: int) -> float:
        """How much the word speaks for `domain` against `other`, in nats."""
        rates, added = self.of(word), SHRINKAGE * self.unseen
        return math.log((rates[domain] + added) / (rates[other] + added))

    def leans(self, domain: int, other: int) -> Any:
        """(V,) the `lean` of every word."""
        return np.log((self.table[domain] + SHRINKAGE * self.unseen) / (self.table[other] + SHRINKAGE * self.unseen))

    def likeliest(self, words: Sequence[str], domains: Sequence[int]) -> int:
        """Which of `domains` a sentence is in, by naive Bayes."""
        return max(domains, key=lambda domain: sum(math.log(self.of(word)[domain]) for word in words))

    @cached_property
    def shared(self) -> float:
        """The share of running words that the two least alike domains have in common."""
        seen = self.table - self.unseen
        return min(float(np.minimum(one, other).sum() / max(one.sum(), 1e-9)) for one in seen for other in seen)
