"""Let the priors steer the search until they judge the sentence transferred, and no further.

The evidence that y is in the target domain is R(y): the mean of log prior_to(y) - log prior_from(y) and the same ratio
by word counts. A bonus linear in R rewards "love love love". Ours is a penalty for falling short of a margin, so edits
stop paying once it is reached.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from fairseq_dlsm.models.latent.interfaces import Distribution, Prior, Stepper, word_scores
from fairseq_dlsm.models.latent.sentences import EOS, Sentences
from fairseq_dlsm.rewriting.weights import LIGHT_WEIGHTS, Weights, margin

MOST_EVIDENCE = 4.0
"""No one word counts for more nats: where the priors differ that much, one of them has hardly seen the word."""
EDIT_SURPRISE = 8.0
"""About how many nats of log p(x | y) it costs to replace a word."""


@dataclass(frozen=True)
class Guidance:
    """The weights of the search, in nats."""

    margin: float
    """The evidence R that an output should reach."""
    style: float
    """The cost of each nat that it falls short."""
    fluency: float = LIGHT_WEIGHTS["fluency"]
    """The weight of log prior_to(y)."""
    channel: float = LIGHT_WEIGHTS["channel"]
    """The weight of log p(x | y), in reranking."""
    edit: float = -LIGHT_WEIGHTS["edits"]
    """The cost of replacing a word of the source."""
    kept: float = 0.75
    """An output is at least this share of its source's length, less one word."""
    ladder: tuple[float, ...] = (0.7, 1.8)
    """One search runs at each of these shares of `style`, so that mild edits are among the candidates too."""

    @classmethod
    def at(cls, strength: float) -> "Guidance":
        """The weights at a `--strength` from 0 to 1. Towards 0 they all fade, leaving plain decoding.

        At 0.5 the margin is low, and both missing it and editing are dear: the fewest edits that change the style win.
        """
        style, fluency, channel, edits = (
            Weights(LIGHT_WEIGHTS).at(name, strength) for name in ("style", "fluency", "channel", "edits")
        )
        return cls(margin(strength), style, fluency, channel, -edits, min(1.0, 2 * strength) * cls.kept)

    def for_search(self) -> "Guidance":
        """The weights for a prefix. It cannot be reconstructed from yet, so a cost of edits stands in for that."""
        return replace(self, edit=self.edit + EDIT_SURPRISE * self.channel, channel=0.0)

    def shortfall(self, evidence: Tensor) -> Tensor:
        """How far `evidence` is below the margin, smoothed."""
        return torch.nn.functional.softplus(self.margin - evidence)


class Reading(NamedTuple):
    """What the priors make of sentences, word by word: (B, T) each, zero at padding."""

    own: Tensor
    """The log-probability under the prior of the sentence's domain."""
    evidence: Tensor
    """How much each word speaks for that domain against the other: see `weigh`."""


def weigh(by_priors: Tensor, by_counts: Tensor | None) -> Tensor:
    """The evidence of words: the mean of two log-ratios, each clamped.

    After one word of the target's style, the priors overlook later words of the source's. Counts of words don't.
    """
    evidence = by_priors.clamp(-MOST_EVIDENCE, MOST_EVIDENCE)
    return evidence if by_counts is None else (evidence + by_counts.clamp(-MOST_EVIDENCE, MOST_EVIDENCE)) / 2


def read(prior: Prior, sentences: Sentences, other: Tensor, word_rates: Tensor | None = None) -> Reading:
    """Compare the prior of each sentence's domain with that of `other` (B,), and likewise `word_rates` (D, V)."""
    own = word_scores(prior, sentences)
    foreign = word_scores(prior, Sentences(sentences.tokens, other, sentences.where))
    counted = None
    if word_rates is not None:
        counted = word_rates[sentences.domain[:, None], sentences.tokens] - word_rates[other[:, None], sentences.tokens]
    return Reading(own, weigh(own - foreign, counted))


class Guided:
    """A stepper whose scores add fluency and the change in the shortfall to log q.

    To judge a prefix, the rest of the source is assumed to be copied: `ahead` (B, S) holds the evidence of the
    source's words from each position on. `word_bonus` (B,) offsets the prior's taste for short sentences.
    """

    def __init__(
        self, model: Stepper, priors: tuple[Stepper, Stepper], guidance: Guidance, rows: dict[str, Tensor]
    ) -> None:
        """`priors` are those of the target and the source.

        `rows` holds `ahead`, `word_bonus` and `style` (B,), and may hold `counted` (B, V): log-ratios of frequencies.
        """
        self.model, self.priors, self.guidance = model, priors, guidance
        self.rows = {**rows, "evidence": torch.zeros_like(rows["style"])}
        self.last: tuple[Tensor, Tensor] | None = None

    def step(self, word: Tensor | None, soft: Tensor | None = None) -> Distribution:
        rows, counted = self.rows, self.rows.get("counted")
        if word is not None and self.last is not None:
            gained = self.last[0][rows["origin"], word] - self.last[1][rows["origin"], word]
            by_counts = None if counted is None else counted.gather(1, word[:, None])[:, 0]
            rows["evidence"] = rows["evidence"] + weigh(gained, by_counts)
        q = self.model.step(word)
        self.last = (self.priors[0].step(word).log_probs, self.priors[1].step(word).log_probs)
        rows["origin"] = torch.arange(len(q.log_probs), device=q.log_probs.device)

        before = rows["evidence"] + rows["ahead"][:, 0]
        rows["ahead"] = torch.nn.functional.pad(rows["ahead"][:, 1:], (0, 1))
        fluent = q.columns_of(self.last[0])
        after = weigh(fluent - q.columns_of(self.last[1]), None if counted is None else q.columns_of(counted))
        after += (rows["evidence"] + rows["ahead"][:, 0])[:, None]
        after[:, EOS] -= rows["ahead"][:, 0]
        progress = self.guidance.shortfall(before)[:, None] - self.guidance.shortfall(after)
        scores = q.log_probs + self.guidance.fluency * (fluent + rows["word_bonus"][:, None])
        return Distribution(scores.addcmul_(progress, rows["style"][:, None]), q.extra)

    def select(self, rows: Tensor) -> None:
        for stepper in (self.model, *self.priors):
            stepper.select(rows)
        self.rows = {name: tensor[rows] for name, tensor in self.rows.items()}
