"""The training loss: the negative ELBO (Eq. 3) and self-reconstruction (Eq. 4)."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from fairseq_dlsm.models.latent import reweighting
from fairseq_dlsm.models.latent import rollout as draw
from fairseq_dlsm.models.latent.divergence import sampled_kl, stepwise_kl
from fairseq_dlsm.models.latent.interfaces import Memory, Prior, SentencePrior, Transducer
from fairseq_dlsm.models.latent.sentences import Sentences, stack_padded


@dataclass(frozen=True)
class Objective:
    """How the loss is estimated. The defaults are the paper's; `tasks/criteria/elbo.py` describes each choice."""

    kl_weight: float = 0.1
    entropy: bool = True
    latent: str = "greedy"
    reconstruction_gradient: str = "stop"
    kl_estimator: str = "gumbel"
    temperature: float = 1.0
    per_token: bool = True
    length_ratio: float = 1.3
    length_margin: int = 5
    max_length: int | None = None
    latents: int = 4

    def limits(self, x: Sentences) -> Tensor:
        """(B,) the longest latent of each sentence, with EOS."""
        return ((x.lengths * self.length_ratio).long() + self.length_margin).clamp(1, self.max_length)


class Terms(NamedTuple):
    """The loss to differentiate and its unweighted terms, each summed over the sentences."""

    loss: Tensor
    reconstruction: Tensor
    kl: Tensor
    self_reconstruction: Tensor
    latent_words: Tensor


def annealed(update: int, start: int, duration: int, floor: float) -> float:
    """Alpha of Eq. 4: 1 until update `start`, then falling linearly to `floor` over `duration` updates."""
    progress = min(1.0, max(0, update - start) / duration) if duration else float(update >= start)
    return 1 + (floor - 1) * progress


@contextmanager
def inference(model: Transducer) -> Iterator[None]:
    """No gradient and no dropout."""
    training = model.training
    try:
        with torch.no_grad():
            model.eval()
            yield
    finally:
        model.train(training)
        torch.clear_autocast_cache()  # Under --amp, older torch would reuse casts made here, which carry no gradient.


def negative_log_likelihoods(model: Transducer, memories: list[Memory], x: Sentences) -> Tensor:
    """(M, B) -log p(x | source) for M encodings of a source, decoded as one batch."""
    if any(memory.keys() != memories[0].keys() for memory in memories):  # Untied networks keep relaxed words there.
        return torch.cat([negative_log_likelihoods(model, [memory], x) for memory in memories])
    count = len(memories)
    memory = memories[0] if count == 1 else {name: stack_padded([m[name] for m in memories]) for name in memories[0]}
    target = Sentences.of(x.tokens.repeat(count, 1), x.domain.repeat(count))
    return -target.unpack(model.log_likelihood(memory, target)).sum(1).view(count, -1)


def self_reconstruction_loss(model: Transducer, x: Sentences, noisy: Sentences, objective: Objective) -> Terms:
    """Eq. 4 alone, for the updates before the ELBO starts."""
    nll = negative_log_likelihoods(model, [model.encode(noisy)], x)[0]
    total = (nll / x.lengths if objective.per_token else nll).sum()
    zero = torch.zeros_like(total)
    return Terms(total, zero, zero, total.detach(), zero)


def training_loss(
    model: Transducer,
    prior: Prior | None,
    x: Sentences,
    latent_domain: Tensor,
    objective: Objective,
    alpha: float = 0.0,
    noisy: Sentences | None = None,
) -> Terms:
    """reconstruction + kl_weight * KL + alpha * self-reconstruction of `x` from `noisy` (or from itself)."""
    memory = model.encode(x)
    prior = prior if objective.kl_weight else None
    gradients = {objective.reconstruction_gradient, "stop" if prior is None else objective.kl_estimator}
    y, samples = _draw_latents(model, memory, latent_domain, objective.limits(x), objective, gradients)

    sources = [model.encode(y)]
    if alpha:
        sources.append(memory if noisy is None else model.encode(noisy))
    nll = negative_log_likelihoods(model, sources, x) / (x.lengths if objective.per_token else 1)
    reconstruction, self_reconstruction = nll[0], nll[1:].sum(0)

    if prior is None:
        kl, kl_lengths = torch.zeros_like(reconstruction), y.lengths
    elif objective.kl_estimator in ("stepwise", "exact"):
        path = Sentences(y.tokens, y.domain, y.where)
        kl, kl_lengths = stepwise_kl(path, model.predict(memory, path, True), prior, objective.entropy), y.lengths
    else:
        sampled = samples[objective.kl_estimator]
        kl, kl_lengths = sampled_kl(sampled, prior, objective.entropy), sampled.sentences.lengths
    kl = kl / kl_lengths if objective.per_token else kl

    loss = (reconstruction + objective.kl_weight * kl + alpha * self_reconstruction).sum()
    if "reinforce" in gradients:
        sampled = samples["reinforce"]
        cost = reconstruction * (objective.reconstruction_gradient == "reinforce")
        cost = cost + objective.kl_weight * kl * (objective.kl_estimator == "reinforce")
        loss = loss + reinforce(cost, sampled.sentences.unpack(sampled.log_q).sum(1))
    terms = (reconstruction, kl, self_reconstruction, y.lengths.float())
    return Terms(loss, *(term.detach().sum() for term in terms))


def reweighted_loss(
    model: Transducer,
    prior: SentencePrior,
    x: Sentences,
    latent_domain: Tensor,
    objective: Objective,
    alpha: float = 0.0,
    noisy: Sentences | None = None,
    steer: reweighting.Steer | None = None,
) -> Terms:
    """As `training_loss`, by `models/latent/reweighting.py`."""
    with inference(model):
        latents = reweighting.propose(model, x, latent_domain, objective.limits(x), objective.latents, steer)
        weights, log_prior = reweighting.posterior(model, prior, x, latents, latent_domain, objective.kl_weight)
    chosen = torch.arange(len(weights), device=weights.device), torch.multinomial(weights, 1)[:, 0]
    y = Sentences.of(latents[chosen], latent_domain)
    sources = [model.encode(y), *([model.encode(noisy or x)] if alpha else [])]
    nll = negative_log_likelihoods(model, sources, x) / (x.lengths if objective.per_token else 1)
    surprise, lengths = negative_log_likelihoods(model, [model.encode(x)], y)[0], y.lengths ** int(objective.per_token)
    loss = (nll[0] + objective.kl_weight * surprise / lengths + alpha * nll[1:].sum(0)).sum()
    terms = (nll[0], (-surprise - log_prior[chosen]) / lengths, nll[1:].sum(0), y.lengths.float())
    return Terms(loss, *(term.detach().sum() for term in terms))


def supervised_loss(model: Transducer, x: Sentences, y: Sentences, objective: Objective) -> Tensor:
    """-log p(y | x), summed over pairs whose counterpart is observed and so no latent."""
    return self_reconstruction_loss(model, y, x, objective).loss


def _draw_latents(
    model: Transducer, memory: Memory, domain: Tensor, limits: Tensor, objective: Objective, gradients: set[str]
) -> tuple[Sentences, dict[str, draw.Rollout]]:
    """The latent to reconstruct from, and a sample for each estimator that needs one.

    They cannot share a sample: REINFORCE is biased if its log q also carries a straight-through gradient.
    """
    choices = {"reinforce": draw.sample, "gumbel": draw.gumbel(objective.temperature)}
    samples = {
        name: draw.rollout(model.start(memory, domain), domain, limits, choose)
        for name, choose in choices.items()
        if name in gradients
    }
    if objective.reconstruction_gradient in samples:
        return samples[objective.reconstruction_gradient].sentences, samples
    if objective.latent == "sample" and samples:
        return Sentences.of(samples[objective.kl_estimator].sentences.tokens, domain), samples
    is_greedy = objective.latent == "greedy"
    with inference(model):
        stepper = model.start(memory, domain, shortlist=is_greedy)
        return draw.rollout(stepper, domain, limits, draw.greedy if is_greedy else draw.sample).sentences, samples


def reinforce(cost: Tensor, log_q: Tensor) -> Tensor:
    """Zero, with the score-function gradient of the summed `cost` (B,).

    A sentence's baseline is the mean cost of the others. It does not depend on its own sample, so it adds no bias.
    """
    cost = cost.detach()
    baseline = (cost.sum() - cost) / max(1, len(cost) - 1)
    return ((cost - baseline) * (log_q - log_q.detach())).sum()


def elbo(model: Transducer, prior: Prior, x: Sentences, latent_domain: Tensor, limits: Tensor) -> Tensor:
    """(B,) Eq. 3 itself, from one sample: log p(x | y) - (log q(y | x) - log prior(y)), with no weights."""
    latent = draw.rollout(model.start(model.encode(x), latent_domain), latent_domain, limits, draw.sample)
    return -negative_log_likelihoods(model, [model.encode(latent.sentences)], x)[0] - sampled_kl(latent, prior)
