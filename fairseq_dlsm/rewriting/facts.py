"""The words of a sentence that state facts: names, numbers and what they count."""

import functools
from collections.abc import Sequence

import regex

from fairseq_dlsm.rewriting.languages import TITLES
from fairseq_dlsm.rewriting.profile import MARKED, Profile
from fairseq_dlsm.rewriting.proposing import Source, Words
from fairseq_dlsm.text.casing import first_word
from fairseq_dlsm.text.frequencies import FEWEST_STARTS
from fairseq_dlsm.text.protecting import is_field
from fairseq_dlsm.text.words import is_literal

_PLACEHOLDER = regex.compile(r"_+[^\W_]+_+|<[\w/]+>|\[[A-Z_]+\]|-[A-Za-z]{3}-|&#?\w+;|@.@|``|''|NUM|UNK|URL|\p{Sc}")
_OPENS = frozenset([".", "!", "?", ":", '"', "``", "“", "«", "„"])


def is_placeholder(word: str) -> bool:
    """Whether the word stands for something else, as a corpus's `_num_` or a template's field does."""
    return _PLACEHOLDER.fullmatch(word) is not None or is_field(word)


def is_number(word: str, profile: Profile) -> bool:
    """Whether the word is a number in digits or in letters, or a corpus's stand-in for one."""
    word = word.lower()
    return any(map(str.isdigit, word)) or word in profile.language.numerals or word in ("_num_", "<num>")


def is_exact(word: str, profile: Profile) -> bool:
    """Whether the word has no paraphrase: a number, an address, a path or a placeholder."""
    return is_number(word, profile) or (not word.isalpha() and is_literal(word)) or is_placeholder(word)


def is_title(word: str) -> bool:
    """Whether the word is one like `Mr.`"""
    return word.lower().rstrip(".") in TITLES


def find_counted(words: Words, profile: Profile) -> list[int]:
    """The positions of the words that a number counts, such as `minutes` in `55 minutes`."""
    return [
        index
        for index, word in enumerate(words[1:], 1)
        if is_number(words[index - 1], profile) and not is_field(words[index - 1])
        if word.isalpha() and not profile.is_function_word(word)
    ]


@functools.lru_cache(maxsize=4)  # It is asked again for each of a sentence's candidates.
def find_names(source: Source, profile: Profile) -> Sequence[int]:
    """The positions of the names: by the corpus, by a title before them, or by a capital inside the sentence.

    Any first word has a capital, so it takes more to make that one a name: see `_opens_with_name`.
    """
    spelled, first = source.spelled or source.words, first_word(source.words)
    lettered = [word for word in spelled if word[0].isalpha()]
    headline = len(lettered) > 2 and all(word[0].isupper() for word in lettered)
    names = []
    for index, (word, text) in enumerate(zip(source.words, spelled, strict=True)):
        opens = index == first or spelled[index - 1] in _OPENS
        titled = index > 0 and is_title(source.words[index - 1]) and word.isalpha()
        capital = text != text.lower() and len(text.replace("’", "'").partition("'")[0]) > 1 and not is_field(word)
        capital = capital and (not opens or _opens_with_name(text, profile))
        if capital and text not in profile.rates:  # One that the corpus knows with its capital is judged by the corpus.
            stressed = text.isupper() and profile.lean(word, source.domain, source.target) >= MARKED
            unknown = word not in profile.rates and word.lower() not in profile.rates
            titled |= (not opens and not headline and not stressed) or (
                unknown and not headline and not profile.capitalizes_nouns
            )
        if titled or is_title(word) or (capital and profile.is_name(word)):
            names.append(index)
    return names


def _opens_with_name(text: str, profile: Profile) -> bool:
    """Whether a first word has a second capital, as "GitHub" does, or the corpus has often seen it as a name."""
    often = profile.rates.occurrences(text) >= FEWEST_STARTS and profile.is_name(text)
    return often or text[1:] != text[1:].lower()
