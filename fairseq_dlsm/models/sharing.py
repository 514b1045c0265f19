"""Compute once what several rows of a search have in common."""

import torch
from torch import Tensor

from fairseq_dlsm.models.latent.interfaces import Distribution, Stepper
from fairseq_dlsm.models.latent.sentences import EOS


class Shared:
    """A stepper whose rows start as the rows `owners` (B,) of another. Rows that write alike stay one row there."""

    def __init__(self, stepper: Stepper, owners: Tensor) -> None:
        self.stepper, self.owners = stepper, owners

    def step(self, word: Tensor | None, soft: Tensor | None = None) -> Distribution:
        if word is not None:
            distinct, self.owners = torch.stack([self.owners, word]).unique(dim=1, return_inverse=True)
            self.stepper.select(distinct[0])
            word = distinct[1]
        log_probs, extra = self.stepper.step(word)
        return Distribution(log_probs.index_select(0, self.owners), None if extra is None else extra[self.owners])

    def select(self, rows: Tensor) -> None:
        self.owners = self.owners[rows]


def forced_scores(stepper: Stepper, tokens: Tensor) -> Tensor:
    """(B,) the summed score of each row of `tokens` (B, T) up to its EOS. The stepper must offer each of its words."""
    totals, rows = torch.zeros(len(tokens), device=tokens.device), torch.arange(len(tokens), device=tokens.device)
    word = None
    for column in tokens.t():
        distribution, word = stepper.step(word), column[rows]
        totals[rows] += distribution.of(word)
        going = (word != EOS).nonzero().squeeze(1)
        stepper.select(going)
        rows, word = rows[going], word[going]
    return totals
