"""Every fix to fairseq, each with its cause. Importing this module loads neither torch nor fairseq."""

import argparse
import collections
import contextlib
import functools
import importlib
import importlib.abc
import logging
import os
import shutil
import sys
import types
import typing
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any
from unittest import mock

from fairseq_dlsm.errors import UserError


def _around(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Replace `owner.name` by `wrapper`, which gets the original as its first argument."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    setattr(owner, name, replacement)


def _import_user_module(original: Callable[..., None], args: Any) -> None:
    """fairseq registers nothing, or cries "not globally unique", when the package was imported before --user-dir."""
    if os.path.basename(os.path.abspath(getattr(args, "user_dir", None) or os.sep)) == "fairseq_dlsm":
        importlib.import_module("fairseq_dlsm.plugin")
    else:
        original(args)


def _allow_checkpoint_types() -> None:
    """torch's safe loader refuses the settings in a checkpoint, and the checkpoint that rank 0 broadcasts."""
    import torch
    from fairseq.distributed.utils import _TensorPlaceholder
    from omegaconf import AnyNode, DictConfig, ListConfig
    from omegaconf.base import ContainerMetadata, Metadata

    settings: list[Any] = [argparse.Namespace, DictConfig, ListConfig, AnyNode, ContainerMetadata, Metadata]
    plain: list[Any] = [(typing.Any, "typing.Any"), dict, list, int, collections.defaultdict]
    torch.serialization.add_safe_globals([_TensorPlaceholder, *settings, *plain])


def _data_parallel(original: Callable[..., Any], module: Any, **options: Any) -> Any:
    """fairseq names a CUDA device to c10d even for a model on the CPU."""
    if not next(module.parameters()).is_cuda:
        options.update(device_ids=None, output_device=None)
    return original(module=module, **options)


def _train_step(original: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    """The trainer's branch for an fp16 overflow calls `.cuda()` whatever the device."""
    if trainer.cuda or not trainer.cfg.common.fp16:
        return original(trainer, *args, **kwargs)
    with mock.patch("torch.Tensor.cuda", lambda tensor: tensor):
        return original(trainer, *args, **kwargs)


def _batch_by_size(original: Callable[..., Any], indices: Any, *args: Any, **kwargs: Any) -> Any:
    """fairseq drops a last batch that is no multiple of 8: up to 7 sentences would not be validated or transferred."""
    indices = indices if hasattr(indices, "__getitem__") else list(indices)
    batches = original(indices, *args, **kwargs)
    dropped = indices[sum(map(len, batches)) :]
    return [*batches, dropped] if len(dropped) else batches


def _is_local(path: str) -> bool:
    return "://" not in str(path)


def _copy(original: Callable[..., bool], src_path: str, dst_path: str, overwrite: bool = False) -> bool:
    """fairseq copies over checkpoint_last.pt in place, so a kill or a full disk would destroy it."""
    from fairseq_dlsm.data.checkpoints import replacing

    if not (overwrite and _is_local(src_path) and _is_local(dst_path)):
        return original(src_path, dst_path, overwrite)
    with replacing(Path(dst_path)) as partial:
        shutil.copyfile(src_path, partial)
    return True


def _save(original: Callable[..., None], obj: Any, filename: str, async_write: bool = False) -> None:
    """fairseq retries a failed write by appending to the broken file, and leaves that to fill the disk."""
    from fairseq_dlsm.data.checkpoints import write_checkpoint

    if async_write or not _is_local(filename):
        original(obj, filename, async_write)
    else:
        write_checkpoint(obj, Path(filename))


def _load(original: Callable[..., Any], path: str, *args: Any, **kwargs: Any) -> Any:
    """A cut-off checkpoint would end in a traceback, and an altered one would load."""
    from fairseq_dlsm.data.checkpoints import opening

    with opening(Path(path)) if _is_local(path) else contextlib.nullcontext():
        return original(path, *args, **kwargs)


def _language_model_state(original: Callable[..., dict[str, Any]], task: Any) -> dict[str, Any]:
    """A language model's checkpoint holds no dictionary, so one in another order would load silently."""
    return {**original(task), "symbols": list(task.dictionary.symbols)}


def _call_main(original: Callable[..., None], cfg: Any, main: Callable[..., None], **kwargs: Any) -> None:
    """Some flags crash fairseq before a task exists. Let the task's class refuse them first.

    A mistake that a spawned worker finds comes back as the text of its traceback, and is made one line again.
    """
    from fairseq.tasks import TASK_REGISTRY
    from torch.multiprocessing import ProcessRaisedException

    task = TASK_REGISTRY.get(getattr(cfg.task, "_name", None))
    if hasattr(task, "check_flags") and main.__module__.endswith("train"):
        task.check_flags(cfg)
    try:
        original(cfg, main, **kwargs)
    except ProcessRaisedException as error:
        kind, _, message = str(error).rstrip().rpartition("\n")[2].partition(": ")
        if kind == f"{UserError.__module__}.{UserError.__name__}":
            raise UserError(message) from None
        raise


def _report_error(original: Callable[..., None], kind: type, error: BaseException, traceback: Any) -> None:
    """fairseq's commands would bury a user's mistake under a traceback."""
    if isinstance(error, UserError) and not hasattr(sys, "ps1"):
        print(f"error: {error}", file=sys.stderr)
    else:
        original(kind, error, traceback)


@functools.cache
def _mend_user_dir() -> None:
    _around(importlib.import_module("fairseq.utils"), "import_user_module", _import_user_module)


@functools.cache
def apply() -> None:
    """Mend fairseq in this process."""
    import numpy
    from fairseq import checkpoint_utils, file_io, trainer
    from fairseq.data import data_utils
    from fairseq.distributed import utils as distributed_utils
    from fairseq.models import distributed_fairseq_model
    from fairseq.tasks.language_modeling import LanguageModelingTask

    if not hasattr(numpy, "compat"):  # The language modelling task uses np.compat.long, gone in numpy 2.
        vars(numpy)["compat"] = types.SimpleNamespace(long=int)
    _mend_user_dir()
    _allow_checkpoint_types()
    _around(distributed_fairseq_model, "DistributedDataParallel", _data_parallel)
    _around(data_utils, "batch_by_size", _batch_by_size)
    _around(trainer.Trainer, "train_step", _train_step)
    _around(LanguageModelingTask, "state_dict", _language_model_state)
    _around(distributed_utils, "call_main", _call_main)
    _around(sys, "excepthook", _report_error)
    _around(file_io.PathManager, "copy", _copy)
    _around(checkpoint_utils, "torch_persistent_save", _save)
    _around(checkpoint_utils, "load_checkpoint_to_cpu", _load)


def _import_fairseq(original: Callable[..., None], module: types.ModuleType) -> None:
    """Some of fairseq's modules call `logging.basicConfig` on import, which does nothing once there is a handler."""
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    try:
        original(module)
    finally:
        logging.root.removeHandler(placeholder)
    _mend_user_dir()


class AwaitFairseq(importlib.abc.MetaPathFinder):
    """Mends fairseq's import without making this package import it. The stock commands import fairseq before us."""

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if fullname != "fairseq":
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(fullname, path, target) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            _around(spec.loader, "exec_module", _import_fairseq)
        return spec
