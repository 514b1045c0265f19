"""Have glibc keep freed memory. Else each update maps its large tensors anew, and page faults take a fifth of it."""

import ctypes
import gc
import os
import platform
from functools import cache

KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**30)}
"""The settings as environment variables, for a process that is yet to start."""
_MAP_LARGEST = {"MALLOC_MMAP_MAX_": str(2**16), "MALLOC_MMAP_THRESHOLD_": str(2**25 - 1)}
_MALLOPT_NUMBERS = {"MALLOC_MMAP_MAX_": -4, "MALLOC_MMAP_THRESHOLD_": -3, "MALLOC_TRIM_THRESHOLD_": -1}


@cache
def keep_memory(largest: bool = True) -> None:
    """Apply the settings to this process, except those that the user has made.

    Without the `largest` blocks, the heap does not grow where their sizes vary and lasting ones split the gaps.
    """
    if platform.libc_ver()[0] == "glibc":
        for name, value in (KEEP_MEMORY if largest else KEEP_MEMORY | _MAP_LARGEST).items():
            if name not in os.environ:
                ctypes.CDLL(None).mallopt(_MALLOPT_NUMBERS[name], int(value))


def release_memory() -> None:
    """Give what is free back to the system, before another process needs it."""
    import torch

    gc.collect()
    torch.cuda.empty_cache()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
