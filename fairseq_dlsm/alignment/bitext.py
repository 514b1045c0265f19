"""A corpus of sentence pairs as word numbers in a temporary file, read a chunk at a time."""

import itertools
import logging
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fairseq_dlsm.alignment.reading import Sentence, tokens
from fairseq_dlsm.alignment.settings import MAX_LENGTH
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.storage import naming_full_disk

logger = logging.getLogger(__name__)

CHUNK_PAIRS = 1000
POSSIBLE, SURE = 1, 2
_MOST_WARNINGS = 20


class Batch(NamedTuple):
    """Sentence pairs in one array. Source k is `words[starts[2k] : starts[2k + 1]]`, and its target follows it.

    If an encoder has read pair k, `evidence[evidence_starts[k] : evidence_starts[k + 1]]` has a row of features for
    each of its links, by source position and then by target position. If the pair has gold links, `marks` likewise
    has 0, POSSIBLE or SURE for each link. Selecting, joining and splitting keep only the first three fields.
    """

    words: np.ndarray  # int32
    starts: np.ndarray  # int64, (2 * pairs + 1,)
    numbers: np.ndarray  # int64, (pairs,): their places in the corpus
    evidence: np.ndarray = np.empty((0, 0), np.float32)
    evidence_starts: np.ndarray = np.empty(0, np.int64)  # (pairs + 1,), or empty
    marks: np.ndarray = np.empty(0, np.int8)
    mark_starts: np.ndarray = np.empty(0, np.int64)  # (pairs + 1,), or empty

    @classmethod
    def join(cls, batches: Sequence["Batch"]) -> "Batch":
        """The pairs of all the batches, in order."""
        lengths = np.concatenate([[0], *(np.diff(batch.starts) for batch in batches)])
        words, numbers = np.concatenate([b.words for b in batches]), np.concatenate([b.numbers for b in batches])
        return cls(words, np.cumsum(lengths, dtype=np.int64), numbers)

    @property
    def size(self) -> int:
        """The number of pairs."""
        return len(self.starts) // 2

    @property
    def lengths(self) -> np.ndarray:
        """`(pairs, 2)`."""
        return np.diff(self.starts).reshape(-1, 2)

    @property
    def sides(self) -> np.ndarray:
        """For each word, 0 in a source and 1 in a target."""
        return np.repeat(np.arange(2 * self.size) % 2, np.diff(self.starts))

    def select(self, pairs: np.ndarray) -> "Batch":
        """The pairs with these numbers, in this order."""
        sentences = (2 * pairs[:, None] + (0, 1)).ravel()
        lengths = self.starts[sentences + 1] - self.starts[sentences]
        starts = np.concatenate([[0], np.cumsum(lengths)], dtype=np.int64)
        places = np.repeat(self.starts[sentences] - starts[:-1], lengths) + np.arange(starts[-1])
        return Batch(self.words[places], starts, self.numbers[pairs])

    def split(self, size: int) -> Iterator["Batch"]:
        """Consecutive batches of `size` pairs."""
        for first in range(0, self.size, size):
            starts = self.starts[2 * first : 2 * (first + size) + 1]
            yield Batch(self.words[starts[0] : starts[-1]], starts - starts[0], self.numbers[first : first + size])


class Bitext:
    """Pairs on disk; memory holds only the vocabulary. A pair that cannot be aligned keeps its place, empty.

    Attributes:
        words: the words of both languages, by number.
        counts: `(2, len(words))`, how often each occurs as source and as target.
        size: the number of pairs, and `usable` those that are not empty.
    """

    def __init__(self, pairs: Iterable[tuple[Sentence, Sentence]], max_length: int = MAX_LENGTH) -> None:
        if max_length < 1:
            raise UserError(f"--max-length is {max_length}; give 1 or more")
        self.size = self.usable = 0
        self._skipped: dict[int, tuple[int, int]] = {}
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._chunks: list[tuple[int, int, int]] = []
        numbers: dict[str, int] = defaultdict(itertools.count().__next__)
        sentences = self._screen(pairs, max_length)
        while chunk := list(itertools.islice(sentences, 2 * CHUNK_PAIRS)):
            starts = np.cumsum([0, *map(len, chunk)], dtype=np.int64)
            words = np.fromiter(map(numbers.__getitem__, itertools.chain.from_iterable(chunk)), np.int32, starts[-1])
            self._chunks.append((self._file.tell(), len(starts), len(words)))
            with naming_full_disk(Path(tempfile.gettempdir()), "set TMPDIR to another folder"):
                self._file.write(starts.tobytes() + words.tobytes())
                self._file.flush()
        self.words = list(numbers)
        self.counts = np.zeros((2, len(numbers)), np.int64)
        for batch in self.chunks():
            np.add.at(self.counts.ravel(), batch.sides * len(numbers) + batch.words, 1)

    @property
    def lengths(self) -> list[tuple[int, int]]:
        """The numbers of source and target tokens of each pair, as it was given."""
        stored = (pair for batch in self.chunks() for pair in batch.lengths.tolist())
        return [self._skipped.get(number, (source, target)) for number, (source, target) in enumerate(stored)]

    def _screen(self, pairs: Iterable[tuple[Sentence, Sentence]], max_length: int) -> Iterator[Sequence[str]]:
        skipped = 0
        for source, target in pairs:
            self.size += 1
            source, target = tokens(source), tokens(target)
            longest = max(len(source), len(target))
            if source and target and longest <= max_length:
                self.usable += 1
                yield from (source, target)
                continue
            self._skipped[self.size - 1] = len(source), len(target)
            yield from ((), ())
            skipped += longest > 0
            if longest > max_length and skipped <= _MOST_WARNINGS:
                logger.warning("line %d gets no links: %d tokens, over --max-length %d", self.size, longest, max_length)
            elif longest and skipped <= _MOST_WARNINGS:
                logger.warning("line %d gets no links: its %s is empty", self.size, "target" if source else "source")
        if skipped > _MOST_WARNINGS:
            logger.warning("in all, %d lines get no links: a side is empty or over --max-length", skipped)

    def _read(self, chunk: int) -> Batch:
        offset, sentences, words = self._chunks[chunk]
        numbers = chunk * CHUNK_PAIRS + np.arange(sentences // 2, dtype=np.int64)
        batch = Batch(np.empty(words, np.int32), np.empty(sentences, np.int64), numbers)
        self._file.seek(offset)
        self._file.readinto(batch.starts.data)
        self._file.readinto(batch.words.data)
        return batch

    def chunks(self) -> Iterator[Batch]:
        """All pairs, in order."""
        return map(self._read, range(len(self._chunks)))

    def shuffled(self, size: int, seed: Sequence[int], sample: int = 0) -> Iterator[Batch]:
        """Batches of `size` pairs in random order: all of them, or a `sample` drawn from the whole corpus."""
        random = np.random.default_rng(seed)
        drawn = random.choice(self.size, sample, replace=False) if 0 < sample < self.size else None
        order = random.permutation(len(self._chunks) if drawn is None else np.unique(drawn // CHUNK_PAIRS))
        pool: list[Batch] = []
        for chunk in order:
            batch = self._read(chunk)
            pool.append(batch if drawn is None else batch.select(drawn[drawn // CHUNK_PAIRS == chunk] % CHUNK_PAIRS))
            if chunk == order[-1] or len(pool) >= size / CHUNK_PAIRS + 8 and drawn is None:
                mixed = Batch.join(pool)
                *whole, last = mixed.select(random.permutation(mixed.size)).split(size)
                yield from whole
                pool = [last]
        yield from pool
