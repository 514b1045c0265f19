"""Products in 8-bit integers, which an x86 processor without bf16 computes about twice as fast as those in fp32.

Each row of inputs is rounded by a scale of its own, so the other sentences of a batch cost it no precision.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from fairseq_dlsm.backbones.precision import has_bfloat16

WEIGHT_LEVELS = 127 if torch.cpu._is_vnni_supported() else 63
"""Without VNNI, two products are added in 16 bits, which weights of the full 8 bits would overflow."""
NARROWEST = 256
"""Layers with fewer inputs stay as they are, since rounding those costs as much time as it saves."""
MASSIVE = 10
"""So do those in which one position's input is so many times the usual size. All later attention leans on that one."""
BLOCK = 1 << 17
"""So many weights are converted at a time, which the processor's cache holds."""
ROWS = 8
"""Many rows are padded to a multiple of this, since oneDNN compiles and keeps a kernel for each number of them."""
TINY = 1e-12
SAMPLE = (
    "\nYesterday we walked down to the river, and I thought that it was lovely.\nWhy did Anna leave at 10?"
    " nobody here knows , but they do n't seem to mind .\nWir danken Ihnen für den Brief. Il fait très beau !\n"
)
"""Any text shows which channels of a network are large."""
_PLAIN_OUTPUT = (1.0, 0, torch.float32, "none", (), "")
"""oneDNN's scale, zero point and type of an output, and no activation."""


def has_int8() -> bool:
    """Whether torch has fast int8 products for this processor."""
    return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512") and torch.backends.mkldnn.is_available()


def prefers_int8(device: torch.device | str) -> bool:
    """Whether int8 is the fast arithmetic of this device, for a small network."""
    return torch.device(device).type == "cpu" and has_int8() and not has_bfloat16(device)


@cache
def has_only_avx2() -> bool:
    """Whether the processor's int8 products are the slow ones, without VNNI or AVX-512."""
    processors = Path("/proc/cpuinfo")  # Not every torch tells of VNNI that comes without AVX-512.
    has_vnni = processors.is_file() and "vnni" in processors.read_text()
    return torch.backends.cpu.get_cpu_capability() == "AVX2" and not has_vnni


def _blocks(weight: Tensor, size: int = BLOCK) -> tuple[Tensor, ...]:
    return weight.split(max(1, size // weight.size(1)))


def _rounded(weight: Tensor, balance: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """The levels (O, I) and scales (O,) of `weight` with its columns multiplied by `balance`."""
    levels, scales = torch.empty_like(weight, dtype=torch.int8), []
    for block, rounded in zip(_blocks(weight), _blocks(levels), strict=True):
        rows = block.float() * balance
        scales.append(rows.abs().amax(1).clamp_(min=TINY) / most)
        rounded.copy_(rows.div_(scales[-1][:, None]).round_())
    return levels, torch.cat(scales)


class _Product:
    """Multiplies rows (N, I) of bytes, of which 128 stands for zero, by `levels` (O, I) with their `scales` (O,)."""

    def __init__(self, levels: Tensor, scales: Tensor) -> None:
        self.weights = (self._packed(levels, scales), scales, torch.zeros_like(scales, dtype=torch.long), None)

    def _packed(self, levels: Tensor, scales: Tensor) -> Tensor:
        return torch.ops.onednn.qlinear_prepack(levels, None)

    def __call__(self, rows: Tensor) -> Tensor:
        return torch.ops.onednn.qlinear_pointwise(rows, 1.0, 128, *self.weights, *_PLAIN_OUTPUT)


class _Convolution(_Product):
    """The same product, as a 1 x 1 convolution over an image that has a pixel for each row.

    With AVX2 alone, oneDNN's matrix product repacks its weights at every call. Its convolution does not.
    """

    GEOMETRY = ([1, 1], [0, 0], [1, 1], 1)
    """The stride, padding, dilation and number of groups."""

    def _packed(self, levels: Tensor, scales: Tensor) -> Tensor:
        return torch.ops.onednn.qconv_prepack(levels[:, :, None, None], scales, 1.0, 128, *self.GEOMETRY, None)

    def __call__(self, rows: Tensor) -> Tensor:
        image = rows[None, None].permute(0, 3, 1, 2)
        products = torch.ops.onednn.qconv2d_pointwise(image, 1.0, 128, *self.weights, *self.GEOMETRY, *_PLAIN_OUTPUT)
        return products[0, :, 0].T


class Int8Weights(nn.Module):
    """A frozen linear layer that is only stored in 8 bits, and computes in fp32. It runs on any processor."""

    weight = None

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.levels, self.scales = _rounded(weight, torch.ones(()), 127)
        self.bias = torch.zeros(()) if bias is None else bias

    def forward(self, inputs: Tensor) -> Tensor:
        products = [nn.functional.linear(inputs, block.float()) for block in _blocks(self.levels, 8 * BLOCK)]
        return torch.addcmul(self.bias, torch.cat(products, -1), self.scales)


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
        reach, products = torch.zeros_like(centre), []
        for block in map(Tensor.float, _blocks(weight)):
            reach += block.square().sum(0)
            products.append(block @ centre)
        reach = reach.sqrt()
        balance = ((spread + spread.mean() / 4 + TINY) / (reach + reach.mean() / 4 + TINY)).sqrt()
        self.gain, self.offset = 1 / balance, -centre / balance
        self.bias = torch.cat(products) + (0 if bias is None else bias)
        self.product = (_Convolution if has_only_avx2() else _Product)(*_rounded(weight, balance, WEIGHT_LEVELS))

    def forward(self, inputs: Tensor) -> Tensor:
        rows = torch.addcmul(self.offset, inputs.reshape(-1, inputs.size(-1)), self.gain)
        step = rows.abs().amax(1, keepdim=True).clamp_(min=TINY) / 127
        count = len(rows)
        padding = -count % ROWS if count > 2 * ROWS else 0
        levels = rows.new_zeros(count + padding, rows.size(1), dtype=torch.uint8)
        levels[:count] = rows.div_(step).add_(128.5)
        products = self.product(levels)[:count]
        outputs = torch.addcmul(self.bias, products, step, out=products).view(*inputs.shape[:-1], len(self.bias))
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
                setattr(parent, name, Int8Linear(layer.weight, bias, samples.pop(layer).float()))
                del layer.weight, layer.bias  # Either would keep the memory of the file that it is mapped from.
