"""Linear layers in 8-bit integers, whose products an x86 CPU computes about 1.7 times as fast."""

import warnings

import torch
from torch import Tensor, nn


class Int8Linear(nn.Module):
    """A linear layer that rounds each token on a scale of its own.

    PyTorch's dynamic quantisation takes one scale for the whole batch. One token with large activations then wipes out
    the others, and a sentence's score depends on the sentences beside it.
    """

    weight = None
    """Transformers looks at a layer's weight to choose a type for its input; None leaves the input alone."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        weight = layer.weight.detach()
        scales = weight.abs().amax(dim=1).clamp_min(1e-12) / 127
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*deprecated")
            rounded = torch.quantize_per_channel(weight, scales, torch.zeros(len(scales)).long(), 0, torch.qint8)
        self._packed = torch.ops.quantized.linear_prepack(rounded, None)
        self._bias = torch.zeros(len(weight)) if layer.bias is None else layer.bias.detach().clone()

    def forward(self, inputs: Tensor) -> Tensor:
        """(..., I) -> (..., O)"""
        rows = inputs.reshape(-1, inputs.size(-1))
        scales = rows.abs().amax(dim=1, keepdim=True).clamp_min(1e-12)
        # A last row that spans -1 to 1 fixes the range, which PyTorch would otherwise take from the batch.
        scaled = rows.new_ones(len(rows) + 1, rows.size(1))
        scaled[-1, 0] = -1
        torch.div(rows, scales, out=scaled[:-1])
        product = torch.ops.quantized.linear_dynamic(scaled, self._packed, True)[:-1]
        return torch.addcmul(self._bias, product, scales).view(*inputs.shape[:-1], -1)


def is_available() -> bool:
    """Whether this PyTorch and this processor have the fast kernels."""
    return hasattr(torch, "quantize_per_channel") and torch.backends.quantized.engine in ("x86", "fbgemm")


def quantize(network: nn.Module) -> None:
    """Replace the linear layers of `network`."""
    for name, child in network.named_children():
        if isinstance(child, nn.Linear):
            setattr(network, name, Int8Linear(child))
        else:
            quantize(child)
