"""What speaks for or against one link, once the two chains have spoken: the inputs of the link network.

A chain gives a word one link at most and sees no further than the word before. The clues add what stands around a
link: whether its words are taken, what their neighbours are linked to, and what sort of words they are.
"""

from typing import NamedTuple

import numpy as np

from fairseq_dlsm.alignment.chain import FIRST
from fairseq_dlsm.alignment.features import SPELLING
from fairseq_dlsm.alignment.inference import Direction
from fairseq_dlsm.alignment.native import kernel
from fairseq_dlsm.alignment.words import KIND, LENGTH, PUNCTUATION, STEM, likeness

_OF_LINK = ("belief", "log belief", "chains", "prefix", "letter pairs", "cosine", "corner")
_OF_WAY = ("diagonal", "gap")
_OF_LINKED = ("own", "log own", "persuaded", "emission", "rest", "lead", "attached", "softmax", "margin", "best cosine")
_OF_WORD = (*_OF_LINKED, "frequency", "rarity", "punctuation", "letters", "sentence length")
_OF_NEIGHBOUR = ("pause", "next", "second", "reach", "crossed", "skewed", "next frequency", "next pause", "next free")
CLUES = (
    *((name, None, 0) for name in _OF_LINK),
    *((name, None, way) for way in (-1, 1) for name in _OF_WAY),
    *(
        (name, side, way)
        for side in (0, 1)
        for way, names in ((0, _OF_WORD), (-1, _OF_NEIGHBOUR), (1, _OF_NEIGHBOUR))
        for name in names
    ),
)
"""The columns of `describe`: a name, the side whose word is meant, and -1 or 1 for looking back or ahead."""
_CLUES = len(CLUES)

FREQUENCY, RARITY, PAUSE_BEFORE, PAUSE_AFTER = range(4)
"""The columns of a stem's traits."""
_PUNCTUATION, _LETTERS, _BEST_COSINE = range(4, 7)
_REACH = 4
"""The most words between a word and one whose link it might share. The matrices have a margin of this width."""
_LEAST_BELIEF, _LEAST_OWN, _LEAST_PULL = 0.01, 0.02, 0.15


class Opinions(NamedTuple):
    """What the chains and the encoder make of one pair. Matrices of the two directions are laid out like a chain's."""

    own: tuple[np.ndarray, np.ndarray]  # the posteriors of the forward and the reverse chain
    persuaded: tuple[np.ndarray, np.ndarray]  # the same after agreement
    directions: tuple[Direction, Direction]
    evidence: np.ndarray  # (I, J, features), or empty


@kernel
def first_beliefs(opinions: Opinions) -> np.ndarray:
    """`(I, J)`: the mean of all opinions of each link."""
    (ahead, back), evidence = opinions.persuaded, opinions.evidence
    beliefs = np.empty((opinions.directions[0].sources, opinions.directions[1].sources), np.float32)
    for i in range(beliefs.shape[0]):
        for j in range(beliefs.shape[1]):
            first, second = ahead[j, FIRST + i], back[i, FIRST + j]
            if len(evidence):
                rest = np.exp(evidence[i, j, 0]) + np.exp(evidence[i, j, 1])
            else:
                rest = np.float32(2) * np.sqrt(first) * np.sqrt(second)
            beliefs[i, j] = np.float32(0.25) * (first + second + rest)
    return beliefs


@kernel
def _surroundings(beliefs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The beliefs inside a margin; and by side and position their sum, their largest, and how free the word is."""
    width, height = beliefs.shape
    around = np.zeros((width + 2 * _REACH, height + 2 * _REACH), np.float32)
    shape = 2, max(width, height) + 2 * _REACH
    sums, best, free = np.zeros(shape, np.float32), np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    for i in range(_REACH, _REACH + width):
        for j in range(_REACH, _REACH + height):
            around[i, j] = here = beliefs[i - _REACH, j - _REACH]
            sums[0, i] += here
            sums[1, j] += here
            best[0, i], best[1, j] = max(best[0, i], here), max(best[1, j], here)
    for side in range(2):
        for k in range(_REACH, _REACH + (height if side else width)):
            free[side, k] = max(1 - sums[side, k], 0)
    return around, sums, best, free


@kernel
def candidates(opinions: Opinions, beliefs: np.ndarray) -> np.ndarray:
    """`(N, 2)`: the links that anyone believes in at all, and those that join a free word to a link nearby."""
    width, height = beliefs.shape
    around, _, _, free = _surroundings(beliefs)
    chosen = np.zeros(around.shape, np.bool_)
    for i in range(_REACH, _REACH + width):
        for j in range(_REACH, _REACH + height):
            own = max(opinions.own[0][j - _REACH, FIRST + i - _REACH], opinions.own[1][i - _REACH, FIRST + j - _REACH])
            chosen[i, j] |= around[i, j] > _LEAST_BELIEF or own > _LEAST_OWN
            if around[i, j] <= _LEAST_PULL:
                continue
            for down, across in ((-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (1, 1), (-1, 1), (1, -1)):
                pull = np.float64(around[i, j])
                for step in range(1, 3 if down and across else _REACH):
                    s, t = i + step * down, j + step * across
                    room = (free[0, s] if down else 1.0) * (free[1, t] if across else 1.0)
                    chosen[s, t] |= pull * room > _LEAST_PULL
                    if step > 1 or (down and across):  # An article may stand before an adjective that is taken.
                        pull *= room
    cells, found = np.empty((chosen.sum(), 2), np.int64), 0
    for i in range(width):
        for j in range(height):
            if chosen[_REACH + i, _REACH + j]:
                cells[found, 0], cells[found, 1] = i, j
                found += 1
    return cells[:found]


@kernel
def _words(opinions: Opinions, traits: np.ndarray, length: int) -> np.ndarray:
    """What is known of each word alone, inside a margin that counts as punctuation."""
    words, evidence = np.zeros((2, length, _BEST_COSINE + 1), np.float32), opinions.evidence
    for side in range(2):
        table = opinions.directions[side].words
        for k in range(length):
            words[side, k, _PUNCTUATION], words[side, k, _BEST_COSINE] = 1, -20 if len(evidence) else 0
        for k in range(len(table)):
            for column in range(PAUSE_AFTER + 1):
                words[side, _REACH + k, column] = traits[side, table[k, STEM], column]
            words[side, _REACH + k, _PUNCTUATION] = table[k, KIND] == PUNCTUATION
            words[side, _REACH + k, _LETTERS] = min(table[k, LENGTH], 12) / 8
    for i in range(evidence.shape[0]):
        for j in range(evidence.shape[1]):
            for side, k in ((0, _REACH + i), (1, _REACH + j)):
                words[side, k, _BEST_COSINE] = max(words[side, k, _BEST_COSINE], evidence[i, j, 2])
    return words


@kernel
def _log(probability: float) -> float:
    """From 0 for nothing to 1 for certainty."""
    return 1 + np.log(np.float32(probability + 1e-4)) / 9.21


@kernel
def describe(opinions: Opinions, traits: np.ndarray, beliefs: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """`(len(cells), len(CLUES))`, all of them roughly between -1 and 1."""
    around, sums, best, free = _surroundings(beliefs)
    words, evidence = _words(opinions, traits, free.shape[1]), opinions.evidence
    (own_ahead, own_back), (ahead, back), (forward, reverse) = opinions.own, opinions.persuaded, opinions.directions
    spellings, ratios_ahead, ratios_back = forward.features.links, forward.ratios, reverse.ratios
    longer = min(max(np.log(beliefs.shape[0] / beliefs.shape[1]), -1.0), 1.0)
    clues, read = np.empty((len(cells), _CLUES), np.float32), len(evidence) > 0
    for n in range(len(cells)):
        s, t = cells[n, 0], cells[n, 1]
        i, j = s + _REACH, t + _REACH
        here, cosine = around[i, j], evidence[s, t, 2] if read else np.float32(0)
        clues[n, 0], clues[n, 1] = here, _log(here)
        clues[n, 2] = np.sqrt(ahead[t, FIRST + s]) * np.sqrt(back[s, FIRST + t])
        clues[n, 3], clues[n, 4] = likeness(spellings[t, s, 1] - SPELLING)
        corner = np.float32(0)  # Three corners of a block of two words by two speak for the fourth.
        for down in range(-1, 2, 2):
            for across in range(-1, 2, 2):
                sides = min(around[i + down, j], around[i, j + across])
                corner = max(corner, min(sides, around[i + down, j + across]))
        clues[n, 5], clues[n, 6], c = 0.3 * cosine, corner, 7
        for way in range(-1, 2, 2):
            gap, down_free = 0.0, 1.0  # The next link on the diagonal, across free words.
            for down in range(1, _REACH):
                across_free = down_free
                for across in range(1, _REACH):
                    gap += across_free * around[i + way * down, j + way * across]
                    across_free *= 0.8 * free[1, j + way * across]
                down_free *= 0.8 * free[0, i + way * down]
            clues[n, c], clues[n, c + 1] = around[i + way, j + way], min(gap, 1.0)
            c += 2
        for side in range(2):
            k, down, across = j if side else i, 1 - side, side
            own = own_ahead[t, FIRST + s] if side else own_back[s, FIRST + t]
            clues[n, c], clues[n, c + 1] = own, _log(own)
            clues[n, c + 2] = ahead[t, FIRST + s] if side else back[s, FIRST + t]
            clues[n, c + 3] = 0.2 * np.log(ratios_ahead[t, s] if side else ratios_back[s, t])
            clues[n, c + 4], clues[n, c + 5] = min(sums[side, k] - here, 1.5), best[side, k] - here
            beside = max(around[i - down, j - across], around[i + down, j + across])
            clues[n, c + 6] = beside * (1 - best[side, k] * (here < best[side, k]))
            clues[n, c + 7] = np.exp(evidence[s, t, side]) if read else 0.0
            clues[n, c + 8] = max(0.5 * (cosine - words[side, k, _BEST_COSINE]), -2.0)
            clues[n, c + 9] = 0.3 * words[side, k, _BEST_COSINE]
            clues[n, c + 10], clues[n, c + 11] = words[side, k, FREQUENCY], words[side, k, RARITY]
            clues[n, c + 12], clues[n, c + 13] = words[side, k, _PUNCTUATION], words[side, k, _LETTERS]
            clues[n, c + 14] = -longer if side else longer
            c += 15
            for way in range(-1, 2, 2):
                a, b = way * down, way * across
                reach, open_way = 0.0, 1.0  # The same link of a word further on, across free words.
                for step in range(1, _REACH + 1):
                    reach += open_way * around[i + step * a, j + step * b]
                    open_way *= 0.8 * free[side, k + step * way]
                clues[n, c] = words[side, k, PAUSE_AFTER if way > 0 else PAUSE_BEFORE]
                clues[n, c + 1], clues[n, c + 2] = around[i + a, j + b], around[i + 2 * a, j + 2 * b]
                clues[n, c + 3], clues[n, c + 4] = min(reach, 1.0), around[i + a - b, j + b - a]
                clues[n, c + 5] = around[i + way + a, j + way + b]
                clues[n, c + 6], clues[n, c + 7] = words[side, k + way, FREQUENCY], words[side, k + way, _PUNCTUATION]
                clues[n, c + 8] = free[side, k + way]
                c += 9
    return clues
