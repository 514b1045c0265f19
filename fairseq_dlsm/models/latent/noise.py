"""The noise of denoising self-reconstruction (Lample et al. 2017), on whole words even in subword text."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fairseq_dlsm.models.latent.sentences import BLANK, EOS, PAD


@dataclass(frozen=True)
class Noise:
    shuffle: float = 0.0
    """A word moves fewer than this many places."""
    drop: float = 0.0
    """The chance that a word is left out."""
    blank: float = 0.0
    """The chance that a word is blanked out."""

    def __bool__(self) -> bool:
        return bool(self.shuffle or self.drop or self.blank)


def word_numbers(tokens: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
    """(B, T) the word that each token is part of, given which symbols can start and end a word (V,)."""
    boundary = starts[tokens[:, 1:]] & ends[tokens[:, :-1]]
    return torch.nn.functional.pad(boundary.cumsum(1), (1, 0))


def compact(tokens: Tensor, keys: Tensor | None = None) -> Tensor:
    """Sort each row by `keys` (B, T), ties in their order, and move PAD to the right."""
    keys = torch.zeros_like(tokens, dtype=torch.float32) if keys is None else keys
    keys = keys.masked_fill(tokens == EOS, 1e8).masked_fill(tokens == PAD, 1e9)
    return tokens.gather(1, keys.argsort(dim=1, stable=True))


def add_noise(tokens: Tensor, words: Tensor, noise: Noise) -> Tensor:
    """A noisy copy of `tokens` (B, T), whose `words` come from `word_numbers`. One word at least is kept."""
    dropping, blanking, moving = torch.rand(3, *tokens.shape, device=tokens.device).gather(2, words.expand(3, -1, -1))
    real = (tokens != PAD) & (tokens != EOS)
    safest = dropping.masked_fill(~real, -1).amax(1, keepdim=True)
    tokens = tokens.masked_fill(real & (blanking < noise.blank), BLANK)
    tokens = tokens.masked_fill(real & (dropping < noise.drop) & (dropping < safest), PAD)
    return compact(tokens, words + moving * noise.shuffle)
