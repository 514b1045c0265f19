"""The import path that version 0.1 gave `Transferrer`."""

from fairseq_dlsm.generation.batching import BATCH_TOKENS
from fairseq_dlsm.loading.transferrer import Transferrer

__all__ = ["BATCH_TOKENS", "Transferrer"]
