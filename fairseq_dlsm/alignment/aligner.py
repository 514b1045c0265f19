"""The Python interface of the aligner."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from fairseq_dlsm.alignment import storage
from fairseq_dlsm.alignment.bitext import Batch, Bitext
from fairseq_dlsm.alignment.gold import Gold, read_gold
from fairseq_dlsm.alignment.links import Link, format_links
from fairseq_dlsm.alignment.model import Decoded, Model
from fairseq_dlsm.alignment.projection import Projected, Span, check_span, project
from fairseq_dlsm.alignment.reading import FilePath, Sentence
from fairseq_dlsm.alignment.settings import Decoding, Settings
from fairseq_dlsm.alignment.splitting import split, split_tokens
from fairseq_dlsm.alignment.training import Trainer
from fairseq_dlsm.alignment.untokenised import PYTHON_REMEDY, check_sentences, check_tokenised
from fairseq_dlsm.alignment.workers import Workers
from fairseq_dlsm.text.words import Word

logger = logging.getLogger(__name__)

Pairs = Iterable[tuple[Sentence, Sentence]] | Bitext
_DECODING_BATCH, _PROJECTED_AT_ONCE = 125, 1000
_FAINTEST = 0.01


class Alignment(NamedTuple):
    """The links of one pair. It prints as `0-0 1-2`.

    Attributes:
        links: source and target positions, from 0, sorted.
        probabilities: for each link, its probability.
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
    """A trained word aligner. Sentences are tokenised strings or lists of tokens, or with `raw` any text.

    Where `raw` is left open, text that plainly is untokenised is refused.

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
        cls,
        pairs: Pairs,
        settings: Settings | None = None,
        threads: int | None = None,
        progress: bool = False,
        *,
        gold: Gold | None = None,
        raw: bool | None = None,
    ) -> "Aligner":
        """Train on the pairs, which are read once.

        Args:
            progress: show a bar on a terminal.
            gold: the links of the first pairs, to learn from as well.
            raw: whether the text is untokenised.
        """
        bitext = _as_bitext(pairs, bool(raw))
        if raw is None:
            check_tokenised(bitext, PYTHON_REMEDY)
        links = None if gold is None else read_gold(gold, bitext)
        trainer = Trainer(bitext, settings or Settings(), Workers(threads), links)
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
        self,
        source: Sentence,
        target: Sentence,
        decoding: Decoding | None = None,
        scores: bool = False,
        *,
        raw: bool | None = None,
    ) -> Alignment:
        """Align one pair."""
        (alignment,) = self.align_all([(source, target)], decoding, scores, raw=raw)
        return alignment

    def align_all(
        self,
        pairs: Pairs,
        decoding: Decoding | None = None,
        scores: bool = False,
        progress: bool = False,
        *,
        raw: bool | None = None,
    ) -> Iterator[Alignment]:
        """Yield an alignment for each pair, in order. A pair with an empty or overlong side gets no links."""
        decoding = decoding or Decoding()
        for batch, decoded in self._decode(_as_bitext(pairs, raw), decoding, scores, progress):
            yield from unpack(batch, decoded, decoding, scores)

    @staticmethod
    def words(line: str, *, raw: bool = True) -> list[Word]:
        """The words that positions count, each with its `token`, and its `start` and `end` in characters."""
        return split(line, raw)

    def posteriors(self, source: Sentence, target: Sentence, *, raw: bool | None = None) -> np.ndarray:
        """The probability of every link, `(source length, target length)`."""
        alignment = self.align(source, target, Decoding(threshold=0), raw=raw)
        return _matrix(alignment, *(len(split_tokens(sentence, bool(raw))) for sentence in (source, target)))

    def project(
        self, source: str, target: str, spans: Iterable[Span], *, reverse: bool = False, raw: bool = True
    ) -> list[Projected | None]:
        """Where each span of the source stands in the target, or None. With `reverse`, the spans are the target's.

        >>> aligner.project("Ask Anna Berg.", "Demandez à Anna Berg.", [(4, 13, "PER")])[0][:4]
        (11, 20, 'PER', 'Anna Berg')
        """
        (projected,) = self.project_all([(source, target, spans)], reverse=reverse, raw=raw)
        return projected

    def project_all(
        self, marked: Iterable[tuple[str, str, Iterable[Span]]], *, reverse: bool = False, raw: bool = True
    ) -> Iterator[list[Projected | None]]:
        """Like `project`, for each source, target and spans."""
        remaining, given = iter(marked), int(reverse)
        while part := list(itertools.islice(remaining, min(_PROJECTED_AT_ONCE, self.encoder_pairs))):
            words = [(split(source, raw), split(target, raw)) for source, target, _ in part]
            pairs = [([word.token for word in source], [word.token for word in target]) for source, target in words]
            found = self.align_all(pairs, Decoding(threshold=_FAINTEST), raw=False)
            for (*lines, spans), both, alignment in zip(part, words, found, strict=True):
                links = _matrix(alignment, *map(len, both))
                other = both[1 - given], lines[1 - given], links.T if reverse else links
                yield [project(check_span(span, lines[given]), both[given], *other) for span in spans]

    def lexicon(self, pairs: Pairs, decoding: Decoding | None = None, *, raw: bool | None = None) -> list[LexiconEntry]:
        """The whole words that are linked in these pairs: by source word, most frequent translation first."""
        bitext = _as_bitext(pairs, raw)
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
    generated = batch.lengths[:, ::-1][:, used].sum(1).tolist()
    for pair, gain in enumerate(decoded.gains[:, used].sum(1).tolist()):
        own = slice(starts[pair], starts[pair + 1])
        yield Alignment(links[own], probabilities[own], gain / generated[pair] if scores and generated[pair] else None)


def _matrix(alignment: Alignment, sources: int, targets: int) -> np.ndarray:
    matrix = np.zeros((sources, targets))
    matrix[tuple(np.array(alignment.links, int).reshape(-1, 2).T)] = alignment.probabilities
    return matrix


def _as_bitext(pairs: Pairs, raw: bool | None) -> Bitext:
    if isinstance(pairs, Bitext):
        return pairs
    bitext = Bitext((split_tokens(source, bool(raw)), split_tokens(target, bool(raw))) for source, target in pairs)
    if raw is None:
        check_sentences(bitext)
    return bitext


def _bar(stage: str, pairs: int, shown: bool) -> tqdm:
    return tqdm(desc=stage, total=pairs, unit=" pairs", unit_scale=True, leave=False, disable=None if shown else True)
