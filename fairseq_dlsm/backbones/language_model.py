"""A pretrained causal language model that scores whole sentences."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from fairseq_dlsm.backbones.batching import by_length
from fairseq_dlsm.errors import UserError

LONGEST = 200
"""Pieces beyond these are not scored."""


class Tree:
    """Sequences that start alike, with each shared prefix held once."""

    def __init__(self, rows: Sequence[Sequence[int]]) -> None:
        self.nodes: dict[tuple[int, ...], int] = {}
        self.paths = [
            [self.nodes.setdefault(tuple(row[: at + 1]), len(self.nodes)) for at in range(len(row) - 1)] for row in rows
        ]
        self.rows = rows

    def sees(self, size: int) -> Tensor:
        """(size, size) each node's ancestors and itself."""
        mask = torch.eye(size, dtype=torch.bool)
        for path in map(torch.tensor, self.paths):
            mask[path[:, None], path] = torch.ones(len(path), len(path), dtype=torch.bool).tril()
        return mask


class LanguageModel:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model, self.tokenizer = model.eval(), tokenizer

    def totals(self, texts: Sequence[str]) -> Tensor:
        """(N,) the log-probability of each text."""
        return torch.stack([group[0].sum() for group in self([[text] for text in texts])])

    def pieces(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text between two line ends. All but the first piece are scored."""
        line = self.tokenizer("\n", add_special_tokens=False)["input_ids"][-1:] or [self.tokenizer.eos_token_id]
        encoded = self.tokenizer(list(texts), add_special_tokens=False, split_special_tokens=True)
        return [line + row[:LONGEST] + line for row in encoded["input_ids"]]

    @torch.no_grad()
    def __call__(self, groups: Sequence[Sequence[str]]) -> list[list[Tensor]]:
        """The log-probability of each piece of each text, read as a line of its own.

        The texts of a group are read in one pass. They are rewrites of one sentence, so they share their beginnings.
        """
        return self.read([Tree(self.pieces(texts)) for texts in groups])

    def read(self, trees: Sequence[Tree]) -> list[list[Tensor]]:
        """Likewise from pieces."""
        scores: list[list[Tensor]] = [[] for _ in trees]
        for places in by_length([len(tree.nodes) for tree in trees]):
            for place, states in zip(places, self._states([trees[place] for place in places]), strict=True):
                tree = trees[place]
                log_probs = self._logits(states[: len(tree.nodes)]).log_softmax(1)
                scores[place] = [log_probs[p, row[1:]].cpu() for p, row in zip(tree.paths, tree.rows, strict=True)]
        return scores

    def _logits(self, states: Tensor) -> Tensor:
        """The model's own forward pass would also compute those of the padding. Some families scale or cap them."""
        logits, config = self.model.get_output_embeddings()(states).float(), self.model.config
        if (scale := (getattr(config, "logit_scale", None) or 1) / (getattr(config, "logits_scaling", None) or 1)) != 1:
            logits *= scale
        cap = getattr(config, "final_logit_softcapping", None)
        return (logits / cap).tanh() * cap if cap else logits

    def _states(self, trees: Sequence[Tree]) -> Tensor:
        size, device = max(len(tree.nodes) for tree in trees), self.model.device
        nodes = [[*tree.nodes, *[(0,)] * (size - len(tree.nodes))] for tree in trees]
        hidden = ~torch.stack([tree.sees(size) for tree in trees])[:, None].to(device)
        return self.model.base_model(
            input_ids=torch.tensor([[node[-1] for node in row] for row in nodes], device=device),
            position_ids=torch.tensor([[len(node) - 1 for node in row] for row in nodes], device=device),
            attention_mask=hidden.float() * torch.finfo(torch.float32).min,
            use_cache=False,
        ).last_hidden_state


@torch.no_grad()
def check_scoring(model: Any, name: str) -> None:
    """Refuse an unrounded `model` that `LanguageModel` would score otherwise than its own forward pass does."""
    rows = torch.tensor([[5, 6, 7, 8, 9], [5, 6, 10, 11, 12]])
    expected = model(rows[:, :-1]).logits.float().log_softmax(2).gather(2, rows[:, 1:, None])[:, :, 0]
    try:
        found = torch.stack(LanguageModel(model, None).read([Tree(rows.tolist())])[0])
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):  # It takes no tree of positions.
        found = None
    if found is None or not torch.allclose(found, expected, atol=2e-3, rtol=1e-3):
        raise UserError(
            f"{name} cannot score sentences here, since its attention or its output layer is of an unusual kind; "
            "give --sentence-prior a model such as Llama, Qwen, Gemma or GPT-2"
        )
