"""A search for small edits. It can only make those that the checks allow, so no time goes to outputs they refuse."""

from typing import NamedTuple

import torch
from torch import Tensor

from fairseq_dlsm.models.latent.interfaces import Distribution, Stepper, select_rows
from fairseq_dlsm.models.latent.sentences import IMPOSSIBLE, PAD, UNK
from fairseq_dlsm.models.search import UNPRUNED, Candidates, Constrained, beam_search
from fairseq_dlsm.rewriting.light.generator import Generator
from fairseq_dlsm.rewriting.light.recalling import Recall
from fairseq_dlsm.rewriting.light.reranking import Request

FLUENCY = 0.3
"""The weight of the target's prior beside the network, from strength 0.5 on. More fills the beam with stock phrases."""
PUSH = 2.0
"""What each nat costs by which a written word leans towards the source's domain, at strength 0.5."""
MOST_LEAN = 3.0
WINDOW = 5.0
"""A hypothesis that falls so many nats behind the best is dropped, unless the caller wants many."""


class Anchors(NamedTuple):
    """What each sentence of a batch may become."""

    fixed: Tensor
    """(B, S) the source words that must be written, in their order. EOS is one."""
    addable: Tensor
    """(B, V) the words that may be written in the place of others."""
    insertable: Tensor
    """(B, V) those that may be written between two fixed words that are neighbours."""


class Anchored:
    """A stepper that writes every fixed word in turn, and between two at most one word more than the source has."""

    def __init__(self, stepper: Stepper, source: Tensor, anchors: Anchors) -> None:
        self.stepper, self.positions = stepper, torch.arange(source.size(1), device=source.device)
        nothing = torch.zeros_like(anchors.addable)
        self.new_words = torch.stack([nothing, anchors.insertable, anchors.addable], 1)
        self.state = {
            "source": source,
            "fixed": anchors.fixed,
            "sentence": torch.arange(len(source), device=source.device),
            "passed": torch.full_like(source[:, :1], -1),  # The position of the last fixed word written,
            "written": torch.zeros_like(source[:, :1]),  # and the number of words since.
        }

    def _next(self) -> Tensor:
        return (self.state["fixed"] & (self.positions > self.state["passed"])).byte().argmax(1, keepdim=True)

    def step(self, word: Tensor | None, soft: Tensor | None = None) -> Distribution:
        state, upcoming = self.state, self._next()
        if word is not None:
            reached = state["source"].gather(1, upcoming) == word[:, None]
            state["passed"] = torch.where(reached, upcoming, state["passed"])
            state["written"] = (state["written"] + 1).masked_fill(reached, 0)
            upcoming = self._next()
        scores, extra = self.stepper.step(word)
        gap = upcoming - state["passed"] - 1
        has_room = state["written"] <= gap
        first = torch.where(has_room, state["passed"] + 1, upcoming)
        near = state["source"].masked_fill((self.positions < first) | (self.positions > upcoming), PAD)
        head = scores.size(1) - (0 if extra is None else extra.size(1))
        allowed = self.new_words[:, :, :head][state["sentence"], (has_room * (1 + (gap > 0)))[:, 0]]
        allowed.scatter_(1, near.masked_fill(near >= head, PAD), True)[:, PAD] = False
        if extra is not None:
            allowed = torch.cat([allowed, (extra[:, :, None] == near[:, None]).any(2) & (extra != PAD)], 1)
        return Distribution(scores.masked_fill_(~allowed, IMPOSSIBLE), extra)

    def select(self, rows: Tensor) -> None:
        self.stepper.select(rows)
        self.state = select_rows(self.state, rows)


class Steered:
    """A stepper that adds a prior's opinion and a fixed bonus for each word.

    Both are paid word by word. A reward for reaching a margin, as in `guidance.py`, would go to whichever hypothesis
    edits first, and a narrow search would lose the one that waits for the right word.
    """

    def __init__(self, stepper: Stepper, prior: Stepper, weight: float, bonus: Tensor) -> None:
        """`bonus` is (B, V)."""
        self.stepper, self.prior, self.weight, self.bonus = stepper, prior, weight, bonus
        self.sentence = torch.arange(len(bonus), device=bonus.device)

    def step(self, word: Tensor | None, soft: Tensor | None = None) -> Distribution:
        q = self.stepper.step(word)
        added = self.bonus[self.sentence].add_(self.prior.step(word).log_probs, alpha=self.weight)
        return Distribution(q.log_probs + q.columns_of(added), q.extra)

    def select(self, rows: Tensor) -> None:
        self.stepper.select(rows)
        self.prior.select(rows)
        self.sentence = self.sentence[rows]


def search_edits(
    generator: Generator, recall: Recall, request: Request, anchors: Anchors, strength: float, beam: int, wide: Tensor
) -> Candidates:
    """Up to `beam` outputs that keep to the `anchors`. At strength 0 their scores are log q, and no prior is needed.

    The search of the sentences that are `wide` (B,) is not pruned.
    """
    stepper: Stepper = generator.network.start(request.memory, request.target, shortlist=True)
    stepper = Constrained(stepper, (request.copies == UNK).sum(1), request.min_length)
    if strength:
        assert request.word_rates is not None
        prior, weight = generator.require_prior(), FLUENCY * min(1.0, 2 * strength)
        lean = request.word_rates[request.target] - request.word_rates[request.source.domain]
        style = PUSH * (lean + 0.5).clamp(-MOST_LEAN, 0)
        bonus = 2 * strength * style + weight * recall.word_cost(prior, request.source)[:, None]
        stepper = Steered(stepper, prior.start(request.target), weight, bonus)
    window = torch.where(wide, UNPRUNED, WINDOW)[:, None]
    return beam_search(Anchored(stepper, request.copies, anchors), request.limits, beam, window)
