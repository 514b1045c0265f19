"""What spelling says about two vocabularies: which letters correspond, and which words look alike."""

import re
from collections import Counter

import numpy as np
from scipy import sparse

from fairseq_dlsm.lexicon.contexts import tally, unit_rows
from fairseq_dlsm.lexicon.counts import Text
from fairseq_dlsm.lexicon.edits import MAX_WORD, EditModel
from fairseq_dlsm.lexicon.growing import grow
from fairseq_dlsm.lexicon.letters import LetterRules
from fairseq_dlsm.lexicon.pairs import Pairs
from fairseq_dlsm.lexicon.similarity import nearest

MAX_WORDS = 40_000
SEED_WORDS = 6_000
"""The most frequent words, on which the letters are learned."""
LOOKALIKES = 10
ALIKE = 3.0
"""The log likelihood ratio from which two words count as spelt alike."""


class Spelling:
    """The spelling of two domains, learned in both directions. Index 0 of each pair of things is from a to b."""

    def __init__(self, a: Text, b: Text) -> None:
        """Where the scripts differ, decipher the letters and improve on that from the words they lead to."""
        self.words = a.words[:MAX_WORDS], b.words[:MAX_WORDS]
        self._digits = [np.array([_digits(word) for word in text.words]) for text in (a, b)]
        self.shape = len(a), len(b)
        letters = decipher_letters(a, b)
        maps = letters, {new: old for old, new in letters.items()}
        self.edits = EditModel(*self.words, maps[0]), EditModel(self.words[1], self.words[0], maps[1])
        self.rules = [LetterRules({("", old, ""): new for old, new in mapping.items()}) for mapping in maps]
        for _ in range(2 if letters else 0):
            pairs = self.lookalikes(SEED_WORDS)
            self.learn(pairs.mutual(self.log_likelihoods(pairs), -np.inf))

    def lookalikes(self, size: int = MAX_WORDS) -> Pairs:
        """Pairs among the `size` most frequent words that are spelt alike, found by their letter trigrams."""
        own, other = _trigrams([self.rules[0].respell(word) for word in self.words[0][:size]], self.words[1][:size])
        forth, back = (nearest(*both, LOOKALIKES)[0] for both in ((own, other), (other, own)))
        pairs = Pairs.of(forth, self.shape) | Pairs.of(back, (self.shape[1], self.shape[0])).flipped
        return pairs[self.log_ratios(pairs) > ALIKE]

    def log_ratios(self, pairs: Pairs) -> np.ndarray:
        """(P,) the log likelihood ratio for one word being a respelling of the other, averaged over directions."""
        forth, back = self.edits
        return (forth.log_ratios(pairs.rows, pairs.columns) + back.log_ratios(pairs.columns, pairs.rows)) / 2

    def log_likelihoods(self, pairs: Pairs) -> np.ndarray:
        """(P,) the log probability of one word given the other, averaged over directions."""
        forth, back = self.edits
        return (forth.log_likelihoods(pairs.rows, pairs.columns) + back.log_likelihoods(pairs.columns, pairs.rows)) / 2

    def same_digits(self, pairs: Pairs) -> np.ndarray:
        """(P,) whether the two words hold the same digits, or none."""
        return self._digits[0][pairs.rows] == self._digits[1][pairs.columns]

    def fit(self, pairs: Pairs) -> Pairs:
        """Train the edit models on those of the `pairs` that are spelt alike, and return those."""
        alike = pairs[self.log_ratios(pairs) > ALIKE]
        self.edits[0].fit(alike.rows, alike.columns)
        self.edits[1].fit(alike.columns, alike.rows)
        return alike

    def learn(self, pairs: Pairs) -> None:
        """Train the edit models, and draw new letter rules from how they line the `pairs` up."""
        alike = self.fit(pairs)
        self.rules = [
            LetterRules.learn(model.align(directed.rows, directed.columns))
            for model, directed in zip(self.edits, (alike, alike.flipped), strict=True)
        ]


def foreign_letters(own: Text, other: Text) -> set[str]:
    """The letters of `own` that `other` uses at less than a tenth of the rate."""
    mine, theirs = (Counter("".join(text.words[:SEED_WORDS])) for text in (own, other))
    least = 0.1 * theirs.total() / max(mine.total(), 1)
    return {letter for letter, count in mine.items() if letter.isalpha() and theirs[letter] < least * count}


def decipher_letters(a: Text, b: Text) -> dict[str, str]:
    """A letter of `b` for each of `a`, from their neighbours within words.

    Empty if the domains share a script, or if the letters found turn hardly any word of `a` into one of `b`.
    """
    own, other = (Text.of([word[:MAX_WORD] for word in text.words[1:MAX_WORDS]]) for text in (a, b))
    foreign = foreign_letters(a, b), foreign_letters(b, a)
    alphabetic = [(letter, count) for letter, count in zip(own.words, own.counts, strict=True) if letter.isalpha()]
    if sum(count if letter in foreign[0] else -count for letter, count in alphabetic) <= 0:
        return {}
    ids = {letter: index for index, letter in enumerate(other.words) if letter not in foreign[0] | foreign[1]}
    shared = np.array([(index, ids[letter]) for index, letter in enumerate(own.words) if letter in ids])
    matches = grow(own, other, tally(shared[:, 0], shared[:, 1], (len(own), len(other))))
    found = ((own.words[row], other.words[column]) for row, column in zip(matches.rows, matches.columns, strict=True))
    letters = {old: new for old, new in found if old in foreign[0] and new.isalpha()}
    table, known = str.maketrans(letters), set(b.words)
    hits = [word.translate(table) in known for word in a.words[:SEED_WORDS] if len(word) > 3 and word[0] in letters]
    return letters if 100 * sum(hits) > len(hits) else {}


def _digits(word: str) -> int:
    """The last digits of a word, in any script, as a number that keeps leading zeros."""
    return int("1" + re.sub(r"\D", "", word)[-17:])


def _trigrams(a: list[str], b: list[str]) -> tuple[sparse.csr_matrix, sparse.csr_matrix]:
    """Unit rows that count each word's letter trigrams."""
    ids: dict[str, int] = {}
    entries = [
        np.array(
            [
                (row, ids.setdefault(padded[start : start + 3], len(ids)))
                for row, padded in enumerate(f"  {word[:MAX_WORD]} " for word in words)
                for start in range(len(padded) - 2)
            ]
        )
        for words in (a, b)
    ]
    own, other = (
        unit_rows(tally(e[:, 0], e[:, 1], (len(words), len(ids)))) for e, words in zip(entries, (a, b), strict=True)
    )
    return own, other
