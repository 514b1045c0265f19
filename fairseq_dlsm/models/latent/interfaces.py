"""What the mathematics needs from a network and from the priors."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import torch
from torch import Tensor, nn

from fairseq_dlsm.models.latent.sentences import PAD, Sentences

Memory = dict[str, Tensor]
"""An encoded batch. Every entry is (B, S, ...) or (B, H), and zero or False where the source is padded."""


def select_rows(memory: Memory, rows: Tensor) -> Memory:
    """Some rows of a memory; they may repeat."""
    return {name: tensor.index_select(0, rows) for name, tensor in memory.items()}


class Distribution(NamedTuple):
    """Next-word log-probabilities in fp32, over the whole vocabulary or over a shortlist.

    A shortlist has the K commonest words and then, in `extra`, one column for each source position, which
    names the rarer word that can be copied from it, or PAD. Its PAD column holds all other words together.
    """

    log_probs: Tensor
    """(N, V), or (N, K + S)."""
    extra: Tensor | None = None
    """(N, S) word ids."""

    def words(self, columns: Tensor) -> Tensor:
        """The word ids of `columns` (N, M)."""
        if self.extra is None:
            return columns
        head = self.log_probs.size(1) - self.extra.size(1)
        return torch.where(columns < head, columns, self.extra.gather(1, (columns - head).clamp(min=0)))

    def of(self, words: Tensor) -> Tensor:
        """(N,) the entries of `words` (N,), each of which has a column."""
        if self.extra is not None:
            head = self.log_probs.size(1) - self.extra.size(1)
            words = torch.where(words < head, words, head + (self.extra == words[:, None]).int().argmax(1))
        return self.log_probs.gather(1, words[:, None]).squeeze(1)

    def columns_of(self, table: Tensor) -> Tensor:
        """The entries of `table` (N, V) for these columns."""
        if self.extra is None:
            return table
        head = self.log_probs.size(1) - self.extra.size(1)
        return torch.cat([table[:, :head], table.gather(1, self.extra)], 1)

    def coarsen(self, log_probs: Tensor) -> Tensor:
        """Another distribution (N, V) over these columns, with all other words together in the PAD column."""
        if self.extra is None:
            return log_probs
        columns = self.columns_of(log_probs)
        padding = columns[:, PAD].exp() * (1 + (self.extra == PAD).sum(1))  # Each empty column repeats it.
        columns[:, PAD] = (1 - columns.exp().sum(1) + padding).clamp(min=1e-6).log()
        return columns


class Stepper(Protocol):
    """Reads a batch of sentences word by word."""

    def step(self, word: Tensor | None, soft: Tensor | None = None) -> Distribution:
        """Take the last word (B,), or None at the start, and predict the next. The caller may edit the result."""

    def select(self, rows: Tensor) -> None:
        """Go on with only these rows; they may repeat."""


class Transducer(nn.Module):
    """An encoder-decoder. It is both p(x | y) and the inference network q(y | x), as section 3.2 ties them."""

    def encode(self, source: Sentences) -> Memory:
        """Encode sentences of any domains."""
        raise NotImplementedError

    def start(self, memory: Memory, domain: Tensor, shortlist: bool = False) -> Stepper:
        """Begin to write in `domain` (B,). With `shortlist`, the words that are not on it may be left out."""
        raise NotImplementedError

    def predict(self, memory: Memory, target: Sentences, shortlist: bool = False) -> Distribution:
        """The teacher-forced distributions at the N positions of `target`."""
        raise NotImplementedError

    def log_likelihood(self, memory: Memory, target: Sentences) -> Tensor:
        """(N,) the log-probability of each word of `target`."""
        return target.pick(self.predict(memory, target).log_probs)


class Prior(Protocol):
    """Frozen language models, one for each domain."""

    def start(self, domain: Tensor) -> Stepper:
        """Begin to read sentences, each under the prior of its `domain` (B,)."""

    def predict(self, sentences: Sentences) -> Tensor:
        """(N, V) next-word log-probabilities, each sentence under the prior of its domain."""


@runtime_checkable
class SentencePrior(Protocol):
    """The weaker kind of prior, which scores only whole sentences and so may have a tokeniser of its own."""

    def log_probs(self, sentences: Sentences) -> Tensor:
        """(B,) each sentence under the prior of its domain, up to a constant for each domain."""


@runtime_checkable
class ScoresWords(Protocol):
    """A prior that has a faster way than `predict` to the probabilities of given words."""

    def word_scores(self, sentences: Sentences) -> Tensor:
        """(B, T) each word's log-probability, and zero for padding."""


def word_scores(prior: Prior, sentences: Sentences) -> Tensor:
    """(B, T) each word's log-probability under the prior of its sentence's domain."""
    if isinstance(prior, ScoresWords):
        return prior.word_scores(sentences)
    return sentences.unpack(sentences.pick(prior.predict(sentences)))


def rows_by_domain(domain: Tensor) -> dict[int, Tensor]:
    """The rows of each domain that occurs."""
    return {int(value): (domain == value).nonzero().squeeze(1) for value in domain.unique().tolist()}


def merge(parts: Sequence[Tensor], places: Sequence[Tensor]) -> Tensor:
    """Put the rows of `parts` at their `places`, which together number the rows of the result."""
    merged = parts[0].new_empty(sum(len(part) for part in parts), *parts[0].shape[1:])
    for part, place in zip(parts, places, strict=True):
        merged.index_copy_(0, place, part)
    return merged


class StepperByDomain:
    """Hands each row to a stepper of its own domain."""

    def __init__(self, domain: Tensor, start: Callable[[int, Tensor], Stepper]) -> None:
        self.size = len(domain)
        self.parts = [(start(value, rows), rows) for value, rows in rows_by_domain(domain).items()]

    def step(self, word: Tensor | None, soft: Tensor | None = None) -> Distribution:
        if len(self.parts) == 1:
            return self.parts[0][0].step(word, soft)
        results = [
            stepper.step(None if word is None else word[rows], None if soft is None else soft[rows]).log_probs
            for stepper, rows in self.parts
        ]
        return Distribution(merge(results, [rows for _, rows in self.parts]))

    def select(self, rows: Tensor) -> None:
        if len(self.parts) == 1:
            self.parts[0][0].select(rows)
            return
        parts = []
        for stepper, old in self.parts:
            local = rows.new_full((self.size,), -1).index_copy(0, old, torch.arange(len(old), device=rows.device))[rows]
            kept = (local >= 0).nonzero().squeeze(1)
            if len(kept):
                stepper.select(local[kept])
                parts.append((stepper, kept))
        self.size, self.parts = len(rows), parts
