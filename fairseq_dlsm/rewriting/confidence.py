"""From the scorers' numbers to the chance that a rewrite is sound."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fairseq_dlsm.rewriting.weights import Scores

Confidence = Callable[[Scores, Scores], float]
"""From 0 to 1, given the scores of a rewrite and those of its source."""


@dataclass(frozen=True)
class Logistic:
    """Logistic regression on how much each score has changed from the source's."""

    bias: float
    weights: Mapping[str, float]

    def __call__(self, scores: Scores, source: Scores) -> float:
        changes = (weight * (scores.get(name, 0) - source.get(name, 0)) for name, weight in self.weights.items())
        return (1 + math.tanh((self.bias + sum(changes)) / 2)) / 2

    @classmethod
    def from_state(cls, state: Mapping[str, float]) -> "Logistic":
        return cls(state["bias"], {name: weight for name, weight in state.items() if name != "bias"})

    def to_state(self) -> dict[str, float]:
        return {"bias": self.bias, **self.weights}

    def refitted(self, changes: Sequence[Scores], verdicts: Sequence[float], penalty: float = 3.0) -> "Logistic":
        """Fitted to `verdicts` from 0 to 1, under a Gaussian prior around these weights, so that few will do.

        The prior is on the log-odds of a mean rewrite, and on each weight in units of its score's spread.
        """
        if not changes:
            return self
        old, scores = np.array([*self.weights.values()]), np.array([[c[n] for n in self.weights] for c in changes])
        mean, spread = scores.mean(0), np.where(scores.std(0) > 0, scores.std(0), 1)
        features, start = np.c_[np.ones(len(scores)), (scores - mean) / spread], self.bias + scores @ old
        shift, *steps = logistic_regression(features, np.asarray(verdicts), np.full(len(old) + 1, penalty), start)
        weights = dict(zip(self.weights, (old + steps / spread).round(3).tolist(), strict=True))
        return Logistic(round(float(self.bias + shift - mean @ (steps / spread)), 3), weights)


def logistic_regression(
    features: np.ndarray, labels: np.ndarray, penalties: np.ndarray, offsets: np.ndarray | float = 0.0
) -> np.ndarray:
    """The weights (F,) of features (N, F), under Gaussian priors of precision `penalties` (F,).

    The `labels` (N,) are from 0 to 1, and the `offsets` (N,) are added to the log-odds.
    """
    from scipy import optimize, special

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = offsets + features @ weights
        value = (np.logaddexp(0, logits) - labels * logits).sum() + penalties @ weights**2 / 2
        return value, features.T @ (special.expit(logits) - labels) + penalties * weights

    return optimize.minimize(loss, np.zeros(features.shape[1]), jac=True, method="L-BFGS-B").x
