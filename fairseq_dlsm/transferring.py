"""A checkpoint, loaded and ready to transfer batches of word ids."""

import argparse
from pathlib import Path
from typing import Any

import torch
from fairseq.data.data_utils import batch_by_size
from fairseq.models import MODEL_DATACLASS_REGISTRY, MODEL_REGISTRY
from torch import Tensor

from fairseq_dlsm import plugin  # noqa: F401
from fairseq_dlsm.data.dataset import padded
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.generation.generator import Decoding, Hypothesis
from fairseq_dlsm.models.base import TransferModel
from fairseq_dlsm.tasks.transfer import TransferTask
from fairseq_dlsm.tasks.transfer_config import TransferConfig

BATCH_TOKENS = 3000
"""Source tokens times hypotheses in a batch on a CPU. More would be no faster, and take more memory."""


class Transferrer:
    def __init__(self, checkpoint: dict[str, Any], folder: Path, device: str) -> None:
        """`folder` holds the dictionary. Only our own architectures are built, whatever the checkpoint asks for."""
        self.task = TransferTask(TransferConfig(data=str(folder)))
        try:
            self.model = self._build(checkpoint, folder)
        except (ArithmeticError, AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as e:
            raise UserError(f"the model in {folder} is damaged: its parts do not fit together; copy it again") from e
        self.device = torch.device(device)
        self.model.to(self.device).eval()

    def _build(self, checkpoint: dict[str, Any], folder: Path) -> TransferModel:
        self.task.load_state_dict(checkpoint.get("task_state") or {})
        settings = checkpoint["cfg"]["model"]
        settings = settings if isinstance(settings, dict) else vars(settings)
        name = settings.get("_name") or settings.get("arch")
        if not issubclass(MODEL_REGISTRY.get(name, object), TransferModel):
            raise UserError(f"{folder} holds the unknown architecture {name!r}; upgrade fairseq_dlsm")
        known = {
            key: value for key, value in settings.items() if key in MODEL_DATACLASS_REGISTRY[name].__dataclass_fields__
        }
        model = self.task.build_model(argparse.Namespace(**{**known, "_name": name}), from_checkpoint=True)
        model.load_state_dict(checkpoint["model"])
        if not any(isinstance(prior, str) for prior in self.task.stored.priors or []):
            _ = self.task.priors  # Those that the checkpoint holds are built now, so that damage shows now.
        return model

    def generate(
        self, sentences: list[Tensor], source: int | None, target: int, decoding: Decoding
    ) -> list[list[Hypothesis]]:
        """The hypotheses of each sentence, in order."""
        generator = self.task.generator(self.model, decoding)
        width = max(decoding.beam, decoding.nbest) * (2 if decoding.strength else 1)
        budget = max([BATCH_TOKENS * (20 if self.device.type == "cuda" else 1) // width, *map(len, sentences)])
        order = sorted(range(len(sentences)), key=lambda index: len(sentences[index]))
        results: list[list[Hypothesis]] = [[] for _ in sentences]
        for batch in batch_by_size(order, lambda index: len(sentences[index]), max_tokens=budget) if order else ():
            tokens = padded([sentences[index] for index in batch]).to(self.device)
            found = generator.generate(tokens, *self.task.directions(tokens, source, target, self.model))
            for index, hypotheses in zip(batch, found, strict=True):
                results[index] = hypotheses
        return results
