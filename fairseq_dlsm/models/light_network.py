"""A light network that learns in minutes on a CPU.

It generates only common words and copies any word from the source, so names and rare words survive. Nothing is
fed back but the last word, so teacher forcing is one fused LSTM call.
"""

from typing import Protocol

import torch
from torch import Tensor, nn

from fairseq_dlsm.models import pointer
from fairseq_dlsm.models.latent.interfaces import Distribution, Memory, Transducer, select_rows
from fairseq_dlsm.models.latent.sentences import IMPOSSIBLE, PAD, Sentences, straight_through
from fairseq_dlsm.models.recurrent import BidirectionalLSTM, lstm_cell


class LightSizes(Protocol):
    """The flags of `--arch dlsm_light`."""

    embed_dim: int
    hidden_dim: int
    shortlist: int
    dropout: float


class LightTransducer(Transducer):
    banned: Tensor
    banned_in_head: Tensor
    copy_table: Tensor | None

    def __init__(self, cfg: LightSizes, banned: Tensor, domains: int, copy_table: Tensor | None = None) -> None:
        """`copy_table` (D, D, V) says what a word becomes when it is copied from one domain to another."""
        super().__init__()
        embed, hidden = cfg.embed_dim, cfg.hidden_dim
        self.size, self.head = len(banned), min(cfg.shortlist, len(banned))
        self.words = nn.Embedding(self.size, embed)
        self.domains = nn.Embedding(domains, embed)
        self.encoder = BidirectionalLSTM(embed, hidden // 2)
        self.bridge = nn.Linear(hidden // 2 * 2, hidden)
        self.key_value = nn.Linear(hidden // 2 * 2 + embed, embed // 2 + hidden)
        self.decoder = nn.LSTM(embed, hidden, batch_first=True)
        self.query_readout = nn.Linear(hidden, embed // 2 + hidden)
        self.domain_readout = nn.Embedding(domains, hidden)
        self.bias = pointer.PointerBias()
        self.output_gate = nn.Linear(hidden, embed + 1)
        self.output_bias = nn.Parameter(torch.zeros(self.head))
        self.dropout = nn.Dropout(cfg.dropout)
        self.widths = [embed // 2, hidden]
        for table in (self.words, self.domains, self.domain_readout):
            nn.init.normal_(table.weight, std=0.2)
        in_head = banned[: self.head].clone()
        self.rare = int((~banned[self.head :]).sum())
        in_head[PAD] = self.rare == 0
        self.register_buffer("banned", banned.nonzero().squeeze(1), persistent=False)
        self.register_buffer("banned_in_head", in_head.nonzero().squeeze(1), persistent=False)
        self.register_buffer("copy_table", copy_table, persistent=False)

    def encode(self, source: Sentences) -> Memory:
        embedded = self.dropout(source.embed(self.words.weight))
        states, last = self.encoder(embedded, source.lengths)
        keys, values = self.key_value(torch.cat([states, embedded], 2)).split(self.widths, 2)
        copyable = source.tokens > PAD
        return {
            "keys": keys,
            "values": values,
            "tokens": source.tokens * copyable,
            "visible": source.tokens != PAD,
            "domain": source.domain[:, None],
            "cell": self.bridge(last),
        }

    def aim(self, memory: Memory, domain: Tensor) -> Memory:
        """The memory with what depends on the target domain: above all, what each position would be copied as."""
        copies = memory["tokens"]
        if self.copy_table is not None:
            copies = self.copy_table[memory["domain"], domain[:, None], copies]
        ranks, first = pointer.occurrences(copies)
        columns, extra = pointer.shortlist_columns(copies, first, self.head)
        added = {"copies": copies, "ranks": ranks, "columns": columns, "extra": extra}
        return {**memory, **added, "style": self.domains(domain), "readout": self.domain_readout(domain)}

    def attend(self, memory: Memory, hidden: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """The readout (B, T, H) before its non-linearity, and the fp32 attention (B, T, S)."""
        query, readout = self.query_readout(hidden).split(self.widths, 2)
        energies = (query @ memory["keys"].transpose(1, 2)).float() * query.size(2) ** -0.5 + bias
        attention = energies.masked_fill(~memory["visible"][:, None], -torch.inf).softmax(2)
        return readout + attention.to(hidden.dtype) @ memory["values"] + memory["readout"][:, None], attention

    def choose(self, readout: Tensor, attention: Tensor, copies: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """At N positions: the logits (N, K), the chance to generate (N, 1), and to copy each position (N, S)."""
        features, gate = self.output_gate(self.dropout(readout.tanh())).split(self.words.embedding_dim, 1)
        logits = nn.functional.linear(features, self.words.weight[: self.head], self.output_bias).float()
        with torch.no_grad():
            logits.index_fill_(1, self.banned_in_head, IMPOSSIBLE)
        copied = gate.float().sigmoid() * attention
        blank = copies <= PAD  # There is nothing to copy from a blank, so its share is generated.
        return logits, (-gate.float()).sigmoid() + (copied * blank).sum(1, keepdim=True), copied * ~blank

    def distribution(self, choice: tuple[Tensor, Tensor, Tensor], source: Memory, shortlist: bool) -> Distribution:
        """The mixture of a `choose` result. The rows of `source` go with its rows."""
        logits, generate, copied = choice
        generated = logits.softmax(1) * generate
        if shortlist:
            return pointer.mix(generated, copied, source["columns"], source["extra"])
        return pointer.mix_whole(generated, copied, source["copies"], self.size, self.banned)

    def _force(self, memory: Memory, target: Sentences) -> tuple[tuple[Tensor, Tensor, Tensor], Memory]:
        memory = self.aim(memory, target.domain)
        length = target.tokens.size(1)
        embedded = nn.functional.pad(self.dropout(target.embed(self.words.weight)[:, :-1]), (0, 0, 1, 0))
        cell = memory["cell"][None].contiguous()
        hidden = self.decoder(embedded + memory["style"][:, None], (cell.tanh(), cell))[0]
        matches = nn.functional.pad(target.tokens[:, :, None] == memory["copies"][:, None], (0, 0, 3, 0))
        recent = [matches[:, 3 - back :][:, :length] for back in (1, 2, 3)]
        used = recent[0].cumsum(1) >= memory["ranks"][:, None]
        readout, attention = self.attend(memory, hidden, self.bias(recent, used, torch.arange(length).to(target.where)))
        source = {name: memory[name][target.row] for name in ("copies", "columns", "extra")}
        return self.choose(target.pack(readout), target.pack(attention), source["copies"]), source

    def predict(self, memory: Memory, target: Sentences, shortlist: bool = False) -> Distribution:
        return self.distribution(*self._force(memory, target), shortlist)

    def log_likelihood(self, memory: Memory, target: Sentences) -> Tensor:
        (logits, generate, copied), source = self._force(memory, target)
        words = target.pack(target.tokens)[:, None]
        rare = words >= self.head
        generated = logits.log_softmax(1).gather(1, words.masked_fill(rare, PAD)).exp() * generate
        generated = torch.where(rare, generated / max(self.rare, 1), generated)
        return (generated.squeeze(1) + (copied * (source["copies"] == words)).sum(1) + pointer.TINY).log()

    def start(self, memory: Memory, domain: Tensor, shortlist: bool = False) -> "LightStepper":
        return LightStepper(self, self.aim(memory, domain), shortlist)


class LightStepper:
    """Decodes word by word, with gradient if that is enabled."""

    def __init__(self, network: LightTransducer, memory: Memory, shortlist: bool) -> None:
        self.network, self.shortlist = network, shortlist
        self.time = memory["ranks"].new_zeros(1)
        nothing = torch.zeros_like(memory["visible"])[:, None]
        self.state = {**memory, "hidden": memory["cell"].tanh(), "recent": nothing.expand(-1, 3, -1)}

    def step(self, word: Tensor | None, soft: Tensor | None = None) -> Distribution:
        network, state = self.network, self.state
        inputs = state["style"]
        if word is not None:
            embedded = network.words(word)
            if soft is not None:
                embedded = embedded + straight_through(soft, network.words.weight)
            inputs = inputs + network.dropout(embedded)
            match = state["copies"] == word[:, None]
            state["recent"] = torch.cat([match[:, None], state["recent"][:, :2]], 1)
            state["ranks"] = state["ranks"] - match.long()
            self.time = self.time + 1
        from_inputs, from_hidden, input_bias, hidden_bias = network.decoder.parameters()
        gates = nn.functional.linear(inputs, from_inputs, input_bias)
        gates = gates + nn.functional.linear(state["hidden"], from_hidden, hidden_bias)
        state["hidden"], state["cell"] = lstm_cell(gates, state["cell"])
        bias = network.bias(state["recent"].split(1, 1), state["ranks"][:, None] <= 0, self.time)
        readout, attention = network.attend(state, state["hidden"][:, None], bias)
        choice = network.choose(readout[:, 0], attention[:, 0], state["copies"])
        distribution = network.distribution(choice, state, self.shortlist)
        if self.shortlist:
            distribution.log_probs[:, : PAD + 1] = IMPOSSIBLE
        return distribution

    def select(self, rows: Tensor) -> None:
        self.state = select_rows(self.state, rows)
