"""Fixes to fairseq's trainer and batches."""

import types
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy
import torch
from fairseq import trainer, utils
from fairseq.data import data_utils
from fairseq.models import distributed_fairseq_model
from fairseq.optim.amp_optimizer import AMPOptimizer

from fairseq_dlsm.tasks.fixes.patching import around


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


def _clip_grad_norm(original: Callable[..., Any], params: Any, *args: Any, **kwargs: Any) -> Any:
    """Where there is a GPU, fairseq moves the gradients' norms to it, even those of a model on the CPU."""
    params = [params] if torch.is_tensor(params) else list(params)
    if not torch.cuda.is_available() or any(param.is_cuda for param in params):
        return original(params, *args, **kwargs)
    with mock.patch("torch.cuda.is_available", lambda: False):
        return original(params, *args, **kwargs)


def _amp_init(original: Callable[..., None], optimizer: Any, cfg: Any, *args: Any, **kwargs: Any) -> None:
    """--amp starts from --fp16-init-scale, and takes --amp-init-scale for --amp-scale-window."""
    original(optimizer, cfg, *args, **kwargs)
    optimizer._grad_scaler = torch.amp.GradScaler("cuda", init_scale=cfg.common.amp_init_scale)
    if cfg.common.amp_scale_window:
        optimizer.scaler.set_growth_interval(cfg.common.amp_scale_window)


def _amp_step(optimizer: Any) -> None:
    """--amp unscales the gradients for torch's optimizer, then steps fairseq's wrapper, which unscales them again."""
    optimizer.scaler.step(optimizer.optimizer)
    optimizer.scaler.update()


def _batch_by_size(original: Callable[..., Any], indices: Any, *args: Any, **kwargs: Any) -> Any:
    """fairseq drops a last batch that is no multiple of 8: up to 7 sentences would not be validated or transferred."""
    indices = indices if hasattr(indices, "__getitem__") else list(indices)
    batches = original(indices, *args, **kwargs)
    dropped = indices[sum(map(len, batches)) :]
    return [*batches, dropped] if len(dropped) else batches


def mend() -> None:
    if not hasattr(numpy, "compat"):  # The language modelling task uses np.compat.long, gone in numpy 2.
        vars(numpy)["compat"] = types.SimpleNamespace(long=int)
    around(distributed_fairseq_model, "DistributedDataParallel", _data_parallel)
    around(trainer.Trainer, "train_step", _train_step)
    around(utils, "clip_grad_norm_", _clip_grad_norm)
    around(AMPOptimizer, "__init__", _amp_init)
    AMPOptimizer.step = _amp_step
    around(data_utils, "batch_by_size", _batch_by_size)
