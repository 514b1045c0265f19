"""The Python interface of the aligner."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from fairseq_dlsm.alignment import storage
from fairseq_dlsm.alignment.bitext import Batch, Bitext
from fairseq_dlsm.alignment.links import Link, format_links
from fairseq_dlsm.alignment.model import Decoded, Model
from fairseq_dlsm.alignment.reading import FilePath, Sentence, tokens
from fairseq_dlsm.alignment.settings import Decoding, Settings
from fairseq_dlsm.alignment.training import Trainer
from fairseq_dlsm.alignment.workers import Workers

logger = logging.getLogger(__name__)

Pairs = Iterable[tuple[Sentence, Sentence]] | Bitext
_DECODING_BATCH = 125


class Alignment(NamedTuple):
    """The links of one pair. It prints as `0-0 1-2`.

    Attributes:
        links: source and target positions, from 0, sorted.
        probabilities: for each link, the geometric mean of its posteriors in the two directions.
        score: if asked for, the log-likelihood per word less that under word frequency alone.
    """

    links: list[Link]
    probabilities: list[float]
    score: float | None

    def __str__(self) -> str:
        return self.format()

    def format(self, probabilities: bool = False) -> str:
        """`0-0 1-2`, or with `probabilities` `0-0:0.998 1-2:0.61`."""
        text = format_links(self.links)
        if probabilities:
            text = " ".join(f"{link}:{p:.3g}" for link, p in zip(text.split(), self.probabilities, strict=True))
        return text + ("" if self.score is None else f" ||| {self.score:.4f}")


class LexiconEntry(NamedTuple):
    """Two words, the number of links between them, and that as a share of each word's links."""

    source: str
    target: str
    links: int
    target_given_source: float
    source_given_target: float


class Aligner:
    """A trained word aligner. Sentences are tokenised strings or lists of tokens.

    >>> aligner = Aligner.train(pairs)
    >>> aligner.align("the blue house", "la maison bleue").links
    [(0, 0), (1, 2), (2, 1)]
    """

    def __init__(self, model: Model, threads: int | None = None) -> None:
        self.model = model
        self.encoder_pairs = Settings.encoder_pairs
        """A model's encoder reads the pairs of a call only if they are no more than this."""
        self._workers = Workers(threads)
        self._tables: tuple[list[str], np.ndarray] | None = None

    @classmethod
    def train(
        cls, pairs: Pairs, settings: Settings | None = None, threads: int | None = None, progress: bool = False
    ) -> "Aligner":
        """Train on the pairs, which are read once. With `progress`, a terminal shows a bar."""
        bitext = _as_bitext(pairs)
        trainer = Trainer(bitext, settings or Settings(), Workers(threads))
        logger.info("training on %d pairs, with %d and %d stems", bitext.usable, *map(len, trainer.model.stems))
        if trainer.model.evidence:
            with _bar("encoding", min(bitext.size, trainer.settings.encoder_pairs), progress) as bar:
                trainer.read_sample(bar.update)
        with _bar("training", trainer.workload, progress) as bar:
            trainer.advance = bar.update
            aligner = cls(trainer.run(), threads)
        aligner._tables, aligner.encoder_pairs = (bitext.words, trainer.words), trainer.settings.encoder_pairs
        return aligner

    @classmethod
    def load(cls, path: FilePath, threads: int | None = None) -> "Aligner":
        """Read what `save` wrote. `fairseq_dlsm.models.crf_autoencoder.aligner_from_checkpoint` reads a checkpoint."""
        return cls(storage.load(path), threads)

    def save(self, path: FilePath) -> None:
        """Write the model."""
        storage.save(self.model, path)

    def align(
        self, source: Sentence, target: Sentence, decoding: Decoding | None = None, scores: bool = False
    ) -> Alignment:
        """Align one pair."""
        (alignment,) = self.align_all([(source, target)], decoding, scores)
        return alignment

    def align_all(
        self, pairs: Pairs, decoding: Decoding | None = None, scores: bool = False, progress: bool = False
    ) -> Iterator[Alignment]:
        """Yield an alignment for each pair, in order. A pair with an empty or overlong side gets no links."""
        decoding = decoding or Decoding()
        for batch, decoded in self._decode(_as_bitext(pairs), decoding, scores, progress):
            yield from unpack(batch, decoded, decoding, scores)

    def posteriors(self, source: Sentence, target: Sentence) -> np.ndarray:
        """The probability of every link, `(source length, target length)`."""
        shape = len(tokens(source)), len(tokens(target))
        probabilities = self.align(source, target, Decoding(threshold=0)).probabilities
        return np.reshape(probabilities, shape) if probabilities else np.zeros(shape)

    def lexicon(self, pairs: Pairs, decoding: Decoding | None = None) -> list[LexiconEntry]:
        """The whole words that are linked in these pairs: by source word, most frequent translation first."""
        bitext = _as_bitext(pairs)
        counts: Counter[tuple[int, int]] = Counter()
        for batch, (starts, links, _) in self._decode(bitext, decoding or Decoding(), False, False):
            firsts = np.repeat(batch.starts[:-1].reshape(-1, 2), np.diff(starts), axis=0)
            counts.update(zip(*batch.words[firsts + links[:, :2].astype(np.int64)].T.tolist(), strict=True))
        sources, targets = Counter[int](), Counter[int]()
        for (source, target), count in counts.items():
            sources[source] += count
            targets[target] += count
        entries = (
            LexiconEntry(bitext.words[source], bitext.words[target], n, n / sources[source], n / targets[target])
            for (source, target), n in counts.items()
        )
        return sorted(entries, key=lambda entry: (entry.source, -entry.links, entry.target))

    def _decode(
        self, bitext: Bitext, decoding: Decoding, scores: bool, progress: bool
    ) -> Iterator[tuple[Batch, Decoded]]:
        tables = self._tables
        if tables is None or tables[0] is not bitext.words:
            self._tables = tables = bitext.words, self.model.word_tables(bitext.words)

        def decode(batch: Batch) -> tuple[Batch, Decoded]:
            return batch, self.model.decode(batch, tables[1], decoding, scores)

        def prepared(chunk: Batch) -> Iterator[Batch]:
            if (evidence := self.model.evidence) is None:
                return chunk.split(_DECODING_BATCH)
            if bitext.size <= self.encoder_pairs:
                evidence.make_room()
                evidence.read(chunk, bitext.words)
            return (evidence.attach(batch, bitext.words) for batch in chunk.split(_DECODING_BATCH))

        batches = (batch for chunk in bitext.chunks() for batch in prepared(chunk))
        with _bar("aligning", bitext.size, progress) as bar:
            for batch, decoded in self._workers.map(decode, batches):
                yield batch, decoded
                bar.update(batch.size)


def unpack(batch: Batch, decoded: Decoded, decoding: Decoding, scores: bool) -> Iterator[Alignment]:
    """The alignment of each pair of a decoded batch. One direction's links get that direction's score."""
    links = list(zip(*decoded.links[:, :2].T.astype(np.int32).tolist(), strict=True))
    probabilities, starts = decoded.links[:, 2].tolist(), decoded.starts.tolist()
    used = {"forward": [0], "reverse": [1]}.get(decoding.links, [0, 1])
    generated = np.diff(batch.starts).reshape(-1, 2)[:, ::-1][:, used].sum(1).tolist()
    for pair, gain in enumerate(decoded.gains[:, used].sum(1).tolist()):
        own = slice(starts[pair], starts[pair + 1])
        yield Alignment(links[own], probabilities[own], gain / generated[pair] if scores and generated[pair] else None)


def _as_bitext(pairs: Pairs) -> Bitext:
    return pairs if isinstance(pairs, Bitext) else Bitext(pairs)


def _bar(stage: str, pairs: int, shown: bool) -> tqdm:
    return tqdm(desc=stage, total=pairs, unit=" pairs", unit_scale=True, leave=False, disable=None if shown else True)
