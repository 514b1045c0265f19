"""Open a model folder of any kind."""

import importlib
from pathlib import Path
from typing import Any

import torch

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.rewriting.description import DESCRIPTION, read_description
from fairseq_dlsm.rewriting.rewriter import Rewriter

LOADERS = {"light": "fairseq_dlsm.rewriting.light.loading", "pretrained": "fairseq_dlsm.rewriting.seq2seq.loading"}
"""For each kind, the module whose `load_rewriter(folder, device)` opens it. Only the one needed is imported."""


def open_folder(folder: Path, device: str | None) -> tuple[Rewriter, dict[str, Any]]:
    """The folder's rewriter, with the defaults that its `model.json` states, and that description."""
    description = read_description(folder)
    if not isinstance(kind := description["kind"], str) or kind not in LOADERS:
        raise UserError(f"{folder} holds a model of the unknown kind {kind!r:.40}; upgrade fairseq_dlsm")
    rewriter = importlib.import_module(LOADERS[kind]).load_rewriter(folder, _usable(device))
    try:
        return rewriter.with_settings(description), description
    except UserError as error:
        raise UserError(f"{folder / DESCRIPTION}: {str(error).removeprefix('--')}") from None


def _usable(device: str | None) -> str:
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    if str(device).startswith("cuda") and not torch.cuda.is_available():
        raise UserError(f"the device {device} is not available, as torch finds no GPU; use 'cpu'")
    try:
        torch.empty(0, device=device)
    except (AssertionError, ImportError, RuntimeError, TypeError):  # Which one depends on the kind of device.
        raise UserError(f"torch has no device {device!r} here that works; use --cpu, or device='cpu'") from None
    return device
