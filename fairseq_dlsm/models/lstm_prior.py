"""Run the weights of fairseq's `lstm_lm` without fairseq, which takes longer to import than a line to rewrite."""

from typing import Any

import torch
from torch import Tensor, nn

from fairseq_dlsm.models.latent.interfaces import Distribution
from fairseq_dlsm.models.latent.sentences import BLANK, EOS, Sentences
from fairseq_dlsm.models.recurrent import lstm_cell

_CELL = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


def is_plain_lstm(prior: Any) -> bool:
    """Whether a stored prior has the shape that `dlsm fit` trains: one layer, projected onto its own embeddings."""
    names = {"embed_tokens.weight", "additional_fc.weight", "additional_fc.bias", *(f"layers.0.{n}" for n in _CELL)}
    return (
        isinstance(prior, dict)
        and prior["settings"].get("arch") == "lstm_lm"
        and not prior["settings"].get("residuals")
        and set(prior["weights"]) == {f"decoder.{name}" for name in names}
    )


class LstmPrior:
    """A frozen language model, for decoding only."""

    def __init__(self, prior: dict[str, Any], size: int) -> None:
        """`size` is that of the vocabulary."""
        weights = {name.removeprefix("decoder."): tensor.float() for name, tensor in prior["weights"].items()}
        embed, hidden = weights["additional_fc.weight"].shape
        with torch.random.fork_rng(devices=[]):
            self.words = nn.Embedding(size, embed, _weight=weights["embed_tokens.weight"])
            self.lstm, self.projection = nn.LSTM(embed, hidden, batch_first=True), nn.Linear(hidden, embed)
        self.lstm.load_state_dict({f"{name}_l0": weights[f"layers.0.{name}"] for name in _CELL})
        self.projection.load_state_dict({name: weights[f"additional_fc.{name}"] for name in ("weight", "bias")})
        self.model = nn.ModuleList([self.words, self.lstm, self.projection]).eval().requires_grad_(False)
        self.first = BLANK if prior["settings"].get("add_bos_token") else EOS

    def log_probs(self, hidden: Tensor) -> Tensor:
        """(N, V) from the states (N, H)."""
        return nn.functional.linear(self.projection(hidden), self.words.weight).float().log_softmax(1)

    def predict(self, sentences: Sentences) -> Tensor:
        """(N, V) next-word log-probabilities."""
        previous = nn.functional.pad(sentences.tokens[:, :-1], (1, 0), value=self.first)
        return self.log_probs(sentences.pack(self.lstm(self.words(previous))[0]))

    def word_scores(self, sentences: Sentences) -> Tensor:
        """(B, T) each word's log-probability. Rewrites of one sentence start alike, and each start is read once."""
        tokens, size = sentences.tokens, len(self.words.weight)
        scores = self.words.weight.new_zeros(tokens.shape, dtype=torch.float32)
        rows = torch.arange(len(tokens), device=tokens.device)
        stepper, prefixes, word = self.start(rows[:1]), torch.zeros_like(rows), None
        for at in range(tokens.size(1)):
            scores[rows, at] = stepper.step(word).log_probs[prefixes, tokens[rows, at]]
            going = sentences.lengths[rows] > at + 1
            rows = rows[going]
            longer, prefixes = (prefixes[going] * size + tokens[rows, at]).unique(return_inverse=True)
            stepper.select(longer // size)
            word = longer % size
        return scores

    def start(self, rows: Tensor) -> "_Stepper":
        """Begin to read as many sentences as there are `rows`."""
        return _Stepper(self, rows)


class _Stepper:
    def __init__(self, prior: LstmPrior, rows: Tensor) -> None:
        self.prior, self.first = prior, torch.full_like(rows, prior.first)
        self.hidden = self.cell = prior.words.weight.new_zeros(len(rows), prior.lstm.hidden_size)

    def step(self, word: Tensor | None, soft: Tensor | None = None) -> Distribution:
        from_inputs, from_hidden, input_bias, hidden_bias = self.prior.lstm.parameters()
        inputs = self.prior.words(self.first[:1].expand(len(self.cell)) if word is None else word)
        gates = nn.functional.linear(inputs, from_inputs, input_bias + hidden_bias).addmm_(self.hidden, from_hidden.t())
        self.hidden, self.cell = lstm_cell(gates, self.cell)
        return Distribution(self.prior.log_probs(self.hidden))

    def select(self, rows: Tensor) -> None:
        self.hidden, self.cell = self.hidden[rows], self.cell[rows]
