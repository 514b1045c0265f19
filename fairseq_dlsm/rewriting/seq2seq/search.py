"""Beam search with a pretrained network, steered by which words mark each domain, and the scoring of given outputs."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch

from fairseq_dlsm.models.batching import in_batches, pad_rows
from fairseq_dlsm.models.latent.sentences import EOS, IMPOSSIBLE, PAD, UNK, Sentences
from fairseq_dlsm.models.pretrained_network import PretrainedTransducer
from fairseq_dlsm.models.search import UNPRUNED, Constrained, beam_search
from fairseq_dlsm.models.sharing import Shared, forced_scores
from fairseq_dlsm.models.vocabulary import FIRST_RARE, hide_rare
from fairseq_dlsm.rewriting.options import Search
from fairseq_dlsm.rewriting.seq2seq.parts import Parts
from fairseq_dlsm.rewriting.seq2seq.steering import PULL, Biased

WINDOW = 4.0
"""A hypothesis that falls so many nats behind the best is dropped, unless the caller wants many."""
NARROWING = 3
"""A query that is not faithful gets a beam so many times narrower, since its lesser outputs hardly ever win."""

Outputs = list[tuple[list[int], float]]


class Query(NamedTuple):
    """One way to ask for rewrites."""

    ids: list[int]
    domains: tuple[int, int]
    banned: list[int]
    pull: float = PULL
    faithful: bool = True
    """Whether it holds all that the sentence says."""
    wide: bool = False
    """Whether it gets the full beam even if it does not."""


class Searcher:
    def __init__(self, network: PretrainedTransducer, parts: Parts) -> None:
        self.network, self.parts = network, parts

    def __call__(self, queries: Sequence[Query], search: Search) -> list[Outputs]:
        """Each query's outputs, best first, with the network's own log-probabilities of them."""
        wide = max(search.beam, search.count)
        narrow = wide if search.count > 1 else math.ceil(wide / NARROWING)
        beams = [wide if query.faithful or query.wide else narrow for query in queries]
        answers = {
            beam: iter(self._in_batches(search, beam, [q for q, b in zip(queries, beams, strict=True) if b == beam]))
            for beam in set(beams)
        }
        return [next(answers[beam]) for beam in beams]

    def _in_batches(self, search: Search, beam: int, queries: list[Query]) -> list[Outputs]:
        sizes = [min(beam, 3 * search.count) * len(query.ids) for query in queries]  # Pruning leaves few of a beam.
        return in_batches(functools.partial(self._search, search, beam), queries, sizes, self.network.rows.device)

    def log_q(self, rows: Sequence[tuple[Query, list[int]]]) -> list[float]:
        """The network's own log-probability of each output, given its query."""
        return in_batches(self._log_q, rows, [len(query.ids) for query, _ in rows], self.network.rows.device)

    @torch.no_grad()
    def _log_q(self, rows: list[tuple[Query, list[int]]]) -> list[float]:
        queries, outputs = zip(*rows, strict=True)
        new = [{piece for piece in ids if piece >= self.network.head} - {*query.ids} for query, ids in rows]
        tokens = hide_rare(pad_rows(outputs, self.network.rows.device))
        return forced_scores(self._start(queries, new), tokens).tolist()

    def _start(self, queries: Sequence[Query], new: Sequence[Iterable[int]]) -> Shared:
        """A row for each query, which can write its `new` pieces beside the shortlist and its own."""
        device = self.network.rows.device
        keys = [(tuple(q.ids), q.domains, tuple(sorted(pieces))) for q, pieces in zip(queries, new, strict=True)]
        distinct = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        source, target = torch.tensor([domains for _, domains, _ in distinct], device=device).t()
        memory = self.network.encode(Sentences.of(hide_rare(pad_rows([key[0] for key in distinct], device)), source))
        memory["words"] = hide_rare(pad_rows([ids + pieces for ids, _, pieces in distinct], device))
        owners = torch.tensor([distinct[key] for key in keys], device=device)
        return Shared(self.network.start(memory, target, shortlist=True), owners)

    @torch.no_grad()
    def _search(self, search: Search, beam: int, queries: list[Query]) -> list[Outputs]:
        device = self.network.rows.device
        tokens = hide_rare(pad_rows([query.ids for query in queries], device))
        bonus = 2 * search.strength * self.parts.steering.bonus([q.domains for q in queries], [q.pull for q in queries])
        for row, query in enumerate(queries):
            bonus[row, [piece for piece in query.banned if UNK < piece < FIRST_RARE]] = IMPOSSIBLE
        stepper = Biased(self._start(queries, [()] * len(queries)), bonus.to(device))
        window = UNPRUNED if search.count > 1 else WINDOW
        limits = (1.3 * (tokens != PAD).sum(1)).long() + 5
        found = beam_search(Constrained(stepper, (tokens == UNK).sum(1)), limits, beam, window)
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
