"""Links in the shape of hypotheses, for fairseq-generate."""

from typing import Any

import torch
from fairseq.data import Dictionary

from fairseq_dlsm.alignment.settings import Decoding
from fairseq_dlsm.errors import UserError


class LinkGenerator:
    """One hypothesis a pair: the target itself, its links, and each word's best link as its positional score."""

    def __init__(self, dictionary: Dictionary, decoding: Decoding) -> None:
        self.pad, self.eos, self.decoding = dictionary.pad(), dictionary.eos(), decoding

    def generate(self, models: list[Any], sample: dict[str, Any], **_: Any) -> list[list[dict[str, Any]]]:
        """Align a batch of `BitextDataset`."""
        if len(models) != 1:
            raise UserError(f"--path names {len(models)} aligners; give one")
        hypotheses = []
        for found, row in zip(
            models[0].align(sample["net_input"], self.decoding), sample["target_tokens"], strict=True
        ):
            tokens = row[row != self.pad]
            best = [0.0] * (len(tokens) - 1)
            for (_source, position), probability in zip(found.links, found.probabilities, strict=True):
                best[position] = max(best[position], probability)
            hypothesis = {"tokens": tokens, "score": found.score or 0.0, "alignment": found.links, "attention": None}
            hypotheses.append([hypothesis | {"positional_scores": torch.tensor(best).log()}])
        return hypotheses
