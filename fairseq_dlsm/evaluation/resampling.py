"""Scores from the statistics of sentences, and bootstrap intervals from resampling them (Koehn 2004)."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from fairseq_dlsm.evaluation.registry import REGISTRY, Combination, Metric, Statistics, in_order, name_of


def score(directions: Sequence[Statistics], metrics: Collection[str]) -> dict[str, float]:
    """Those of `metrics` that the statistics allow, over all directions pooled."""
    return _scores([{name: rows.sum(axis=0) for name, rows in part.items()} for part in directions], metrics)


def intervals(
    directions: Sequence[Statistics], metrics: Collection[str], samples: int
) -> dict[str, tuple[float, float]]:
    """95% percentile intervals from seeded resamplings of the sentences within each direction."""
    draws = list(_resampled(directions, metrics, samples))
    return {name: _bounds([draw[name] for draw in draws]) for name in (draws[0] if draws else ())}


def _resampled(directions: Sequence[Statistics], metrics: Collection[str], samples: int) -> Iterator[dict[str, float]]:
    """The sentences drawn depend only on how many each direction has."""
    random = np.random.default_rng(0)
    for _ in range(samples):
        sums = []
        for part in filter(None, directions):
            size = len(next(iter(part.values())))
            times_drawn = np.bincount(random.integers(size, size=size), minlength=size)
            sums.append({name: times_drawn @ rows for name, rows in part.items()})
        yield _scores(sums, metrics)


def _scores(sums: Sequence[Mapping[str, np.ndarray]], metrics: Collection[str]) -> dict[str, float]:
    scores = {}
    for column in {column for part in sums for column in part}:
        if isinstance(entry := REGISTRY[name_of(column)], Metric):
            scores[column] = entry.total(np.sum([part[column] for part in sums if column in part], axis=0))
    for name, entry in REGISTRY.items():
        if isinstance(entry, Combination) and all(part in scores for part in entry.parts):
            scores[name] = entry.combine(**{p: scores[p] for p in (*entry.parts, *entry.optional) if p in scores})
    return {column: float(scores[column]) for column in in_order(scores) if name_of(column) in metrics}


def _bounds(values: Sequence[float]) -> tuple[float, float]:
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)
