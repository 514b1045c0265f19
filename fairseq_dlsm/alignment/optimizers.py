"""Optimisers for the feature weights (the poster's lambda), with the emissions held fixed."""

import itertools
import threading
from collections.abc import Callable, Iterable

import numpy as np

from fairseq_dlsm.alignment.bitext import Batch
from fairseq_dlsm.alignment.features import EVIDENCE_FEATURES, JUMP_TO_WORD, MAX_WEIGHT, SIZE
from fairseq_dlsm.alignment.model import Model
from fairseq_dlsm.alignment.settings import Settings
from fairseq_dlsm.alignment.workers import Workers

_PLAIN_PACE = np.where(np.arange(SIZE) < JUMP_TO_WORD, 1, 1 / 3)
_PACE = np.concatenate([_PLAIN_PACE, _PLAIN_PACE, np.full(EVIDENCE_FEATURES, 0.05)], dtype=np.float32)
"""AdaGrad's relative rates: features of single words have less evidence, and move more slowly."""


def learning_rate(settings: Settings, epoch: int, step: int) -> float:
    """The rate at a step of SGD or AdaGrad. Both numbers count from 0."""
    first = settings.learning_rate or (0.3 if settings.optimizer == "adagrad" else 3.0)
    if settings.optimizer == "sgd-epoch":
        return first / (epoch + 1)
    if settings.optimizer == "sgd-decay":
        return first / (1 + first * settings.rate_decay * step)
    if settings.optimizer == "sgd-geometric":
        return first * (1 + settings.rate_decay) ** -step
    return first


class StochasticAscent:
    """SGD under each schedule, and AdaGrad."""

    def __init__(self, model: Model, words: np.ndarray, settings: Settings, workers: Workers) -> None:
        self.model, self.words, self.settings, self.workers = model, words, settings, workers
        self._steps = itertools.count()
        self._squares = np.ones_like(model.feature_weights)

    def run_epoch(self, batches: Iterable[Batch], epoch: int) -> None:
        """One step for each batch. Threads share each batch or, if asynchronous, step on their own."""
        if not self.settings.asynchronous:
            for batch in batches:
                self._step(batch, epoch, self.workers)
            return
        remaining, reading = iter(batches), threading.Lock()

        def take() -> Batch | None:
            with reading:
                return next(remaining, None)

        def work() -> None:
            alone = Workers(1)
            while (batch := take()) is not None:
                self._step(batch, epoch, alone)

        self.workers.together(work)

    def _step(self, batch: Batch, epoch: int, workers: Workers) -> None:
        gradient = self.model.gradient(batch, self.words, workers, self.model.agreement).weights.astype(np.float32)
        if self.settings.optimizer == "adagrad":
            self._squares += gradient * gradient
            gradient *= _PACE[: gradient.shape[1]] / np.sqrt(self._squares)
        else:
            gradient /= max(len(batch.words) / 2, 1)
        weights = self.model.feature_weights
        weights += learning_rate(self.settings, epoch, next(self._steps)) * gradient
        weights.clip(-MAX_WEIGHT, MAX_WEIGHT, out=weights)


def run_lbfgs(
    model: Model,
    words: np.ndarray,
    batches: Callable[[], Iterable[Batch]],
    iterations: int,
    workers: Workers,
    after_iteration: Callable[[np.ndarray], None] | None = None,
) -> None:
    """SciPy's L-BFGS on the marginal likelihood. Its line search needs the true gradient, so there is no agreement."""
    from scipy.optimize import Bounds, minimize

    weights = model.feature_weights

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights[:] = point.reshape(weights.shape)
        gain, gradient, tokens = 0.0, np.zeros(weights.shape), 1
        for batch in batches():
            part = model.gradient(batch, words, workers, agreement=False)
            gain, gradient, tokens = gain + part.gain, gradient + part.weights, tokens + len(batch.words)
        return -gain / tokens, -gradient.ravel() / tokens

    start, bounds = weights.astype(np.float64).ravel(), Bounds(-MAX_WEIGHT, MAX_WEIGHT)
    options = {"maxiter": iterations}
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options, callback=after_iteration)
    weights[:] = best.x.reshape(weights.shape)
