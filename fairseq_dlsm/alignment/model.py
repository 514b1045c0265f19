"""The parameters of an aligner, and what can be computed from them for a batch."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fairseq_dlsm.alignment import decoding, inference, sizing
from fairseq_dlsm.alignment.bitext import Batch, Bitext
from fairseq_dlsm.alignment.emissions import Emissions, entries, new_emissions
from fairseq_dlsm.alignment.evidence import Evidence
from fairseq_dlsm.alignment.features import GRADIENT_UNIT, initial_weights, potentials
from fairseq_dlsm.alignment.network import DEFAULTS, LinkNetwork, count_pauses
from fairseq_dlsm.alignment.pair_index import cooccurrences, scatter
from fairseq_dlsm.alignment.settings import METHODS, THRESHOLD, Decoding, Settings
from fairseq_dlsm.alignment.words import STEM, Spellings, Stems, has_other_letters
from fairseq_dlsm.alignment.workers import Workers


class Gradient(NamedTuple):
    """For a batch: the gradient `(2, SIZE)`, and the log-likelihood of both directions less that under frequency."""

    weights: np.ndarray
    gain: float


class Decoded(NamedTuple):
    """The results of `decoding.decode`."""

    starts: np.ndarray
    links: np.ndarray
    gains: np.ndarray


@dataclass
class Model:
    """Both directions of a CRF autoencoder. In its methods, `words` is what `word_tables` gave for a vocabulary."""

    stems: tuple[Stems, Stems]
    emissions: Emissions
    feature_weights: np.ndarray
    agreement: bool
    network: LinkNetwork
    threshold: float = THRESHOLD
    """For links, unless the caller names one."""
    romanize: bool = False
    """Spellings are compared by their sound, in Latin letters."""
    evidence: Evidence | None = None

    @classmethod
    def untrained(cls, bitext: Bitext, settings: Settings, workers: Workers) -> tuple["Model", np.ndarray]:
        """A model with room for every pair of stems that meet in `bitext`, and the word tables of that."""
        romanize = has_other_letters(bitext.words)
        spellings, size = Spellings(bitext.words, romanize), int(bitext.counts.sum()) // 2
        length = sizing.stem_length(spellings, bitext.counts) if settings.stem_length is None else settings.stem_length
        source, target = (Stems.count(spellings, counts, length) for counts in bitext.counts)
        words = np.stack([source.table(spellings), target.table(spellings)])
        slots = scatter(cooccurrences(bitext.chunks(), words, (len(source) + 1, len(target) + 1), workers), workers)[0]
        emissions = new_emissions(
            slots, (source.frequencies, target.frequencies), settings.smoothing or sizing.smoothing(size)
        )
        evidence = Evidence(settings.encoder_name, settings.encoder_layer) if settings.encoder_name else None
        pauses = count_pauses(bitext.chunks(), words, emissions.totals.shape[1])
        stems, weights = (source, target), initial_weights(evidence is not None)
        network = LinkNetwork(stems, np.load(DEFAULTS), pauses)
        return cls(stems, emissions, weights, settings.agreement, network, THRESHOLD, romanize, evidence), words

    def word_tables(self, vocabulary: list[str]) -> np.ndarray:
        """`(2, len(vocabulary), columns)`: each word as a source word and as a target word."""
        spellings = Spellings(vocabulary, self.romanize)
        return np.stack([stems.table(spellings) for stems in self.stems])

    def gradient(self, batch: Batch, words: np.ndarray, workers: Workers, agreement: bool) -> Gradient:
        """The gradient with respect to the feature weights. It is that of the likelihood only without `agreement`."""
        longest_first = np.argsort(batch.starts[:-1:2] - batch.starts[2::2])
        gains, factors = np.zeros(batch.size), potentials(self.feature_weights)
        arguments = batch, longest_first, words, self.emissions, factors, agreement, gains
        parts = workers.share(inference.gradient, *arguments, most=batch.size)
        return Gradient(sum(parts[1:], parts[0]) * GRADIENT_UNIT, float(gains.sum()))

    def decode(self, batch: Batch, words: np.ndarray, how: Decoding, with_gains: bool) -> Decoded:
        """The links of a batch, on the calling thread."""
        threshold = self.threshold if how.threshold is None else how.threshold
        network = self.network.weights, self.network.traits, self.network.offsets(batch, words)
        choice = self.agreement, network, METHODS.index(how.links), float(threshold), with_gains
        return Decoded(*decoding.decode(batch, words, self.emissions, potentials(self.feature_weights), *choice))

    def frequency_log_likelihood(self, batch: Batch, words: np.ndarray) -> float:
        """The log-likelihood of both sides under word frequency alone. Adding the gain gives the model's."""
        sides = batch.sides
        return -float(np.log(self.emissions.rarities[sides, words[sides, batch.words, STEM]], dtype=np.float64).sum())

    def emission_row(self, stem: str, reverse: bool = False) -> dict[str, float]:
        """`theta(. | stem)` over all stems of the other language."""
        direction, alpha = int(reverse), self.emissions.smoothing
        given, other = self.stems[direction], self.stems[1 - direction]
        number = given.numbers.get(stem, len(given))
        *pairs, counts = entries(self.emissions)
        chosen = pairs[direction] == number
        row = alpha * other.frequencies[:-1]
        row[pairs[1 - direction][chosen]] += counts[chosen, direction]
        row /= self.emissions.totals[direction, number] + alpha
        return dict(zip(other.names, row.tolist(), strict=True))
