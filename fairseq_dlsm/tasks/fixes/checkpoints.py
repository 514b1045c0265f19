"""Fixes to how fairseq writes, finds and loads checkpoints."""

import contextlib
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fairseq import checkpoint_utils, file_io, hub_utils
from fairseq.tasks import TASK_DATACLASS_REGISTRY
from fairseq.tasks.language_modeling import LanguageModelingTask
from omegaconf import DictConfig, open_dict

from fairseq_dlsm.models.checkpoints import allow_checkpoint_types, opening, replacing, write_checkpoint
from fairseq_dlsm.tasks.fixes.patching import around


def _is_local(path: str) -> bool:
    return "://" not in str(path)


def _copy(original: Callable[..., bool], src_path: str, dst_path: str, overwrite: bool = False) -> bool:
    """fairseq copies over checkpoint_last.pt in place, so a kill or a full disk would destroy it."""
    if not (overwrite and _is_local(src_path) and _is_local(dst_path)):
        return original(src_path, dst_path, overwrite)
    with replacing(Path(dst_path)) as partial:
        shutil.copyfile(src_path, partial)
    return True


def _save(original: Callable[..., None], obj: Any, filename: str, async_write: bool = False) -> None:
    """fairseq retries a failed write by appending to the broken file, and leaves that to fill the disk."""
    if async_write or not _is_local(filename):
        original(obj, filename, async_write)
    else:
        write_checkpoint(obj, Path(filename))


def _load(
    original: Callable[..., Any], path: str, arg_overrides: dict[str, Any] | None = None, *args: Any, **kwargs: Any
) -> Any:
    """A cut-off checkpoint would end in a traceback, and an altered one would load.

    fairseq also overrides only the settings that a checkpoint holds, and would ignore a task's flag that is newer.
    """
    with opening(Path(path)) if _is_local(path) else contextlib.nullcontext():
        state = original(path, arg_overrides, *args, **kwargs)
    if arg_overrides and isinstance(task := (state.get("cfg") or {}).get("task"), DictConfig):
        flags = getattr(TASK_DATACLASS_REGISTRY.get(task.get("_name")), "__dataclass_fields__", ())
        with open_dict(task):
            task.update({name: value for name, value in arg_overrides.items() if name in flags and name not in task})
    return state


def _checkpoint_paths(original: Callable[..., Any], path: str, pattern: str = r"checkpoint(\d+)\.pt", **kw: Any) -> Any:
    """--keep-best-checkpoints overlooks the files of a negative score, such as an ELBO, and so keeps them all."""
    return original(path, pattern.replace(r"_(\d+\.?\d*)", r"_(-?\d+\.?\d*)"), **kw)


def _language_model_state(original: Callable[..., dict[str, Any]], task: Any) -> dict[str, Any]:
    """A language model's checkpoint holds no dictionary, so one in another order would load silently."""
    return {**original(task), "symbols": list(task.dictionary.symbols)}


def _hub_interface(original: Callable[..., None], hub: Any, cfg: Any, task: Any, models: list[Any]) -> None:
    """Unlike the commands, `from_pretrained` does not ask the task for its tokeniser."""
    original(hub, cfg, task, models)
    if hasattr(task, "adapt_hub"):
        task.adapt_hub(hub)


def mend() -> None:
    allow_checkpoint_types()
    around(file_io.PathManager, "copy", _copy)
    around(checkpoint_utils, "torch_persistent_save", _save)
    around(checkpoint_utils, "load_checkpoint_to_cpu", _load)
    around(checkpoint_utils, "checkpoint_paths", _checkpoint_paths)
    around(LanguageModelingTask, "state_dict", _language_model_state)
    around(hub_utils.GeneratorHubInterface, "__init__", _hub_interface)
