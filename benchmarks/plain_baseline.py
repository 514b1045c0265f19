"""The paper's loss on the weights of `dlsm_lstm`, written plainly: the baseline of speed.py and the tests' oracle.

It is built as the authors built theirs. Each pass encodes its source anew, autograd follows the decoder step by step
over the whole batch, relaxed words are dense one-hot vectors, and both priors score every latent. It shares no
computation with the package, and it leaves out the authors' faults, which would change the loss.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from fairseq_dlsm.models.latent.sentences import EOS, IMPOSSIBLE, PAD

Noise = Callable[[Tensor, Tensor], Tensor]
"""Gumbel noise for one step's logits (B, V), given which rows (B,) are still being written."""

_LSTM_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


def fresh_noise(logits: Tensor, alive: Tensor) -> Tensor:
    """The noise of torch's `gumbel_softmax`."""
    return -torch.empty_like(logits).exponential_().log()


def run_packed(lstm: nn.LSTM, embedded: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """The states (B, T, H) and each direction's last one."""
    states, (last, _) = lstm(pack_padded_sequence(embedded, lengths.cpu(), batch_first=True, enforce_sorted=False))
    return pad_packed_sequence(states, batch_first=True, total_length=embedded.size(1))[0], last


class PlainPrior:
    """A one-layer `lstm_lm` that reads one-hot vectors."""

    def __init__(self, decoder: Any) -> None:
        (cell,) = decoder.layers
        self.decoder, self.lstm = decoder, nn.LSTM(cell.input_size, cell.hidden_size)
        for name in _LSTM_WEIGHTS:
            setattr(self.lstm, f"{name}_l0", getattr(cell, name))

    def log_likelihood(self, one_hots: Tensor, real: Tensor) -> Tensor:
        """(B,) of sentences (B, T, V) with their `real` (B, T) positions."""
        table = self.decoder.embed_tokens.weight
        embedded = torch.cat([table[EOS].expand(len(real), 1, -1), one_hots[:, :-1] @ table], 1)
        states = run_packed(self.lstm, embedded, real.sum(1))[0]
        states = getattr(self.decoder, "additional_fc", nn.Identity())(states)
        return ((self.decoder.output_layer(states).log_softmax(2) * one_hots).sum(2) * real).sum(1)


class PlainBaseline:
    """Reads the parameters of an `LSTMTransducer`, so its gradients land there too."""

    def __init__(self, network: Any, priors: Any, noise: Noise = fresh_noise) -> None:
        self.network, self.noise = network, noise
        self.priors = [PlainPrior(prior.model.decoder) for prior in priors.models]
        self.encoder = nn.LSTM(network.words.embedding_dim, network.hidden, bidirectional=True)
        for name in _LSTM_WEIGHTS:
            setattr(self.encoder, f"{name}_l0", getattr(network.encoder.rightward, f"{name}_l0"))
            setattr(self.encoder, f"{name}_l0_reverse", getattr(network.encoder.leftward, f"{name}_l0"))
        self.banned = torch.zeros_like(network.words.weight[:, 0]).index_fill(0, network.normalise.banned, IMPOSSIBLE)

    def loss(self, x: Tensor, domain: Tensor, other: Tensor, limits: Tensor, alpha: float, kl_weight: float) -> Tensor:
        """The loss of `x` (B, S), summed over sentences, with latents of at most `limits` (B,) words in `other`."""
        with torch.no_grad():
            greedy = self.greedy(x, other, limits)
        one_hots, log_q, real = self.gumbel(x, other, limits)
        under_each = torch.stack([prior.log_likelihood(one_hots, real) for prior in self.priors], 1)
        log_prior = under_each.gather(1, other[:, None]).squeeze(1)
        kl = (((log_q * one_hots).sum(2) * real).sum(1) - log_prior) / real.sum(1)
        return (self.nll(greedy, x, domain) + kl_weight * kl + alpha * self.nll(x, x, domain)).sum()

    def nll(self, source: Tensor, x: Tensor, domain: Tensor) -> Tensor:
        """(B,) -log p(x | source) a word."""
        decoder = _Decoder(self, source, self.network.training)
        inputs = [self.network.domains(domain), *self.network.words(x[:, :-1]).unbind(1)]
        logits = torch.stack([decoder.step(embedded) for embedded in inputs], 1)
        losses = nn.functional.cross_entropy(logits.flatten(0, 1), x.flatten(), ignore_index=PAD, reduction="none")
        return losses.view_as(x).sum(1) / (x != PAD).sum(1)

    def greedy(self, x: Tensor, domain: Tensor, limits: Tensor) -> Tensor:
        """(B, T) the greedy latents, written without dropout."""
        decoder, embedded = _Decoder(self, x, dropout=False), self.network.domains(domain)
        alive, words = torch.ones_like(domain, dtype=torch.bool), []
        while alive.any():
            word = _end_at_limit(decoder.step(embedded), limits <= len(words) + 1).argmax(1)
            words.append(word.masked_fill(~alive, PAD))
            embedded, alive = self.network.words(word), alive & (word != EOS)
        return torch.stack(words, 1)

    def gumbel(self, x: Tensor, domain: Tensor, limits: Tensor) -> tuple[Tensor, ...]:
        """Straight-through samples (B, T, V), the distributions behind them, and the real positions (B, T)."""
        decoder, embedded = _Decoder(self, x, self.network.training), self.network.domains(domain)
        alive, steps = torch.ones_like(domain, dtype=torch.bool), []
        while alive.any():
            logits = _end_at_limit(decoder.step(embedded), limits <= len(steps) + 1)
            soft = (logits + self.noise(logits, alive)).softmax(1)
            word = soft.argmax(1)
            one_hot = torch.zeros_like(soft).scatter_(1, word[:, None], 1.0) - soft.detach() + soft
            steps.append((one_hot, logits.log_softmax(1), alive))
            embedded, alive = one_hot @ self.network.words.weight, alive & (word != EOS)
        return tuple(torch.stack(column, 1) for column in zip(*steps, strict=True))


def _end_at_limit(logits: Tensor, rows: Tensor) -> Tensor:
    if not rows.any():
        return logits
    ending = torch.full_like(logits[0], IMPOSSIBLE)
    ending[EOS] = 0
    return torch.where(rows[:, None], ending, logits)


class _Decoder:
    """Encodes a source, then decodes with an LSTM cell that reads the word and the last context side by side."""

    def __init__(self, baseline: PlainBaseline, source: Tensor, dropout: bool) -> None:
        network = baseline.network
        self.network, self.banned, self.dropout = network, baseline.banned, dropout
        real = source != PAD
        states, last = run_packed(baseline.encoder, network.words(source), real.sum(1))
        windows = states.masked_fill(~real[:, :, None], -torch.inf).split(network.window, 1)
        self.masked = ~real[:, :: network.window]
        self.states = torch.stack([window.amax(1) for window in windows], 1).masked_fill(self.masked[:, :, None], 0)
        self.keys = network.key(self.states)
        self.cell = network.bridge(torch.cat([last[0], last[1]], 1))
        self.hidden, self.context = self.cell.tanh(), torch.zeros_like(self.states[:, 0])
        self.input_weight = torch.cat([network.word_gates.weight, network.context_gates.weight], 1)
        self.readout_weight = torch.cat([network.hidden_readout.weight, network.context_readout.weight], 1)

    def step(self, embedded: Tensor) -> Tensor:
        """The next logits (B, V)."""
        network = self.network
        self.hidden, self.cell = torch.lstm_cell(
            torch.cat([embedded, self.context], 1),
            (self.hidden, self.cell),
            self.input_weight,
            network.hidden_gates.weight,
            network.word_gates.bias,
            torch.zeros_like(network.word_gates.bias),
        )
        energies = network.energy((self.keys + network.query(self.hidden)[:, None]).tanh()).squeeze(2)
        attention = energies.masked_fill(self.masked, -torch.inf).softmax(1)
        self.context = torch.bmm(attention[:, None], self.states).squeeze(1)
        readout = nn.functional.linear(torch.cat([self.hidden, self.context], 1), self.readout_weight).tanh()
        return network.output(nn.functional.dropout(readout, network.dropout.p, self.dropout)) + self.banned


def replayed(noises: list[Tensor]) -> Noise:
    """The noise that the package's rollout drew on a CPU, where each step has only the rows still being written."""
    steps = iter(noises)
    return lambda logits, alive: torch.zeros_like(logits).index_put((alive,), next(steps))
