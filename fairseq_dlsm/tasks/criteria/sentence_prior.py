"""A pretrained language model as the prior of every domain."""

from dataclasses import dataclass

from torch import Tensor

from fairseq_dlsm.models.latent.sentences import Sentences
from fairseq_dlsm.rewriting.seq2seq.parts import Parts
from fairseq_dlsm.rewriting.seq2seq.spelling import prose

SHARPNESS = 3.0
"""The classifier's exponent. It sees only words and word pairs, and so is less sure of a domain than a reader is."""


@dataclass(frozen=True)
class AdaptedPrior:
    """p(y | domain) is taken as proportional to p(y) p(domain | y), by Bayes' rule.

    So the language model stays frozen, may have any tokeniser, and costs no training. The scores lack a constant for
    each domain, which no gradient and no comparison of latents needs.
    """

    parts: Parts

    def log_probs(self, sentences: Sentences) -> Tensor:
        """(B,) each sentence under the prior of its domain."""
        words = [self.parts.speller.words(row) for row in sentences.tokens.tolist()]
        fluency = self.parts.language_model.totals(list(map(prose, words)))
        style = self.parts.classifier.logits(words).log_softmax(1).gather(1, sentences.domain[:, None].cpu())[:, 0]
        return (fluency + SHARPNESS * style).to(sentences.tokens.device)
