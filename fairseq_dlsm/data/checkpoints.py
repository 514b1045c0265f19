"""Reading and writing checkpoints safely."""

import os
import pickle
from pathlib import Path
from typing import Any

import torch

from fairseq_dlsm import compat
from fairseq_dlsm.errors import UserError


def read_checkpoint(path: Path) -> dict[str, Any]:
    """A checkpoint, read without running code from it."""
    compat.apply()
    if not path.is_file():
        raise UserError(f"{path} does not exist; name a checkpoint file")
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise UserError(f"{path} is damaged or holds code, and was not opened; get a clean copy") from error
    except (RuntimeError, EOFError, OSError, KeyError, IndexError, ValueError) as error:
        raise UserError(f"{path} is cut off or is no checkpoint; copy it again, or train again") from error
    if not isinstance(state, dict) or "model" not in state:
        raise UserError(f"{path} is no fairseq checkpoint; name one that fairseq-train wrote")
    return state


def write_checkpoint(state: dict[str, Any], path: Path) -> None:
    """Write a checkpoint whole or not at all."""
    partial = path.with_name(f"{path.name}.tmp")
    try:
        torch.save(state, partial)
    except RuntimeError as error:  # torch's word for any failed write.
        partial.unlink(missing_ok=True)
        raise UserError(f"cannot write {path}; free some disk space and run the command again") from error
    os.replace(partial, path)
