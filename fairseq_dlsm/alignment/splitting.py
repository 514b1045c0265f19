"""The words of a line with their offsets, in raw text and in tokenised text."""

import itertools
import unicodedata
from collections.abc import Sequence

from fairseq_dlsm.alignment.reading import Sentence, tokens
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.words import CLITICS, Word, is_unspaced, split_prose


def split(line: Sentence, raw: bool) -> list[Word]:
    """Raw text is parted from its punctuation, and a script without spaces is split by ICU's dictionaries."""
    if not isinstance(line, str):
        raise UserError("raw text and offsets need each sentence as one string; join its tokens with spaces")
    if raw:
        words = split_prose(line, CLITICS)
        if line.isascii():
            return words
        words = [word for word in words if not _is_invisible(word.token)]
        return _join(line, words) if any(is_unspaced(word.token[0]) for word in words) else words
    words, end = [], 0
    for token in tokens(line):
        start = line.index(token, end)
        words.append(Word(token, start, end := start + len(token)))
    return words


def split_tokens(sentence: Sentence, raw: bool) -> Sequence[str]:
    return [word.token for word in split(sentence, raw)] if raw else tokens(sentence)


def _is_invisible(token: str) -> bool:
    """Such as the space without width between words of Khmer or Thai, and the marks of writing direction."""
    return unicodedata.category(token[0]) == "Cf" and len(token) == 1


def _join(line: str, characters: list[Word]) -> list[Word]:
    """Join the characters of each word of Chinese, Japanese, Thai, Lao, Khmer or Burmese."""
    from icu4py.breakers import WordBreaker

    breaks = set(itertools.accumulate(map(len, WordBreaker(line, "und"))))
    words = characters[:1]
    for word in characters[1:]:
        last = words[-1]
        if last.end == word.start and word.start not in breaks and is_unspaced(last.token[0]):
            words[-1] = Word(last.token + word.token, last.start, word.end)
        else:
            words.append(word)
    return words
