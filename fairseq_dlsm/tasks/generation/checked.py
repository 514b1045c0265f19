"""The checks and the withholding of `rewriting/`, for fairseq's commands, which hand over ids and want ids back."""

import dataclasses
import logging
from collections import Counter
from dataclasses import dataclass, field

from torch import Tensor

from fairseq_dlsm.models.latent.sentences import PAD
from fairseq_dlsm.models.vocabulary import hide_rare
from fairseq_dlsm.rewriting.choosing import Decision, Option
from fairseq_dlsm.rewriting.light.generator import Generator, Hypothesis, align
from fairseq_dlsm.rewriting.options import Search, check_count, check_share
from fairseq_dlsm.rewriting.proposing import Source
from fairseq_dlsm.rewriting.rewriter import Rewriter

logger = logging.getLogger(__name__)


@dataclass
class Tally:
    """What the checks made of a command's lines. It is logged whenever all that were read are done."""

    due: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    unchecked: str = "--strength 0"

    def add(self, source: Source, decision: Decision) -> None:
        changed = decision.outputs[0].words != source.words
        self.count("changed" if changed else "withheld" if decision.withheld else "left")

    def count(self, outcome: str) -> None:
        self.outcomes[outcome] += 1
        if self.outcomes.total() == self.due:
            counts = ", ".join(f"{self.outcomes[name]} {name}" for name in ("changed", "left", "withheld"))
            copies = (
                f"; the unchanged ones are copies of their source, and {self.unchecked} shows the network's own output"
            )
            lines = f"{self.due} line{'s' * (self.due > 1)}"
            logger.info("checked %s: %s%s", lines, counts, copies * (self.outcomes["changed"] < self.due))


@dataclass(kw_only=True)
class CheckedGenerator(Generator):
    rewriter: Rewriter
    tally: Tally
    checks: bool = True

    @classmethod
    def around(
        cls, generator: Generator, rewriter: Rewriter, min_confidence: float | None, checks: bool, tally: Tally
    ) -> "CheckedGenerator":
        """`generator` with checks. Without a `min_confidence`, the model's own holds."""
        for name in ("beam", "nbest"):
            check_count(getattr(generator.decoding, name), f"--{name}")
        if min_confidence is not None:
            rewriter = dataclasses.replace(rewriter, min_confidence=check_share(min_confidence, "--min-confidence"))
        return cls(**vars(generator), rewriter=rewriter, tally=tally, checks=checks)

    def generate(self, tokens: Tensor, source: Tensor, target: Tensor) -> list[list[Hypothesis]]:
        """Up to n rewritings of each sentence that pass the checks, best first, or else the sentence itself.

        They have no scores yet: `Hook` gives them the network's.
        """
        decoding, rewriter = self.decoding, self.rewriter
        rows = [row[row != PAD] for row in tokens.cpu()]
        words = (tuple(rewriter.codec.join([self.dictionary[token] for token in row[:-1].tolist()])) for row in rows)
        parts = zip(words, source.tolist(), target.tolist(), strict=True)
        sources = [
            Source(own, old, new, text=rewriter.codec.decode(rewriter.codec.tokenize(own))) for own, old, new in parts
        ]
        search = Search(
            decoding.strength, decoding.beam, decoding.nbest, self.checks, min_confidence=rewriter.min_confidence
        )
        decisions = rewriter.chooser(sources, search)
        for outcome in zip(sources, decisions, strict=True) if self.checks else ():
            self.tally.add(*outcome)
        return [
            [self._hypothesis(row, origin, option) for option in decision.outputs[: decoding.nbest]]
            for row, origin, decision in zip(rows, sources, decisions, strict=True)
        ]

    def _hypothesis(self, row: Tensor, source: Source, option: Option) -> Hypothesis:
        same = option.words == source.words
        output = row if same else self.dictionary.open_ids(self.rewriter.codec.tokenize(option.words))
        links = None
        if self.decoding.print_alignment:
            copies = hide_rare(row)
            if self.copy_table is not None:
                copies = self.copy_table[source.domain, source.target].cpu()[copies]
            links = align(copies[:-1].tolist(), hide_rare(output)[:-1].tolist())
        return {"tokens": output, "alignment": links, "attention": None}
