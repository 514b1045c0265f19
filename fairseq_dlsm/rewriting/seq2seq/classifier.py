"""Which domain a sentence reads as: logistic regression on its words, word pairs and length."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, embedding_bag

from fairseq_dlsm.rewriting.seq2seq.word_styles import Text
from fairseq_dlsm.text.privacy import OFTEN

MOST_FEATURES = 100_000
PENALTY = 1.0
"""On the squared weights, against the summed loss."""


def _features(words: Sequence[str]) -> list[str]:
    """Where a rewrite has made two sentences of one, the longer counts."""
    stops = [-1, *(at for at, word in enumerate(words[:-1]) if word == "."), len(words) - 1]
    keys = [word.lower() if at - 1 in stops else word for at, word in enumerate(words)]
    steps = [f"  {step}" for step in range(0, min(60, max(b - a for a, b in pairwise(stops))), 4)]
    return list(dict.fromkeys([*keys, *map(" ".join, pairwise(["", *keys, ""])), *steps]))


def _shared_features(texts: Sequence[Text]) -> set[str]:
    """Those that two different sentences of a domain have. The word pairs of a single one would spell it out."""
    counts = (Counter(feature for words in set(map(tuple, text)) for feature in _features(words)) for text in texts)
    return {feature for own in counts for feature, count in own.items() if count > 1}


@dataclass
class DomainClassifier:
    features: list[str]
    weights: Tensor
    """(F + 1, D). The last row is the bias."""

    def __post_init__(self) -> None:
        self.index = {feature: number for number, feature in enumerate(self.features)}

    @classmethod
    def learn(cls, texts: Sequence[Text]) -> "DomainClassifier":
        """Each domain counts alike, however much text it has.

        A feature's weight is held back the less the more unevenly it is spread, so that a rare but telling word gets
        its due (Wang and Manning 2012).
        """
        counts = [Counter(feature for words in text for feature in _features(words)) for text in texts]
        shared = _shared_features(texts)
        # A sentence that has a pair stands in every domain, and may stand once more in its own.
        shared |= {feature for count in counts for feature, n in count.items() if n > OFTEN}
        features = [feature for feature, _ in sum(counts, Counter()).most_common(MOST_FEATURES) if feature in shared]
        classifier = cls(features, torch.zeros(len(features) + 1, len(texts)))
        sizes = torch.tensor([float(len(text)) for text in texts])
        rates = torch.tensor([[count[f] for count in counts] for f in features]).view(-1, len(texts)) / sizes
        rates = (rates + 1 / sizes.mean()).log()
        scale = torch.cat([(rates.amax(1) - rates.amin(1)).clamp(0.1, 3), torch.ones(1)])[:, None]
        bags = classifier._bags([words for text in texts for words in text])
        labels = torch.arange(len(texts)).repeat_interleave(sizes.long())
        weights = torch.zeros_like(classifier.weights, requires_grad=True)
        optimizer = torch.optim.LBFGS([weights], max_iter=60, history_size=10, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimizer.zero_grad()
            logits = embedding_bag(bags[0], weights * scale, bags[1], mode="sum")
            total = cross_entropy(logits, labels, sizes.mean() / sizes, reduction="sum")
            total = total + 2 * PENALTY * weights.square().sum()
            total.backward()
            return total

        with torch.enable_grad():
            optimizer.step(loss)
        classifier.weights = (weights * scale).detach()
        return classifier

    def logits(self, sentences: Sequence[Sequence[str]]) -> Tensor:
        """(N, D)."""
        flat, offsets = self._bags(sentences)
        return embedding_bag(flat, self.weights, offsets, mode="sum")

    def _bags(self, sentences: Sequence[Sequence[str]]) -> tuple[Tensor, Tensor]:
        rows = [[self.index[f] for f in _features(words) if f in self.index] + [len(self.index)] for words in sentences]
        offsets = list(accumulate(map(len, rows), initial=0))[:-1]
        return torch.tensor([number for row in rows for number in row]), torch.tensor(offsets)

    def to_state(self) -> dict[str, Any]:
        return {"features": self.features, "weights": self.weights}
