"""A checkpoint, loaded and ready to transfer batches of word ids."""

import argparse
import os
from pathlib import Path
from typing import Any

import torch
from fairseq.models import MODEL_DATACLASS_REGISTRY, MODEL_REGISTRY
from torch import Tensor

from fairseq_dlsm import plugin  # noqa: F401
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.base import TransferModel
from fairseq_dlsm.models.batching import in_batches
from fairseq_dlsm.rewriting.damage import fitting_together
from fairseq_dlsm.rewriting.light.assembly import make_rewriter
from fairseq_dlsm.rewriting.light.generator import Decoding, Hypothesis
from fairseq_dlsm.rewriting.rewriter import Rewriter
from fairseq_dlsm.tasks.data.dataset import padded
from fairseq_dlsm.tasks.transfer import TransferTask
from fairseq_dlsm.tasks.transfer_config import TransferConfig
from fairseq_dlsm.tasks.transfer_generator import unchecked


class Transferrer:
    def __init__(self, checkpoint: dict[str, Any], folder: Path, device: str) -> None:
        """`folder` holds the dictionary. Only our own architectures are built, whatever the checkpoint asks for."""
        self.task = TransferTask(TransferConfig(data=str(folder)))
        with fitting_together(folder):
            self.model = self._build(checkpoint, folder)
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

    def rewriter(self) -> Rewriter:
        """The parts that rewrite text with this checkpoint."""
        priors = self.task.stored.priors or []
        at_hand = bool(priors) and all(os.path.exists(prior) for prior in priors if isinstance(prior, str))
        return make_rewriter(unchecked(self.task, self.model, Decoding(), guided=at_hand), self.task.stored)

    def generate(
        self, sentences: list[Tensor], source: int | None, target: int, decoding: Decoding
    ) -> list[list[Hypothesis]]:
        """The hypotheses of each sentence, in order."""
        generator = self.task.generator(self.model, decoding)
        width = max(decoding.beam, decoding.nbest) * (2 if decoding.strength else 1)

        def generate_batch(batch: list[Tensor]) -> list[list[Hypothesis]]:
            tokens = padded(batch).to(self.device)
            return generator.generate(tokens, *self.task.directions(tokens, source, target, self.model))

        return in_batches(generate_batch, sentences, [width * len(sentence) for sentence in sentences], self.device)
