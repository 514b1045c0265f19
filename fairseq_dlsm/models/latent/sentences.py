"""A batch of sentences, observed or latent.

Shapes, here and everywhere: B sentences, S source and T target positions, N real (unpadded) positions,
V words, D domains. Whatever is as wide as the vocabulary is packed as (N, V), so padding costs no memory.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

BLANK, PAD, EOS, UNK = 0, 1, 2, 3
"""fairseq's four special ids. Its `<s>` is otherwise unused, so it stands for a word blanked out by noise."""

IMPOSSIBLE = -1e9
"""The fp32 log-probability of a banned word: finite, so that 0 times it is no NaN."""


class _StraightThrough(torch.autograd.Function):
    """`(soft - soft.detach()) @ table` without the forward product, which is zero."""

    @staticmethod
    def forward(ctx: Any, soft: Tensor, table: Tensor) -> Tensor:
        ctx.save_for_backward(table)
        return table.new_zeros(len(soft), table.size(1))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (table,) = ctx.saved_tensors
        return (grad.to(table.dtype) @ table.t()).float(), None


def straight_through(soft: Tensor, table: Tensor) -> Tensor:
    """Zeros (N, E) that, added to embeddings from `table` (V, E), pass their gradient on to `soft` (N, V)."""
    return _StraightThrough.apply(soft, table.detach())


@dataclass(frozen=True)
class Sentences:
    """Right-padded sentences that end in EOS."""

    tokens: Tensor
    """(B, T) word ids."""
    domain: Tensor
    """(B,) the domain that each is written in."""
    where: Tensor
    """(N,) the real positions in `tokens.flatten()`, in the order in which all (N, ...) tensors are packed."""
    soft: Tensor | None = None
    """(N, V) the relaxed Gumbel samples behind the words, if gradient is to flow through them."""

    @classmethod
    def of(cls, tokens: Tensor, domain: Tensor) -> "Sentences":
        """Sentences packed in reading order."""
        return cls(tokens, domain, (tokens != PAD).flatten().nonzero().squeeze(1))

    @cached_property
    def lengths(self) -> Tensor:
        """(B,) words, with EOS."""
        return (self.tokens != PAD).sum(1)

    @cached_property
    def row(self) -> Tensor:
        """(N,) the sentence of each position."""
        return self.where // self.tokens.size(1)

    def pack(self, padded: Tensor) -> Tensor:
        """(B, T, ...) to (N, ...)."""
        return padded.flatten(0, 1).index_select(0, self.where)

    def unpack(self, packed: Tensor) -> Tensor:
        """(N, ...) to (B, T, ...), with zeros for padding."""
        flat = packed.new_zeros(self.tokens.numel(), *packed.shape[1:])
        return flat.index_copy(0, self.where, packed).unflatten(0, self.tokens.shape)

    def embed(self, table: Tensor) -> Tensor:
        """(B, T, E) rows of `table`, as if multiplied by straight-through one-hot vectors."""
        embedded = torch.nn.functional.embedding(self.tokens, table)
        return embedded if self.soft is None else embedded + self.unpack(straight_through(self.soft, table))

    def pick(self, log_probs: Tensor) -> Tensor:
        """(N,) each word's entry of `log_probs` (N, V), as if multiplied by straight-through one-hot vectors."""
        return pick(log_probs, self.pack(self.tokens), self.soft)

    def select(self, rows: Tensor) -> tuple["Sentences", Tensor]:
        """Some distinct rows, and which of the N positions they keep."""
        renumbered = torch.full_like(self.domain, -1).index_copy(0, rows, torch.arange(len(rows), device=rows.device))
        row = renumbered[self.row]
        kept = (row >= 0).nonzero().squeeze(1)
        where = (row * self.tokens.size(1) + self.where % self.tokens.size(1))[kept]
        soft = None if self.soft is None else self.soft.index_select(0, kept)
        return Sentences(self.tokens[rows], self.domain[rows], where, soft), kept


def pick(log_probs: Tensor, words: Tensor, soft: Tensor | None) -> Tensor:
    """(N,) the entries of `log_probs` (N, V) at `words`, with a straight-through gradient to `soft`."""
    picked = log_probs.gather(1, words[:, None]).squeeze(1)
    if soft is None:
        return picked
    expected = (soft * log_probs.detach()).sum(1)
    return picked + (expected - expected.detach())


def stack_padded(tensors: list[Tensor], fill: float = 0) -> Tensor:
    """Join (B, S, ...) tensors along B, padding the narrower ones on the right."""
    width = max(tensor.size(1) for tensor in tensors)
    pads = [(0, 0) * (tensor.dim() - 2) + (0, width - tensor.size(1)) for tensor in tensors]
    return torch.cat([torch.nn.functional.pad(x, pad, value=fill) for x, pad in zip(tensors, pads, strict=True)])
