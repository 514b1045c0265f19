"""Work through many sentences in batches of bounded size."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import Tensor

from fairseq_dlsm.backbones.batching import by_length
from fairseq_dlsm.backbones.devices import is_out_of_memory
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.latent.sentences import PAD

BATCH_TOKENS = 3000
"""Tokens times hypotheses in a batch on a CPU. More would be no faster, and take more memory."""
GPU_FACTOR = 10

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def in_batches(
    work: Callable[[list[Item]], list[Answer]], items: Sequence[Item], sizes: Sequence[int], device: torch.device
) -> list[Answer]:
    """`work`'s answer to each item, in order. `sizes` are in tokens times hypotheses, and alike ones share a batch."""
    budget = BATCH_TOKENS * (GPU_FACTOR if device.type == "cuda" else 1)
    answers: dict[int, Answer] = {}
    for batch in by_length(sizes, budget, spread=math.inf):  # A search drops the rows that have ended.
        answers.update(zip(batch, halving(work, [items[place] for place in batch]), strict=True))
    return [answers[place] for place in range(len(items))]


def halving(work: Callable[[list[Item]], list[Answer]], batch: list[Item]) -> list[Answer]:
    """`work(batch)`, in halves for as long as it runs out of memory."""
    try:
        return work(batch)
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
    # Only past the handler are the failed attempt's tensors free.
    if len(batch) == 1:
        raise UserError("there is not enough memory for one sentence; lower --beam and --nbest, or use --cpu")
    return halving(work, batch[: len(batch) // 2]) + halving(work, batch[len(batch) // 2 :])


def pad_rows(rows: Sequence[Sequence[int]], device: torch.device, fill: int = PAD) -> Tensor:
    """(B, T) the rows, padded on the right."""
    width = max(map(len, rows))
    return torch.tensor([[*row, *[fill] * (width - len(row))] for row in rows], device=device)
