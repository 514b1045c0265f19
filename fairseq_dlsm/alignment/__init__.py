"""A CRF autoencoder word aligner. Nothing here imports torch or fairseq, and numba loads only with `Aligner`."""

from typing import TYPE_CHECKING, Any

from fairseq_dlsm.alignment.settings import Decoding, Settings

if TYPE_CHECKING:
    from fairseq_dlsm.alignment.aligner import Aligner

__all__ = ["Aligner", "Decoding", "Settings"]


def __getattr__(name: str) -> Any:
    if name == "Aligner":
        from fairseq_dlsm.alignment.aligner import Aligner

        return Aligner
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
