"""fairseq skips an update that runs out of memory, and so never ends if every one does. Here it is done in parts."""

import logging
from collections.abc import Callable
from typing import Any

import torch
from fairseq import trainer
from fairseq.tasks.language_modeling import LanguageModelingTask

from fairseq_dlsm.backbones.devices import is_out_of_memory
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.tasks.fixes.patching import around

logger = logging.getLogger(__name__)


def _train_step(original: Callable[..., Any], trainer: Any, samples: list[Any], raise_oom: bool = False) -> Any:
    """The gradients of the parts add up to that of the batch. Several workers could not agree to start again.

    A task says with `has_plain_batches` that each tensor of a batch has a row for each sentence.
    """
    if raise_oom or not (type(trainer.task) is LanguageModelingTask or hasattr(trainer.task, "has_plain_batches")):
        return original(trainer, samples, raise_oom)
    while True:
        try:
            return original(trainer, samples, True)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
        # Only past the handler are the failed attempt's tensors free.
        parts = [half for sample in samples for half in _halves(sample)]
        if trainer.data_parallel_world_size > 1:
            raise UserError("an update ran out of memory; lower --batch-size or --max-tokens, and raise --update-freq")
        if len(parts) == len(samples):
            remedy = "stop what else uses the GPU, or add --cpu" if trainer.cuda else "close other programs"
            raise UserError(f"there is not enough memory to train on even one sentence; {remedy}")
        if len(parts) > getattr(trainer, "most_parts", 0):
            logger.warning("an update ran out of memory, and is done in %d parts", len(parts))
            trainer.most_parts = len(parts)
        samples = parts


def _halves(sample: dict[str, Any] | None) -> list[Any]:
    if not sample or (size := sample["nsentences"]) < 2:
        return [sample]
    halves = [_rows(sample, rows) for rows in (slice(size // 2), slice(size // 2, size))]
    for half in halves:
        half.update(nsentences=len(half["id"]), ntokens=int(half["net_input"]["src_lengths"].sum()))
        if "first_id" in half:
            half["first_id"] = int(half["id"][0])
    return halves


def _rows(value: Any, rows: slice) -> Any:
    if isinstance(value, dict):
        return {name: _rows(item, rows) for name, item in value.items()}
    return value[rows] if torch.is_tensor(value) else value


def mend() -> None:
    around(trainer.Trainer, "train_step", _train_step)
