"""The CRF alignment criterion: the negative marginal log-likelihood, and AER where there are gold links."""

import math
from typing import Any

import torch
from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.dataclass import FairseqDataclass
from fairseq.logging import metrics

from fairseq_dlsm.alignment.scoring import AlignmentScore, score


@register_criterion("crf_alignment", dataclass=FairseqDataclass)
class CrfAlignmentCriterion(FairseqCriterion):
    """`-log sum_a p(a | s, t) p(t_hat | s, a)` in both directions, logged in bits per word.

    In training, the sum for a pair with --train-gold links takes only the alignments that keep to them.
    """

    def forward(self, model: Any, sample: dict[str, Any], reduce: bool = True) -> tuple[torch.Tensor, int, dict]:
        gold = self.task.train_gold if model.training else ()
        loss, size = -model(**sample["net_input"], gold=gold), max(sample["ntokens"], 1)
        log = {"loss": loss.detach(), "ntokens": sample["ntokens"], "nsentences": sample["nsentences"]}
        if not model.training:
            scored = []
            if any(links is not None for links in sample["gold"]):
                alignments = model.align(sample["net_input"], self.task.decoding)
                scored = [pair for pair in zip(alignments, sample["gold"], strict=True) if pair[1] is not None]
            log |= score((found.links for found, _ in scored), (links for _, links in scored))._asdict()
        return loss, size, log | {"sample_size": size}

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        def total(name: str) -> float:
            return sum(float(log.get(name, 0)) for log in logging_outputs)

        size = total("sample_size")
        metrics.log_scalar("loss", total("loss") / max(size, 1) / math.log(2), size, round=4)
        if not total("found") + total("sure"):
            return
        for name in AlignmentScore._fields:
            metrics.log_scalar_sum(f"_{name}", total(name))
        for figure in ("aer", "precision", "recall"):
            metrics.log_derived(figure, lambda meters, figure=figure: round(getattr(_summed(meters), figure), 2))

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True


def _summed(meters: Any) -> AlignmentScore:
    return AlignmentScore(*(meters[f"_{name}"].sum for name in AlignmentScore._fields))
