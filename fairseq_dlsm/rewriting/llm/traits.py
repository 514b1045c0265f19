"""What a `Detector` sees of a sentence. The first letter of each trait says of which kind it is."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from fairseq_dlsm.rewriting.llm.edits import Text

WORD, PAIR, LETTERS, SHAPES, CAPITAL, GRAMMAR, LENGTH = "wplscgn"
GRAMMAR_WORDS = 150
"""So many of the commonest words stand for themselves in a sentence's grammar, and the others by their ending."""
LENGTHS = (2, 3, 4, 6, 8, 11, 15, 20, 26, 33, 45)


class Traits:
    """They name no word but those whose `uses` are given."""

    def __init__(self, uses: Mapping[str, int]) -> None:
        self.words = set(uses)
        self._commonest = set(sorted(uses, key=lambda word: -uses[word])[:GRAMMAR_WORDS])

    def __call__(self, text: Text) -> set[str]:
        words = [key if key in self.words else "~" for key in text.keys]
        shapes = [_shape(word.token) for word in text.words]
        grammar = [key if key in self._commonest else "~" + key[-2:] * (len(key) > 4) for key in text.keys]
        capitals = (at for at, shape in enumerate(shapes) if shape[0] == "X" and not text.opens_sentence(at))
        return {
            *(WORD + word for word in words),
            *_runs(PAIR, words, 2),
            *_runs(SHAPES, shapes, 2),
            *(CAPITAL + words[at] for at in capitals),
            *_runs(GRAMMAR, grammar, 2),
            *_runs(GRAMMAR, grammar, 3),
            *(f"{LENGTH}{length}" for length in LENGTHS if len(words) > length),
        }.union(*map(letters_of, text.keys))


@functools.lru_cache(maxsize=20_000)
def letters_of(word: str) -> tuple[str, ...]:
    """Its runs of two to four letters, with a space for either end."""
    word = f" {word} "
    return tuple(LETTERS + word[at : at + size] for size in (2, 3, 4) for at in range(len(word) - size + 1))


@functools.lru_cache(maxsize=20_000)
def _shape(word: str) -> str:
    """Such as `Xx'x` for "They're"."""
    kinds = ("X" if c.isupper() else "x" if c.isalpha() else "0" if c.isalnum() else c for c in word)
    return "".join(kind for kind, _ in groupby(kinds))[:4]


def _runs(kind: str, parts: Sequence[str], size: int) -> Iterator[str]:
    """Either end of the sentence is an empty part."""
    parts = ["", *parts, ""]
    return (kind + " ".join(parts[at : at + size]) for at in range(len(parts) - size + 1))
