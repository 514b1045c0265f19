"""Decipherment by EM: the source text is the target's bigram model seen through a word-for-word channel."""

import numba
import numpy as np
from scipy import sparse

from fairseq_dlsm.lexicon.contexts import tally
from fairseq_dlsm.lexicon.counts import BOUNDARY, Text
from fairseq_dlsm.lexicon.pairs import TINY, Pairs

DISCOUNT = 0.85
SLACK = 0.1
"""The probability that a word ignores the one before it, since another language has another word order."""
MAX_TOKENS = 250_000


class BigramModel:
    """Interpolated Kneser-Ney: P(y | x) = seen[x, y] + backoff[x] * novelty[y].

    One more id, `wildcard`, fits after any word and says nothing of the next.
    """

    def __init__(self, text: Text) -> None:
        self.wildcard = len(text)
        counts = tally(text.tokens[:-1], text.tokens[1:], (len(text) + 1, len(text) + 1))
        totals = np.maximum(np.asarray(counts.sum(1), np.float64).ravel(), 1)
        followers = np.diff(counts.indptr)
        values = (1 - SLACK) * (counts.data - DISCOUNT) / np.repeat(totals, followers)
        self.seen = sparse.csr_matrix((values, counts.indices, counts.indptr), counts.shape)
        self.backoff = (1 - SLACK) * DISCOUNT * followers / totals + SLACK
        self.novelty = np.bincount(counts.indices, minlength=len(text) + 1) / counts.nnz
        self.backoff[self.wildcard] = self.novelty[self.wildcard] = 1


class Trellis:
    """The hidden Markov model of a source text, in which each word stands for one of at most K target words."""

    def __init__(self, text: Text, pairs: Pairs, slots: np.ndarray, model: BigramModel) -> None:
        """`slots` is (V, K) indices of `pairs`, padded with -1. Each distinct bigram's transitions are stored once."""
        self.tokens, self.slots = text.tokens[:MAX_TOKENS], slots
        seen = np.bincount(self.tokens, minlength=len(text))
        self.scale = text.counts / np.maximum(seen, 1)
        choices = np.append(pairs.columns, model.wildcard)[slots]
        choices[BOUNDARY] = BOUNDARY
        keys = self.tokens[:-1].astype(np.int64) * len(text) + self.tokens[1:]
        bigrams, self.steps = np.unique(keys, return_inverse=True)
        left, right = np.divmod(bigrams, len(text))
        rows = model.seen.indptr, model.seen.indices, model.seen.data
        self.transitions = _transitions(left, right, choices, rows, model.backoff, model.novelty)

    def expected_counts(self, channel: np.ndarray) -> np.ndarray:
        """(P,) how often each pair's source word stands for its target word, given (P,) P(source | target)."""
        table = np.append(channel, 0)[self.slots]
        table /= table.max(1, keepdims=True) + TINY
        table[table < 1e-9] = 0  # Denormal numbers are slow.
        table[table.max(1) == 0, 0] = 1
        found = _forward_backward(self.tokens, self.steps, self.transitions, table.astype(np.float32))
        counts = np.zeros(len(channel) + 1)
        counts[self.slots] = found * self.scale[:, None]
        return counts[:-1]


@numba.njit(cache=True)
def _transitions(
    left: np.ndarray,
    right: np.ndarray,
    choices: np.ndarray,
    rows: tuple[np.ndarray, np.ndarray, np.ndarray],
    backoff: np.ndarray,
    novelty: np.ndarray,
) -> np.ndarray:
    """(bigrams, K, K) the probability of each choice of the right word after each of the left; `left` is sorted."""
    starts, followers, seen = rows
    width = choices.shape[1]
    result = np.empty((len(left), width, width), np.float32)
    dense = np.zeros(len(novelty))
    first = 0
    while first < len(left):
        last = int(np.searchsorted(left, left[first], side="right"))
        for i in range(width):
            x = choices[left[first], i]
            for entry in range(starts[x], starts[x + 1]):
                dense[followers[entry]] = seen[entry]
            for bigram in range(first, last):
                for j in range(width):
                    y = choices[right[bigram], j]
                    result[bigram, i, j] = dense[y] + backoff[x] * novelty[y]
            for entry in range(starts[x], starts[x + 1]):
                dense[followers[entry]] = 0
        first = last
    return result


@numba.njit(cache=True, fastmath=True)
def _forward_backward(
    tokens: np.ndarray, steps: np.ndarray, transitions: np.ndarray, channel: np.ndarray
) -> np.ndarray:
    """(V, K) posterior counts. Both passes are rescaled at every token."""
    width = channel.shape[1]
    forward = np.zeros((len(tokens), width), np.float32)
    forward[0] = channel[tokens[0]] / channel[tokens[0]].sum()
    for t in range(1, len(tokens)):
        now, block = forward[t], transitions[steps[t - 1]]
        for i in range(width):
            before = forward[t - 1, i]
            for j in range(width):
                now[j] += before * block[i, j]
        now *= channel[tokens[t]]
        now /= now.sum()
    counts = np.zeros(channel.shape)
    backward, ahead = np.ones(width, np.float32), np.empty(width, np.float32)
    for t in range(len(tokens) - 1, -1, -1):
        total = np.float32(0)
        for j in range(width):
            total += forward[t, j] * backward[j]
        for j in range(width):
            backward[j] /= total
            counts[tokens[t], j] += forward[t, j] * backward[j]
            ahead[j] = backward[j] * channel[tokens[t], j]
        if t:
            block = transitions[steps[t - 1]]
            total = np.float32(0)
            for i in range(width):
                value = np.float32(0)
                for j in range(width):
                    value += block[i, j] * ahead[j]
                backward[i] = value
                total += value
            backward /= total
    return counts
