"""Low-rank adapters (Hu et al. 2022): the only weights of a pretrained network that training changes."""

from typing import Any

import torch
from torch import Tensor, nn


class Adapter(nn.Module):
    """Adds a product of two thin matrices to a frozen linear layer. It starts as zero."""

    def __init__(self, layer: nn.Linear, rank: int) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.randn(rank, layer.in_features) * layer.in_features**-0.5)
        self.up = nn.Parameter(torch.zeros(layer.out_features, rank))
        self._scale: float | None = None
        self._hook = layer.register_forward_hook(self._add)

    def _scale_for(self, weight: Tensor) -> float:
        """Families differ a hundredfold in the size of their weights, and one learning rate must suit them all."""
        if self._scale is None:
            self._scale = float(weight.float().std()) * weight.size(1) ** 0.5
        return self._scale

    def _add(self, layer: Any, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        thin = inputs[0].flatten(0, -2).to(self.down.dtype) @ self.down.t()
        up, scale = self.up.t().to(output.dtype), self._scale_for(layer.weight)
        return torch.addmm(output.flatten(0, -2), thin.to(output.dtype), up, alpha=scale).view_as(output)

    @torch.no_grad()
    def merged(self, weight: Tensor) -> Tensor:
        """The layer's `weight` with the change in it, which then costs no more time. The adapter stops adding it."""
        self._hook.remove()
        return weight.addmm(self.up.to(weight), self.down.to(weight), alpha=self._scale_for(weight))
