"""Fit the link network and the threshold to gold links.

The weights are drawn towards their defaults, so a few pairs move them little. Each pass is also fitted without each
third of the pairs. The next pass and the threshold learn from those held-out probabilities, which are no surer than
the probabilities of new text will be.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from fairseq_dlsm.alignment.bitext import POSSIBLE, SURE, Batch
from fairseq_dlsm.alignment.clues import candidates, describe, first_beliefs
from fairseq_dlsm.alignment.decoding import consult
from fairseq_dlsm.alignment.features import potentials
from fairseq_dlsm.alignment.links import Links
from fairseq_dlsm.alignment.model import Model
from fairseq_dlsm.alignment.network import (
    BIAS,
    DEFAULTS,
    HIDDEN,
    OUTPUT,
    OUTPUT_BIAS,
    OWN_ROWS,
    PASSES,
    WORD_SHAPE,
    own_rows,
)
from fairseq_dlsm.alignment.settings import THRESHOLD

POSSIBLE_WEIGHT = 0.15
"""Finding a link that is only possible lowers AER about so much, against one that is sure."""
_LEAST_POSSIBLE_WEIGHT, _POSSIBLE_SHARE = 0.02, 0.1
SPREAD, WORD_SPREAD = 0.1, 0.2
"""The standard deviations of the Gaussian prior."""
FOLDS, STEPS = 3, 40
MOST_PAIRS = 3000
"""Of more gold pairs, the network sees an even sample."""
_THRESHOLDS = np.arange(15, 81) / 100
_THRESHOLD_COST = 300
"""A threshold `d` away from the default must put right `_THRESHOLD_COST * d ** 2` links to be chosen."""


class Examples:
    """The candidate links of some annotated pairs, and the current beliefs in them.

    Attributes:
        marks: for each candidate 0, POSSIBLE or SURE; `pairs`, its pair; `places`, its two words in the batch.
        sure: the number of sure gold links, candidates or not; and `doubtful`, of those that are only possible.
    """

    def __init__(self, model: Model, batch: Batch, gold: Sequence[Links], words: np.ndarray) -> None:
        factors, self._traits = potentials(model.feature_weights), model.network.traits
        self._opinions = [
            consult(batch, pair, words, model.emissions, factors, model.agreement)[0] for pair in range(batch.size)
        ]
        self._beliefs = list(map(first_beliefs, self._opinions))
        self._cells = list(map(candidates, self._opinions, self._beliefs))
        own = [gold[number] for number in batch.numbers]
        self.marks = np.array(
            [
                SURE if link in sure else POSSIBLE if link in possible else 0
                for (sure, possible), cells in zip(own, self._cells, strict=True)
                for link in map(tuple, cells.tolist())
            ]
        )
        self.pairs = np.repeat(np.arange(batch.size), list(map(len, self._cells)))
        self.places = np.concatenate(self._cells) + batch.starts[:-1].reshape(-1, 2)[self.pairs]
        self.sure = sum(len(links.sure) for links in own)
        self.doubtful = sum(len(links.possible) for links in own) - self.sure

    @property
    def possible_weight(self) -> float:
        """Together, the links that are only possible weigh about a tenth of the sure ones at most.

        Some schemes mark whole phrases as possible. At full weight those teach the network to guess at blocks of
        links, where a right guess gains little and a wrong one costs much.
        """
        share = _POSSIBLE_SHARE * self.sure / max(self.doubtful, 1)
        return min(max(share, _LEAST_POSSIBLE_WEIGHT), POSSIBLE_WEIGHT)

    def clues(self, probabilities: np.ndarray | None = None) -> np.ndarray:
        """Those of the first pass, or of the pass after the one that gave these `probabilities`."""
        rows, start = [], 0
        for opinions, beliefs, cells in zip(self._opinions, self._beliefs, self._cells, strict=True):
            if probabilities is not None:
                beliefs = beliefs.copy()
                beliefs[cells[:, 0], cells[:, 1]] = probabilities[start : start + len(cells)]
            rows.append(describe(opinions, self._traits, beliefs, cells))
            start += len(cells)
        return np.concatenate(rows)

    def error(self, probabilities: np.ndarray, threshold: float) -> float:
        """AER, from 0 to 1."""
        found = probabilities >= threshold
        return 1 - self.marks[found].sum() / max(found.sum() + self.sure, 1)


class Problem(NamedTuple):
    """One pass's logistic loss, over a vector of steps away from `start`, in standard deviations of the prior."""

    start: np.ndarray
    clues: np.ndarray  # less their `mean`, which makes the loss easier to descend
    mean: np.ndarray
    marks: np.ndarray
    rows: sparse.csr_matrix  # (candidates, both sides' rows of word weights): a one for each of its two words
    possible_weight: float = POSSIBLE_WEIGHT

    @property
    def size(self) -> int:
        return (len(self.start) + self.rows.shape[1]) * HIDDEN

    def only(self, chosen: np.ndarray) -> "Problem":
        return self._replace(clues=self.clues[chosen], marks=self.marks[chosen], rows=self.rows[chosen])

    def weights(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of the centred clues, and of the words."""
        shared, own = np.split(steps.reshape(-1, HIDDEN).astype(np.float32), [len(self.start)])
        shared = self.start + SPREAD * shared
        shared[BIAS] += self.mean @ self.start[:BIAS]
        return shared, WORD_SPREAD * own

    def forward(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The log-odds, the hidden layer and the output weights."""
        shared, own = self.weights(steps)
        hidden = self.clues @ shared[:BIAS]
        hidden += self.rows @ (own + shared[BIAS] / 2)
        np.maximum(hidden, 0, out=hidden)
        return hidden @ shared[OUTPUT] + shared[OUTPUT_BIAS, 0], hidden, shared[OUTPUT]

    def loss(self, steps: np.ndarray) -> tuple[float, np.ndarray]:
        """The value and its gradient."""
        odds, hidden, output = self.forward(steps)
        linked, shares = self.marks > 0, np.where(self.marks == POSSIBLE, self.possible_weight, 1)
        errors = (shares * (expit(odds) - linked)).astype(np.float32)
        shared, inner = np.zeros_like(self.start), (hidden > 0) * errors[:, None]
        by_word = (self.rows.T @ inner) * output
        shared[:BIAS], shared[BIAS] = (self.clues.T @ inner) * output, by_word.sum(0) / 2
        shared[OUTPUT], shared[OUTPUT_BIAS, 0] = errors @ hidden, errors.sum()
        value = shares @ np.logaddexp(0, np.where(linked, -odds, odds)) + steps @ steps / 2
        return float(value), np.concatenate([SPREAD * shared, WORD_SPREAD * by_word]).ravel() + steps

    def solve(self) -> np.ndarray:
        options = {"maxiter": STEPS, "maxcor": 5}
        return minimize(self.loss, np.zeros(self.size), jac=True, method="L-BFGS-B", options=options).x


def tune(model: Model, batch: Batch, gold: Sequence[Links], words: np.ndarray, vocabulary: Sequence[str]) -> None:
    """Set the model's network and threshold from the annotated pairs in `batch`, which any encoder has read."""
    batch = batch.select(np.unique(np.arange(MOST_PAIRS) * batch.size // MOST_PAIRS))
    network = model.network
    network.weights, network.word_weights = np.load(DEFAULTS), np.zeros(WORD_SHAPE, np.float32)
    batches = [batch, model.evidence.attach(batch, vocabulary)] if model.evidence else [batch]
    for read, own in enumerate(batches):
        examples = Examples(model, own, gold, words)
        held_out = _tune_passes(examples, own, words, network.weights[read], network.word_weights[read])
    model.threshold = choose_threshold(examples, held_out)


def choose_threshold(examples: Examples, probabilities: np.ndarray) -> float:
    """The one with the least AER, unless that gains too little to be told from chance."""
    errors = np.array([examples.error(probabilities, threshold) for threshold in _THRESHOLDS]) * 2 * examples.sure
    return float(_THRESHOLDS[np.argmin(errors + _THRESHOLD_COST * (_THRESHOLDS - THRESHOLD) ** 2)])


def _ones(columns: np.ndarray, width: int) -> sparse.csr_matrix:
    """A row of ones for each row of `columns`."""
    starts = np.arange(len(columns) + 1) * columns.shape[1]
    return sparse.csr_matrix((np.ones(columns.size, np.float32), columns.ravel(), starts), (len(columns), width))


def _tune_passes(
    examples: Examples, batch: Batch, words: np.ndarray, weights: np.ndarray, word_weights: np.ndarray
) -> np.ndarray:
    """Fit the weights in place, and return the held-out probabilities of the last pass."""
    rows = _ones((batch.sides * (OWN_ROWS + 1) + own_rows(batch, words))[examples.places], 2 * (OWN_ROWS + 1))
    held_out = None
    for turn in range(PASSES):
        clues = examples.clues(held_out)
        mean = clues.sum(0) / np.float32(max(len(clues), 1))
        problem = Problem(weights[turn], clues - mean, mean, examples.marks, rows, examples.possible_weight)
        held_out = np.empty(len(clues))
        for fold in range(FOLDS):
            left_out = examples.pairs % FOLDS == fold
            held_out[left_out] = expit(problem.only(left_out).forward(problem.only(~left_out).solve())[0])
        shared, own = problem.weights(problem.solve())
        shared[BIAS] -= mean @ shared[:BIAS]
        weights[turn], word_weights[turn] = shared, own.reshape(2, -1, HIDDEN)
    assert held_out is not None
    return held_out
