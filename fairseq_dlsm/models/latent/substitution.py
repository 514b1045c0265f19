"""A first guess at the latent twin, word for word, so that self-reconstruction does not teach plain copying.

A table (V, M) lists M equally likely replacements for each word; PAD deletes it. Learning to undo the table teaches
q(y | x) the posterior of a word-for-word channel, which the ELBO then refines.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from fairseq_dlsm.models.latent.noise import compact
from fairseq_dlsm.models.latent.sentences import PAD, UNK

CHOICES = 128
MOST_DOMAINS = 16
"""Each direction has a table of a few megabytes."""
MOST_WORDS = 3000
"""Only so many of a domain's most typical words are replaced."""
CONTEXT_WORDS = 500
DELETION = 0.1
"""The share of replacements that delete the word: domains also differ by words such as "not"."""
TEMPERATURE = 0.05


def substitute(tokens: Tensor, domain: Tensor, other: Tensor, tables: Mapping[tuple[int, int], Tensor]) -> Tensor:
    """`tokens` (B, T) of `domain` (B,), rewritten by chance towards the `other` (B,) domain."""
    draws = torch.randint(CHOICES, tokens.shape, device=tokens.device)
    result = tokens
    for pair in set(zip(domain.tolist(), other.tolist(), strict=True)):
        rows = (domain == pair[0]) & (other == pair[1])
        result = torch.where(rows[:, None], tables[pair][tokens, draws].long(), result)
    return compact(result)


def identity_table(size: int) -> Tensor:
    """The table that changes nothing."""
    return torch.arange(size, dtype=torch.int32)[:, None].repeat(1, CHOICES)


def quantise(weights: Tensor) -> Tensor:
    """(R, M) columns of `weights` (R, C), each as often as its share of its row. Rare ones get their turn by row."""
    cumulative = weights.cumsum(1)
    offsets = (torch.arange(len(weights)) * 0.618034 + 0.5) % 1
    points = (torch.arange(CHOICES) + offsets[:, None]) / CHOICES * cumulative[:, -1:]
    return torch.searchsorted(cumulative, points).clamp(max=weights.size(1) - 1)


def style_table(own: Tensor, other: Tensor, size: int) -> Tensor:
    """The table between two domains that share a vocabulary, from a stream of the tokens of each.

    A word that its own domain uses more often is replaced, the likelier the larger the surplus. Optimal transport
    spreads these words over those that the other domain has a surplus of, at the cost of unlike contexts.
    """
    own_counts, other_counts = (torch.bincount(text, minlength=size).float() for text in (own, other))
    own_share, other_share = own_counts / len(own), other_counts / len(other)
    smoothing = 3 / min(len(own), len(other))
    sources, rates, supply = _surplus(own_share, other_share, smoothing)
    targets, _, demand = _surplus(other_share, own_share, smoothing)
    table = identity_table(size)
    if not len(sources) or not len(targets):
        return table

    shared, contexts = torch.minimum(own_share, other_share).topk(min(CONTEXT_WORDS, size))
    trust = shared / torch.maximum(own_share, other_share)[contexts].clamp(min=1e-12)
    similarity = _contexts(own, sources, contexts, trust, size) @ _contexts(other, targets, contexts, trust, size).t()
    plan = _transport(similarity, supply, demand)

    weights = torch.cat([plan * (rates * (1 - DELETION))[:, None], torch.stack([rates * DELETION, 1 - rates], 1)], 1)
    words = torch.cat([targets, torch.tensor([PAD, -1])])[quantise(weights)]
    table[sources] = torch.where(words < 0, sources[:, None], words).int()
    return table


def _surplus(share: Tensor, other_share: Tensor, smoothing: float) -> tuple[Tensor, Tensor, Tensor]:
    """The words typical of a domain, how often each is to be replaced, and the share of the text that makes."""
    rates = ((share - other_share) / (share + smoothing)).clamp(min=0) ** 2
    rates[: UNK + 1] = 0
    mass, words = (rates * share).topk(min(MOST_WORDS, int((rates > 0).sum())))
    return words, rates[words], mass


def _contexts(text: Tensor, words: Tensor, contexts: Tensor, trust: Tensor, size: int) -> Tensor:
    """Unit vectors that say how much more than by chance each word has each context word on its left and right."""
    row = torch.full((size,), len(words)).index_copy(0, words, torch.arange(len(words)))[text]
    column = torch.full((size,), len(contexts)).index_copy(0, contexts, torch.arange(len(contexts)))[text]
    shape = (len(words) + 1, len(contexts) + 1)
    sides = []
    for rows, columns in ((row[1:], column[:-1]), (row[:-1], column[1:])):
        counts = torch.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1]).view(shape).float()
        expected = counts.sum(1, keepdim=True) * counts.sum(0, keepdim=True) / counts.sum()
        sides.append(((counts.sqrt() - expected.sqrt())[:-1, :-1]).clamp(min=0) * trust)
    return torch.nn.functional.normalize(torch.cat([torch.nn.functional.normalize(side) for side in sides], 1))


def _transport(similarity: Tensor, supply: Tensor, demand: Tensor) -> Tensor:
    """Sinkhorn's plan with rows that sum to 1. Demand is met loosely, so a word without a peer is not forced."""
    kernel = ((similarity - similarity.amax(1, keepdim=True)) / TEMPERATURE).exp() * demand
    supply, demand = supply / supply.sum(), demand / demand.sum()
    scale = torch.ones_like(demand)
    for _ in range(30):
        scale = (demand / ((supply / (kernel @ scale)) @ kernel)) ** 0.7
    plan = kernel * scale
    return plan / plan.sum(1, keepdim=True)
