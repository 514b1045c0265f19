"""Beam search with a pretrained network, steered by which words mark each domain."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import torch

from fairseq_dlsm.models.batching import in_batches, pad_rows
from fairseq_dlsm.models.latent.sentences import EOS, IMPOSSIBLE, PAD, UNK, Sentences
from fairseq_dlsm.models.pretrained_network import PretrainedTransducer
from fairseq_dlsm.models.search import UNPRUNED, Constrained, beam_search
from fairseq_dlsm.models.vocabulary import FIRST_RARE, hide_rare
from fairseq_dlsm.rewriting.options import Search
from fairseq_dlsm.rewriting.seq2seq.parts import Parts
from fairseq_dlsm.rewriting.seq2seq.steering import Biased

WINDOW = 1.0
"""A hypothesis that falls so many nats behind the best is dropped, unless the caller wants many.

At 4 nats the search takes twice as long as a greedy one, and reads no better.
"""

Outputs = list[tuple[list[int], float]]


class Query(NamedTuple):
    ids: list[int]
    domains: tuple[int, int]
    banned: list[int]


class Searcher:
    def __init__(self, network: PretrainedTransducer, parts: Parts) -> None:
        self.network, self.parts = network, parts

    def __call__(self, queries: Sequence[Query], search: Search) -> list[Outputs]:
        """Each query's outputs, best first, with the network's own log-probabilities of them."""
        beam = max(search.beam, search.count)
        sizes = [min(beam, 3 * search.count) * len(query.ids) for query in queries]  # Pruning leaves few of a beam.
        return in_batches(functools.partial(self._search, search, beam), queries, sizes, self.network.rows.device)

    @torch.no_grad()
    def _search(self, search: Search, beam: int, queries: list[Query]) -> list[Outputs]:
        device, directions = self.network.rows.device, [query.domains for query in queries]
        tokens = hide_rare(pad_rows([query.ids for query in queries], device))
        source, target = torch.tensor(directions, device=device).t()
        push = max(0.0, 2 * search.strength - self.parts.paired)  # A student needs none at the usual strength.
        bonus = push * self.parts.steering.bonus(directions)
        for row, query in enumerate(queries):
            bonus[row, [piece for piece in query.banned if UNK < piece < FIRST_RARE]] = IMPOSSIBLE
        memory = self.network.encode(Sentences.of(tokens, source))
        stepper = self.network.start(memory, target, shortlist=True)
        biased = Biased(stepper, bonus.to(device)) if bonus.any() else None
        window = UNPRUNED if search.count > 1 else WINDOW
        limits = (1.3 * (tokens != PAD).sum(1)).long() + 5
        found = beam_search(Constrained(biased or stepper, (tokens == UNK).sum(1)), limits, beam, window)
        totals = found.scores.sum(2)
        totals = torch.where(
            totals > IMPOSSIBLE / 2, totals - (biased.total(found.tokens) if biased else 0), IMPOSSIBLE
        )
        return [
            [(_with_rare(ids, query.ids), s) for ids, s in zip(outputs, scores, strict=True) if s > IMPOSSIBLE / 2]
            for query, outputs, scores in zip(queries, found.tokens.tolist(), totals.tolist(), strict=True)
        ]


def _with_rare(ids: list[int], source: list[int]) -> list[int]:
    """Each UNK stands for the next piece of the source that the tokeniser lacks."""
    rare = (piece for piece in source if piece >= FIRST_RARE)
    return [next(rare, PAD) if piece == UNK else piece for piece in ids if piece > EOS]
