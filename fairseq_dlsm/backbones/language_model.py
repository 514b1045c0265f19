"""A pretrained causal language model that scores whole sentences."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fairseq_dlsm.backbones.batching import by_length

LONGEST = 200
"""Pieces beyond these are not scored."""


class LanguageModel:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model, self.tokenizer = model.eval(), tokenizer

    @torch.no_grad()
    def totals(self, texts: Sequence[str]) -> Tensor:
        """(N,) the log-probability of each text, read as a line of its own."""
        line = self.tokenizer("\n", add_special_tokens=False)["input_ids"][-1:] or [self.tokenizer.eos_token_id]
        encoded = self.tokenizer(list(texts), add_special_tokens=False, split_special_tokens=True)["input_ids"]
        rows, totals = [torch.tensor(line + row[:LONGEST] + line) for row in encoded], torch.zeros(len(texts))
        for places in by_length(list(map(len, rows))):
            ids = pad_sequence([rows[at] for at in places], batch_first=True, padding_value=-100).to(self.model.device)
            logits = self.model(ids[:, :-1].clamp(min=0), use_cache=False).logits.float()
            losses = torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten(), reduction="none")
            totals[places] = -losses.view(len(places), -1).sum(1).cpu()
        return totals
