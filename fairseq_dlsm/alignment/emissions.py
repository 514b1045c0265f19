"""The reconstruction model (the poster's theta) of both directions, and EM's M step.

With `c` the expected counts, `u` the frequencies of the target stems and `alpha` the smoothing,

    theta(t | s) = (c(s, t) + alpha * u(t)) / (c(s) + alpha),    theta(t | NULL) = u(t).

That is the MAP estimate under a Dirichlet prior, and each row sums to 1 over the whole vocabulary. The kernels work
with the ratio `theta(t | s) / u(t)`, which is 1 for NULL and for an unseen source word.
"""

from typing import NamedTuple

import numpy as np

from fairseq_dlsm.alignment.native import atomic_add, kernel, prefetch
from fairseq_dlsm.alignment.pair_index import EMPTY, Rows, home, probe
from fairseq_dlsm.alignment.words import STEM
from fairseq_dlsm.alignment.workers import Workers

COUNT_UNIT = 2.0**-34
"""Expected counts are summed as whole multiples of this, which leaves room for 500 million uses of one word."""


class Emissions(NamedTuple):
    """Direction 0 generates the target from the source, and direction 1 the source from the target."""

    slots: Rows  # hashed, with one more row for an unseen source stem
    counts: np.ndarray  # (slots, 2) float32, by direction
    totals: np.ndarray  # (2, stems) float32: c(s) of direction 0, c(t) of direction 1
    rarities: np.ndarray  # (2, stems) float32: 1 / u of the source's and of the target's stems
    smoothing: float


def new_emissions(slots: Rows, frequencies: tuple[np.ndarray, np.ndarray], smoothing: float) -> Emissions:
    """Emissions without counts: every row is the other language's word frequency."""
    rarities = np.ones((2, max(map(len, frequencies))), np.float32)
    for side in (0, 1):
        rarities[side, : len(frequencies[side])] = 1 / frequencies[side]
    counts = np.zeros((len(slots.targets), 2), np.float32)
    return Emissions(slots, counts, np.zeros_like(rarities), rarities, float(smoothing))


def entries(emissions: Emissions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The source stems, target stems and counts `(N, 2)` of the pairs that have any."""
    used = np.flatnonzero(emissions.counts[:, 0] + emissions.counts[:, 1])
    sources = np.searchsorted(emissions.slots.starts, used, side="right") - 1
    return sources.astype(np.int32), emissions.slots.targets[used], emissions.counts[used]


def log_prior(emissions: Emissions) -> float:
    """The Dirichlet prior's term of the objective, up to a constant: `alpha * sum u(t) log(theta(t | s) / u(t))`."""
    sources, targets, counts = entries(emissions)
    alpha = emissions.smoothing
    rarities = np.stack([emissions.rarities[1, targets], emissions.rarities[0, sources]], 1).astype(np.float64)
    gained = (np.log1p(counts * rarities / alpha) / rarities).sum()
    return float(alpha * (gained - np.log1p(emissions.totals.astype(np.float64) / alpha).sum()))


def maximise(
    emissions: Emissions,
    tallies: np.ndarray,
    agreement: bool,
    workers: Workers,
    keep: float = 0.0,
    gain: float = 1.0,
    running: np.ndarray | None = None,
) -> None:
    """Set the counts from the E step's `tallies`, and clear those.

    Without agreement, a slot's two tallies are its counts in the two directions. With it, they are the sum of the
    pair's shared posteriors and the sum of their squares. Taking `squares / sum` away leaves out what a typical
    occurrence gives itself, so a rare word cannot explain its neighbours by having been seen with them once.

    Online EM passes its `running` sums, which become `keep * running + gain * tallies`.
    """
    running = np.empty((0, 2), np.float32) if running is None else running
    totals = workers.share(_maximise, emissions, tallies, running, float(keep), float(gain), agreement)
    emissions.totals[:] = sum(totals) * COUNT_UNIT


@kernel
def _maximise(
    cursor: np.ndarray,
    emissions: Emissions,
    tallies: np.ndarray,
    running: np.ndarray,
    keep: float,
    gain: float,
    agreement: bool,
) -> np.ndarray:
    (starts, targets), counts = emissions.slots, emissions.counts
    totals = np.zeros(emissions.totals.shape, np.int64)
    second_keep, second_gain = (keep * keep, gain * gain) if agreement else (keep, gain)
    while True:
        source = atomic_add(cursor, 0, 1)
        if source >= len(starts) - 1:
            break
        for slot in range(starts[source], starts[source + 1]):
            first, second = tallies[2 * slot] * COUNT_UNIT * gain, tallies[2 * slot + 1] * COUNT_UNIT * second_gain
            tallies[2 * slot] = tallies[2 * slot + 1] = 0
            if len(running):
                running[slot, 0] = first = first + keep * running[slot, 0]
                running[slot, 1] = second = second + second_keep * running[slot, 1]
            if agreement:
                first = second = first - second / first if second < 0.9999 * first * first else 0.0
            counts[slot, 0], counts[slot, 1] = first, second
            if first + second > 0:
                totals[0, source] += np.int64(first / COUNT_UNIT)
                totals[1, targets[slot]] += np.int64(second / COUNT_UNIT)
    return totals


@kernel
def look_up(
    emissions: Emissions, sources: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For two sentences' word tables: slots `(I, J)` or EMPTY, forward ratios `(J, I)` and reverse ratios `(I, J)`."""
    (starts, keys), counts, totals, rarities, _ = emissions
    width, height = len(sources), len(targets)
    alpha = np.float32(emissions.smoothing)
    slots = np.empty((width, height), np.int64)
    flat_counts = counts.reshape(-1)
    for i in range(width):
        start, end = starts[sources[i, STEM]], starts[sources[i, STEM] + 1]
        for j in range(height):
            slots[i, j] = slot = home(start, end, targets[j, STEM])
            prefetch(keys, slot)
            prefetch(flat_counts, 2 * slot)
    forward, reverse = np.empty((height, width), np.float32), np.empty((width, height), np.float32)
    for i in range(width):
        source = sources[i, STEM]
        start, end = starts[source], starts[source + 1]
        source_total, source_rarity = totals[0, source] + alpha, rarities[0, source]
        for j in range(height):
            target = targets[j, STEM]
            slot = np.uintp(probe(keys, start, end, slots[i, j], target))
            slots[i, j] = EMPTY if keys[slot] == EMPTY else np.int64(slot)
            forward[j, i] = (counts[slot, 0] * rarities[1, np.uintp(target)] + alpha) / source_total
            reverse[i, j] = (counts[slot, 1] * source_rarity + alpha) / (totals[1, np.uintp(target)] + alpha)
    return slots, forward, reverse
