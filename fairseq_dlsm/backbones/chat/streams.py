"""Run a transformer on many continuations of one prefix at once, without padding and without copying the prefix.

The new tokens of all streams stand in one row, so each matrix product sees just the tokens that there are. The
attention below gives each token the shared prefix and the past of its own stream.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

ATTENTION = "fairseq_dlsm_streams"


@dataclass
class Stream:
    """The keys and values of up to `capacity` tokens, of which `length` are valid. Lower that to take tokens back."""

    capacity: int
    length: int = 0
    layers: dict[int, Tensor] = field(default_factory=dict)
    """(2, H, capacity, D) for each layer."""

    def freeze(self, dtype: torch.dtype) -> "Stream":
        """As a prefix for other streams."""
        layers = {index: past[:, :, : self.length].to(dtype).contiguous() for index, past in self.layers.items()}
        return Stream(self.length, self.length, layers)


@dataclass(frozen=True)
class _Step:
    prefix: Stream
    streams: Sequence[Stream]
    counts: Sequence[int]
    positions: Tensor
    """(T,) the place of each new token in its own stream."""
    masks: dict[int | None, Tensor] = field(default_factory=dict)

    def mask(self, window: int | None) -> Tensor:
        """(T, 1, P + S): the keys that each token may not see."""
        if window not in self.masks:
            places = torch.arange(-self.prefix.length, int(self.positions.max()) + 1, device=self.positions.device)
            back = self.positions[:, None, None] - places
            self.masks[window] = (back < 0) | (back >= window) if window else back < 0
        return self.masks[window]


def attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: Any, *, step: _Step, scaling: float, **options: Any
) -> tuple[Tensor, None]:
    """Attention as transformers calls it: `query` is (1, H * G, T, D), and `key` and `value` are (1, H, T, D)."""
    _, heads, tokens, width = key.shape
    group, layer, start = query.size(1) // heads, module.layer_idx, step.prefix.length
    rows = (query[0] * scaling).unflatten(0, (heads, group)).transpose(1, 2).reshape(heads, tokens * group, width)
    new, hidden = torch.cat((key, value)), step.mask(options.get("sliding_window"))
    scores = rows.new_empty(heads, tokens * group, hidden.size(-1))
    if start:
        shared_keys, shared_values = step.prefix.layers[layer]
        scores[..., :start] = rows.to(shared_keys.dtype) @ shared_keys.mT
    own, at = [], 0
    for stream, count in zip(step.streams, step.counts, strict=True):
        if layer not in stream.layers:
            stream.layers[layer] = new.new_empty(2, heads, stream.capacity, width)
        past, span = stream.layers[layer][:, :, : stream.length + count], slice(at * group, (at + count) * group)
        past[:, :, stream.length :] = new[:, :, at : at + count]
        scores[:, span, start : start + past.size(2)] = rows[:, span] @ past[0].mT
        own.append((span, past[1]))
        at += count
    if cap := options.get("softcap"):
        scores = scores.div_(cap).tanh_().mul_(cap)
    scores.view(heads, tokens, group, -1).masked_fill_(hidden, -torch.inf)
    weights = scores.softmax(-1)
    output = torch.cat([weights[:, span, start : start + values.size(1)] @ values for span, values in own], 1)
    if start:
        output += weights[..., :start].to(shared_values.dtype) @ shared_values
    return output.view(heads, tokens, group, width).transpose(0, 1).reshape(1, tokens, heads * group, width), None


@torch.inference_mode()
def advance(network: Any, prefix: Stream, feeds: Sequence[tuple[Stream, Sequence[int], int]]) -> list[Tensor]:
    """Feed each stream its tokens, and give the (N, V) log-probabilities of what follows each of the last N."""
    ids, places, kept = list[int](), list[int](), list[int]()
    for stream, tokens, wanted in feeds:
        ids += tokens
        places += range(stream.length, stream.length + len(tokens))
        kept += range(len(ids) - wanted, len(ids))
    row, positions, rows = (torch.tensor(values, device=network.device) for values in (ids, places, kept or [0]))
    step = _Step(prefix, [stream for stream, _, _ in feeds], [len(tokens) for _, tokens, _ in feeds], positions)
    inputs = {"input_ids": row[None], "position_ids": positions[None] + prefix.length, "logits_to_keep": rows}
    logits = network(**inputs, use_cache=False, step=step).logits[0, : len(kept)].float().contiguous()
    for stream, tokens, _ in feeds:
        stream.length += len(tokens)
    return list(torch.log_softmax(logits, -1, out=logits).split([wanted for _, _, wanted in feeds]))
