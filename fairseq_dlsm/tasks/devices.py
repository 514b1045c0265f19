"""Training and decoding in bf16."""

import contextlib
import functools
import logging
from collections.abc import Iterator

import torch

from fairseq_dlsm.errors import UserError

logger = logging.getLogger(__name__)


@functools.cache
def prepare_bfloat16(device_type: str) -> None:
    """Refuse a GPU without bf16. A CPU without it can emulate it, except in oneDNN's kernels."""
    if device_type == "cuda" and torch.cuda.get_device_capability() < (8, 0):
        raise UserError("--bfloat16 needs a GPU of compute capability 8.0 or more; use --fp16 on this one")
    if device_type == "cpu" and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        logger.warning("warning: this CPU has no bf16 arithmetic, so --bfloat16 is emulated and slower than fp32")
        torch.backends.mkldnn.enabled = False  # type: ignore[assignment]


@contextlib.contextmanager
def bfloat16(device: torch.device) -> Iterator[None]:
    """Compute in bf16 from fp32 weights. bf16 has fp32's range, so the loss needs no scaling."""
    prepare_bfloat16(device.type)
    with torch.autocast(device.type, torch.bfloat16):
        yield
