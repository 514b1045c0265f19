"""The link network, which turns the clues to a link into its probability.

It has one hidden layer and runs twice, with other weights the second time: the clues of the second pass are read from
the probabilities of the first. There is one network for pairs that an encoder has read, and one for the others.
The default weights treat source and target alike, and left and right alike, so they hold no language's word order.
`benchmarks/alignment_defaults.py` fits them, and `tuning.py` adapts them to a user's gold links.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from fairseq_dlsm.alignment.bitext import Batch
from fairseq_dlsm.alignment.clues import CLUES
from fairseq_dlsm.alignment.native import LANES, kernel, load, spread, store
from fairseq_dlsm.alignment.words import KIND, PUNCTUATION, STEM, Stems

HIDDEN, PASSES = 4 * LANES, 2
BIAS, OUTPUT, OUTPUT_BIAS = range(len(CLUES), len(CLUES) + 3)
"""The rows of a pass's weights that follow those of the clues. Of the last, only the first number counts."""
SHAPE = 2, PASSES, OUTPUT_BIAS + 1, HIDDEN
OWN_ROWS = 300
"""So many frequent stems have word weights of their own. The others share the last row."""
WORD_SHAPE = 2, PASSES, 2, OWN_ROWS + 1, HIDDEN
DEFAULTS = Path(__file__).with_name("network.npy")

_USUAL_PAUSES = 0.15


@dataclass
class LinkNetwork:
    stems: tuple[Stems, Stems]
    weights: np.ndarray
    """By pairs not read and read, then by pass. A pass whose output bias is 0 is left out."""
    pauses: np.ndarray
    """What `count_pauses` gave."""
    word_weights: np.ndarray | None = None
    """By pairs not read and read, pass and side: what a word adds to the hidden layer. Only gold links teach these."""

    @cached_property
    def traits(self) -> np.ndarray:
        """`(2, stems, 4)`, in the columns that `clues` names."""
        traits = np.zeros((*self.pauses.shape[:2], 4), np.float32)
        for side, counts in enumerate(np.append(own.counts, 1) for own in self.stems):
            others = (counts - 1) / counts.sum() + 1e-9  # In a tiny corpus, a word seen once is still not frequent.
            traits[side, : len(counts), 0] = np.clip(np.log10(others) + 3.5, 0, 3) / 2
            traits[side, : len(counts), 1] = counts**-0.5
        traits[..., 2:] = self.pauses
        return traits

    def offsets(self, batch: Batch, words: np.ndarray) -> np.ndarray:
        """`(2, PASSES, len(batch.words), HIDDEN)`: what each word of a batch adds. Empty without word weights."""
        if self.word_weights is None:
            return np.empty((2, PASSES, 0, HIDDEN), np.float32)
        return np.ascontiguousarray(self.word_weights[:, :, batch.sides, own_rows(batch, words)])


def own_rows(batch: Batch, words: np.ndarray) -> np.ndarray:
    """The row of the word weights for each word of a batch."""
    return np.minimum(words[batch.sides, batch.words, STEM], OWN_ROWS)


def count_pauses(batches: Iterable[Batch], words: np.ndarray, stems: int) -> np.ndarray:
    """`(2, stems, 2)`: how much more often than usual a stem follows, and precedes, punctuation or the sentence's edge.

    That tells which way a function word leans. An article seldom ends a phrase, and a postposition seldom begins one.
    """
    counts = np.zeros((3, 2 * stems))
    for batch in batches:
        sides = batch.sides
        numbers = sides * stems + words[sides, batch.words, STEM]
        punctuation, edges = words[sides, batch.words, KIND] == PUNCTUATION, np.zeros(len(sides) + 1, bool)
        edges[batch.starts] = True
        before, after = edges[:-1] | np.roll(punctuation, 1), edges[1:] | np.roll(punctuation, -1)
        for row, counted in zip(counts, (numbers, numbers[before], numbers[after]), strict=True):
            row += np.bincount(counted, minlength=len(row))
    pauses = np.log((counts[1:] + 0.5) / (_USUAL_PAUSES * counts[0] + 0.5)) / 3
    return np.ascontiguousarray(pauses.T.reshape(2, stems, 2).clip(-1.5, 1.5), np.float32)


def from_five_weights() -> np.ndarray:
    """The weights that give the links of a stored model of version 2 with an encoder: one logistic function."""
    shares = {"chains": 4.0, "softmax": 3.0, "attached": 1.6, "diagonal": 0.5}
    weights = np.zeros(SHAPE, np.float32)
    weights[1, 0, :BIAS, 0] = [shares.get(name, 0) for name, _, _ in CLUES]
    weights[1, 0, OUTPUT:, 0] = 1, -5.7
    return weights


@kernel
def judge(clues: np.ndarray, cells: np.ndarray, weights: np.ndarray, offsets: np.ndarray, beliefs: np.ndarray) -> None:
    """One pass over the `cells` of a pair, whose `beliefs` it replaces. `offsets` are those of the pair's words."""
    hidden = np.empty((1, HIDDEN), np.float32)
    for n in range(len(cells)):
        a, b = load(weights, BIAS, 0), load(weights, BIAS, LANES)
        c, d = load(weights, BIAS, 2 * LANES), load(weights, BIAS, 3 * LANES)
        for k in range(BIAS):
            clue = spread(clues[n, k])
            a, b = a + clue * load(weights, k, 0), b + clue * load(weights, k, LANES)
            c, d = c + clue * load(weights, k, 2 * LANES), d + clue * load(weights, k, 3 * LANES)
        store(hidden, 0, 0, a)
        store(hidden, 0, LANES, b)
        store(hidden, 0, 2 * LANES, c)
        store(hidden, 0, 3 * LANES, d)
        i, j = cells[n, 0], cells[n, 1]
        for k in range(HIDDEN if len(offsets) else 0):
            hidden[0, k] += offsets[i, k] + offsets[len(beliefs) + j, k]
        odds = weights[OUTPUT_BIAS, 0]
        for k in range(HIDDEN):
            odds += max(hidden[0, k], np.float32(0)) * weights[OUTPUT, k]
        beliefs[i, j] = 1 / (1 + np.exp(-odds))
