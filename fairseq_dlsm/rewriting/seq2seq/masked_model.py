"""A pretrained masked language model that scores sentences (Salazar et al. 2020).

It reads a word with both of its sides, and so notices an ending that does not agree.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fairseq_dlsm.backbones.batching import by_length
from fairseq_dlsm.backbones.language_model import LONGEST

STRIDE = 3
"""To score a whole text, every third piece is hidden at once, so that it costs three passes."""


class Cloze(NamedTuple):
    """The pieces of a text, and the places of those to hide."""

    pieces: tuple[int, ...]
    places: range


class MaskedLanguageModel:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model, self.tokenizer = model.eval(), tokenizer

    def totals(self, texts: Sequence[str]) -> Tensor:
        """(N,) the summed log-probability of each text's pieces, given the others."""
        rows = self._pieces(texts)
        return torch.tensor(
            self._sums([[Cloze(r, range(1 + at, len(r), STRIDE)) for at in range(STRIDE)] for r in rows])
        )

    def _pieces(self, texts: Sequence[str]) -> list[tuple[int, ...]]:
        encoded = self.tokenizer(list(texts), truncation=True, max_length=LONGEST, split_special_tokens=True)
        return list(map(tuple, encoded["input_ids"]))

    def _sums(self, asked: Sequence[Sequence[Cloze]]) -> list[float]:
        distinct = list(dict.fromkeys(cloze for clozes in asked for cloze in clozes))
        scores: dict[Cloze, float] = {}
        for rows in by_length([len(cloze.pieces) for cloze in distinct]):
            batch = [distinct[row] for row in rows]
            scores.update(zip(batch, self._read(batch).tolist(), strict=True))
        return [sum((scores[cloze] for cloze in clozes), 0.0) for clozes in asked]

    @torch.no_grad()
    def _read(self, clozes: Sequence[Cloze]) -> Tensor:
        rows = {"input_ids": [list(cloze.pieces) for cloze in clozes]}
        batch = self.tokenizer.pad(rows, padding_side="right", return_tensors="pt").to(self.model.device)
        ids = batch["input_ids"]
        hidden = ids.new_tensor([[at in cloze.places for at in range(ids.size(1))] for cloze in clozes]).bool()
        # The output layer costs twice as much as the rest, so it is given the hidden places only.
        with self.model.get_output_embeddings().register_forward_pre_hook(lambda _, inputs: inputs[0][hidden]):
            logits = self.model(ids.masked_fill(hidden, self.tokenizer.mask_token_id), batch["attention_mask"]).logits
        log_probs = logits.float().log_softmax(1).gather(1, ids[hidden][:, None])[:, 0]
        return log_probs.new_zeros(ids.shape).masked_scatter(hidden, log_probs).sum(1)
