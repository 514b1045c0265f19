"""Low-rank adapters (Hu et al. 2022): the only weights of a pretrained network that training changes."""

import torch
from torch import Tensor, nn


class Adapter(nn.Module):
    """Adds a product of two thin matrices to a frozen linear layer. It starts as zero."""

    def __init__(self, layer: nn.Linear, rank: int) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.randn(rank, layer.in_features) * layer.in_features**-0.5)
        self.up = nn.Parameter(torch.zeros(layer.out_features, rank))
        # Families differ a hundredfold in the size of their weights, and one learning rate must suit them all.
        self.scale = float(layer.weight.float().std()) * layer.in_features**0.5
        self._hook = layer.register_forward_hook(self._add)

    def _add(self, _: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        thin = inputs[0].flatten(0, -2).to(self.down.dtype) @ self.down.t()
        return torch.addmm(
            output.flatten(0, -2), thin.to(output.dtype), self.up.t().to(output.dtype), alpha=self.scale
        ).view_as(output)

    @torch.no_grad()
    def merge(self, layer: nn.Linear) -> None:
        """Write the change into the layer's own weights, so that it costs no more time."""
        layer.weight.addmm_(self.up.to(layer.weight), self.down.to(layer.weight), alpha=self.scale)
        self._hook.remove()
