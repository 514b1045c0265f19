"""How far an output strays from its source, for reranking and, word by word, for the search."""

import torch
from torch import Tensor

from fairseq_dlsm.models.latent.interfaces import Distribution, Stepper
from fairseq_dlsm.models.latent.sentences import BLANK, EOS, IMPOSSIBLE, PAD, UNK
from fairseq_dlsm.rewriting.counting import GRAMS_AN_EDIT, count_edits, count_repeats


def compare(source: list[int], output: list[int]) -> tuple[float, int, float]:
    """The edits between two sentences, the rare words lost, and the new repetitions."""
    return count_edits(source, output), source.count(UNK) - output.count(UNK), count_repeats(source, output)


def said_again(source: Tensor, output: Tensor) -> Tensor:
    """Which words of `output` (B, T) are already in it, and at least as often as they are in `source` (B, S)."""
    earlier = (output[:, :, None] == output[:, None]).tril(-1).sum(2)
    return earlier >= (output[:, :, None] == source[:, None]).sum(2).clamp(min=1)


class Unabridged:
    """A stepper that ends no sentence before it has `shortest` (B,) words.

    Dropping most of a sentence is the cheapest way to rid it of its style, so no finite cost of edits prevents it.
    """

    def __init__(self, stepper: Stepper, shortest: Tensor) -> None:
        self.stepper, self.to_write = stepper, shortest

    def step(self, word: Tensor | None, soft: Tensor | None = None) -> Distribution:
        distribution = self.stepper.step(word)
        distribution.log_probs[:, EOS].masked_fill_(self.to_write > 0, IMPOSSIBLE)
        self.to_write = self.to_write - 1
        return distribution

    def select(self, rows: Tensor) -> None:
        self.stepper.select(rows)
        self.to_write = self.to_write[rows]


class Faithful:
    """A stepper that charges `cost` for each edit of `compare`, up to a constant of the source (B, S)."""

    def __init__(self, stepper: Stepper, source: Tensor, cost: float) -> None:
        self.stepper, self.source, self.cost = stepper, source, cost
        self.unused = (source != PAD)[:, None].repeat(1, 2, 1)  # (B, 2, S): each word, and the pair that it ends.
        self.last = torch.full_like(source[:, 0], BLANK)

    def _available(self) -> Tensor:
        """(B, 2, S) the words and pairs of the source that writing the word at each position would match."""
        follows = torch.nn.functional.pad(self.source[:, :-1], (1, 0), value=BLANK) == self.last[:, None]
        return self.unused & torch.stack([torch.ones_like(follows), follows], 1)

    def step(self, word: Tensor | None, soft: Tensor | None = None) -> Distribution:
        if word is not None:
            matched = self._available() & (self.source == word[:, None])[:, None]
            self.unused = self.unused & ~(matched & (matched.cumsum(2) == 1))
            self.last = word
        scores, extra = self.stepper.step(word)
        same = self.source[:, :, None] == self.source[:, None]
        matches = (same[:, None] & self._available()[:, :, None]).any(3).sum(1)
        matches = matches * (same.tril().sum(2) == 1)  # Each word once, at its first position.
        columns = self.source
        if extra is not None:
            head = scores.size(1) - extra.size(1)
            columns = torch.where(columns < head, columns, head + same.byte().argmax(2))
        unit = 2 * self.cost / GRAMS_AN_EDIT
        return Distribution(scores.sub_(unit).scatter_add_(1, columns, unit * matches.float()), extra)

    def select(self, rows: Tensor) -> None:
        self.stepper.select(rows)
        self.source, self.unused, self.last = self.source[rows], self.unused[rows], self.last[rows]
