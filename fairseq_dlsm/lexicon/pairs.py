"""A short list of word pairs worth scoring, and the ways to turn their scores into a table."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fairseq_dlsm.lexicon.counts import BOUNDARY

TINY = 1e-300


@dataclass(frozen=True)
class Pairs:
    """P distinct pairs of a source id and a target id. Scores and weights are (P,) arrays beside them."""

    rows: np.ndarray
    columns: np.ndarray
    shape: tuple[int, int]

    @classmethod
    def of(cls, found: np.ndarray, shape: tuple[int, int]) -> "Pairs":
        """Pair each of the first N source words with its row of the (N, K) `found`."""
        return cls(np.repeat(np.arange(len(found)), found.shape[1]), found.ravel(), shape)

    def __or__(self, other: "Pairs") -> "Pairs":
        """The union, sorted by source word. The boundary is no word, and is left out."""
        rows, columns = np.divmod(np.union1d(self._keys, other._keys), self.shape[1])
        return Pairs(rows, columns, self.shape)[(rows != BOUNDARY) & (columns != BOUNDARY)]

    def __getitem__(self, kept: np.ndarray) -> "Pairs":
        return Pairs(self.rows[kept], self.columns[kept], self.shape)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def flipped(self) -> "Pairs":
        """The same pairs in the same order, from target to source."""
        return Pairs(self.columns, self.rows, (self.shape[1], self.shape[0]))

    @property
    def _keys(self) -> np.ndarray:
        return self.rows * self.shape[1] + self.columns

    def among(self, other: "Pairs") -> np.ndarray:
        """(P,) whether `other` has each pair too."""
        return np.isin(self._keys, other._keys)

    def totals(self, weights: np.ndarray) -> np.ndarray:
        """(V,) the sum of each source word's weights."""
        return np.bincount(self.rows, weights, self.shape[0])

    def conditional(self, weights: np.ndarray) -> np.ndarray:
        """(P,) the weights as P(target | source)."""
        return weights / (self.totals(weights)[self.rows] + TINY)

    def top(self, weights: np.ndarray, k: int) -> np.ndarray:
        """(V, k) the indices of each source word's heaviest pairs, padded with -1. Ties go to the earlier pair."""
        order = np.lexsort((-weights, self.rows))
        rows = self.rows[order]
        rank = np.arange(len(rows)) - np.searchsorted(rows, rows)
        slots = np.full((self.shape[0], k), -1)
        slots[rows[rank < k], rank[rank < k]] = order[rank < k]
        return slots

    def best(self, weights: np.ndarray, least: float = 0.0) -> np.ndarray:
        """(V,) each source word's heaviest target, or `BOUNDARY` where none weighs more than `least`."""
        slot = self.top(weights, 1)[:, 0]
        return np.where(np.append(weights, -np.inf)[slot] > least, np.append(self.columns, BOUNDARY)[slot], BOUNDARY)

    def mutual(self, weights: np.ndarray, least: float = 0.0) -> "Pairs":
        """The pairs that are the best of both their words."""
        forth, back = self.best(weights, least), self.flipped.best(weights, least)
        return self[(forth[self.rows] == self.columns) & (back[self.columns] == self.rows)]

    def one_to_one(self, log_odds: np.ndarray, steps: int = 100) -> np.ndarray:
        """(P,) each pair's probability when a word has one partner or none, by Sinkhorn's scaling.

        `log_odds` is for the pair against both its words staying single.
        """
        odds = np.exp(np.clip(log_odds, -300, 300))
        columns = np.ones(self.shape[1])
        for _ in range(steps):
            rows = 1 / (1 + self.totals(odds * columns[self.columns]))
            columns = 1 / (1 + self.flipped.totals(odds * rows[self.rows]))
        odds *= columns[self.columns]
        return odds / (1 + self.totals(odds))[self.rows]

    def transport(self, scores: np.ndarray, supply: np.ndarray, demand: np.ndarray, steps: int = 20) -> np.ndarray:
        """(P,) joint counts that follow exp(scores), sum to `supply` by source, and come near `demand` by target."""
        weights = np.exp(np.maximum(scores - scores.max(initial=0), -100))
        columns = np.ones(self.shape[1])
        for _ in range(steps):
            joint = supply[self.rows] * self.conditional(weights * columns[self.columns])
            received = self.flipped.totals(joint) / columns
            columns = (demand / np.maximum(received, 1e-100)) ** 0.8
        return supply[self.rows] * self.conditional(weights * columns[self.columns])


class Table(NamedTuple):
    """One direction of a lexicon, in ids."""

    pairs: Pairs
    probabilities: np.ndarray
    """(P,) P(target | source)."""
