"""Fixes to how fairseq's commands start and how they report a mistake."""

import contextlib
import os
import sys
import warnings
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from fairseq import utils
from fairseq.distributed import utils as distributed_utils
from fairseq.tasks import TASK_REGISTRY
from torch.multiprocessing import ProcessRaisedException

from fairseq_dlsm.backbones.devices import device_fault
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.tasks.fixes.importing import is_this_package
from fairseq_dlsm.tasks.fixes.patching import around

_IDLE_WARNINGS = (
    r"hydra\.experimental\.",
    r"\s*The version_base parameter is not specified",
    r"(?s).*hydra\.cc/docs/1\.2/upgrades",
    r"`torch\.cuda\.amp\.autocast",
    r"'pin_memory' argument is set as true but no accelerator",
)
"""About how fairseq calls Hydra and torch. They would open every command, and its user can change none of it."""


def _import_user_module(original: Callable[..., None], args: Any) -> None:
    """fairseq cries "not globally unique" when the package was imported before --user-dir."""
    if not is_this_package(getattr(args, "user_dir", None)):
        original(args)


def _join_torchrun(cfg: Any) -> None:
    """fairseq overlooks torchrun on nodes with one GPU, which then each train alone, and divides by zero with none."""
    distributed, workers = cfg.distributed_training, int(os.environ.get("WORLD_SIZE", 1))
    if not torch.distributed.is_torchelastic_launched() or workers == 1 or distributed.distributed_init_method:
        return
    distributed.distributed_init_method, distributed.distributed_no_spawn = "env://", True
    distributed.distributed_world_size, distributed.distributed_rank = workers, int(os.environ["RANK"])
    distributed.device_id = int(os.environ["LOCAL_RANK"])
    if cfg.common.cpu or not torch.cuda.is_available():
        distributed.distributed_backend = "gloo"
    if hasattr(cfg.task, "run_workers"):  # A copy of the world size, made before this.
        cfg.task.run_workers = workers


def _call_main(original: Callable[..., None], cfg: Any, main: Callable[..., None], **kwargs: Any) -> None:
    """Some flags crash fairseq before a task exists. Let the task's class refuse them first.

    Despite --cpu, fairseq pins its batches for a GPU and reads its random state, which fails if that GPU is unusable.
    A mistake that a spawned worker finds comes back as the text of its traceback, and is made one line again.
    """
    task = TASK_REGISTRY.get(getattr(cfg.task, "_name", None))
    if main.__module__.endswith("train"):
        _join_torchrun(cfg)
        if hasattr(task, "check_flags"):
            task.check_flags(cfg)
    try:
        with mock.patch("torch.cuda.is_available", lambda: False) if cfg.common.cpu else contextlib.nullcontext():
            original(cfg, main, **kwargs)
    except ProcessRaisedException as error:
        kind, _, message = str(error).rstrip().rpartition("\n")[2].partition(": ")
        if kind == f"{UserError.__module__}.{UserError.__name__}":
            raise UserError(message) from None
        if fault := device_fault(RuntimeError(str(error).rpartition("Error: ")[2])):
            raise fault from None
        raise


def _report_error(original: Callable[..., None], kind: type, error: BaseException, traceback: Any) -> None:
    """fairseq's commands would bury a user's mistake, or a fault of the GPU, under a traceback."""
    if (mistake := error if isinstance(error, UserError) else device_fault(error)) and not hasattr(sys, "ps1"):
        print(f"error: {mistake}", file=sys.stderr)
    else:
        original(kind, error, traceback)


def mend() -> None:
    for message in _IDLE_WARNINGS:
        warnings.filterwarnings("ignore", message)
    around(utils, "import_user_module", _import_user_module)
    around(distributed_utils, "call_main", _call_main)
    around(sys, "excepthook", _report_error)
