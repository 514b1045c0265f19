"""What the model sees of a word: its stem, its kind and its spelling."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from fairseq_dlsm.alignment.native import count_ones, kernel, trailing_zeros

STEM, GROUP, KIND, LENGTH, PREFIX, BIGRAMS, IDENTITY = range(7)
"""The columns of a word table, which has a row of int64 for each word."""

PUNCTUATION, NUMBER, LETTERS = range(3)
_FREQUENCY_BANDS = (1e-5, 1e-4, 1e-3, 5e-3)
KINDS = LETTERS + len(_FREQUENCY_BANDS) + 1
"""Punctuation, numbers, and other words by frequency."""

FREQUENT = 100
EDGE = FREQUENT + KINDS
GROUPS = EDGE + 1
"""The most frequent stems have a group each, the others one for each kind. The last is the sentence's edge."""

_SHORT = 3
_PREFIX_LETTERS, _LETTER_BITS = 5, 12
_LIKENESSES = 6
_LONG = _SHORT + 1
_COGNATE_LETTERS = 4
COGNATE = _LONG + _COGNATE_LETTERS * _LIKENESSES
"""Spelling codes from here up mean four shared first letters, or the same word."""
_SAME = _LONG + (_PREFIX_LETTERS + 1) * _LIKENESSES
SPELLINGS = _SAME + 2 * (_SHORT + 1)

_ACCENTS = re.compile("[\u0300-\u036f]")
_OTHER_LETTERS = re.compile("[\u0370-\u1cff\u1f00-\u1fff\u3040-\u31ff\ua000-\ud7ff]")
_SOUNDS = {"ts": "k", "kh": "h", "ph": "f", "c": "k", "q": "k", "x": "ks", "w": "v", "y": "i", "j": "i"}
_VARIOUS = re.compile("|".join(_SOUNDS))
_HAN = re.compile("[\u3400-\u9fff]")
_UNSOUNDED = re.compile("['`]")


def fold(word: str) -> str:
    """Drop case and accents. Short words keep their accents, which often tell them apart (a, à)."""
    if word.isascii():
        return word.lower()
    word = unicodedata.normalize("NFKC", word).lower()
    if len(word) <= _SHORT:
        return word
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", word))) or word


class Stems:
    """The stems of one language, most frequent first. The number `len(stems)` stands for any unseen stem."""

    def __init__(self, names: Sequence[str], counts: np.ndarray, length: int) -> None:
        self.names, self.counts, self.length = list(names), counts, length
        self.numbers = {name: number for number, name in enumerate(names)}
        self.frequencies = np.append(counts, 1) / max(counts.sum(), 1)

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    def count(cls, spellings: "Spellings", counts: np.ndarray, length: int) -> "Stems":
        """Sum the counts of words by stem."""
        totals: dict[str, int] = {}
        seen = np.flatnonzero(counts)
        for number, count in zip(seen.tolist(), counts[seen].tolist(), strict=True):
            stem = spellings.folded[number][: length or None]
            totals[stem] = totals.get(stem, 0) + count
        names = sorted(totals, key=totals.__getitem__, reverse=True)
        return cls(names, np.array([totals[name] for name in names], np.int64), length)

    def table(self, spellings: "Spellings") -> np.ndarray:
        """The word table of these words, read as this language."""
        table, cut, unseen = spellings.table.copy(), self.length or None, len(self)
        table[:, STEM] = stems = np.array([self.numbers.get(word[:cut], unseen) for word in spellings.folded], np.int64)
        table[:, KIND] += (table[:, KIND] == LETTERS) * np.searchsorted(_FREQUENCY_BANDS, self.frequencies)[stems]
        table[:, GROUP] = np.where(stems < min(FREQUENT, unseen), stems, FREQUENT + table[:, KIND])
        return table


class Spellings:
    """The part of a word table that holds in any language."""

    def __init__(self, words: Sequence[str], romanize: bool = False) -> None:
        self.folded = [fold(word) for word in words]
        compared = list(map(_by_sound, self.folded)) if romanize else self.folded
        self.table = np.zeros((len(words), IDENTITY + 1), np.int64)
        self.table[:, KIND] = [LETTERS if word.isalpha() else _kind(word) for word in self.folded]
        self.table[:, LENGTH] = list(map(len, compared))
        _spell(np.frombuffer("".join(compared).encode("utf-32-le", "surrogatepass"), np.int32), self.table)


def has_other_letters(words: Sequence[str]) -> bool:
    """Whether more than a stray word is in an alphabet or syllabary other than the Latin one."""
    return sum(not word.isascii() and _OTHER_LETTERS.search(word) is not None for word in words) > 0.01 * len(words)


def _by_sound(word: str) -> str:
    """The word in Latin letters, with one spelling for the sounds that languages and romanisations spell variously."""
    return _VARIOUS.sub(lambda found: _SOUNDS[found[0]], word if word.isascii() else _romanized(word))


def _romanized(word: str) -> str:
    """The word in Latin letters, if it is in another alphabet or syllabary.

    Chinese characters stay: their sounds say nothing of their meaning, and they match between Chinese and Japanese.
    """
    if _OTHER_LETTERS.search(word) is None or _HAN.search(word):
        return word
    from anyascii import anyascii

    return _UNSOUNDED.sub("", anyascii(word).lower()) or word


def _kind(word: str) -> int:
    return NUMBER if any(map(str.isdigit, word)) else LETTERS if any(map(str.isalpha, word)) else PUNCTUATION


@kernel
def _spell(letters: np.ndarray, table: np.ndarray) -> None:
    """Pack each word's first letters, the set of its letter pairs, and a hash of the whole into 64 bits each."""
    start = 0
    for word in table:
        previous = 0
        for k in range(word[LENGTH]):
            letter = int(letters[start + k])
            if k < _PREFIX_LETTERS:
                word[PREFIX] |= (letter % 4093 + 1) << (_LETTER_BITS * k)
            word[BIGRAMS] |= 1 << (((previous * 7919 + letter) * 2654435761 >> 26) & 63)
            word[IDENTITY] = (word[IDENTITY] ^ letter) * 1099511628211 + 1
            previous = letter
        start += word[LENGTH]


@kernel
def spelling_code(sources: np.ndarray, i: int, targets: np.ndarray, j: int) -> int:
    """How alike rows i and j of two word tables are spelt: the same, or by shared prefix and shared letter pairs."""
    length = min(sources[i, LENGTH], targets[j, LENGTH])
    if sources[i, IDENTITY] == targets[j, IDENTITY]:
        return _SAME + min(max(length - 1, 0), _SHORT) + (_SHORT + 1) * (sources[i, KIND] < LETTERS)
    prefix = min(trailing_zeros(sources[i, PREFIX] ^ targets[j, PREFIX]) // _LETTER_BITS, length)
    if length <= _SHORT:
        return prefix
    left, right = sources[i, BIGRAMS], targets[j, BIGRAMS]
    dice = np.float32(2 * _LIKENESSES * count_ones(left & right)) / np.float32(count_ones(left) + count_ones(right))
    return _LONG + prefix * _LIKENESSES + min(int(dice), _LIKENESSES - 1)


@kernel
def is_cognate(sources: np.ndarray, i: int, targets: np.ndarray, j: int) -> bool:
    """Whether the `spelling_code` is at least COGNATE, for a fraction of its cost."""
    if trailing_zeros(sources[i, PREFIX] ^ targets[j, PREFIX]) < _COGNATE_LETTERS * _LETTER_BITS:
        return False
    return min(sources[i, LENGTH], targets[j, LENGTH]) > _SHORT or sources[i, IDENTITY] == targets[j, IDENTITY]


@kernel
def likeness(code: int) -> tuple[float, float]:
    """The shared prefix and the shared letter pairs of a `spelling_code`, each from 0 to 1."""
    if code >= _SAME:
        return 1.0, 1.0
    if code < _LONG:
        return code / _PREFIX_LETTERS, 0.0
    return (code - _LONG) // _LIKENESSES / _PREFIX_LETTERS, (code - _LONG) % _LIKENESSES / (_LIKENESSES - 1)
