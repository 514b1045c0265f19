"""Round a network to int8 one layer at a time, so that it is never in memory whole in its stored precision."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn

from fairseq_dlsm.backbones.integers import MASSIVE, NARROWEST, Int8Linear, Int8Weights, has_int8


@torch.no_grad()
def round_layers(
    network: nn.Module,
    parts: Iterable[nn.Module],
    folder: Path,
    run: Callable[[], Any],
    change: Callable[[nn.Module, Tensor], Tensor] = lambda _, weight: weight,
) -> None:
    """Replace the linear layers of some `parts` of a `network` whose files are in `folder`. `run` must call them all.

    `change` gives the weights that a layer is to have, from those that are stored.
    """
    files = _files(folder)
    names = {id(weight): name for name, weight in network.named_parameters()}

    def read(layer: nn.Linear) -> Tensor:
        return change(layer, _read(files, names[id(layer.weight)], layer.weight))

    unread = []
    for parent in [module for part in parts for module in part.modules()]:
        for key, layer in list(parent.named_children()):
            if isinstance(layer, nn.Linear):
                setattr(parent, key, _Unread(functools.partial(read, layer), layer.bias))
                unread.append((parent, key))
    run()
    for parent, key in unread:
        setattr(parent, key, getattr(parent, key).layer)


class _Unread(nn.Module):
    """A linear layer that reads its weights when it is first called, and rounds them to suit those inputs."""

    weight = None

    def __init__(self, read: Callable[[], Tensor], bias: Tensor | None) -> None:
        super().__init__()
        self.layer: nn.Module
        self.read, self.offset = read, None if bias is None else bias.float()

    def forward(self, inputs: Tensor) -> Tensor:
        weight, sizes = self.read(), inputs.norm(dim=-1)
        if weight.size(1) < NARROWEST:
            self.layer = nn.Linear(weight.size(1), weight.size(0), bias=False, device="meta")
            self.layer.weight = nn.Parameter(weight.float().clone(), requires_grad=False)
            if self.offset is not None:
                self.layer.bias = nn.Parameter(self.offset, requires_grad=False)
        elif not has_int8():
            self.layer = Int8Weights(weight, self.offset)
        else:
            limit = MASSIVE * float(sizes.median())
            self.layer = Int8Linear(weight, self.offset, inputs[sizes <= limit])
            if sizes.max() > limit:
                self.layer = _Guarded(self.layer, Int8Weights(weight, self.offset), limit)
        return self.layer(inputs)


class _Guarded(nn.Module):
    """A layer that some position feeds massive inputs. All later attention leans on that one, so it is not rounded."""

    weight = None

    def __init__(self, fast: nn.Module, exact: nn.Module, limit: float) -> None:
        super().__init__()
        self.fast, self.exact, self.limit = fast, exact, limit

    def forward(self, inputs: Tensor) -> Tensor:
        outputs, massive = self.fast(inputs), inputs.norm(dim=-1) > self.limit
        if massive.any():
            outputs[massive] = self.exact(inputs[massive])
        return outputs


def _files(folder: Path) -> dict[str, Path]:
    """The file of each weight."""
    files: dict[str, Path] = {}
    for path in sorted(folder.glob("model*.safetensors")):
        with safe_open(path, "pt") as stored:
            files |= dict.fromkeys(stored.keys(), path)
    return files


def _read(files: dict[str, Path], name: str, mapped: Tensor) -> Tensor:
    """A mapping of its own, since the pages that are read stay in memory for as long as any part of a mapping lives."""
    if name not in files:
        return mapped
    with safe_open(files[name], "pt") as stored:
        return stored.get_tensor(name)
