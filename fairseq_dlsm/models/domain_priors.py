"""One language model for each domain, read as one prior."""

from collections.abc import Sequence
from typing import Protocol

from torch import Tensor, nn

from fairseq_dlsm.models.latent.interfaces import Stepper, StepperByDomain, merge, rows_by_domain, word_scores
from fairseq_dlsm.models.latent.sentences import Sentences


class DomainPrior(Protocol):
    """The language model of one domain."""

    @property
    def model(self) -> nn.Module: ...

    def start(self, rows: Tensor) -> Stepper: ...

    def predict(self, sentences: Sentences) -> Tensor: ...


class Priors:
    """The priors of all domains, in the task's order."""

    def __init__(self, models: Sequence[DomainPrior]) -> None:
        self.models = models

    def follow(self, like: Tensor) -> "Priors":
        """Move to the device and precision of a parameter."""
        for prior in self.models:
            weight = next(prior.model.parameters())
            if (weight.device, weight.dtype) != (like.device, like.dtype):
                prior.model.to(like)
        return self

    def start(self, domain: Tensor) -> Stepper:
        return StepperByDomain(domain, lambda value, rows: self.models[value].start(rows))

    def word_scores(self, sentences: Sentences) -> Tensor:
        groups = rows_by_domain(sentences.domain)
        scores = [word_scores(self.models[value], sentences.select(rows)[0]) for value, rows in groups.items()]
        return merge(scores, list(groups.values()))

    def predict(self, sentences: Sentences) -> Tensor:
        groups = rows_by_domain(sentences.domain)
        if len(groups) == 1:
            return self.models[next(iter(groups))].predict(sentences)
        parts = {value: sentences.select(rows) for value, rows in groups.items()}
        results = [self.models[value].predict(part) for value, (part, _) in parts.items()]
        return merge(results, [place for _, place in parts.values()])
