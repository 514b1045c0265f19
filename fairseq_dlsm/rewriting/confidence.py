"""From the scorers' numbers to the chance that a rewrite is sound."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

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
