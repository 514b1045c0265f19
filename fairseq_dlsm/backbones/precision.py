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
    if torch.device(device).type == "mps":
        return bool(torch.backends.mps.is_macos_or_newer(14, 0))
    return torch.device(device).type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def with_bfloat16_products(network: Module, wanted: bool = True) -> Module:
    """The frozen `network`, with the weights of its linear layers rounded if that is `wanted`.

    A table of embeddings that is also the output layer stays one with it.
    """
    linear = [layer for layer in network.modules() if wanted and type(layer) is nn.Linear]
    weights = {id(layer.weight) for layer in linear}
    for layer in linear:
        layer.__class__ = _Linear
        for parameter in layer.parameters():
            parameter.requires_grad_(False).data = parameter.data.bfloat16()
    for table in network.modules():
        if isinstance(table, nn.Embedding) and id(table.weight) in weights:
            table.register_forward_hook(lambda _table, _inputs, rows: rows.float())
    return network


def release_file(network: nn.Module) -> None:
    """Copy the weights that rounding has left in fp32. While one is mapped from the file, all of it stays in memory."""
    for weight in network.parameters():
        if weight.dtype == torch.float32:
            weight.data = weight.data.clone()
    for module in network.modules():
        for name, buffer in list(module.named_buffers(recurse=False)):
            setattr(module, name, buffer.clone())  # It may be a view, whose base would outlive a change of its data.
