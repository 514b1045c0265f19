"""SARI (Xu et al. 2016): how well an output adds, keeps and deletes the n-grams that the references do.

This is the corpus-level form that EASSE (Alva-Manchego et al. 2019) made usual: counts are summed over sentences, all
three operations are scored by F1, and case is ignored.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from fairseq_dlsm.evaluation.bleu import ORDER, tokenize

Ngrams = Counter[tuple[str, ...]]


def sari_counts(
    outputs: Sequence[str], sources: Sequence[str], references: Sequence[Sequence[str]], tokenizer: str
) -> np.ndarray:
    """(N, 36): by order and operation, the n-grams that are right, those of the output and those of the references."""
    sides = [tokenize([line.lower() for line in lines], tokenizer) for lines in (outputs, sources, *references)]
    rows = [
        [_operations(*(_ngrams(words, order) for words in sentence)) for order in range(1, ORDER + 1)]
        for sentence in zip(*sides, strict=True)
    ]
    return np.array(rows, dtype=np.int64).reshape(len(outputs), ORDER * 9)


def sari_of(counts: np.ndarray) -> float:
    """SARI from the sum of rows of `sari_counts`: the mean F1 over orders and operations."""
    right, written, wanted = counts.reshape(-1, 3).T
    return float(100 * np.mean(2 * right / np.maximum(written + wanted, 1)))


def _ngrams(words: Sequence[str], order: int) -> Ngrams:
    return Counter(tuple(words[start : start + order]) for start in range(len(words) - order + 1))


def _operations(output: Ngrams, source: Ngrams, *references: Ngrams) -> list[tuple[int, int, int]]:
    """An n-gram that is kept or deleted counts once for each reference; one that is added counts once."""
    wanted: Ngrams = sum(references, Counter())
    before, after = (Counter({ngram: len(references) * n for ngram, n in side.items()}) for side in (source, output))
    added = (Counter(output.keys() - source.keys()), Counter(wanted.keys() - source.keys()))
    kept = (before & after, before & wanted)
    deleted = (before - after, before - wanted)
    return [((ours & theirs).total(), ours.total(), theirs.total()) for ours, theirs in (added, kept, deleted)]
