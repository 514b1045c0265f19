"""The reconstruction term of the ELBO, for a network that has learned from pairs and mostly copies what it doubts.

Its own latents are nearer to their sentences than true counterparts are, so plain back-translation makes it copy ever
more. Here the latents are steered away from the sentence's style, and the words that they have kept count for little.
Only real text is ever a target, so a slip in a latent is not learned.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from fairseq_dlsm.models.latent import rollout as draw
from fairseq_dlsm.models.latent.interfaces import Transducer
from fairseq_dlsm.models.latent.objective import Objective, Terms, inference
from fairseq_dlsm.models.latent.reweighting import Steer
from fairseq_dlsm.models.latent.sentences import PAD, Sentences, stack_padded

COPY_WEIGHT = 0.25


def edit_loss(
    model: Transducer, x: Sentences, latent_domain: Tensor, objective: Objective, steer: Steer | None = None
) -> Terms:
    """A sentence that is its own latent adds nothing."""
    with inference(model):
        stepper = model.start(model.encode(x), latent_domain, shortlist=True)
        stepper = steer(stepper, x.domain, latent_domain) if steer else stepper
        latents = draw.rollout(stepper, latent_domain, objective.limits(x), draw.greedy).sentences
    own, other = stack_padded([x.tokens, latents.tokens], PAD).chunk(2)
    edited = (own != other).any(1)
    loss = total = zero = torch.zeros((), device=edited.device)
    if edited.any():
        x, y = (Sentences.of(side.tokens[edited], side.domain[edited]) for side in (x, latents))
        nll = -x.unpack(model.log_likelihood(model.encode(y), x)) / (x.lengths[:, None] if objective.per_token else 1)
        loss, total = (nll * torch.where(_copied(x.tokens, y.tokens), COPY_WEIGHT, 1)).sum(), nll.detach().sum()
    return Terms(loss, total, zero, zero, latents.lengths.sum().float())


def _copied(tokens: Tensor, latents: Tensor) -> Tensor:
    """(B, T) the `tokens` that the `latents` (B, S) have too, after the same token."""
    before, before_latent = (pad(side, (1, -1), value=PAD) for side in (tokens, latents))
    return ((tokens[:, :, None] == latents[:, None]) & (before[:, :, None] == before_latent[:, None])).any(2)
