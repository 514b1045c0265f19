"""Features of links from a pretrained encoder. A pair is read once, and its cosines are kept."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fairseq_dlsm.alignment.bitext import Batch
from fairseq_dlsm.backbones.sources import announce

if TYPE_CHECKING:
    from fairseq_dlsm.alignment.encoder import Encoder

logger = logging.getLogger(__name__)

SHARPNESS = 30.0
"""Cosines are multiplied by this before a softmax."""
FLOOR = 0.002
"""Added to a softmax before its log, so that the encoder cannot rule a link out alone."""
READ_AT_ONCE = 256
MOST_KEPT = 100_000
"""Beyond so many pairs, the cosines of earlier calls are dropped."""


def softmaxes(cosines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over each source word's row, and over each target word's column."""
    scores = np.exp(SHARPNESS * (cosines.astype(np.float32) - 1))
    return scores / scores.sum(1, keepdims=True), scores / scores.sum(0, keepdims=True)


def link_features(cosines: np.ndarray) -> np.ndarray:
    """`(links, EVIDENCE_FEATURES)`, each about 0 for a link that the encoder is sure of."""
    rows, columns = softmaxes(cosines)
    return np.stack([np.log(rows + FLOOR), np.log(columns + FLOOR), 10 * (cosines - 0.7)], 2).reshape(-1, 3)


class Evidence:
    def __init__(self, name: str, layer: int | None = None) -> None:
        self.name, self.layer = name, layer
        self.device: str | None = None
        """Where the encoder runs; by default on a GPU if there is one."""
        self._cosines: dict[bytes, np.ndarray] = {}

    @cached_property
    def encoder(self) -> "Encoder":
        from fairseq_dlsm.alignment.encoder import Encoder

        logger.info("encoder: %s", announce(self.name))
        encoder = Encoder(self.name, self.layer, self.device)
        self.layer = encoder.layer  # A saved model names it, since a copy of the encoder may go by another name.
        return encoder

    def read(self, batch: Batch, vocabulary: Sequence[str], advance: Callable[[int], Any] = int) -> None:
        """Have the encoder read those pairs that it has not read yet. `advance` is told of the progress."""
        for part in batch.split(READ_AT_ONCE):
            pairs = {_key(pair): pair for pair in _spell(part, vocabulary) if pair[0]}
            if new := {key: pair for key, pair in pairs.items() if key not in self._cosines}:
                found = self.encoder.cosines(list(new.values()))
                self._cosines.update(zip(new, (cosines.astype(np.float16) for cosines in found), strict=True))
            advance(part.size)

    def make_room(self) -> None:
        if len(self._cosines) > MOST_KEPT:
            self._cosines.clear()

    def attach(self, batch: Batch, vocabulary: Sequence[str]) -> Batch:
        """The batch, with features for the pairs that have been read."""
        found = [self._cosines.get(_key(pair)) for pair in _spell(batch, vocabulary)]
        if all(cosines is None for cosines in found):
            return batch
        features = np.concatenate([link_features(cosines) for cosines in found if cosines is not None])
        starts = np.cumsum([0, *(0 if cosines is None else cosines.size for cosines in found)], dtype=np.int64)
        return batch._replace(evidence=features.astype(np.float32), evidence_starts=starts)


def _spell(batch: Batch, vocabulary: Sequence[str]) -> list[tuple[list[str], list[str]]]:
    words, starts = [vocabulary[word] for word in batch.words.tolist()], batch.starts.tolist()
    return [(words[a:b], words[b:c]) for a, b, c in zip(starts[:-1:2], starts[1::2], starts[2::2], strict=True)]


def _key(pair: tuple[list[str], list[str]]) -> bytes:
    return hashlib.blake2b("\n".join(map("\t".join, pair)).encode(errors="surrogatepass"), digest_size=12).digest()
