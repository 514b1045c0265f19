"""Greedy search, sampling and beam search over any stepper. A sentence's result never depends on its batch."""

from typing import NamedTuple

import torch
from torch import Tensor

from fairseq_dlsm.models.latent import rollout as draw
from fairseq_dlsm.models.latent.interfaces import Distribution, Stepper
from fairseq_dlsm.models.latent.sentences import EOS, IMPOSSIBLE, PAD, UNK

UNPRUNED = -IMPOSSIBLE / 4
"""A window so wide that only impossible sequences fall out of it."""


class Candidates(NamedTuple):
    """K outputs for each of B sentences. A missing one has a sum of scores near IMPOSSIBLE."""

    tokens: Tensor
    """(B, K, T), right-padded."""
    scores: Tensor
    """(B, K, T) the score of each word."""


class Constrained:
    """A stepper that ends no sentence before `min_length` words, and writes UNK only `unknowns` (B,) times.

    Each UNK stands for one rare word of the source, so there may be no more of them than that.
    """

    def __init__(self, stepper: Stepper, unknowns: Tensor, min_length: int = 1, temperature: float = 1.0) -> None:
        self.stepper, self.unknowns, self.to_write, self.temperature = stepper, unknowns, min_length, temperature

    def step(self, word: Tensor | None, soft: Tensor | None = None) -> Distribution:
        log_probs, extra = self.stepper.step(word)
        if self.temperature != 1:
            log_probs = (log_probs / self.temperature).log_softmax(1).clamp_(min=IMPOSSIBLE)
        if word is not None:
            self.unknowns = self.unknowns - (word == UNK).long()
        log_probs[:, UNK].masked_fill_(self.unknowns <= 0, IMPOSSIBLE)
        if self.to_write > 0:
            log_probs[:, EOS] = IMPOSSIBLE
        self.to_write -= 1
        return Distribution(log_probs, extra)

    def select(self, rows: Tensor) -> None:
        self.stepper.select(rows)
        self.unknowns = self.unknowns[rows]


def truncated_sample(top_k: int = -1, top_p: float = -1) -> draw.Choose:
    """Sample among the `top_k` likeliest words, or the fewest that reach `top_p`, where those are positive."""

    def choose(log_probs: Tensor) -> tuple[Tensor, None]:
        if top_k <= 0 and top_p <= 0:
            return draw.sample(log_probs)
        best, columns = log_probs.topk(min(top_k, log_probs.size(1)) if top_k > 0 else log_probs.size(1))
        if top_p > 0:
            probs = best.softmax(1)
            best = best.masked_fill(probs.cumsum(1) - probs >= top_p, IMPOSSIBLE)
        return columns.gather(1, draw.sample(best)[0][:, None]).squeeze(1), None

    return choose


def independent_search(stepper: Stepper, limits: Tensor, choose: draw.Choose, count: int = 1) -> Candidates:
    """`count` rollouts of each sentence."""
    rows = torch.arange(len(limits), device=limits.device).repeat_interleave(count)
    if count > 1:
        stepper.select(rows)
    with torch.inference_mode():  # It makes each small operation cheaper, but fairseq could not edit its results.
        sentences, log_q = draw.rollout(stepper, rows, limits[rows], choose)
    return Candidates(*(part.unflatten(0, (-1, count)) for part in (sentences.tokens.clone(), sentences.unpack(log_q))))


def beam_search(stepper: Stepper, limits: Tensor, beam: int, window: float | Tensor = UNPRUNED) -> Candidates:
    """The `beam` best sequences by summed score, of at most `limits` (B,) words. One that has ended keeps its place.

    One that falls `window` (a number, or (B, 1)) behind its sentence's best is dropped, and only those that go on are
    computed. Most of a rewrite is a copy with no close rival, so they are few.
    """
    size, device = len(limits), limits.device
    tokens, scores = limits.new_zeros(size, beam, 0), torch.zeros(size, beam, 0, device=device)
    totals = torch.full((size, beam), IMPOSSIBLE, device=device).index_fill_(1, limits.new_zeros(1), 0)
    here, word = torch.arange(size, device=device)[:, None], None
    live = here[:, 0] * beam  # The places in `totals.flatten()` of the stepper's rows.
    while len(live):
        distribution = stepper.step(word)
        log_probs = draw.only_eos(distribution.log_probs, limits[live // beam] <= tokens.size(2) + 1)
        options = min(beam, log_probs.size(1))
        best, columns = log_probs.topk(options)
        staying = torch.where(torch.arange(options, device=device) == 0, 0.0, IMPOSSIBLE)
        gains = staying.repeat(size * beam, 1).index_copy_(0, live, best).view(size, -1)
        words = limits.new_full((size * beam, options), PAD).index_copy_(0, live, distribution.words(columns))
        totals, chosen = (totals.repeat_interleave(options, 1) + gains).topk(beam)
        totals = totals.masked_fill(totals < totals[:, :1] - window, IMPOSSIBLE)
        parents = chosen // options
        tokens = torch.cat([tokens[here, parents], words.view(size, -1).gather(1, chosen)[:, :, None]], 2)
        scores = torch.cat([scores[here, parents], gains.gather(1, chosen)[:, :, None]], 2)
        row_of = limits.new_zeros(size * beam).index_copy_(0, live, torch.arange(len(live), device=device))
        live = ((tokens[:, :, -1] > EOS) & (totals > IMPOSSIBLE / 2)).flatten().nonzero().squeeze(1)
        if len(live):
            stepper.select(row_of[(parents + here * beam).flatten()[live]])
            word = tokens[:, :, -1].flatten()[live]
    scores[:, :, 0].masked_fill_(totals < IMPOSSIBLE / 2, IMPOSSIBLE)
    return Candidates(tokens, scores)
