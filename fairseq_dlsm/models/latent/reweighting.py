"""The ELBO for a prior that scores only whole sentences.

Among distributions on a few given latents, the bound is highest for the one that weights each by
prior(y) p(x | y)^(1 / lambda). One latent is drawn from it. The network then learns to restore x from that latent, and
to propose that latent for x: the two wake steps of reweighted wake-sleep (Bornschein and Bengio 2015).
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from fairseq_dlsm.models.latent import rollout as draw
from fairseq_dlsm.models.latent.interfaces import Prior, SentencePrior, Stepper, Transducer, word_scores
from fairseq_dlsm.models.latent.sentences import IMPOSSIBLE, Sentences

Steer = Callable[[Stepper, Tensor, Tensor], Stepper]
"""Changes q's proposals, given the source and target domains (B,). The weights hold for latents drawn in any way."""


class WholeSentences(NamedTuple):
    """Next-word priors as a `SentencePrior`."""

    prior: Prior

    def log_probs(self, sentences: Sentences) -> Tensor:
        return word_scores(self.prior, sentences).sum(1)


def propose(
    model: Transducer, x: Sentences, domain: Tensor, limits: Tensor, count: int, steer: Steer | None = None
) -> Tensor:
    """(B, K, T) samples of q for each sentence."""
    rows = torch.arange(len(domain), device=domain.device).repeat_interleave(count)
    stepper = model.start(model.encode(x), domain, shortlist=True)
    stepper = steer(stepper, x.domain, domain) if steer else stepper
    stepper.select(rows)
    return draw.rollout(stepper, domain[rows], limits[rows], draw.sample).sentences.tokens.unflatten(0, (-1, count))


def posterior(
    model: Transducer, prior: SentencePrior, x: Sentences, latents: Tensor, domain: Tensor, kl_weight: float
) -> tuple[Tensor, Tensor]:
    """The weights (B, K) of the `latents` (B, K, T), and their log-priors. One that came before has no weight."""
    repeated = (latents[:, :, None] == latents[:, None]).all(3).tril(-1).any(2)
    rows, columns = (~repeated).nonzero().unbind(1)
    y, restored = Sentences.of(latents[rows, columns], domain[rows]), Sentences.of(x.tokens[rows], x.domain[rows])
    likelihood = restored.unpack(model.log_likelihood(model.encode(y), restored)).sum(1)
    log_prior = torch.zeros(repeated.shape, device=rows.device).index_put_((rows, columns), prior.log_probs(y).float())
    scores = torch.full_like(log_prior, IMPOSSIBLE * 1e3).index_put_((rows, columns), likelihood / kl_weight)
    return (scores + log_prior).softmax(1), log_prior
