"""A search that can only make the edits that the checks allow, so that no time goes to outputs they would refuse."""

from typing import NamedTuple

import torch
from torch import Tensor

from fairseq_dlsm.latent.interfaces import Distribution, Stepper
from fairseq_dlsm.latent.sentences import IMPOSSIBLE, PAD


class Anchors(NamedTuple):
    """What each sentence of a batch may become."""

    fixed: Tensor
    """(B, S) the source words that must be written, in their order. EOS is one."""
    addable: Tensor
    """(B, V) the words that may be written although the source does not have them there."""


class Anchored:
    """A stepper that writes every fixed word in turn, and between two only addable words or the source's own."""

    def __init__(self, stepper: Stepper, source: Tensor, anchors: Anchors) -> None:
        self.stepper, self.source, self.fixed, self.addable = stepper, source, anchors.fixed, anchors.addable
        self.passed = torch.full_like(source[:, :1], -1)  # (B, 1) the position of the last fixed word written.
        self.origin = torch.arange(len(source), device=source.device)
        self.positions = torch.arange(source.size(1), device=source.device)

    def _next(self) -> Tensor:
        return (self.fixed & (self.positions > self.passed)).byte().argmax(1, keepdim=True)

    def step(self, word: Tensor | None, soft: Tensor | None = None) -> Distribution:
        if word is not None:
            upcoming = self._next()
            self.passed = torch.where(self.source.gather(1, upcoming) == word[:, None], upcoming, self.passed)
        scores, extra = self.stepper.step(word)
        near = self.source.masked_fill((self.positions <= self.passed) | (self.positions > self._next()), PAD)
        head = scores.size(1) - (0 if extra is None else extra.size(1))
        allowed = self.addable[:, :head][self.origin].scatter_(1, near.masked_fill(near >= head, PAD), True)
        allowed[:, PAD] = False
        if extra is not None:
            allowed = torch.cat([allowed, (extra[:, :, None] == near[:, None]).any(2) & (extra != PAD)], 1)
        return Distribution(scores.masked_fill_(~allowed, IMPOSSIBLE), extra)

    def select(self, rows: Tensor) -> None:
        self.stepper.select(rows)
        self.source, self.fixed, self.passed = self.source[rows], self.fixed[rows], self.passed[rows]
        self.origin = self.origin[rows]
