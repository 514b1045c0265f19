"""Which source and target stems meet in a sentence pair, and a slot for each such pair of stems."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fairseq_dlsm.alignment.bitext import Batch
from fairseq_dlsm.alignment.native import atomic_add, kernel
from fairseq_dlsm.alignment.words import STEM
from fairseq_dlsm.alignment.workers import Workers

EMPTY = -1
_SLOTS_PER_PAIR = 1.5
_BLOCK_WORDS = 2_000_000


class Rows(NamedTuple):
    """Target stems by source stem: those of stem s are `targets[starts[s] : starts[s + 1]]`.

    After `scatter`, each row is a hash table with linear probing and at least one EMPTY slot.
    """

    starts: np.ndarray  # int64
    targets: np.ndarray  # int32


def starts_of(lengths: np.ndarray) -> np.ndarray:
    """Where rows of these lengths begin, and where the last ends."""
    return np.concatenate([[0], np.cumsum(lengths)], dtype=np.int64)


def cooccurrences(batches: Iterable[Batch], words: np.ndarray, shape: tuple[int, int], workers: Workers) -> Rows:
    """Every pair of stems that share a sentence pair. `words` is both word tables, and `shape` the numbers of stems."""
    rows = Rows(np.zeros(shape[0] + 1, np.int64), np.empty(0, np.int32))
    for block in _blocks(batches):
        pairs = _pairs_by_source(block, words, shape[0])
        lengths = np.zeros(shape[0], np.int64)
        workers.share(_merge, rows, pairs, block, words, shape[1], lengths, Rows(lengths, np.empty(0, np.int32)))
        merged = Rows(starts_of(lengths), np.empty(lengths.sum(), np.int32))
        workers.share(_merge, rows, pairs, block, words, shape[1], lengths, merged)
        rows = merged
    return rows


def scatter(rows: Rows, workers: Workers) -> tuple[Rows, np.ndarray]:
    """Turn each row into a hash table. Also returns the slot of each entry."""
    starts = starts_of((np.diff(rows.starts) * _SLOTS_PER_PAIR).astype(np.int64) + 1)
    index, slots = Rows(starts, np.full(starts[-1], EMPTY, np.int32)), np.empty(len(rows.targets), np.int64)
    workers.share(_insert, rows, index, slots)
    return index, slots


def _blocks(batches: Iterable[Batch]) -> Iterator[Batch]:
    pool: list[Batch] = []
    for batch in batches:
        if sum(len(held.words) for held in pool) >= _BLOCK_WORDS:
            yield Batch.join(pool)
            pool = []
        pool.append(batch)
    if pool:
        yield Batch.join(pool)


@kernel
def _pairs_by_source(block: Batch, words: np.ndarray, stems: int) -> Rows:
    """For each source stem, the sentence pairs that have it: a counting sort."""
    ends = np.zeros(stems + 2, np.int64)
    for pair in range(len(block.starts) // 2):
        for k in range(block.starts[2 * pair], block.starts[2 * pair + 1]):
            ends[words[0, block.words[k], STEM] + 2] += 1
    for stem in range(stems):
        ends[stem + 2] += ends[stem + 1]
    pairs = np.empty(ends[-1], np.int32)
    for pair in range(len(block.starts) // 2):
        for k in range(block.starts[2 * pair], block.starts[2 * pair + 1]):
            stem = words[0, block.words[k], STEM]
            pairs[ends[stem + 1]] = pair
            ends[stem + 1] += 1
    return Rows(ends[:-1], pairs)


@kernel
def _merge(
    cursor: np.ndarray,
    old: Rows,
    pairs: Rows,
    block: Batch,
    words: np.ndarray,
    stems: int,
    lengths: np.ndarray,
    new: Rows,
) -> None:
    """Add a block's stems to the old rows. Finds the `lengths`, and fills `new` unless that is empty."""
    seen_in = np.full(stems, -1, np.int32)
    row = np.empty(stems + 1, np.int32)
    while True:
        source = atomic_add(cursor, 0, 1)
        if source >= len(lengths):
            break
        length = 0
        for target in old.targets[old.starts[source] : old.starts[source + 1]]:
            row[length], seen_in[target] = target, source
            length += 1
        for pair in pairs.targets[pairs.starts[source] : pairs.starts[source + 1]]:
            for k in range(block.starts[2 * pair + 1], block.starts[2 * pair + 2]):
                row[length] = target = words[1, block.words[k], STEM]
                length += seen_in[target] != source
                seen_in[target] = source
        lengths[source] = length
        for k in range(length if len(new.targets) else 0):
            new.targets[new.starts[source] + k] = row[k]


@kernel
def home(start: int, end: int, target: int) -> int:
    """The first slot to try in the row from `start` to `end`."""
    return start + (((target * 2654435761) & 0xFFFFFFFF) * (end - start) >> 32)


@kernel
def probe(targets: np.ndarray, start: int, end: int, slot: int, target: int) -> int:
    """From its `home` slot on, the slot that holds `target`, or else an EMPTY one."""
    while targets[np.uintp(slot)] != target and targets[np.uintp(slot)] != EMPTY:
        slot = slot + 1 if slot + 1 < end else start
    return slot


@kernel
def _insert(cursor: np.ndarray, rows: Rows, index: Rows, slots: np.ndarray) -> None:
    while True:
        source = atomic_add(cursor, 0, 1)
        if source >= len(rows.starts) - 1:
            break
        start, end = index.starts[source], index.starts[source + 1]
        for k in range(rows.starts[source], rows.starts[source + 1]):
            target = np.int64(rows.targets[k])
            slots[k] = probe(index.targets, start, end, home(start, end, target), target)
            index.targets[slots[k]] = target


@kernel
def find(index: Rows, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The slots of these pairs of stems, or EMPTY."""
    slots = np.empty(len(sources), np.int64)
    for k in range(len(sources)):
        start, end, target = index.starts[sources[k]], index.starts[sources[k] + 1], np.int64(targets[k])
        slot = probe(index.targets, start, end, home(start, end, target), target)
        slots[k] = slot if index.targets[slot] == target else EMPTY
    return slots
