"""The convolutional domain classifier of Kim (2014), trained from scratch on a fixed budget."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fairseq_dlsm.evaluation.words import Vocabulary

WIDTHS = (1, 2, 3, 4)
FILTERS = 64
EMBEDDING_SIZE = 64
BATCH_SIZE = 64
MAX_WORDS = 200
"""Training reads this much of a line; prediction reads all of it."""
MAX_EPOCHS = 4
MIN_UPDATES = 100
WORD_BUDGET = 3_000_000
"""Training stops after about this many words, however large the corpus."""


class Classifier(nn.Module):
    """Filters of several widths over word embeddings, max-pooled over time."""

    def __init__(self, vocabulary_size: int, domains: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, EMBEDDING_SIZE, padding_idx=Vocabulary.BOUNDARY)
        self.filters = nn.ModuleList(nn.Linear(width * EMBEDDING_SIZE, FILTERS) for width in WIDTHS)
        self.dropout = nn.Dropout(0.5)
        self.output = nn.Linear(len(WIDTHS) * FILTERS, domains)
        self.embedding.weight.data.mul_(0.1)

    def forward(self, words: Tensor) -> Tensor:
        """(B, T) right-padded ids -> (B, domains) logits, which padding does not change."""
        length = words.size(1)
        embedded = self.embedding(functional.pad(words, (0, max(WIDTHS) - 1), value=Vocabulary.BOUNDARY))
        windows = torch.cat([embedded[:, start : start + length] for start in range(max(WIDTHS))], dim=2)
        features = torch.cat(
            [layer(windows[..., : width * EMBEDDING_SIZE]) for layer, width in zip(self.filters, WIDTHS, strict=True)],
            dim=2,
        )
        present = (words != Vocabulary.BOUNDARY).unsqueeze(2)
        return self.output(self.dropout((features.relu() * present).max(dim=1).values))

    @torch.no_grad()
    def predict(self, sentences: Sequence[Sequence[int]]) -> np.ndarray:
        """The likeliest domain of each sentence."""
        self.eval()
        predicted = np.zeros(len(sentences), dtype=np.int64)
        for batch in _by_length(np.arange(len(sentences)), np.array([len(sentence) for sentence in sentences])):
            predicted[batch] = self(_padded([sentences[index] for index in batch])).argmax(dim=1).numpy()
        return predicted


def train_classifier(domains: Sequence[Sequence[Sequence[int]]], vocabulary_size: int, seed: int = 1) -> Classifier:
    """Learn to tell the `domains` (lists of sentences) apart, each weighing the same. The global RNG is kept."""
    sentences = [sentence[:MAX_WORDS] for domain in domains for sentence in domain]
    lengths = np.array([len(sentence) for sentence in sentences])
    sizes = torch.tensor([len(domain) for domain in domains])
    labels = torch.repeat_interleave(sizes)
    weights = len(sentences) / (len(domains) * sizes)
    epochs = min(MAX_EPOCHS, WORD_BUDGET / max(lengths.sum(), 1))
    updates = max(MIN_UPDATES, math.ceil(epochs * len(sentences) / BATCH_SIZE))

    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        model = Classifier(vocabulary_size, len(domains))
        optimizer = torch.optim.Adam(model.parameters(), fused=True)
        for update, batch in zip(range(updates), _shuffled(lengths, np.random.default_rng(seed)), strict=False):
            optimizer.param_groups[0]["lr"] = 3e-3 * (1 - update / updates)
            logits = model(_padded([sentences[index] for index in batch]))
            loss = functional.cross_entropy(logits, labels[batch], weights, reduction="sum") / BATCH_SIZE
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    return model.eval()


def _by_length(indices: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
    """Batches of `indices` whose sentences are of similar length."""
    ordered = indices[np.argsort(lengths[indices], kind="stable")]
    return [ordered[start : start + BATCH_SIZE] for start in range(0, len(ordered), BATCH_SIZE)]


def _shuffled(lengths: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Batches in random order, epoch after epoch."""
    while True:
        batches = _by_length(random.permutation(len(lengths)), lengths)
        yield from (batches[index] for index in random.permutation(len(batches)))


def _padded(sentences: Sequence[Sequence[int]]) -> Tensor:
    """(B, T), with T at least 1."""
    length = max(1, *map(len, sentences))
    return torch.tensor([[*sentence, *[Vocabulary.BOUNDARY] * (length - len(sentence))] for sentence in sentences])
