"""From the scorers' numbers to one score, at any strength."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from fairseq_dlsm.errors import UserError

Scores = Mapping[str, float]
"""Each scorer's number for one candidate, by the scorer's name."""
Ranking = Callable[[Scores, float], float]
"""The score of a candidate at a strength. Higher is better."""

NETWORK = "network"
CONFIDENCE = "confidence"
"""Beside the scorers' numbers, a ranking is given the proposer's score and the log of the confidence."""
LIGHT_WEIGHTS = {
    NETWORK: 1.0,
    "style": 12.0,
    "fluency": 2.5,
    "channel": 0.3,
    "edits": -19.0,
    "repeats": -24.0,
    "lost": -1000.0,
}
"""For outputs that may differ from the source anywhere: with the checks off, and in translation."""
EDIT_WEIGHTS = {
    NETWORK: 0.3,
    "style": 1.0,
    "old_style": -2.0,
    CONFIDENCE: 0.8,
    "fluency": 0.2,
    "repeats": -5.0,
    "deletion": 2.0,
}
"""For the small edits that the checks allow a light model."""


def margin(strength: float) -> float:
    """The evidence for the target domain that an output should reach, in nats."""
    return 4 * strength**2


@dataclass(frozen=True)
class Weights:
    """The weight of each scorer at strength 0.5.

    `style` is evidence in nats. What counts is how far it falls short of the margin, so edits stop paying once the
    sentence is in the target domain. Only that term and `old_style` grow above 0.5. Towards 0 all but the
    network's score fade.
    """

    values: Mapping[str, float]

    def updated(self, values: object) -> "Weights":
        """These weights with some replaced."""
        if not isinstance(values, Mapping) or not all(
            isinstance(value, int | float) and abs(value) < 1e9 for value in values.values()
        ):
            raise UserError(f"weights must give each scorer's name a number, as in {dict(self.values)}")
        return Weights({**self.values, **values})

    def at(self, name: str, strength: float) -> float:
        """A scorer's weight at a strength."""
        share = min(1.0, 2 * strength)
        factors = {NETWORK: 1.0, "style": 2 * strength * share, "old_style": 2 * strength * share, "edits": share**2}
        factors |= dict.fromkeys(("repeats", "lost"), float(strength > 0))
        return self.values.get(name, 0.0) * factors.get(name, share)

    def __call__(self, scores: Scores, strength: float) -> float:
        terms = dict(scores)
        if "style" in terms:
            short = margin(strength) - terms["style"]
            terms["style"] = -max(short, 0) - math.log1p(math.exp(-abs(short)))
        return sum(self.at(name, strength) * term for name, term in terms.items() if name in self.values)
