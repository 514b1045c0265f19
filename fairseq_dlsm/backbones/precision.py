"""Products in bf16, which recent processors compute about four times as fast. Sums and norms stay in fp32."""

from typing import TypeVar

import torch
from torch import Tensor, nn

Module = TypeVar("Module", bound=nn.Module)


class _Linear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        return super().forward(inputs.to(self.weight.dtype)).to(inputs.dtype)


def has_bfloat16(device: torch.device | str) -> bool:
    """Whether the device computes bf16 itself. Emulating it is slower than fp32."""
    if torch.device(device).type == "cuda":
        return torch.cuda.get_device_capability() >= (8, 0)
    return torch.device(device).type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def with_bfloat16_products(network: Module, wanted: bool = True) -> Module:
    """The frozen `network`, with the weights of its linear layers rounded if that is `wanted`."""
    for layer in network.modules():
        if wanted and type(layer) is nn.Linear:
            layer.__class__ = _Linear
            for name, parameter in list(layer.named_parameters()):
                setattr(layer, name, nn.Parameter(parameter.detach().bfloat16(), requires_grad=False))
    return network
