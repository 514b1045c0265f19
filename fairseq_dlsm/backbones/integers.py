"""Products in 8-bit integers, which an x86 processor without bf16 computes about twice as fast as those in fp32.

Each row of inputs is rounded by a scale of its own, so the other sentences of a batch cost it no precision.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from fairseq_dlsm.backbones.precision import has_bfloat16

WEIGHT_LEVELS = 63
"""AVX2 adds two products in 16 bits, which weights of the full 8 bits would overflow."""
NARROWEST = 256
"""Layers with fewer inputs stay as they are, since rounding those costs as much time as it saves."""
MASSIVE = 10
"""So do those in which one position's input is so many times the usual size. All later attention leans on that one."""
ROWS = 1024
"""So many rows are rounded at a time. A copy of a whole output layer can take 800 MB."""
TINY = 1e-12
SAMPLE = (
    "\nYesterday we walked down to the river, and I thought that it was lovely.\nWhy did Anna leave at 10?"
    " nobody here knows , but they do n't seem to mind .\nWir danken Ihnen für den Brief. Il fait très beau !\n"
)
"""Any text shows which channels of a network are large."""


def prefers_int8(device: torch.device | str) -> bool:
    """Whether int8 is the fast arithmetic of this device."""
    is_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512") and torch.backends.mkldnn.is_available()
    return torch.device(device).type == "cpu" and is_x86 and not has_bfloat16(device)


class Int8Linear(nn.Module):
    """A frozen linear layer, fitted to a `sample` (N, I) of its inputs.

    A few channels of a transformer are always far larger than the rest, and would take up all the levels. So the usual
    input is subtracted, and half of each channel's remaining size is moved into the weights (Xiao et al. 2023).
    """

    weight = None

    def __init__(self, weight: Tensor, bias: Tensor | None, sample: Tensor) -> None:
        super().__init__()
        centre = sample.median(0).values
        spread = nn.functional.normalize(sample - centre).square().mean(0).sqrt()
        reach = torch.linalg.vector_norm(weight, dim=0)
        balance = ((spread + spread.mean() / 4 + TINY) / (reach + reach.mean() / 4 + TINY)).sqrt()
        self.gain, self.offset = 1 / balance, -centre / balance
        self.bias = nn.functional.linear(centre, weight, bias)
        self.scales, levels = weight.new_empty(len(weight)), torch.empty_like(weight, dtype=torch.int8)
        for start in range(0, len(weight), ROWS):
            rows = weight[start : start + ROWS] * balance
            scales = torch.maximum(rows.amax(1), -rows.amin(1)).clamp(min=TINY) / WEIGHT_LEVELS
            self.scales[start : start + ROWS] = scales
            levels[start : start + ROWS] = rows.div_(scales[:, None]).round_()
        self.zeros = torch.zeros_like(self.scales, dtype=torch.long)
        self.packed = torch.ops.onednn.qlinear_prepack(levels, None)

    def forward(self, inputs: Tensor) -> Tensor:
        rows = torch.addcmul(self.offset, inputs.reshape(-1, inputs.size(-1)), self.gain)
        step = rows.abs().amax(1, keepdim=True).clamp_(min=TINY) / 127
        levels = rows.div_(step).add_(128.5).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 128, self.packed, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        outputs = torch.addcmul(self.bias, products, step, out=products).view(*inputs.shape[:-1], len(self.scales))
        return outputs.to(torch.get_autocast_dtype("cpu")) if torch.is_autocast_enabled("cpu") else outputs


@torch.no_grad()
def use_int8_products(network: nn.Module, run: Callable[[], Any]) -> None:
    """Round the linear layers of a frozen `network` that `run` calls, each to suit the inputs that it gets there."""
    samples: dict[nn.Module, Tensor] = {}

    def keep(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        sizes = inputs[0].norm(dim=-1)
        if sizes.max() < MASSIVE * sizes.median():
            samples[layer] = inputs[0].flatten(0, -2)

    wide = [layer for layer in network.modules() if type(layer) is nn.Linear and layer.in_features >= NARROWEST]
    hooks = [layer.register_forward_pre_hook(keep) for layer in wide]
    run()
    for hook in hooks:
        hook.remove()
    for parent in list(network.modules()):
        for name, layer in list(parent.named_children()):
            if isinstance(layer, nn.Linear) and layer in samples:
                bias = None if layer.bias is None else layer.bias.float()
                setattr(parent, name, Int8Linear(layer.weight.float(), bias, samples.pop(layer).float()))
                del layer.weight  # Its memory is free for the next.
