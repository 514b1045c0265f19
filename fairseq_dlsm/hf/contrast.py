"""Steer a search by the network's own sense of style.

By Bayes' rule, q(y | x, target) / q(y | x, source) is the odds that a rewrite y of x is in the target domain. Both
terms see the same x, so its subject cancels, where counts of words take a subject for a style. A search under
q(y | x, target) times a power of those odds is classifier-free guidance (Ho and Salimans 2022).
"""

import torch
from torch import Tensor

from fairseq_dlsm.latent.interfaces import Distribution, Stepper
from fairseq_dlsm.latent.sentences import IMPOSSIBLE

MOST_ODDS = 4.0
"""In nats, for one piece."""
PLAUSIBLE = 3.0
"""Only pieces within so many nats of the likeliest are written, since the odds of unlikely ones are noise."""


class Contrasted:
    """The first B rows of `stepper` write in the target domain, and the other B in the source's. `powers` is (B,)."""

    def __init__(self, stepper: Stepper, powers: Tensor) -> None:
        self.stepper, self.powers = stepper, powers[:, None]

    def step(self, word: Tensor | None, soft: Tensor | None = None) -> Distribution:
        scores, extra = self.stepper.step(None if word is None else word.repeat(2))
        wanted, unwanted = scores.chunk(2)
        guided = wanted + self.powers * (wanted - unwanted).clamp(-MOST_ODDS, MOST_ODDS)
        guided.masked_fill_(wanted < wanted.amax(1, keepdim=True) - PLAUSIBLE, IMPOSSIBLE)
        return Distribution(guided.log_softmax(1), None if extra is None else extra[: len(wanted)])

    def select(self, rows: Tensor) -> None:
        self.stepper.select(torch.cat([rows, rows + len(self.powers)]))
        self.powers = self.powers[rows]
