"""Products as wide as the vocabulary, where most of an update's time goes."""

from typing import Any

import torch
from torch import Tensor

from fairseq_dlsm.models.latent.sentences import IMPOSSIBLE

BLOCK = 1024
"""On a CPU, so many rows of a weight are multiplied at a time: they stay in the cache, which saves a quarter."""


def wide_product(inputs: Tensor, weight: Tensor) -> Tensor:
    """`inputs` (N, I) times the transposed `weight` (O, I), without gradient."""
    if inputs.device.type != "cpu" or len(weight) <= 2 * BLOCK:
        return inputs @ weight.t()
    result = inputs.new_empty(len(inputs), len(weight))
    for rows, columns in zip(weight.split(BLOCK), result.split(BLOCK, 1), strict=True):
        torch.mm(inputs, rows.t(), out=columns)
    return result


def word_log_probs(features: Tensor, weight: Tensor, banned: Tensor, words: Tensor) -> Tensor:
    """(N,) the fp32 log-softmax of `features` (N, I) times `weight` (V, I) at `words`, with `banned` ids impossible.

    It works in one (N, V) tensor, where autograd would fill five.
    """
    return _WordLogProbs.apply(features, weight.to(features.dtype), banned, words[:, None])


class _WordLogProbs(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor, banned: Tensor, words: Tensor) -> Tensor:
        logits = wide_product(features, weight).float().index_fill_(1, banned, IMPOSSIBLE)
        chosen = logits.sub_(logits.amax(1, keepdim=True)).gather(1, words)
        total = logits.exp_().sum(1, keepdim=True)
        surplus = logits.div_(total).scatter_add_(1, words, torch.full_like(total, -1))  # Softmax minus one-hot.
        ctx.save_for_backward(features, weight, surplus.to(features.dtype))
        return (chosen - total.log()).squeeze(1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        features, weight, surplus = ctx.saved_tensors
        scale = -grad[:, None].to(features.dtype)
        return scale * (surplus @ weight), surplus.t() @ (scale * features), None, None
