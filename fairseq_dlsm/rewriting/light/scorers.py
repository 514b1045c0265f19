"""The scorers that a model's own network and priors provide."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from fairseq_dlsm.models.batching import in_batches, pad_rows
from fairseq_dlsm.models.latent.interfaces import word_scores
from fairseq_dlsm.models.latent.sentences import EOS, PAD, Sentences
from fairseq_dlsm.rewriting.light.generator import Generator
from fairseq_dlsm.rewriting.light.recalling import Recall
from fairseq_dlsm.rewriting.light.reranking import Features, distinct_outputs, measure
from fairseq_dlsm.rewriting.proposing import Words
from fairseq_dlsm.rewriting.scoring import Choice
from fairseq_dlsm.text.codec import Codec

NAMES = (*Features._fields, "certainty")
"""The reranker's features, and the mean of log q over an output's words."""


class Reader:
    """Reads candidates with the network and the priors, once for all the scorers."""

    def __init__(self, generator: Generator, codec: Codec) -> None:
        self.generator, self.codec, self.recall = generator, codec, Recall()
        self._choices: Sequence[Choice] = ()
        self._features: list[list[list[float]]] = []

    def features(self, choices: Sequence[Choice]) -> list[list[list[float]]]:
        """For each candidate of each choice, a number for each of `NAMES`."""
        if choices is not self._choices:
            sizes = [len(choice.candidates) * (len(choice.words) + 1) for choice in choices]
            self._features = in_batches(self._describe, choices, sizes, self.generator.device)
            self._choices = choices
        return self._features

    def likeliest(self, sentences: Sequence[Words], domains: Sequence[int]) -> list[int]:
        """Which of `domains` each sentence is in, by the priors."""

        @torch.no_grad()
        def judge(batch: list[Words]) -> list[int]:
            tokens = pad_rows([self._ids(words) for words in batch], self.generator.device)
            readings = (Sentences.of(tokens, tokens.new_full((len(tokens),), domain)) for domain in domains)
            scores = torch.stack([word_scores(self.generator.require_prior(), x).sum(1) for x in readings])
            return [domains[best] for best in scores.argmax(0).tolist()]

        return in_batches(judge, sentences, [len(words) + 1 for words in sentences], self.generator.device)

    def _ids(self, words: Words) -> list[int]:
        return [*map(self.generator.dictionary.known_index, self.codec.tokenize(words)), EOS]

    @torch.no_grad()
    def _describe(self, choices: list[Choice]) -> list[list[list[float]]]:
        generator, prior = self.generator, self.generator.require_prior()
        tokens = pad_rows([self._ids(choice.words) for choice in choices], generator.device)
        request = generator.request(tokens, *tokens.new_tensor([(c.source, c.target) for c in choices]).t())
        ids = [[tuple(self._ids(words)) for words in choice.candidates] for choice in choices]
        different = [list(dict.fromkeys(rows)) for rows in ids]  # Two may differ in their rare words alone.
        most = max(map(len, different))
        rows = [row for found in different for row in [*found, *[(PAD,)] * (most - len(found))]]
        outputs = pad_rows(rows, generator.device).unflatten(0, (-1, most))
        y, owners, places = distinct_outputs(request, outputs)
        log_q = self.recall.log_q(generator.network, request, y, owners)
        costs = self.recall.word_cost(prior, request.source)
        features = measure(generator.network, prior, request, y, owners, log_q, costs)
        certainty = log_q / y.lengths
        table = dict(zip(places.tolist(), torch.stack([*features, certainty], 1).tolist(), strict=True))
        return [[table[at * most + different[at].index(row)] for row in found] for at, found in enumerate(ids)]


@dataclass(frozen=True)
class NetworkScorer:
    """One of `NAMES`."""

    name: str
    reader: Reader

    def __call__(self, choices: Sequence[Choice]) -> list[list[float]]:
        return [[row[NAMES.index(self.name)] for row in rows] for rows in self.reader.features(choices)]
