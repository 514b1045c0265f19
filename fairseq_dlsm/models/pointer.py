"""The light network's pointer: where in the source the decoder is, and how copying and generating mix."""

import torch
from torch import Tensor, nn

from fairseq_dlsm.models.latent.interfaces import Distribution
from fairseq_dlsm.models.latent.sentences import IMPOSSIBLE, PAD

TINY = 1e-30
REACH = 8
"""Offsets between source and target position are told apart up to this many words."""
GAIN = 10.0
"""The few biases need to grow to several nats, so they are scaled to learn faster than the matrices."""


class PointerBias(nn.Module):
    """Attention biases that let the pointer keep its place, whether or not it knows the words.

    A source position is described by which of the three words before it are the last words written, whether it and
    its left neighbour have been written already, and its offset from the target position.
    """

    def __init__(self) -> None:
        super().__init__()
        self.cues = nn.Parameter(torch.tensor([2.0, 1.0, 0.5, -1.0, 1.0]) / GAIN)
        self.offsets = nn.Parameter(-0.2 * torch.arange(-REACH, REACH + 1).abs() / GAIN)

    def forward(self, recent: list[Tensor], used: Tensor, time: Tensor) -> Tensor:
        """(B, T, S) biases at target positions `time` (T,).

        `recent[k]` (B, T, S) says whether the word written k + 1 steps ago is the source word; `used` likewise
        whether that source word has been written as often as it has occurred so far.
        """
        width = used.size(2)
        cues = [nn.functional.pad(match, (back, 0))[:, :, :width] for back, match in enumerate(recent, 1)]
        cues += [used, nn.functional.pad(used, (1, 0), value=True)[:, :, :width]]
        offset = (torch.arange(width, device=time.device) - time[:, None]).clamp(-REACH, REACH) + REACH
        return GAIN * (torch.stack(cues, 3).to(self.cues.dtype) @ self.cues + self.offsets[offset])


def occurrences(copies: Tensor) -> tuple[Tensor, Tensor]:
    """For each position of `copies` (B, S): the how-manieth occurrence of its word it is, and where the first is."""
    same = copies[:, :, None] == copies[:, None, :]
    return same.tril().sum(2), same.byte().argmax(2)


def shortlist_columns(copies: Tensor, first: Tensor, head: int) -> tuple[Tensor, Tensor]:
    """The shortlist column of each source position, and the word of each extra column (see `Distribution`)."""
    own_column = (copies >= head) & (first == torch.arange(copies.size(1), device=copies.device))
    return torch.where(copies < head, copies, head + first), copies.masked_fill(~own_column, PAD)


def mix(generated: Tensor, copied: Tensor, columns: Tensor, extra: Tensor) -> Distribution:
    """The shortlist distribution from the probabilities of generating (N, K) and of copying (N, S)."""
    probs = nn.functional.pad(generated, (0, extra.size(1))).scatter_add_(1, columns, copied)
    return Distribution(probs.add_(TINY).log(), extra)


def mix_whole(generated: Tensor, copied: Tensor, copies: Tensor, size: int, banned: Tensor) -> Distribution:
    """The distribution over all `size` words. The PAD column of `generated` is spread evenly over the rarer ones."""
    rest = size - generated.size(1)
    rare = (rest - (banned >= generated.size(1)).sum()).clamp(min=1)
    probs = torch.cat([generated, (generated[:, PAD, None] / rare).expand(-1, rest)], 1)
    return Distribution(probs.scatter_add_(1, copies, copied).add_(TINY).log().index_fill_(1, banned, IMPOSSIBLE))
