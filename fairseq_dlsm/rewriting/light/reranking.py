"""Guided search at several strengths, then a choice among the candidates by the model's own posterior."""

from typing import NamedTuple

import torch
from torch import Tensor

from fairseq_dlsm.models.latent.interfaces import Memory, Prior, Transducer, select_rows, word_scores
from fairseq_dlsm.models.latent.sentences import IMPOSSIBLE, PAD, UNK, Sentences
from fairseq_dlsm.models.search import Candidates, Constrained, beam_search
from fairseq_dlsm.rewriting.light.content import Faithful, Unabridged, compare, said_again
from fairseq_dlsm.rewriting.light.guidance import Guidance, Guided, read
from fairseq_dlsm.rewriting.weights import LIGHT_WEIGHTS, NETWORK, Weights


class Request(NamedTuple):
    """A batch to transfer."""

    source: Sentences
    memory: Memory
    target: Tensor
    """(B,) the domain to write in."""
    copies: Tensor
    """(B, S) the source, copied word for word into the target domain."""
    limits: Tensor
    """(B,) the longest output, with EOS."""
    min_length: int
    word_rates: Tensor | None = None
    """(D, V) the log-frequency of each word in each domain."""


class Features(NamedTuple):
    """What reranking knows about each candidate y for x."""

    posterior: Tensor
    """log q(y | x)."""
    channel: Tensor
    """log p(x | y)."""
    fluency: Tensor
    """log prior_to(y), plus for each word what a word of the source costs on average."""
    style: Tensor
    """The evidence R(y), as in `guidance.py`. Saying a word again adds nothing to it."""
    edits: Tensor
    lost: Tensor
    repeats: Tensor

    def score(self, strength: float) -> Tensor:
        """The log-linear score, as a `Chooser` with the checks off ranks by it."""
        weights, rows = Weights(LIGHT_WEIGHTS), torch.stack(list(self), 1).tolist()
        named = (dict(zip((NETWORK, *self._fields[1:]), row, strict=True)) for row in rows)
        return self.posterior.new_tensor([weights(scores, strength) for scores in named])


def guided_search(model: Transducer, prior: Prior, request: Request, strength: float, beam: int) -> Candidates:
    """Distinct candidates. The word scores are log q, shifted evenly so that they sum to the reranker's score."""
    tokens, word_bonus = propose(model, prior, request, Guidance.at(strength), beam)
    features, log_q, places = describe(model, prior, request, tokens, word_bonus)
    real = tokens.flatten(0, 1)[places] != PAD
    log_q = log_q + real * ((features.score(strength) - features.posterior) / real.sum(1))[:, None]
    scores = torch.full_like(tokens, IMPOSSIBLE, dtype=torch.float32).flatten(0, 1).index_copy(0, places, log_q)
    return Candidates(tokens, scores.view_as(tokens))


def propose(model: Transducer, prior: Prior, request: Request, guidance: Guidance, beam: int) -> tuple[Tensor, Tensor]:
    """Candidates (B, K, T), all PAD where one is missing, and the mean cost of a source word (B,).

    They are the source itself, so that a sentence that no edit improves is kept, and the outputs of plain and guided
    beam search.
    """

    def start() -> Unabridged:
        stepper = model.start(request.memory, request.target, shortlist=True)
        return Unabridged(Constrained(stepper, (request.copies == UNK).sum(1), request.min_length), shortest)

    source, guidance, word_bonus = request.source, guidance.for_search(), word_cost(prior, request.source)
    shortest = torch.minimum((guidance.kept * (source.lengths - 1)).ceil().long(), request.limits) - 1
    evidence = read(prior, Sentences.of(request.copies, request.target), source.domain, request.word_rates).evidence
    rows = torch.arange(len(evidence), device=evidence.device).repeat_interleave(len(guidance.ladder))
    faithful = Faithful(start(), request.copies, guidance.edit)
    faithful.select(rows)
    settings = {
        "ahead": evidence.flip(1).cumsum(1).flip(1)[rows],
        "word_bonus": word_bonus[rows],
        "style": guidance.style * evidence.new_tensor(guidance.ladder).repeat(len(evidence)),
    }
    if request.word_rates is not None:
        settings["counted"] = request.word_rates[request.target[rows]] - request.word_rates[source.domain[rows]]
    guided = Guided(faithful, (prior.start(request.target[rows]), prior.start(source.domain[rows])), guidance, settings)
    searches = beam_search(start(), request.limits, beam), beam_search(guided, request.limits[rows], beam)
    return with_source(request, *searches), word_bonus


def with_source(request: Request, *searches: Candidates) -> Tensor:
    """(B, K, T) the source, if its length is allowed, and then what the searches found."""
    lengths = request.source.lengths
    allowed = (lengths <= request.limits) & (lengths > request.min_length)
    parts = [request.copies.masked_fill(~allowed[:, None], PAD)[:, None]]
    for found in searches:
        tokens = found.tokens.masked_fill(found.scores.sum(2, keepdim=True) < IMPOSSIBLE / 2, PAD)
        parts.append(tokens.view(len(lengths), -1, tokens.size(2)))
    width = max(part.size(2) for part in parts)
    return torch.cat([torch.nn.functional.pad(x, (0, width - x.size(2)), value=PAD) for x in parts], 1)


def word_cost(prior: Prior, source: Sentences) -> Tensor:
    """(B,) what a word of each sentence costs on average under its own prior."""
    return -word_scores(prior, source).sum(1) / source.lengths


def distinct(tokens: Tensor) -> Tensor:
    """The places in `tokens.flatten(0, 1)` of each sentence's distinct candidates."""
    places = []
    for row, candidates in enumerate(tokens.tolist()):
        firsts = {tuple(words): place for place, words in reversed(list(enumerate(candidates))) if words[0] != PAD}
        places += [row * len(candidates) + place for place in sorted(firsts.values())]
    return tokens.new_tensor(places)


def describe(
    model: Transducer, prior: Prior, request: Request, tokens: Tensor, word_bonus: Tensor
) -> tuple[Features, Tensor, Tensor]:
    """The features (M,) and log q (M, T) of the M distinct candidates, and their places in `tokens.flatten(0, 1)`."""
    y, rows, places = distinct_outputs(request, tokens)
    log_q = y.unpack(model.log_likelihood(select_rows(request.memory, rows), y))
    return measure(model, prior, request, y, rows, log_q.sum(1), word_bonus), log_q, places


def distinct_outputs(request: Request, tokens: Tensor) -> tuple[Sentences, Tensor, Tensor]:
    """The M distinct candidates of `tokens` (B, K, T), their rows (M,), and their places in `tokens.flatten(0, 1)`."""
    places = distinct(tokens)
    rows = places // tokens.size(1)
    return Sentences.of(tokens.flatten(0, 1)[places], request.target[rows]), rows, places


def measure(
    model: Transducer, prior: Prior, request: Request, y: Sentences, rows: Tensor, log_q: Tensor, word_bonus: Tensor
) -> Features:
    """The features (M,) of the outputs `y` for these `rows` (M,) of the request, given their `log_q` (M,)."""
    pairs = zip(request.copies[rows].tolist(), y.tokens.tolist(), strict=True)
    counts = [compare(*([word for word in words if word != PAD] for words in pair)) for pair in pairs]
    x = Sentences.of(request.source.tokens[rows], request.source.domain[rows])
    channel = x.unpack(model.log_likelihood(model.encode(y), x)).sum(1)
    reading = read(prior, y, x.domain, request.word_rates)
    fluency = reading.own.sum(1) + word_bonus[rows] * y.lengths
    echoes = said_again(request.copies[rows], y.tokens) & (reading.evidence > 0)
    evidence = reading.evidence.masked_fill(echoes, 0).sum(1)
    return Features(log_q, channel, fluency, evidence, *log_q.new_tensor(counts).t())
