"""Each metric as statistics for every sentence, and a score of their sums. Resampling then costs no rescoring."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from fairseq_dlsm.evaluation.bleu import bleu_counts, bleu_of, tokenize
from fairseq_dlsm.evaluation.inputs import Problem
from fairseq_dlsm.evaluation.judges import Judges

METRICS = ("accuracy", "bleu", "bleu1", "self_bleu", "joint", "perplexity", "unchanged", "empty")
DEFAULT_METRICS = tuple(metric for metric in METRICS if metric != "bleu1")
JUDGED = frozenset({"accuracy", "joint", "perplexity"})
"""The metrics that need trained judges."""

Statistics = dict[str, np.ndarray]
"""For one direction: by name, an array with one row for each sentence."""


def joint(accuracy: float, bleu: float) -> float:
    """The geometric mean of style accuracy and BLEU (or self-BLEU), both in percent."""
    return math.sqrt(accuracy * bleu)


def self_bleu(outputs: Sequence[str], sources: Sequence[str], tokenizer: str = "none") -> float:
    """Corpus BLEU of the outputs against their own sources."""
    return bleu_of(bleu_counts(outputs, [sources], tokenizer).sum(axis=0))


def judge(lines: Sequence[str], target: str, metrics: Collection[str], judges: Judges | None) -> Statistics:
    """The statistics that depend on the lines alone."""
    statistics = {}
    if judges and ("accuracy" in metrics or "joint" in metrics):
        statistics["accuracy"] = _share(judges.hits(lines, target))
    if judges and "perplexity" in metrics:
        statistics[f"perplexity_{target}"] = judges.losses(lines, target)
    return statistics


def compare(lines: Sequence[str], problem: Problem, metrics: Collection[str]) -> Statistics:
    """The statistics that hold the lines against their sources and references."""
    words, source_words = (tokenize(side, problem.tokenizer) for side in (lines, problem.sources))
    statistics = {
        "unchanged": _share([output == source for output, source in zip(words, source_words, strict=True)]),
        "empty": _share([not line.strip() for line in lines]),
    }
    if problem.references and any(metric in metrics for metric in ("bleu", "bleu1", "joint")):
        statistics["bleu"] = bleu_counts(lines, problem.references, problem.tokenizer)
    if "self_bleu" in metrics or "joint" in metrics:
        statistics["self_bleu"] = bleu_counts(lines, [problem.sources], problem.tokenizer)
    return statistics


def score(directions: Sequence[Statistics], metrics: Collection[str]) -> dict[str, float]:
    """Those of `metrics` that the statistics allow, over all directions pooled."""
    return _scores(_pool([{name: rows.sum(axis=0) for name, rows in part.items()} for part in directions]), metrics)


def intervals(
    directions: Sequence[Statistics], metrics: Collection[str], samples: int
) -> dict[str, tuple[float, float]]:
    """95% percentile intervals from seeded resamplings of the sentences within each direction (Koehn 2004)."""
    random = np.random.default_rng(0)
    draws = []
    for _ in range(samples):
        sums = []
        for part in filter(None, directions):
            size = len(next(iter(part.values())))
            times_drawn = np.bincount(random.integers(size, size=size), minlength=size)
            sums.append({name: times_drawn @ rows for name, rows in part.items()})
        draws.append(_scores(_pool(sums), metrics))
    bounds = {name: np.percentile([draw[name] for draw in draws], [2.5, 97.5]) for name in (draws[0] if draws else ())}
    return {name: (float(low), float(high)) for name, (low, high) in bounds.items()}


def _share(flags: Sequence[bool] | np.ndarray) -> np.ndarray:
    return np.column_stack([flags, np.ones(len(flags))])


def _pool(sums: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    pooled: dict[str, np.ndarray] = {}
    for part in sums:
        for name, total in part.items():
            pooled[name] = pooled.get(name, 0) + total
    return pooled


def _scores(sums: Mapping[str, np.ndarray], metrics: Collection[str]) -> dict[str, float]:
    scores = {name: 100 * sums[name][0] / sums[name][1] for name in ("accuracy", "unchanged", "empty") if name in sums}
    scores |= {name: bleu_of(sums[name]) for name in ("bleu", "self_bleu") if name in sums}
    scores |= {name: math.exp(sums[name][0] / sums[name][1]) for name in sorted(sums) if name.startswith("perplexity")}
    if "bleu" in sums:
        scores["bleu1"] = bleu_of(sums["bleu"], order=1)
    if "accuracy" in scores and "self_bleu" in scores:
        scores["joint"] = joint(scores["accuracy"], scores.get("bleu", scores["self_bleu"]))
    return {
        name: float(value)
        for metric in METRICS
        if metric in metrics
        for name, value in scores.items()
        if name == metric or name.startswith(f"{metric}_")
    }
