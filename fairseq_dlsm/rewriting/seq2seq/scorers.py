"""What a pretrained model's own network and its classifier say of a rewrite."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fairseq_dlsm.rewriting.checks import still_has_style
from fairseq_dlsm.rewriting.proposing import Source, Words
from fairseq_dlsm.rewriting.scoring import Choice
from fairseq_dlsm.rewriting.seq2seq.parts import Parts
from fairseq_dlsm.rewriting.seq2seq.spelling import replain


def doubt(log_probability: float) -> float:
    """It grows ever more slowly as the network's probability falls, since many edits have many right forms."""
    return math.log1p(-min(0.0, log_probability))


@dataclass(frozen=True)
class Style:
    """The classifier's log-odds for the target domain."""

    parts: Parts
    name = "style"

    def __call__(self, choices: Sequence[Choice]) -> list[list[float]]:
        return [self.of(choice.candidates, choice.source, choice.target) for choice in choices]

    def of(self, sentences: Sequence[Words], source: int, target: int) -> list[float]:
        logits = self.parts.classifier.logits(list(map(replain, sentences)))
        return (logits[:, target] - logits[:, source]).tolist()

    def arrival(self, source: Source, output: Words) -> float:
        """Those odds as a chance."""
        return (1 + math.tanh(self.of([output], source.domain, source.target)[0] / 2)) / 2

    def is_off_style(self, source: Source, output: Words) -> bool:
        """A word must mark the old style, and the classifier agree, since one word says little of a whole sentence."""
        return still_has_style(source, output, self.parts.profile) and self.arrival(source, output) < 0.5
