"""An interpolated, modified Kneser-Ney language model (Chen and Goodman 1998), in sorted arrays.

It is of another family than the neural priors, so it cannot share their blind spots, and it trains in seconds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairseq_dlsm.evaluation.words import Vocabulary

ORDER = 4


class Level(NamedTuple):
    """The n-grams of one order. A context's id is its position in `contexts`."""

    contexts: np.ndarray
    """Sorted keys: id of the context without its oldest word * vocabulary size + that word."""
    backoff: np.ndarray
    """For each context, the mass left to the order below."""
    ngrams: np.ndarray
    """Sorted keys: context id * vocabulary size + word."""
    discounted: np.ndarray
    """For each n-gram, its discounted relative frequency."""


class NgramModel:
    """p(word | the words before it) over `size` ids. The unknown word is never counted, so it is always unlikely."""

    def __init__(self, levels: Sequence[Level], size: int) -> None:
        self.levels = list(levels)
        self.size = size

    @classmethod
    def train(cls, sentences: Sequence[Sequence[int]], size: int, order: int = ORDER) -> "NgramModel":
        """Estimate a model from at least one sentence."""
        windows = _windows(sentences, order)
        windows = windows[:, windows[0] != Vocabulary.UNKNOWN]
        context_ids = np.zeros(windows.shape[1], dtype=np.int64)
        contexts, ngrams, examples, ngram_ids = [], [], [], []
        for distance in range(order):
            keys, context_ids = np.unique(_context_keys(context_ids, windows, distance, size), return_inverse=True)
            contexts.append(keys)
            keys, first, ids = np.unique(context_ids * size + windows[0], return_index=True, return_inverse=True)
            ngrams.append(keys)
            examples.append(first)
            ngram_ids.append(ids)

        levels = []
        for n in range(order):
            # Below the top order, an n-gram counts once for each different word that it follows.
            counts = np.bincount(ngram_ids[n] if n == order - 1 else ngram_ids[n][examples[n + 1]])
            discount = discounts(counts)[np.minimum(counts, 3) - 1]
            owner = ngrams[n] // size
            totals = np.bincount(owner, counts)
            backoff = np.bincount(owner, discount) / totals
            discounted = (counts - discount) / totals[owner]
            levels.append(Level(contexts[n], backoff.astype(np.float32), ngrams[n], discounted.astype(np.float32)))
        return cls(levels, size)

    def word_probabilities(self, sentences: Sequence[Sequence[int]]) -> np.ndarray:
        """The probability of every word and sentence end, in order."""
        windows = _windows(sentences, len(self.levels))
        probability = np.full(windows.shape[1], 1 / self.size)
        context_ids = np.zeros(windows.shape[1], dtype=np.int64)
        known = np.ones(windows.shape[1], dtype=bool)
        for distance, level in enumerate(self.levels):
            context_ids, found = _find(level.contexts, _context_keys(context_ids, windows, distance, self.size))
            known &= found
            ngram_ids, seen = _find(level.ngrams, context_ids * self.size + windows[0])
            mixed = seen * level.discounted[ngram_ids] + level.backoff[context_ids] * probability
            probability = np.where(known, mixed, probability)
        return probability

    def losses(self, sentences: Sequence[Sequence[int]]) -> np.ndarray:
        """Each sentence's negative log-likelihood in nats, its end included."""
        owner = np.repeat(np.arange(len(sentences)), [len(sentence) + 1 for sentence in sentences])
        return np.bincount(owner, -np.log(self.word_probabilities(sentences)))


def discounts(counts: np.ndarray) -> np.ndarray:
    """What is taken off a count of 1, of 2, and of 3 or more; fixed amounts where text is too scarce to tell."""
    frequency = np.bincount(np.minimum(counts, 5), minlength=6)[1:5]
    if frequency.all():
        count = np.arange(1, 4)
        estimate = (
            count - (count + 1) * frequency[0] / (frequency[0] + 2 * frequency[1]) * frequency[1:] / frequency[:3]
        )
        if (estimate > 0).all():
            return estimate
    return np.array([0.5, 1.0, 1.5])


def _windows(sentences: Sequence[Sequence[int]], order: int) -> np.ndarray:
    """(order, N): row 0 holds every word and sentence end, row k the word k places before it."""
    words = np.array([word for sentence in sentences for word in (*sentence, Vocabulary.BOUNDARY)], dtype=np.int64)
    rows = [words]
    if order > 1:
        rows.append(np.roll(words, 1))
    while len(rows) < order:
        rows.append(np.where(rows[1] == Vocabulary.BOUNDARY, Vocabulary.BOUNDARY, np.roll(rows[-1], 1)))
    return np.stack(rows)


def _context_keys(shorter: np.ndarray, windows: np.ndarray, distance: int, size: int) -> np.ndarray:
    """Keys of the contexts of `distance` words, from the ids of those one word shorter."""
    return shorter * size + windows[distance] if distance else shorter


def _find(table: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A valid position in the sorted `table` for each key, and whether the key stands there."""
    positions = np.minimum(np.searchsorted(table, keys), len(table) - 1)
    return positions, table[positions] == keys
