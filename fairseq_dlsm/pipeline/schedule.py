"""How long to train: from the size of the corpus, the time allowed, and the speed of this machine."""

import math
import time
from dataclasses import dataclass
from typing import Any

import torch

from fairseq_dlsm.pipeline.presets import Preset

PRIOR_BATCH = 1000
"""Tokens an update of a prior."""
PRIOR_SHARE = 0.55
"""Of the training time, what the priors get unless they need less."""
FEWEST_UPDATES = 60
MOST_EPOCHS = 40


@dataclass(frozen=True)
class Schedule:
    updates: int
    prior_updates: int
    """Of all the priors' training together."""
    gpus: int
    stop_minutes: float | None = None
    """Where the model's training is cut short, should it run much slower than planned."""


def measure_speed(gpus: int) -> float:
    """Millions of operations a second in a large matrix product, discounted as far as small networks scale."""
    threads = torch.get_num_threads()
    left, right = torch.ones(640, 128), torch.ones(128, 6000)
    product, best = left @ right, math.inf
    torch.set_num_threads(1)
    for _ in range(20):
        start = time.perf_counter()
        torch.mm(left, right, out=product)
        best = min(best, time.perf_counter() - start)
    torch.set_num_threads(threads)
    one_core = 0.85 * 2 * left.numel() * right.size(1) / best / 1e6
    return one_core * (10 * gpus if gpus else min(threads, 8) ** 0.45)  # For a GPU this is a cautious guess.


def plan_schedule(preset: Preset, prepared: dict[str, Any], minutes: float | None, gpus: int, speed: float) -> Schedule:
    """The preset's epochs, cut down to fit into `minutes` at `speed`."""
    sentences = sum(splits["train"] for splits in prepared["sentences"].values())
    tokens = sentences + sum(splits["train"] for splits in prepared["tokens"].values())
    fewest = min(splits["train"] for splits in prepared["tokens"].values())
    gpus = min(gpus, max(1, fewest // (8 * PRIOR_BATCH)))  # Every worker needs batches of its own.
    workers = max(1, gpus)
    updates = _updates(preset.epochs, sentences / (preset.batch * workers), preset.enough_updates)
    prior_updates = _updates(preset.prior_epochs, tokens / (PRIOR_BATCH * workers), preset.enough_updates)
    if minutes is None:
        return Schedule(round(updates), round(prior_updates), gpus)

    cost = preset.cost * (1 - (1 - preset.start_cost) * preset.start_share)
    update_seconds = cost * workers * preset.batch * tokens / sentences / speed
    fixed, per_thousand = preset.prior_cost
    prior_seconds = (fixed + per_thousand * prepared["vocabulary"] / 1000) * workers * PRIOR_BATCH / speed
    seconds = max(0.0, 0.92 * 60 * minutes - preset.overhead - 15 * len(prepared["domains"]))
    if prior_seconds:
        prior_updates = min(
            prior_updates, max(PRIOR_SHARE * seconds, seconds - updates * update_seconds) / prior_seconds
        )
    left = seconds - prior_updates * prior_seconds
    updates = min(updates, left / update_seconds)
    counts = (max(FEWEST_UPDATES, round(count)) for count in (updates, prior_updates))
    stop = 1.5 * max(left, FEWEST_UPDATES * update_seconds) + preset.overhead  # The first update may count the corpus.
    return Schedule(next(counts), next(counts), gpus, max(1.0, stop / 60))


def _updates(epochs: float, per_epoch: float, enough: int) -> float:
    return max(epochs * per_epoch, min(enough, MOST_EPOCHS * per_epoch), FEWEST_UPDATES)
