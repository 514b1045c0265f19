"""Block-coordinate descent: the feature weights and the emissions take turns."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from fairseq_dlsm.alignment import inference
from fairseq_dlsm.alignment.bitext import CHUNK_PAIRS, Batch, Bitext
from fairseq_dlsm.alignment.emissions import entries, log_prior, maximise
from fairseq_dlsm.alignment.features import potentials
from fairseq_dlsm.alignment.gold import annotated, with_gold
from fairseq_dlsm.alignment.links import Links
from fairseq_dlsm.alignment.model import Model
from fairseq_dlsm.alignment.optimizers import StochasticAscent, run_lbfgs
from fairseq_dlsm.alignment.pair_index import EMPTY, find
from fairseq_dlsm.alignment.settings import Decoding, Settings
from fairseq_dlsm.alignment.workers import Workers
from fairseq_dlsm.errors import UserError

_WEIGHT_ORDER, _ONLINE_ORDER, _READ_ORDER, _GOLD_ORDER = range(4)


class Trainer:
    """Trains a new model on a bitext, and on the `gold` links of its first pairs.

    Attributes:
        advance: called with the number of pairs after each batch.
        rank, ranks, add_up: among several processes, each counts every `ranks`-th pair from `rank` on, and `add_up`
            sums an array over all of them in place.
    """

    def __init__(
        self, bitext: Bitext, settings: Settings, workers: Workers, gold: Sequence[Links] | None = None
    ) -> None:
        if not bitext.usable:
            raise UserError("there is nothing to train on; give at least one pair with words on both sides")
        self.bitext, self.settings, self.workers = bitext, settings, workers
        self.gold, self._annotated = gold or (), None if gold is None else annotated(bitext, gold)
        self.model, self.words = Model.untrained(bitext, settings, workers)
        self.advance: Callable[[int], Any] = lambda pairs: None
        self.rank, self.ranks = 0, 1
        self.add_up: Callable[[np.ndarray], Any] = lambda tallies: None
        self._ascent = StochasticAscent(self.model, self.words, settings, workers)
        self._tallies = np.zeros(self.model.emissions.counts.size, np.int64)
        self._running = np.zeros_like(self.model.emissions.counts) if settings.em == "online" else None
        self._epochs = self._online_steps = 0
        self._read: Batch | None = None

    @property
    def workload(self) -> int:
        """About how many pairs `run` reports to `advance`."""
        settings, size = self.settings, self.bitext.size
        epoch = min(settings.weight_pairs or size, size)
        epoch *= settings.lbfgs_iterations + 1 if settings.optimizer == "lbfgs" else 1
        return (settings.model1_passes + settings.rounds * settings.em_passes) * size + (settings.rounds + 1) * epoch

    @property
    def online_state(self) -> tuple[int, np.ndarray]:
        """The steps and the running sums of online EM, which a checkpoint needs beside the model."""
        assert self._running is not None
        return self._online_steps, self._running

    @online_state.setter
    def online_state(self, state: tuple[int, np.ndarray]) -> None:
        self._online_steps, self._running = state[0], state[1].copy()

    def run(self) -> Model:
        """The whole schedule. It ends on the weights, so that those suit the final emissions."""
        self.read_sample()
        self.start_emissions()
        self.update_weights()
        for _ in range(self.settings.rounds):
            self.update_emissions()
            self.update_weights()
        self.tune_network()
        return self.model

    def tune_network(self) -> None:
        """Fit the link network and the threshold to the gold links, if there are any, from their defaults."""
        if self._annotated is not None:
            from fairseq_dlsm.alignment.tuning import tune

            tune(self.model, self._annotated, self.gold, self.words, self.bitext.words)

    def continue_from(self, saved: Model) -> None:
        """Take over the parameters of a model that was trained on the same bitext, with the same settings."""
        model = self.model
        sources, targets, counts = entries(saved.emissions)
        same = [stems.names for stems in saved.stems] == [stems.names for stems in model.stems]
        same &= (saved.agreement, saved.feature_weights.shape) == (model.agreement, model.feature_weights.shape)
        same &= self.settings.smoothing in (None, saved.emissions.smoothing)
        if not same or EMPTY in (slots := find(model.emissions.slots, sources, targets)):
            raise UserError("the checkpoint comes from other text or model flags; use those, or a new --save-dir")
        model.emissions = model.emissions._replace(smoothing=saved.emissions.smoothing)
        model.threshold, model.romanize = saved.threshold, saved.romanize
        model.network.weights, model.network.word_weights = saved.network.weights, saved.network.word_weights
        self.words[:] = model.word_tables(self.bitext.words)
        model.emissions.counts[slots] = counts
        model.emissions.totals[:] = saved.emissions.totals
        model.feature_weights[:] = saved.feature_weights

    def read_sample(self, advance: Callable[[int], Any] = int) -> None:
        """Have the encoder, if there is one, read the corpus, or a sample of it and the pairs with gold links."""
        if (evidence := self.model.evidence) is None or self._read is not None:
            return
        seed, most = (self.settings.seed, _READ_ORDER), self.settings.encoder_pairs
        self._read = Batch.join(list(self.bitext.shuffled(CHUNK_PAIRS, seed, most)))
        evidence.read(self._read, self.bitext.words, advance)
        if self._annotated is not None:
            evidence.read(self._annotated, self.bitext.words)

    def informed(self, batch: Batch) -> Batch:
        """The batch with its gold links and the encoder's evidence."""
        evidence, batch = self.model.evidence, with_gold(batch, self.gold)
        return batch if evidence is None else evidence.attach(batch, self.bitext.words)

    def start_emissions(self) -> None:
        """The passes of IBM Model 1, and then one in which an encoder has its say."""
        for _ in range(self.settings.model1_passes):
            self._expect(self.bitext.chunks(), inference.count_model1)
            self._maximise()
        if self.model.evidence:
            self._expect(self.bitext.chunks(), inference.count, potentials(self.model.feature_weights))
            self._maximise()

    def update_emissions(self) -> None:
        """One round's passes of batch or online EM."""
        factors = potentials(self.model.feature_weights)
        for _ in range(self.settings.em_passes):
            if self.settings.em == "batch":
                self._expect(self.bitext.chunks(), inference.count, factors)
                self._maximise()
                continue
            seed = self.settings.seed, _ONLINE_ORDER, self._online_steps
            for batch in self.bitext.shuffled(self.settings.online_batch, seed):
                self._expect([batch], inference.count, factors)
                # The batch stands for the whole corpus, and a short last one moves the counts less.
                step = (self._online_steps + 2) ** -self.settings.online_power
                step *= batch.size / min(self.settings.online_batch, self.bitext.size)
                self._maximise(keep=1 - step, gain=step * self.bitext.size / batch.size)
                self._online_steps += 1

    def update_weights(self, epoch: int | None = None) -> None:
        """One epoch of SGD or AdaGrad, or one round's iterations of L-BFGS. A resumed run names the `epoch`."""
        settings, self._epochs = self.settings, self._epochs if epoch is None else epoch

        def draw(size: int) -> Iterator[Batch]:
            seed = settings.seed, _WEIGHT_ORDER, self._epochs
            batches = self._reported(self.bitext.shuffled(size, seed, settings.weight_pairs))
            if self._read is not None and self._read.size < self.bitext.size:
                drawn = np.random.default_rng(seed).permutation(self._read.size)[: settings.weight_pairs or None]
                batches = itertools.chain(batches, self._read.select(drawn).split(size))
            if self._annotated is not None and 0 < settings.weight_pairs < self.bitext.size:
                drawn = np.random.default_rng((*seed, _GOLD_ORDER)).permutation(self._annotated.size)
                batches = itertools.chain(batches, self._annotated.select(drawn[: settings.weight_pairs]).split(size))
            return map(self.informed, batches)

        if settings.optimizer == "lbfgs":
            run_lbfgs(self.model, self.words, lambda: draw(CHUNK_PAIRS), settings.lbfgs_iterations, self.workers)
        else:
            self._ascent.run_epoch(draw(settings.batch_size), self._epochs)
        self._epochs += 1

    def log_likelihood(self, batches: Iterable[Batch]) -> float:
        """The marginal log-likelihood of both directions' reconstructions, and of the gold links."""

        def measure(batch: Batch) -> float:
            gains = self.model.decode(self.informed(batch), self.words, Decoding(threshold=1), with_gains=True).gains
            return float(gains.sum()) + self.model.frequency_log_likelihood(batch, self.words)

        return sum(self.workers.map(measure, batches))

    def objective(self) -> float:
        """What batch EM without agreement never lowers: the log-likelihood plus the log of the emissions' prior."""
        return self.log_likelihood(self.bitext.chunks()) + log_prior(self.model.emissions)

    def _reported(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            yield batch
            self.advance(batch.size)

    def _expect(self, batches: Iterable[Batch], kernel: Callable[..., None], *factors: np.ndarray) -> None:
        model = self.model
        for batch in self._reported(batches):
            own = batch.select(np.arange(self.rank, batch.size, self.ranks)) if self.ranks > 1 else batch
            own = self.informed(own) if factors else own
            self.workers.share(kernel, own, self.words, model.emissions, *factors, model.agreement, self._tallies)
        self.add_up(self._tallies)

    def _maximise(self, keep: float = 0.0, gain: float = 1.0) -> None:
        maximise(self.model.emissions, self._tallies, self.model.agreement, self.workers, keep, gain, self._running)
