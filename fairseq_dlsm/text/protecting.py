"""Find what a rewrite must leave as it is: the layout of a text, template fields, and the user's terms."""

import bisect
import functools
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate

import regex
import Stemmer

from fairseq_dlsm.text.words import UNSPACED, Word

Span = tuple[int, int]

_FIELD = regex.compile(
    r"""
    \{\{.{0,200}?\}\} | \{%.{0,200}?%\} | \$?\{[^\s{}]{0,100}\}
  | (?<![\w`])`[^`\s](?:[^`\n]{0,200}[^`\s])?`(?!`) | \\\(.{1,200}?\\\) | \\\[.{1,200}?\\\]  # code and formulas
  | (?<![\w$])\$[A-Za-z_]\w*
  | (?<![\d%])%(?:\(\w+\)|\d+\$)?[-+0\#]?\d*(?:\.\d+)?[sdifrx@](?!\p{L})
    """,
    regex.VERBOSE,
)
_CELL = regex.compile(r"[^\t ][^\t]*")
_EMPHASIS = regex.compile(r"(?<![\w*])\*\*(?=[^\s*])([^*\n]{1,500})(?<!\s)\*\*(?!\*)")
_LINE = regex.compile(r"((?:[^\S\n]|(?:[-*+•‣◦▪–—]|>+|#{1,6}|\d{1,3}[.)]|\[[ xX]\])(?=[^\S\n]))*+)([^\n]*)")
_TOKEN = regex.compile(rf"[\w--{UNSPACED}]+(?:(?:\s+n|(?<=n))\s*['’]\s*t\b)?|\S", regex.V1 | regex.IGNORECASE)
"""A run of letters, with any "n't" however it is spaced, or any other one character."""
_STRAIGHT_QUOTES = str.maketrans("‘’“”„", '\'\'"""')


def find_prose(text: str) -> Iterator[Span]:
    """Each line's text, without its indentation and its bullet or number. A tab ends one text and starts another."""
    lines = (match.span(2) for match in _LINE.finditer(text) if match[2])
    return (cell.span() for line in lines for cell in _CELL.finditer(text, *line))


def without_emphasis(line: str) -> str:
    """The line without the asterisks of bold words, which text that was copied from Markdown has."""
    return _EMPHASIS.sub(r"\1", line) if "**" in line else line


def is_field(word: str) -> bool:
    """Whether the word is a template field, such as `{name}`, `{0}`, `%s` or `$HOME`, or code in backticks."""
    return _FIELD.fullmatch(word) is not None


def without_fields(line: str) -> str:
    """The line with a space in the place of each field."""
    return _FIELD.sub(" ", line)


def split_around_fields(line: str, split: Callable[[str], list[Word]]) -> list[Word]:
    """The words that `split` finds, with each template field as one word that has no spaces in its token."""
    words, start = [], 0
    for field in (*_FIELD.finditer(line), None):
        end = field.start() if field else len(line)
        words += [Word(word.token, start + word.start, start + word.end) for word in split(line[start:end])]
        if field:
            words.append(Word("".join(field[0].split()), *field.span()))
            start = field.end()
    return words


class Terms:
    """Words and phrases, found as whole words whatever their case and the spacing around their punctuation.

    Finding them takes no longer for many terms than for one. With a `language`, their inflected forms are found too.
    """

    def __init__(self, terms: Iterable[str] = (), language: str = "") -> None:
        self.terms = tuple(sorted({term.strip() for term in terms} - {""}, key=lambda term: (-len(term), term)))
        self._stem = _stemmer(language)
        self._inflected: dict[str, Terms] = {}
        self._terms = {self._keys(_TOKEN.findall(term)): term for term in self.terms}
        self._starts = {keys[:length] for keys in self._terms for length in range(1, len(keys) + 1)}

    def __bool__(self) -> bool:
        return bool(self.terms)

    def inflected(self, language: str) -> "Terms":
        """These terms in all their forms, as far as there is a stemmer for the language (an ISO 639-1 code)."""
        if language not in self._inflected:
            self._inflected[language] = Terms(self.terms, language)
        return self._inflected[language]

    def shared_with(self, other: "Terms") -> list[str]:
        """The terms that both have."""
        return sorted(self._terms[keys] for keys in self._terms.keys() & other._terms.keys())

    def matches(self, text: str) -> list[tuple[Span, str]]:
        """Where each term stands in a text, and which it is. Of those that start together, the longest counts."""
        tokens = list(_TOKEN.finditer(text)) if self.terms else []
        keys, found, start = self._keys(token[0] for token in tokens), [], 0
        while start < len(keys):
            end, last = start + 1, start
            while end <= len(keys) and keys[start:end] in self._starts:
                last, end = end if keys[start:end] in self._terms else last, end + 1
            if last > start:
                found.append(((tokens[start].start(), tokens[last - 1].end()), self._terms[keys[start:last]]))
            start = max(last, start + 1)
        return found

    def spans(self, text: str) -> list[Span]:
        """Where the terms stand in a text."""
        return [span for span, _ in self.matches(text)]

    def find(self, words: Sequence[str]) -> list[range]:
        """The positions of the words of each occurrence."""
        if not self.terms or not (spans := self.spans(" ".join(words))):
            return []
        ends = list(accumulate(len(word) + 1 for word in words))
        return [range(bisect.bisect_right(ends, start), bisect.bisect_left(ends, end) + 1) for start, end in spans]

    def _keys(self, tokens: Iterable[str]) -> tuple[str, ...]:
        return tuple(self._stem(list(map(_fold, tokens))))


@functools.lru_cache(maxsize=1 << 14)
def _fold(token: str) -> str:
    return unicodedata.normalize("NFC", "".join(token.split())).casefold().translate(_STRAIGHT_QUOTES)


def _stemmer(language: str) -> Callable[[list[str]], list[str]]:
    try:
        return Stemmer.Stemmer(language).stemWords if language else list
    except KeyError:
        return list
