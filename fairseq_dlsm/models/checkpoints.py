"""Reading and writing checkpoints safely."""

import argparse
import collections
import functools
import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from omegaconf import AnyNode, DictConfig, ListConfig
from omegaconf.base import ContainerMetadata, Metadata

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.storage import whole_file

_CUT_OFF = "is cut off, damaged or no checkpoint; copy it again, or train again"


@functools.cache
def allow_checkpoint_types() -> None:
    """torch's safe loader refuses the settings in a checkpoint, and the checkpoint that rank 0 broadcasts."""
    from fairseq.distributed.utils import _TensorPlaceholder

    settings: list[Any] = [argparse.Namespace, DictConfig, ListConfig, AnyNode, ContainerMetadata, Metadata]
    plain: list[Any] = [(Any, "typing.Any"), dict, list, int, collections.defaultdict]
    torch.serialization.add_safe_globals([_TensorPlaceholder, *settings, *plain])


def _check_archive(path: Path) -> None:
    """torch does not look at the checksums that it writes, and would load altered weights."""
    with path.open("rb") as file:
        if file.read(2) != b"PK":  # torch's format before 1.6
            return
        try:
            with zipfile.ZipFile(file) as archive:
                for member in archive.infolist():
                    with archive.open(member) as content:
                        while member.CRC and content.read(1 << 22):  # A checksum is 0 where torch was told to skip it.
                            pass
        except Exception as error:  # Which type depends on the byte that is wrong.
            raise UserError(f"{path} {_CUT_OFF}") from error


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Check a checkpoint's file, and put into words why the safe loader in the block refuses it."""
    _check_archive(path)
    try:
        yield
    except pickle.UnpicklingError as error:
        raise UserError(f"{path} is damaged or holds code, and was not opened; get a clean copy") from error
    except (EOFError, IndexError) as error:
        raise UserError(f"{path} {_CUT_OFF}") from error


def read_weights(path: Path) -> dict[str, Any]:
    """As `read_checkpoint`, for an exported model whose settings are plain values. It loads no fairseq."""
    torch.serialization.add_safe_globals([argparse.Namespace])
    with opening(path):
        return dict(torch.load(path, map_location="cpu", weights_only=True))


def read_checkpoint(path: Path) -> dict[str, Any]:
    """A checkpoint, read without running code from it."""
    allow_checkpoint_types()
    if not path.is_file():
        raise UserError(f"{path} does not exist; name a checkpoint file")
    with opening(path):
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
        except (RuntimeError, KeyError, ValueError) as error:
            raise UserError(f"{path} {_CUT_OFF}") from error
    if not isinstance(state, dict) or "model" not in state:
        raise UserError(f"{path} is no fairseq checkpoint; name one that fairseq-train wrote")
    return state


def peek_checkpoint(path: Path) -> dict[str, Any]:
    """A checkpoint for its settings: the weights are neither read nor checked."""
    allow_checkpoint_types()
    with suppress(Exception):  # `read_checkpoint` says what is wrong, and reads the format that cannot be mapped.
        if isinstance(state := torch.load(path, map_location="cpu", weights_only=True, mmap=True), dict):
            return state
    return read_checkpoint(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` once it is whole."""
    try:
        with whole_file(path, sole_writer=True) as partial:
            yield partial
    except (OSError, RuntimeError) as error:  # The latter is torch's word for a failed write.
        cause = error if isinstance(error, OSError) else error.__context__
        reason = getattr(cause, "strerror", None) or "the disk may be full"
        raise UserError(f"cannot write {path} ({reason}); make room for it and run the command again") from error


def write_checkpoint(state: dict[str, Any], path: Path) -> None:
    """Write a checkpoint whole or not at all."""
    with replacing(path) as partial, partial.open("wb") as file:
        torch.save(state, file)


def first_checkpoint(flags: Any) -> Path | None:
    """The file that fairseq-train will load before it trains, by its checkpoint `flags`."""
    suffix = flags.checkpoint_suffix or ""
    if flags.restore_file != "checkpoint_last.pt":
        path = Path(flags.restore_file.replace(".pt", f"{suffix}.pt"))
        return path if path.exists() else None
    if (last := Path(flags.save_dir, f"checkpoint_last{suffix}.pt")).exists():
        return last
    first = getattr(flags, "continue_once", None) or flags.finetune_from_model
    return Path(first) if first else None
