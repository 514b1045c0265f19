"""Compare the rows of two sparse matrices without ever holding all pairs."""

import math

import numba
import numpy as np
from scipy import sparse
from scipy.special import gammaln

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]


def nearest(
    a: sparse.csr_matrix, b: sparse.csr_matrix, k: int, positions: tuple[np.ndarray, np.ndarray] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """(A, k) the rows of `b` that score highest for each row of `a`, best first, and (A, k) their scores.

    The score is the dot product, less the squared distance between the two rows' `positions` on a line.
    """
    own, other = positions or (np.zeros(a.shape[0]), np.zeros(b.shape[0]))
    return _nearest(_rows(a), _rows(b.T.tocsr()), own.astype(np.float32), other.astype(np.float32), min(k, len(other)))


def dots(a: sparse.csr_matrix, b: sparse.csr_matrix, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(P,) the dot product of a[rows[p]] and b[columns[p]]; 0 for a row that is not there. Sort `rows` for speed."""
    return _pairwise(_rows(a), _rows(b), np.zeros(a.shape[1]), rows, columns, False)


def same_source(
    a: sparse.csr_matrix, b: sparse.csr_matrix, rows: np.ndarray, columns: np.ndarray, concentration: float
) -> np.ndarray:
    """(P,) the log Bayes factor for two rows of counts being drawn from one distribution, and not from two.

    Distributions have a Dirichlet prior with this `concentration`, whose mean is the share of each column.
    """
    totals = np.asarray(a.sum(0) + b.sum(0), np.float64).ravel()
    shared = _pairwise(_rows(a), _rows(b), concentration * totals / max(totals.sum(), 1), rows, columns, True)
    n, m = np.asarray(a.sum(1), np.float64).ravel()[rows], np.asarray(b.sum(1), np.float64).ravel()[columns]
    c = concentration
    return shared - (gammaln(c + n + m) - gammaln(c + n) - gammaln(c + m) + gammaln(c))


def _rows(matrix: sparse.csr_matrix) -> Rows:
    """Unsigned indices spare the kernels a test for negative ones."""
    return matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data.astype(np.float32)


@numba.njit(cache=True)
def _nearest(a: Rows, postings: Rows, own: np.ndarray, other: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    starts, features, values = a
    posting_starts, posting_rows, posting_values = postings
    found = np.zeros((len(own), k), np.int64)
    scores = np.full((len(own), k), -np.inf, np.float32)
    totals = np.empty(len(other), np.float32)
    for row in range(len(own)):
        for column in range(len(totals)):
            totals[column] = -((own[row] - other[column]) ** 2)
        for entry in range(starts[row], starts[row + 1]):
            feature, value = features[entry], values[entry]
            for posting in range(posting_starts[feature], posting_starts[feature + 1]):
                totals[posting_rows[posting]] += value * posting_values[posting]
        bar = -np.inf
        for column in range(len(totals)):
            if totals[column] > bar:
                place = k - 1
                while place and scores[row, place - 1] < totals[column]:
                    scores[row, place], found[row, place] = scores[row, place - 1], found[row, place - 1]
                    place -= 1
                scores[row, place], found[row, place] = totals[column], column
                bar = scores[row, k - 1]
    return found, scores


@numba.njit(cache=True)
def _pairwise(a: Rows, b: Rows, prior: np.ndarray, rows: np.ndarray, columns: np.ndarray, bayes: bool) -> np.ndarray:
    a_starts, a_features, a_values = a
    b_starts, b_features, b_values = b
    result = np.zeros(len(rows))
    own = np.zeros(len(prior), np.float32)
    current = 0
    for pair in range(len(rows)):
        row, column = rows[pair], columns[pair]
        if row + 1 < len(a_starts) and (pair == 0 or row != current):
            for entry in range(a_starts[current], a_starts[current + 1]):
                own[a_features[entry]] = 0
            for entry in range(a_starts[row], a_starts[row + 1]):
                own[a_features[entry]] = a_values[entry]
            current = row
        if row != current or column + 1 >= len(b_starts):
            continue
        total = 0.0
        for entry in range(b_starts[column], b_starts[column + 1]):
            n, m = own[b_features[entry]], b_values[entry]
            if not bayes:
                total += n * m
            elif n > 0:
                p = prior[b_features[entry]]
                if n == 1 or m == 1:
                    total += math.log(1 + n * m / p)
                else:
                    total += math.lgamma(p + n + m) - math.lgamma(p + n) - math.lgamma(p + m) + math.lgamma(p)
        result[pair] = total
    return result
