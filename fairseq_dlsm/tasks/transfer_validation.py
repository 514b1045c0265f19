"""Judging transfers during validation, with or without references."""

import functools
from collections.abc import Sequence
from typing import Any

from fairseq.logging import metrics
from sacrebleu.metrics import BLEU
from torch import Tensor

from fairseq_dlsm.models.word_tables import word_rates

_ORDER = 4


class WordJudge:
    """Naive Bayes on words: a cheap judge of the domain. It flatters guided output, which uses its counts."""

    def __init__(self, streams: list[Tensor], size: int) -> None:
        self.log_probs = word_rates(streams, size)

    def domain_of(self, sentence: Tensor) -> int:
        """The likeliest domain of a sentence of known ids."""
        return int(self.log_probs[:, sentence].sum(1).argmax())


def bleu_counts(name: str, outputs: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """The statistics of corpus BLEU, as numbers that can be summed over batches and workers."""
    score = BLEU(tokenize="none", force=True).corpus_score(outputs or [""], [references or [""]])
    values = [score.sys_len, score.ref_len, *score.counts, *score.totals]
    return {f"_{name}_{index}": value for index, value in enumerate(values)}


def round_trip_counts(returned: Sequence[str], sources: Sequence[str], arrived: Sequence[bool]) -> dict[str, float]:
    """BLEU's statistics there and back. A line that never left its domain counts as empty, or copying would win."""
    kept = [line if counts else "" for line, counts in zip(returned, arrived, strict=True)]
    return bleu_counts("round_trip_bleu", kept, sources)


def _bleu(name: str, meters: Any) -> float:
    length, reference_length, *grams = (int(meters[f"_{name}_{index}"].sum) for index in range(2 + 2 * _ORDER))
    return round(BLEU.compute_bleu(grams[:_ORDER], grams[_ORDER:], length, reference_length, "exp").score, 2)


def log_transfer_metrics(logs: list[dict[str, Any]]) -> None:
    """Turn the counts of validation steps into fairseq metrics."""

    def total(key: str) -> float:
        return float(sum(log.get(key, 0) for log in logs))

    if not (sentences := total("transferred")):
        return
    for name in ("self_bleu", "bleu", "round_trip_bleu"):
        if total(f"_{name}_1"):
            for index in range(2 + 2 * _ORDER):
                metrics.log_scalar_sum(f"_{name}_{index}", total(f"_{name}_{index}"))
            metrics.log_derived(name, functools.partial(_bleu, name))
    metrics.log_scalar("unchanged", 100 * total("unchanged") / sentences, sentences, round=2)
    if judged := total("judged"):
        metrics.log_scalar("accuracy", 100 * total("accurate") / judged, judged, round=2)
        metrics.log_derived(
            "joint", lambda meters: round((meters["accuracy"].avg * _bleu("self_bleu", meters)) ** 0.5, 2)
        )
