"""Make the words that mark the target domain likelier, and those that mark the source's less likely."""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor

from fairseq_dlsm.models.latent.interfaces import Distribution, Stepper
from fairseq_dlsm.models.vocabulary import FIRST_RARE
from fairseq_dlsm.rewriting.seq2seq.spelling import Speller
from fairseq_dlsm.rewriting.seq2seq.word_styles import WordStyles

PUSH = 1.5
"""What each nat costs by which a written word marks the source's domain, at strength 0.5."""
PULL = 0.25
"""What each nat towards the target's earns."""
FREE_MARK, MOST_MARK = 0.7, 4.0
SAMPLED_PULL, SAMPLED_TEMPERATURE = 0.7, 0.7
"""For the latents of training. Left to itself the network proposes copies and slips, which teach it nothing."""


class Biased:
    """A stepper that adds a `bonus` (B, V) to each piece. Its scores are not normalised.

    A piece earns a gain only the first time. Else it would pay to repeat one word to the end.
    """

    def __init__(self, stepper: Stepper, bonus: Tensor, temperature: float = 1.0) -> None:
        self.stepper, self.bonus, self.temperature = stepper, bonus, temperature
        self.rows = torch.arange(len(bonus), device=bonus.device)
        self.written = self.rows.new_zeros(len(bonus), 0)

    def step(self, word: Tensor | None, soft: Tensor | None = None) -> Distribution:
        scores, extra = self.stepper.step(word)
        if word is not None:
            self.written = torch.cat([self.written, word[:, None]], 1)
        head = scores.size(1) - (0 if extra is None else extra.size(1))
        earned = self.bonus[self.rows[:, None], self.written].clamp(min=0) * _is_first(self.written)
        added = self.bonus[self.rows, :head]
        scores[:, :head] += added.scatter_add_(1, self.written.clamp(max=head - 1), -earned * (self.written < head))
        if extra is not None:
            again = ((extra[:, :, None] == self.written[:, None]) * earned[:, None]).sum(2)
            scores[:, head:] += self.bonus[self.rows[:, None], extra] - again
        return Distribution(scores / self.temperature, extra)

    def select(self, rows: Tensor) -> None:
        self.stepper.select(rows)
        self.rows, self.written = self.rows[rows], self.written[rows]

    def total(self, tokens: Tensor) -> Tensor:
        """(B, K) what was added to the scores of the sequences (B, K, T)."""
        added = self.bonus.gather(1, tokens.flatten(1)).view_as(tokens)
        return (added * ((added < 0) | _is_first(tokens))).sum(2)


def _is_first(tokens: Tensor) -> Tensor:
    return ~(tokens[..., None] == tokens[..., None, :]).tril(-1).any(-1)


class Steering:
    def __init__(self, styles: WordStyles, speller: Speller) -> None:
        self.styles, self.speller = styles, speller
        self._marks = functools.cache(self._piece_marks)

    def bonus(self, directions: Sequence[tuple[int, int]], pull: float = PULL) -> Tensor:
        """(B, V) for rows that each go from a source domain to a target."""
        marks = torch.stack([self._marks(*direction) for direction in directions])
        return -marks * torch.where(marks > 0, PUSH, pull)

    def for_sampling(self, stepper: Stepper, source: Tensor, target: Tensor) -> Stepper:
        """`stepper` as the proposal of latents, for rows from the domains `source` (B,) to `target` (B,)."""
        return Biased(stepper, self._row_bonus(source, target, SAMPLED_PULL), SAMPLED_TEMPERATURE)

    def away_from_source(self, stepper: Stepper, source: Tensor, target: Tensor) -> Stepper:
        """Likewise for a student, which knows what to write in the place of a style word once that is made unlikely."""
        return Biased(stepper, self._row_bonus(source, target, 0.0))

    def _row_bonus(self, source: Tensor, target: Tensor, pull: float) -> Tensor:
        return self.bonus(list(zip(source.tolist(), target.tolist(), strict=True)), pull).to(source.device)

    def _piece_marks(self, source: int, target: int) -> Tensor:
        """(V,) by how much more than `FREE_MARK` the pieces that are whole words mark `source`, or else `target`."""
        styles, table = self.styles, torch.zeros(self.speller.dictionary.size)
        for word, mark in zip(styles.words, styles.marks[f"{source}>{target}"].tolist(), strict=True):
            if (size := min(abs(mark), MOST_MARK) - FREE_MARK) > 0:
                for spelling in (word, word.capitalize()) if word.capitalize() not in styles.index else (word,):
                    if len(ids := self.speller.ids([spelling])) == 2 and ids[0] < FIRST_RARE:
                        table[ids[0]] = size if mark > 0 else -size
        return table
