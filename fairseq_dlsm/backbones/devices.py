"""The one probe of a GPU, and one line for a device that fails or runs out of memory."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from fairseq_dlsm.errors import UserError

_NO_MEMORY = re.compile(r"out of memory|allocate memory|ALLOC_FAILED")
_GPU = re.compile(r"CUDA|cuDNN|CUBLAS|CUDNN|HIP\b|MPS\b|NVIDIA")
CHAT_ROOM = 1.5e9
"""The bytes that a chat model needs beside its weights."""


def choose_device(device: str | None = None) -> str:
    """`device`, or else a GPU if there is one, once it has computed something.

    torch also counts a GPU that is taken or too old for its build, and fails only when a kernel runs there.
    """
    import torch  # Those who only name a fault do without.

    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    if str(device).startswith("cuda") and not torch.cuda.is_available():
        raise UserError(f"the device {device} is not available, as torch finds no GPU; use 'cpu'")
    try:
        with naming_device_faults():
            torch.ones(1, device=device).add(1).item()
    except (AssertionError, ImportError, RuntimeError, TypeError):  # Which one depends on the kind of device.
        raise UserError(f"torch has no device {device!r} here that works; use --cpu, or device='cpu'") from None
    return device


def device_for_chat(device: str | None, size: int) -> str:
    """As `choose_device`, for a chat model of `size` bytes, which also runs on Apple's GPU if there is room."""
    import torch

    if not device and torch.backends.mps.is_available() and size + CHAT_ROOM <= torch.mps.recommended_max_memory():
        device = "mps"
    return choose_device(device)


def usable_gpus() -> int:
    """The number of GPUs, of which the first has been tried."""
    import torch

    return torch.cuda.device_count() if choose_device() == "cuda" else 0


def is_out_of_memory(error: BaseException) -> bool:
    """Whether a GPU or the machine had no room."""
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(str(error))))


def device_fault(error: BaseException) -> UserError | None:
    """What to tell the user, if the error is the device's and not that of a model or of the data."""
    cause = str(error).strip().partition("\n")[0].partition(". ")[0]
    on_gpu = isinstance(error, RuntimeError) and _GPU.search(cause)
    if is_out_of_memory(error):
        if on_gpu:
            return UserError(f"the GPU has too little free memory ({cause:.200}); stop what else uses it, or add --cpu")
        return UserError("this machine has too little free memory; close other programs, or use a smaller model")
    return UserError(f"the GPU cannot be used ({cause:.200}); add --cpu to go on without it") if on_gpu else None


@contextmanager
def naming_device_faults() -> Iterator[None]:
    """Within this block, a fault of the device is a `UserError`."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if fault := device_fault(error):
            raise fault from error
        raise
