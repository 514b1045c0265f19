"""The released import path of `training/allocator.py`."""

from fairseq_dlsm.training.allocator import KEEP_MEMORY, keep_memory

__all__ = ["KEEP_MEMORY", "keep_memory"]
