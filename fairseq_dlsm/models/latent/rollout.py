"""Draw a latent sentence from the inference network q(y | x), word by word."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from fairseq_dlsm.models.latent.interfaces import Stepper
from fairseq_dlsm.models.latent.sentences import EOS, IMPOSSIBLE, PAD, Sentences, pick

Choose = Callable[[Tensor], tuple[Tensor, Tensor | None]]
"""From log-probabilities (B, C) to the chosen columns (B,) and, if the choice is relaxed, its soft form (B, C)."""

STEPS_BETWEEN_SYNCS = 4
"""Dropping finished rows makes the host wait for a GPU, so there it is done only this often."""


class Rollout(NamedTuple):
    sentences: Sentences
    log_q: Tensor
    """(N,) the log-probability of each word. An EOS that the length limit forces has probability 1."""


def sync_period(device: torch.device) -> int:
    """The steps between two looks at which rows have ended."""
    return 1 if device.type == "cpu" else STEPS_BETWEEN_SYNCS


def greedy(log_probs: Tensor) -> tuple[Tensor, None]:
    """The likeliest word."""
    if log_probs.device.type == "cpu":  # numpy's argmax is vectorised, and over ten times as fast as torch's.
        return torch.from_numpy(log_probs.detach().numpy().argmax(1)), None
    return log_probs.argmax(1), None


def sample(log_probs: Tensor) -> tuple[Tensor, None]:
    """A sample, by inverting the cumulative distribution: one random number a row."""
    cumulative = log_probs.detach().exp().cumsum(1)
    point = (1 - torch.rand_like(cumulative[:, :1])) * cumulative[:, -1:]
    # After an fp16 overflow a row is NaN, and the search runs off its end.
    return torch.searchsorted(cumulative, point).squeeze(1).clamp_(max=log_probs.size(1) - 1), None


def gumbel_noise(like: Tensor) -> Tensor:
    """Standard Gumbel noise in fp32."""
    return torch.rand_like(like, dtype=torch.float32).clamp_(min=1e-20).log_().neg_().log_().neg_()


def gumbel(temperature: float) -> Choose:
    """A sample with its Gumbel-softmax relaxation (Jang et al. 2017)."""

    def choose(log_probs: Tensor) -> tuple[Tensor, Tensor]:
        noisy = log_probs + gumbel_noise(log_probs)
        return greedy(noisy)[0], (noisy if temperature == 1 else noisy / temperature).softmax(1)

    return choose


def only_eos(log_probs: Tensor, rows: Tensor) -> Tensor:
    """`log_probs` (B, C) with the `rows` (B,) that are True made certain to end."""
    ending = torch.full_like(log_probs[0], IMPOSSIBLE)
    ending[EOS : EOS + 1].fill_(0)
    return torch.where(rows[:, None], ending, log_probs)


def rollout(stepper: Stepper, domain: Tensor, limits: Tensor, choose: Choose) -> Rollout:
    """Write one sentence a row, of at most `limits` (B,) words with EOS. Gradient flows if it is enabled."""
    shortest, longest = torch.stack(limits.aminmax()).tolist()
    period = sync_period(domain.device)
    rows = torch.arange(len(domain), device=domain.device)
    alive = torch.ones_like(rows, dtype=torch.bool)
    word = soft = None
    steps = []
    for length in range(1, longest + 1):
        distribution = stepper.step(word, soft)
        log_probs = distribution.log_probs
        if length >= shortest:
            log_probs = only_eos(log_probs, limits <= length)
        column, soft = choose(log_probs)
        word = distribution.words(column[:, None]).squeeze(1).masked_fill(~alive, PAD)
        steps.append((rows, word, pick(log_probs, column, soft), soft))
        alive = alive & (word != EOS)
        if length % period == 0:
            kept = alive.nonzero().squeeze(1)
            if len(kept) == 0:
                break
            if len(kept) < len(rows):
                stepper.select(kept)
                rows, limits, alive, word = rows[kept], limits[kept], alive[kept], word[kept]
                soft = None if soft is None else soft.index_select(0, kept)
    return _collect(steps, domain, period > 1)


def _collect(steps: list[tuple[Tensor, Tensor, Tensor, Tensor | None]], domain: Tensor, padded: bool) -> Rollout:
    """Join the steps. If `padded`, some hold rows that had already ended."""
    where = torch.cat([rows * len(steps) + time for time, (rows, *_) in enumerate(steps)])
    words = torch.cat([step[1] for step in steps])
    log_q = torch.cat([step[2] for step in steps])
    softs = [step[3] for step in steps if step[3] is not None]
    soft = torch.cat(softs) if softs else None
    tokens = words.new_full((len(domain) * len(steps),), PAD).index_copy(0, where, words).view(len(domain), -1)
    if padded:
        real = words != PAD
        where, log_q, soft = where[real], log_q[real], None if soft is None else soft[real]
    return Rollout(Sentences(tokens, domain, where, soft), log_q)
