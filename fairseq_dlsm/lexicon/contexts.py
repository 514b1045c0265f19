"""Describe words by their neighbours, in terms that both domains share: the words matched so far."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fairseq_dlsm.lexicon.counts import BOUNDARY, Text
from fairseq_dlsm.lexicon.pairs import Pairs
from fairseq_dlsm.lexicon.similarity import nearest

VIEWS = ((-1,), (1,), (-2,), (2,), (*range(-10, 0), *range(1, 11)))
"""The offsets that each view of a word's context pools: four places for its syntax, and a window for its topic."""

MAX_WORDS = 15_000
"""Only the most frequent words are described, or serve as neighbours."""


@dataclass(frozen=True)
class Side:
    """A domain with its counts of neighbours, an (N, N) matrix for each of `VIEWS`."""

    text: Text
    views: list[sparse.csr_matrix]

    @classmethod
    def of(cls, text: Text) -> "Side":
        """Count the neighbours of the N most frequent words."""
        return cls(text, [neighbours(text, offsets, min(len(text), MAX_WORDS)) for offsets in VIEWS])

    def __len__(self) -> int:
        return self.views[0].shape[0]

    def levels(self, other: "Side") -> np.ndarray:
        """(V,) log frequencies, smoothed so that they compare with those of `other`."""
        return np.log(self.text.shares + 2 / min(len(self.text.tokens), len(other.text.tokens)))


def tally(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_matrix:
    """How often each (row, column) occurs, leaving out those beyond `shape`."""
    kept = (rows < shape[0]) & (columns < shape[1])
    return sparse.csr_matrix((np.ones(kept.sum(), np.float32), (rows[kept], columns[kept])), shape=shape)


def neighbours(text: Text, offsets: tuple[int, ...], size: int) -> sparse.csr_matrix:
    """(size, size) how often the column stands at one of `offsets` from the row, within a sentence or at its edge."""
    tokens = text.tokens
    places = np.flatnonzero(tokens != BOUNDARY)
    edges = np.flatnonzero(tokens == BOUNDARY)
    sentence = np.searchsorted(edges, places)
    total = sparse.csr_matrix((size, size), dtype=np.float32)
    for offset in offsets:
        inside = places[(places + offset >= edges[sentence - 1]) & (places + offset <= edges[sentence])]
        total += tally(tokens[inside], tokens[inside + offset], (size, size))
    return total


def projection(best: np.ndarray, shape: tuple[int, int]) -> sparse.csr_matrix:
    """The 0/1 matrix that takes each word to its `best` match, if it has one, and the boundary to itself."""
    rows = np.append(np.flatnonzero(best), BOUNDARY)
    return tally(rows, best[rows], shape)


def in_common(a: Side, b: Side, best: np.ndarray) -> list[tuple[sparse.csr_matrix, sparse.csr_matrix]]:
    """For each view, the counts of `a` and of `b` over the same columns: b's words that are some word's `best`."""
    translate = projection(best, (len(a), len(b)))
    keep = sparse.diags((translate.getnnz(0) > 0).astype(np.float32))
    return [(own @ translate, other @ keep) for own, other in zip(a.views, b.views, strict=True)]


def describe(views: list[sparse.csr_matrix], smoothing: float) -> sparse.csr_matrix:
    """Unit rows that join the views, each as smoothed positive pointwise mutual information."""
    return unit_rows(sparse.hstack([_association(view, smoothing) for view in views], format="csr"))


def shortlist(
    a: Side, b: Side, own: sparse.csr_matrix, other: sparse.csr_matrix, k: int, rate_weight: float
) -> tuple[Pairs, list[np.ndarray]]:
    """Pair each described word with the `k` nearest to it in description and frequency, in both directions.

    Also returns, for each domain, (V,) how near a word's five nearest are.
    """
    found, crowding = [], []
    for source, target, mine, theirs in ((a, b, own, other), (b, a, other, own)):
        levels = source.levels(target)[: mine.shape[0]], target.levels(source)[: theirs.shape[0]]
        ids, scores = nearest(mine, theirs, k, (rate_weight * levels[0], rate_weight * levels[1]))
        found.append(Pairs.of(ids, (len(source.text), len(target.text))))
        crowding.append(np.pad(scores[:, :5].mean(1), (0, len(source.text) - len(ids))))
    return found[0] | found[1].flipped, crowding


def _association(view: sparse.csr_matrix, smoothing: float) -> sparse.csr_matrix:
    counts = view.tocoo()
    rows, columns = (np.asarray(view.sum(axis)).ravel() for axis in (1, 0))
    expected = rows[counts.row] * columns[counts.col] / max(rows.sum(), 1)
    values = np.log((counts.data + smoothing) / (expected + smoothing))
    kept = values > 0
    return sparse.csr_matrix((values[kept], (counts.row[kept], counts.col[kept])), counts.shape, np.float32)


def unit_rows(matrix: sparse.csr_matrix) -> sparse.csr_matrix:
    """Each row scaled to length 1; empty rows stay empty."""
    lengths = np.sqrt(np.asarray(matrix.multiply(matrix).sum(1)).ravel())
    return (sparse.diags((1 / np.maximum(lengths, 1e-9)).astype(np.float32)) @ matrix).tocsr()
