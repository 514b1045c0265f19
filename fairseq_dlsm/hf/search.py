"""Beam search with a pretrained network, steered by which words mark each domain, and the scoring of given outputs."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import torch

from fairseq_dlsm.backbones.batching import by_length
from fairseq_dlsm.data.vocabulary import FIRST_RARE, hide_rare
from fairseq_dlsm.generation.batching import in_batches, pad_rows
from fairseq_dlsm.generation.search import Constrained, pruned_search
from fairseq_dlsm.hf.network import PretrainedTransducer
from fairseq_dlsm.hf.parts import Parts
from fairseq_dlsm.hf.steering import PULL, Biased
from fairseq_dlsm.latent.interfaces import select_rows
from fairseq_dlsm.latent.sentences import EOS, IMPOSSIBLE, PAD, UNK, Sentences
from fairseq_dlsm.rewriting.options import Search

WINDOW = 4.0
"""A hypothesis that falls so many nats behind the best is dropped, unless the caller wants many."""


class Query(NamedTuple):
    """One way to ask for rewrites."""

    ids: list[int]
    domains: tuple[int, int]
    banned: list[int]
    pull: float = PULL


class Searcher:
    def __init__(self, network: PretrainedTransducer, parts: Parts) -> None:
        self.network, self.parts = network, parts

    def __call__(self, queries: Sequence[Query], search: Search) -> list[list[tuple[list[int], float]]]:
        """Each query's outputs, best first, with the network's own log-probabilities of them."""
        beam = max(search.beam, search.count)
        sizes = [min(beam, 3 * search.count) * len(query.ids) for query in queries]  # Pruning leaves few of a beam.
        return in_batches(functools.partial(self._search, search, beam), queries, sizes, self.network.rows.device)

    @torch.no_grad()
    def log_q(self, rows: Sequence[tuple[Query, list[int]]]) -> list[float]:
        """The network's own log-probability of each output, given its query."""
        device, scores = self.network.rows.device, torch.zeros(len(rows))
        for places in by_length([len(query.ids) for query, _ in rows]):
            keys = [(tuple(rows[place][0].ids), rows[place][0].domains) for place in places]
            distinct = {key: number for number, key in enumerate(dict.fromkeys(keys))}
            source, target = torch.tensor([domains for _, domains in distinct], device=device).t()
            memory = self.network.encode(
                Sentences.of(hide_rare(pad_rows([ids for ids, _ in distinct], device)), source)
            )
            owners = torch.tensor([distinct[key] for key in keys], device=device)
            y = Sentences.of(hide_rare(pad_rows([rows[place][1] for place in places], device)), target[owners])
            scores[places] = y.unpack(self.network.log_likelihood(select_rows(memory, owners), y)).sum(1).cpu()
        return scores.tolist()

    @torch.no_grad()
    def _search(self, search: Search, beam: int, queries: list[Query]) -> list[list[tuple[list[int], float]]]:
        device = self.network.rows.device
        tokens = hide_rare(pad_rows([query.ids for query in queries], device))
        source, target = torch.tensor([query.domains for query in queries], device=device).t()
        x = Sentences.of(tokens, source)
        bonus = 2 * search.strength * self.parts.steering.bonus([q.domains for q in queries], [q.pull for q in queries])
        for row, query in enumerate(queries):
            bonus[row, [piece for piece in query.banned if UNK < piece < FIRST_RARE]] = IMPOSSIBLE
        stepper = Biased(self.network.start(self.network.encode(x), target, shortlist=True), bonus.to(device))
        window = -IMPOSSIBLE / 4 if search.count > 1 else WINDOW
        limits = (1.3 * x.lengths).long() + 5
        found = pruned_search(Constrained(stepper, (tokens == UNK).sum(1)), limits, beam, window)
        totals = torch.where(
            found.scores.sum(2) > IMPOSSIBLE / 2, found.scores.sum(2) - stepper.total(found.tokens), IMPOSSIBLE
        )
        return [
            [(_with_rare(ids, query.ids), s) for ids, s in zip(outputs, scores, strict=True) if s > IMPOSSIBLE / 2]
            for query, outputs, scores in zip(queries, found.tokens.tolist(), totals.tolist(), strict=True)
        ]


def _with_rare(ids: list[int], source: list[int]) -> list[int]:
    """Each UNK stands for the next piece of the source that the tokeniser lacks."""
    rare = (piece for piece in source if piece >= FIRST_RARE)
    return [next(rare, PAD) if piece == UNK else piece for piece in ids if piece > EOS]
