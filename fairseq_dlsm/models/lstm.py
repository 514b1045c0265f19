"""The paper's network (appendix A.1): a shared encoder, max-pooling, and an attentional decoder."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, cast

import torch
from fairseq.models import register_model
from torch import Tensor, nn

from fairseq_dlsm.backbones.precision import has_bfloat16
from fairseq_dlsm.models.base import Result, TransferModel, TransferModelConfig, WordMask
from fairseq_dlsm.models.incremental import SharedTable
from fairseq_dlsm.models.latent.interfaces import Distribution, Memory, Transducer, select_rows
from fairseq_dlsm.models.latent.sentences import PAD, Sentences, straight_through
from fairseq_dlsm.models.recurrent import BidirectionalLSTM, SharedWeight, lstm_cell
from fairseq_dlsm.models.wide import word_log_probs


@dataclass
class LSTMConfig(TransferModelConfig):
    embed_dim: int = field(default=128, metadata={"help": "width of the word embeddings"})
    hidden_dim: int = field(default=512, metadata={"help": "width of the decoder and of each encoder direction"})
    pool_window: int = field(default=5, metadata={"help": "encoder states that are max-pooled into one"})
    dropout: float = field(default=0.3, metadata={"help": "dropout on the readout"})
    embed_range: float = field(
        default=0.1,
        metadata={"help": "the input and output vectors of words start within plus or minus this"},
    )
    bf16_products: bool = field(
        default=False, metadata={"help": "train with matrix products in bfloat16, if the processor has them"}
    )


class LSTMTransducer(Transducer):
    """The context is fed back to the next step and read out beside the hidden state.

    Both uses are linear, so the few pooled states are projected once and attention averages the projections.
    """

    def __init__(self, cfg: LSTMConfig, banned: Tensor, domains: int) -> None:
        super().__init__()
        embed, hidden = cfg.embed_dim, cfg.hidden_dim
        self.window, self.hidden = cfg.pool_window, hidden
        self.words = nn.Embedding(len(banned), embed)
        self.domains = nn.Embedding(domains, embed)
        self.encoder = BidirectionalLSTM(embed, hidden)
        self.bridge = nn.Linear(2 * hidden, hidden, bias=False)
        self.key = nn.Linear(2 * hidden, hidden)
        self.context_gates = nn.Linear(2 * hidden, 4 * hidden, bias=False)
        self.context_readout = nn.Linear(2 * hidden, hidden, bias=False)
        self.word_gates = nn.Linear(embed, 4 * hidden)
        self.hidden_gates = nn.Linear(hidden, 4 * hidden, bias=False)
        self.query = nn.Linear(hidden, hidden, bias=False)
        self.energy = nn.Linear(hidden, 1, bias=False)
        self.hidden_readout = nn.Linear(hidden, hidden, bias=False)
        self.dropout = nn.Dropout(cfg.dropout)
        self.output = nn.Linear(hidden, len(banned), bias=False)
        self.normalise = WordMask(banned)
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -0.1, 0.1)
        for table in (self.words, self.output):  # A checkpoint of version 0.1 has no such setting.
            table.weight.data *= getattr(cfg, "embed_range", 0.1) / 0.1

    def encode(self, source: Sentences) -> Memory:
        states, last = self.encoder(source.embed(self.words.weight), source.lengths)
        visible = source.tokens != PAD
        if self.window > 1:
            states = states.masked_fill(~visible[:, :, None], -2.0)  # Below any LSTM state.
            states = nn.functional.max_pool1d(states.transpose(1, 2), self.window, ceil_mode=True).transpose(1, 2)
            visible = visible[:, :: self.window]
        states = states * visible[:, :, None]
        return {
            "keys": self.key(states),
            "gates": self.context_gates(states),
            "readouts": self.context_readout(states),
            "visible": visible,
            "cell": self.bridge(last),
        }

    def read_out(self, summed: Tensor) -> Tensor:
        """The readout from the sum of its projections of the hidden state and of the context."""
        return self.dropout(summed.tanh())

    def start(self, memory: Memory, domain: Tensor, shortlist: bool = False) -> "LSTMStepper":
        return LSTMStepper(self, memory, domain)

    def predict(self, memory: Memory, target: Sentences, shortlist: bool = False) -> Distribution:
        return Distribution(self.normalise(self.output(self._force(memory, target))))

    def log_likelihood(self, memory: Memory, target: Sentences) -> Tensor:
        words = target.pack(target.tokens)
        return word_log_probs(self._force(memory, target), self.output.weight, self.normalise.banned, words)

    def _force(self, memory: Memory, target: Sentences) -> Tensor:
        """(N, H) the teacher-forced readouts."""
        embedded = torch.cat([self.domains(target.domain)[:, None], target.embed(self.words.weight)[:, :-1]], 1)
        recurrence = _Recurrence(self, memory)
        steps = [recurrence.advance(gates) for gates in self.word_gates(embedded).unbind(1)]
        hidden, attention = (torch.stack(column, 1) for column in zip(*steps, strict=True))
        summed = self.hidden_readout(target.pack(hidden)) + target.pack(attention @ memory["readouts"])
        return self.read_out(summed)


class _Recurrence:
    """The decoder's LSTM and additive attention."""

    def __init__(self, network: LSTMTransducer, memory: Memory) -> None:
        self.energy = network.energy.weight[0]
        self.hidden_gates = SharedWeight(network.hidden_gates.weight)
        self.query = SharedWeight(network.query.weight)
        hiding = torch.where(memory["visible"], 0.0, -torch.inf)
        self.state = {**memory, "hidden": memory["cell"].tanh(), "hiding": hiding}

    def advance(self, word_gates: Tensor) -> tuple[Tensor, Tensor]:
        """The next hidden state (B, H) and attention (B, S)."""
        state = self.state
        gates = self.hidden_gates.linear(state["hidden"])
        if "attention" in state:
            word_gates = word_gates + _average(state["gates"], state["attention"])
        state["hidden"], state["cell"] = lstm_cell(word_gates + gates, state["cell"])
        energies = (state["keys"] + self.query.linear(state["hidden"])[:, None]).tanh() @ self.energy
        state["attention"] = (energies + state["hiding"]).softmax(1).to(gates.dtype)
        return state["hidden"], state["attention"]


def _average(values: Tensor, attention: Tensor) -> Tensor:
    """(B, H) from values (B, S, H). A batched product of single rows would be slower."""
    return (values * attention[:, :, None]).sum(1)


class LSTMStepper:
    """Decodes word by word, with gradient if that is enabled."""

    def __init__(self, network: LSTMTransducer, memory: Memory, domain: Tensor) -> None:
        self.network, self.domain = network, domain
        self.recurrence = _Recurrence(network, memory)
        self.words = SharedTable(network.words.weight)
        self.word_gates = SharedWeight(network.word_gates.weight)
        self.hidden_readout = SharedWeight(network.hidden_readout.weight)
        self.output = SharedWeight(network.output.weight)

    def step(self, word: Tensor | None, soft: Tensor | None = None) -> Distribution:
        network = self.network
        embedded = network.domains(self.domain) if word is None else self.words(word)
        if soft is not None:
            embedded = embedded + straight_through(soft, network.words.weight)
        hidden, attention = self.recurrence.advance(self.word_gates.linear(embedded) + network.word_gates.bias)
        summed = self.hidden_readout.linear(hidden) + _average(self.recurrence.state["readouts"], attention)
        return Distribution(network.normalise(self.output.linear(network.read_out(summed))))

    def select(self, rows: Tensor) -> None:
        self.domain = self.domain[rows]
        self.recurrence.state = select_rows(self.recurrence.state, rows)


@register_model("dlsm_lstm", dataclass=LSTMConfig)
class LSTMModel(TransferModel):
    """`--arch dlsm_lstm`: the paper's model."""

    bf16_products = False

    @classmethod
    def build_model(cls, cfg: LSTMConfig, task: Any) -> "LSTMModel":
        model = cast(LSTMModel, super().build_model(cfg, task))
        model.bf16_products = getattr(cfg, "bf16_products", False)  # A checkpoint of version 0.1 has no such setting.
        return model

    def forward(self, compute: Callable[[Transducer], Result]) -> Result:
        device = next(self.parameters()).device
        if not (self.bf16_products and self.training and has_bfloat16(device)):
            return super().forward(compute)
        with torch.autocast(device.type, torch.bfloat16):
            return super().forward(compute)

    @classmethod
    def build_network(cls, cfg: LSTMConfig, task: Any) -> Transducer:
        return LSTMTransducer(cfg, task.source_dictionary.banned(), len(task.domains))
