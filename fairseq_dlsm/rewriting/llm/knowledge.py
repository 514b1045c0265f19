"""All that a fit of the `llm` preset learns. The language model itself is frozen."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fairseq_dlsm.rewriting.llm.traits import Traits
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Domain
from fairseq_dlsm.text.codec import Codec
from fairseq_dlsm.text.frequencies import WordRates, log_frequencies

FEWEST_WORDS = 2000
RARE = "<rare>"
"""It is counted in the place of the words that are too rare to be stored."""


class Example(NamedTuple):
    """One thing said in two or more domains."""

    texts: Mapping[int, str]
    inferred: int | None = None
    """The domain whose text the model wrote. People wrote the others."""


class StyleWord(NamedTuple):
    """A word or phrase of `domain` that is not at home in `target`. A word with a capital needs that capital."""

    domain: int
    target: int
    phrase: str
    counterpart: str = ""
    always: bool = False
    """The counterpart takes its place wherever it stands, and the language model need not be asked."""
    required: bool = False
    """It must change, whatever the counts say. Otherwise it must only if it is the domain's own, and else may."""


class Boundary(NamedTuple):
    """How the sentences of one domain differ from those of another, as measured on held-out text."""

    weights: Sequence[float]
    """Of a bias and `Contrast.evidence`, for the log-odds of the first domain."""
    flagged: float
    """Above these log-odds, a sentence is hardly ever one of the second domain's."""
    passed: float
    """Below these, it is hardly ever one of the first domain's."""
    closed: bool
    """Of their words, none but the style words tell the domains apart."""
    inflected: bool = False
    """The endings of the other words do, as those of verbs show a form of address."""


class Detector(NamedTuple):
    """Tells which of two domains a sentence is plainly in, by the sum of its traits' weights. It steers no rewrite."""

    weights: Mapping[str, int]
    above: int
    """A higher sum is the first domain's."""
    below: int
    """A lower sum is the second's."""

    def finds(self, traits: Iterable[str], first: bool) -> bool:
        """Whether the traits are those of the `first` domain, or else of the second."""
        total = sum(self.weights.get(trait, 0) for trait in traits)
        return total > self.above if first else total < self.below


@dataclass(frozen=True)
class Knowledge:
    """
    Attributes:
        counts: for a word as it is spelt, or two in lower case, how many sentences of each domain have it.
        boundaries: for each two domains that have enough text, in both orders.
        guides: the user's own words on how to write a domain, or under None whichever one is asked for.
        translates: the domains are languages.
        negation: as `--negation`.
        language: its ISO 639-1 code, if it is not to be told from the counts.
        detectors: for each two domains of an open style that have enough text, the lower number first.
    """

    domains: Sequence[Domain]
    codec: Codec
    counts: Mapping[str, Sequence[int]] = field(default_factory=dict)
    boundaries: Mapping[tuple[int, int], Boundary] = field(default_factory=dict)
    style_words: Sequence[StyleWord] = ()
    examples: Sequence[Example] = ()
    guides: Mapping[int | None, str] = field(default_factory=dict)
    translates: bool = False
    negation: str = "auto"
    language: str = ""
    detectors: Mapping[tuple[int, int], Detector] = field(default_factory=dict)

    def sentences(self, line: str) -> list[str]:
        return [line[found.place] for found in self.codec.split_protecting(line)]

    @cached_property
    def profile(self) -> Profile:
        words = [word for word in self.counts if " " not in word]
        table = np.array([self.counts[word] for word in words]).reshape(-1, len(self.domains)).T
        if not self.translates:  # A few sentences would seem to share no words with another domain.
            table = np.where(table.sum(1, keepdims=True) < FEWEST_WORDS, table.sum(0), table)
        return Profile(WordRates(words, log_frequencies(table)), self.negation, self.translates, self.language)

    @cached_property
    def folded(self) -> dict[str, list[int]]:
        """The counts without regard to case."""
        folded: dict[str, list[int]] = {}
        for term, counts in self.counts.items():
            folded[term.lower()] = [
                a + b for a, b in zip(folded.get(term.lower(), [0] * len(counts)), counts, strict=True)
            ]
        return folded

    @cached_property
    def traits(self) -> Traits:
        return Traits({term: sum(counts) for term, counts in self.folded.items() if " " not in term and term != RARE})

    @cached_property
    def totals(self) -> list[int]:
        """The sum of each domain's counts of single words."""
        words = [counts for term, counts in self.counts.items() if " " not in term]
        return [max(1, sum(counts[domain] for counts in words)) for domain in range(len(self.domains))]
