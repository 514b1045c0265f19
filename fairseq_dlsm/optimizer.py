"""The released import path of `training/optimizer.py`."""

from fairseq_dlsm.training.optimizer import FusedAdam, FusedAdamConfig

__all__ = ["FusedAdam", "FusedAdamConfig"]
