"""The judges' own view of text. It stands apart from the models' tokeniser, whose changes must not move scores."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import regex

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
"""A character of a script that is written without spaces."""

_LETTER = rf"[\w--{_UNSPACED}]"
_WORD = regex.compile(
    rf"{_LETTER}+(?:['’.,-]{_LETTER}+)*|(?<!\S)['’]{_LETTER}+|([^\w\s])\1+|(?=\S)\X", flags=regex.VERSION1
)


def split_words(line: str) -> list[str]:
    """Words and punctuation marks, whether or not spaces part them. Unspaced scripts give single characters."""
    return [match[0] for match in _WORD.finditer(unicodedata.normalize("NFC", line))]


def replace_words(line: str, replacements: Mapping[str, str]) -> str:
    """The line with some of its words replaced, and single spaces."""
    return " ".join(_WORD.sub(lambda match: replacements.get(match[0], match[0]), line).split())


class Vocabulary:
    """Numbers for words. A word whose casing is unknown is looked up in lower case."""

    BOUNDARY = 0
    """Padding, and the start and end of a sentence."""
    UNKNOWN = 1

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._ids = {word: index for index, word in enumerate(self.words, start=2)}

    @classmethod
    def count(cls, sentences: Iterable[Sequence[str]], limit: int = 50_000) -> "Vocabulary":
        """The `limit` commonest of the words that occur at least twice."""
        counts = Counter(word for sentence in sentences for word in sentence)
        for word in [word for word, count in counts.items() if count == 1 and word != word.lower()]:
            counts[word.lower()] += counts.pop(word)
        return cls([word for word, count in counts.most_common(limit) if count > 1])

    def __len__(self) -> int:
        return len(self.words) + 2

    def encode(self, sentence: Sequence[str]) -> list[int]:
        """The number of each word."""
        return [self._ids.get(word) or self._ids.get(word.lower(), self.UNKNOWN) for word in sentence]
