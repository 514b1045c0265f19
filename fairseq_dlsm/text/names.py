"""Find the names in cased text. They stay out of the vocabulary, so that a model can only copy them."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from fairseq_dlsm.text.casing import first_word

_CAPITALISED = 0.9  # A name has a capital at least this often, away from a sentence's start.
_COMMON = 0.001  # A word with this share of the tokens may be what a style is about.
_NOUNS = 0.1  # Past this share of a domain's tokens, capitals mark nouns, as in German.
_BEFORE_STARTS = frozenset([".", "!", "?", "...", "…", ":", '"', "'", "``", "“", "‘", "«", "("])


@dataclass
class WordCounts:
    """How often each token occurs in one domain: anywhere, and where a sentence or quotation may start."""

    anywhere: Counter[str] = field(default_factory=Counter)
    at_starts: Counter[str] = field(default_factory=Counter)


def count_words(rows: Iterable[list[str]]) -> WordCounts:
    """Count the tokens of one domain's sentences."""
    counts = WordCounts()
    for row in rows:
        counts.anywhere.update(row)
        if (first := first_word(row)) is not None:
            counts.at_starts[row[first]] += 1
            if not _BEFORE_STARTS.isdisjoint(row[first:-1]):
                counts.at_starts.update(word for before, word in pairwise(row[first:]) if before in _BEFORE_STARTS)
    return counts


def find_names(domains: Collection[WordCounts]) -> set[str]:
    """Every spelling of the rare words that nearly always have a capital inside a sentence."""
    anywhere: Counter[str] = Counter()
    inside: Counter[str] = Counter()
    capitalised: Counter[str] = Counter()
    for domain in domains:
        for token, count in domain.anywhere.items():
            if len(token) > 1 and token.isalpha():
                anywhere[token.lower()] += count
                inside[token.lower()] += count - domain.at_starts[token]
                if token[0].istitle():
                    capitalised[token.lower()] += count - domain.at_starts[token]
    common = _COMMON * sum(domain.anywhere.total() for domain in domains)
    words = {w for w, count in capitalised.items() if count >= _CAPITALISED * inside[w] > 0 and anywhere[w] < common}
    names = {token for domain in domains for token in domain.anywhere if token.lower().removesuffix("'s") in words}
    if any(sum(domain.anywhere[name] for name in names) > _NOUNS * domain.anywhere.total() for domain in domains):
        return set()
    return names
