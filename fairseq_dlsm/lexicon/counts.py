"""Turn a domain's text into word ids. Everything after this sees spelling only if it asks for it."""

import heapq
import itertools
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

BOUNDARY = 0
"""The id of the symbol that stands before, between and after sentences."""

MAX_TOKENS = 1_000_000
MAX_LINES = 2_000_000
MAX_LENGTH = 1_000
LOW_OVERLAP = 0.35


@dataclass(frozen=True)
class Text:
    """A domain as ids. Frequent words come first, and ties go by first occurrence, never by spelling."""

    words: list[str]
    """The word of each id; that of `BOUNDARY` is empty."""
    counts: np.ndarray
    """(V,) occurrences of each id."""
    tokens: np.ndarray
    """(T,) all the sentences in a row, with `BOUNDARY` around each."""

    @classmethod
    def of(cls, sentences: Sequence[Sequence[str]]) -> "Text":
        """Number the symbols of `sentences`: words of token lists, or letters of strings."""
        words = ["", *(word for word, _ in Counter(itertools.chain.from_iterable(sentences)).most_common())]
        ids = {word: index for index, word in enumerate(words)}
        stream = (ids[word] for sentence in sentences for word in (*sentence, ""))
        tokens = np.fromiter(itertools.chain([BOUNDARY], stream), np.int32)
        return cls(words, np.bincount(tokens), tokens)

    def __len__(self) -> int:
        return len(self.words)

    @property
    def shares(self) -> np.ndarray:
        """(V,) relative frequencies."""
        return self.counts / len(self.tokens)


def sample(sentences: Iterable[Sequence[str]], seed: int, max_tokens: int = MAX_TOKENS) -> list[list[str]]:
    """A uniform sample, in order, of at most `max_tokens` tokens from the first `MAX_LINES` sentences."""
    draw = random.Random(seed).random
    kept: list[tuple[float, int, list[str]]] = []
    size, bar = 0, -1.0
    for number, sentence in enumerate(itertools.islice(sentences, MAX_LINES)):
        key = draw()
        if key > bar and (words := [word for word in sentence[:MAX_LENGTH] if word]):
            heapq.heappush(kept, (key, number, words))
            size += len(words)
            while size > max_tokens:
                bar, _, dropped = heapq.heappop(kept)
                size -= len(dropped)
    return [words for _, _, words in sorted(kept, key=lambda entry: entry[1])]


def overlap(a: Iterable[Sequence[str]], b: Iterable[Sequence[str]]) -> float:
    """How far two domains share their vocabulary, from 0 to 1.

    This is the share of running words that also occur in the other domain at a tenth of their rate or more, in the
    domain where that share is greater. Case is ignored, and so are tokens without a letter, which all languages share.
    """
    first, second = (Counter(word.lower() for words in sample(text, 1, 200_000) for word in words) for text in (a, b))
    return common_share(first, second)


def common_share(a: Counter[str], b: Counter[str]) -> float:
    """`overlap`, from the counts of words."""
    a, b = (Counter({word: n for word, n in counts.items() if any(map(str.isalpha, word))}) for counts in (a, b))
    return max(_covered(a, b), _covered(b, a))


def _covered(own: Counter[str], other: Counter[str]) -> float:
    if not own or not other:
        return 0.0
    least = 0.1 * other.total() / own.total()
    return sum(count for word, count in own.items() if other[word] >= least * count) / own.total()


def needs_lexicon(a: Iterable[Sequence[str]], b: Iterable[Sequence[str]]) -> bool:
    """Whether the vocabularies overlap so little that copying words is no start for a model."""
    return overlap(a, b) < LOW_OVERLAP
