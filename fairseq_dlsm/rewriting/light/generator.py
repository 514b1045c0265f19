"""The generator behind every route: fairseq-generate, fairseq-interactive, `dlsm transfer` and Python."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models import search
from fairseq_dlsm.models.batching import halving
from fairseq_dlsm.models.latent import rollout as draw
from fairseq_dlsm.models.latent.interfaces import Prior, Transducer
from fairseq_dlsm.models.latent.sentences import IMPOSSIBLE, PAD, UNK, Sentences
from fairseq_dlsm.models.vocabulary import Vocabulary, hide_rare
from fairseq_dlsm.rewriting.light.reranking import Request, guided_search

Hypothesis = dict[str, Any]
"""fairseq's record of an output: tokens, score, positional_scores, alignment, attention."""
VERBATIM = "\ue000"
"""A rare word with this private-use character in it is never translated."""


@dataclass(frozen=True)
class Decoding:
    """How to search. Most fields are fairseq's flags of the same name."""

    strength: float = 0.0
    beam: int = 5
    nbest: int = 1
    sampling: bool = False
    sampling_topk: int = -1
    sampling_topp: float = -1
    temperature: float = 1.0
    lenpen: float = 1.0
    max_len_a: float = 1.5
    max_len_b: int = 8
    min_len: int = 1
    print_alignment: bool = False


@dataclass
class Generator:
    network: Transducer
    dictionary: Vocabulary
    decoding: Decoding
    prior: Prior | None = None
    """Needed if the strength is above 0."""
    copy_table: Tensor | None = None
    """(D, D, V), where the domains have different words."""
    translate: Callable[[str, int, int], str] | None = None
    """A rare word's form in another domain, likewise."""
    max_length: int = 1 << 30
    word_rates: Tensor | None = None
    """(D, V) log-frequencies, a second opinion on the domain beside the priors'."""

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def require_prior(self) -> Prior:
        """The prior, which guidance cannot do without."""
        if self.prior is None:
            raise UserError("--strength above 0 needs priors, and the model has none; give --priors, or use 0")
        return self.prior

    def request(self, tokens: Tensor, source: Tensor, target: Tensor) -> Request:
        """Encode `tokens` (B, S), rare words and all, of the `source` domains (B,)."""
        x = Sentences.of(hide_rare(tokens), source)
        copies = x.tokens
        if self.copy_table is not None:
            self.copy_table = self.copy_table.to(tokens.device)
            copies = self.copy_table[source[:, None], target[:, None], copies]
        limits = ((x.lengths - 1) * self.decoding.max_len_a).long() + self.decoding.max_len_b + 1
        limits = limits.clamp(self.decoding.min_len + 1, self.max_length).masked_fill(x.lengths == 1, 1)
        if self.word_rates is not None:
            self.word_rates = self.word_rates.to(tokens.device)
        return Request(x, self.network.encode(x), target, copies, limits, self.decoding.min_len, self.word_rates)

    @torch.no_grad()
    def generate(self, tokens: Tensor, source: Tensor, target: Tensor) -> list[list[Hypothesis]]:
        """The n best rewritings of each sentence, best first."""

        def generate_rows(rows: list[int]) -> list[list[Hypothesis]]:
            return self._generate(tokens[rows], source[rows], target[rows])

        return halving(generate_rows, list(range(len(tokens))))

    def _generate(self, tokens: Tensor, source: Tensor, target: Tensor) -> list[list[Hypothesis]]:
        decoding, request = self.decoding, self.request(tokens, source, target)
        beam = max(decoding.beam, decoding.nbest)
        if decoding.strength and not decoding.sampling:
            found = guided_search(self.network, self.require_prior(), request, decoding.strength, beam)
            return self.hypotheses(tokens, request, found, length_penalty=0)
        return self.hypotheses(tokens, request, self.plain_search(request, beam), decoding.lenpen)

    def plain_search(self, request: Request, beam: int) -> search.Candidates:
        """The paper's decoding, by the network alone."""
        decoding = self.decoding
        stepper = self.network.start(request.memory, request.target, shortlist=not decoding.sampling)
        stepper = search.Constrained(stepper, (request.copies == UNK).sum(1), decoding.min_len, decoding.temperature)
        if decoding.sampling:
            choose = search.truncated_sample(decoding.sampling_topk, decoding.sampling_topp)
            return search.independent_search(stepper, request.limits, choose, decoding.nbest)
        if beam == 1:
            return search.independent_search(stepper, request.limits, draw.greedy)
        return search.beam_search(stepper, request.limits, beam)

    def hypotheses(
        self, tokens: Tensor, request: Request, found: search.Candidates, length_penalty: float
    ) -> list[list[Hypothesis]]:
        """The n best of `found`, with the source's rare words back in place."""
        words, scores = found.tokens.cpu(), found.scores.cpu()
        lengths, sums = (words != PAD).sum(2), scores.sum(2)
        totals = (sums / lengths.clamp(min=1) ** length_penalty).masked_fill(sums < IMPOSSIBLE / 2, -torch.inf)
        order = totals.argsort(dim=1, descending=True, stable=True)[:, : self.decoding.nbest]
        columns = (order, totals, lengths, tokens, request.copies, request.source.domain, request.target)
        results = []
        for row, (best, total, length, source, copy, *domains) in enumerate(
            zip(*(column.tolist() for column in columns), strict=True)
        ):
            hypotheses = []
            for place in (place for place in best if total[place] > -torch.inf):
                output, links = words[row, place, : length[place]], None
                if UNK in copy or self.decoding.print_alignment:
                    links = align([word for word in copy if word != PAD][:-1], output[:-1].tolist())
                    output = self._restore(output, links, source, *domains)
                positional = scores[row, place, : length[place]]
                record = {"tokens": output, "score": total[place], "positional_scores": positional}
                hypotheses.append({**record, "alignment": links, "attention": None})
            results.append(hypotheses)
        return results

    def _restore(self, output: Tensor, links: list[tuple[int, int]], source: list[int], old: int, new: int) -> Tensor:
        words = output.tolist()
        for origin, position in links:
            if words[position] == UNK and source[origin] != UNK:
                word = self.dictionary[source[origin]]
                if self.translate and VERBATIM not in word:
                    word = self.translate(word, old, new)
                words[position] = self.dictionary.open_index(word)
        return torch.tensor(words)


def align(source: list[int], output: list[int]) -> list[tuple[int, int]]:
    """Links (source position, output position) for kept and replaced words. Each UNK gets an UNK of its own."""
    links: dict[int, int] = {}
    for _, start, stop, first, last in difflib.SequenceMatcher(None, source, output, autojunk=False).get_opcodes():
        links.update(zip(range(first, last), range(start, stop), strict=False))
    links = {at: origin for at, origin in links.items() if (output[at] == UNK) == (source[origin] == UNK)}
    origins = [origin for origin, word in enumerate(source) if word == UNK]
    positions = [at for at, word in enumerate(output) if word == UNK]
    if len(origins) != len(positions):  # Some were dropped: their neighbours tell which.
        origins = [origin for origin in origins if origin not in links.values()]
        positions = [at for at in positions if at not in links]
    links.update(zip(positions, origins, strict=False))
    return [(links[at], at) for at in sorted(links)]
