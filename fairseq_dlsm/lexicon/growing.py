"""The first matches, from nothing: start with the few most frequent symbols, and let the matched set grow."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from fairseq_dlsm.lexicon.contexts import neighbours
from fairseq_dlsm.lexicon.counts import BOUNDARY, Text
from fairseq_dlsm.lexicon.pairs import Pairs

FIRST_SIZES = (10, 3, 4, 6, 15, 25)
"""An early mistake can lead all later matches astray, so several starts are grown to `TRIAL_SIZE` and compared."""
TRIAL_SIZE = 100
LAST_SIZE = 800
GROWTH = 1.5
REPEATS = 4
TRUSTED = 0.8
"""The share of the matches, best first, on which the next ones are compared."""
FREQUENCY_WEIGHT = 0.1


class _Matching(NamedTuple):
    pairs: Pairs
    anchors: np.ndarray
    """(2, N) the trusted pairs' ids, with the boundary."""
    score: float


def grow(a: Text, b: Text, bonus: sparse.csr_matrix | None = None) -> Pairs:
    """Match the most frequent symbols one to one, by their rates and by their neighbours that are matched already.

    `bonus`, (A, B), is added to the similarities, which are cosines.
    """
    sizes = [min(len(text), LAST_SIZE + 1) for text in (a, b)]
    own, other = (
        [neighbours(text, (offset,), size).toarray() for offset in (-2, -1, 1, 2)]
        for text, size in zip((a, b), sizes, strict=True)
    )
    base = -FREQUENCY_WEIGHT * np.abs(np.log(a.shares[: sizes[0], None] / b.shares[: sizes[1]]))
    if bonus is not None:
        base += bonus[: sizes[0], : sizes[1]].toarray()

    def extend(anchors: np.ndarray, size: int, last: int) -> _Matching:
        while True:
            words = slice(1, min(size, last) + 1)
            for _ in range(REPEATS):
                scores = _profiles(a, own, words, anchors[0]) @ _profiles(b, other, words, anchors[1]).T
                scores += base[words, words]
                rows, columns = linear_sum_assignment(scores, maximize=True)
                trusted = np.argsort(-scores[rows, columns], kind="stable")[: int(TRUSTED * len(rows))]
                anchors = np.array([[BOUNDARY, *(ids[trusted] + 1)] for ids in (rows, columns)])
            if size >= min(last, max(sizes) - 1):
                return _Matching(Pairs(rows + 1, columns + 1, (len(a), len(b))), anchors, scores[rows, columns].sum())
            size = int(size * GROWTH)

    trials = (extend(np.full((2, 1), BOUNDARY), size, TRIAL_SIZE) for size in FIRST_SIZES)
    best = max(trials, key=lambda trial: trial.score)
    return extend(best.anchors, int(TRIAL_SIZE * GROWTH), LAST_SIZE).pairs


def _profiles(text: Text, views: list[np.ndarray], words: slice, anchors: np.ndarray) -> np.ndarray:
    """Centred unit rows of the root of P(neighbour | word), where all neighbours but the anchors count as one."""
    counts = text.counts[: len(views[0])][words, None].astype(np.float32)
    known = [view[words][:, anchors] for view in views]
    rest = [counts - part.sum(1, keepdims=True) for part in known]
    profiles = np.sqrt(np.hstack(known + rest) / counts)
    profiles -= profiles.mean(0)
    return profiles / np.maximum(np.linalg.norm(profiles, axis=1, keepdims=True), 1e-9)
