"""The released import path of `tasks/transfer_start.py`."""

from fairseq_dlsm.tasks.transfer_start import SHAPE, adopt_checkpoint

__all__ = ["SHAPE", "adopt_checkpoint"]
