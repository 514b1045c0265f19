"""Find what a rewrite must leave as it is: the layout of a text, template fields, and the user's terms."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate

import regex

from fairseq_dlsm.text.words import Word, is_unspaced

Span = tuple[int, int]

_FIELD = regex.compile(
    r"""
    \{\{.{0,200}?\}\} | \{%.{0,200}?%\} | \$?\{[^\s{}]{0,100}\}
  | (?<![\w$])\$[A-Za-z_]\w*
  | (?<![\d%])%(?:\(\w+\)|\d+\$)?[-+0\#]?\d*(?:\.\d+)?[sdifrx@](?!\p{L})
    """,
    regex.VERBOSE,
)
_LINE = regex.compile(r"((?:[^\S\n]|(?:[-*+•‣◦▪–—]|>+|#{1,6}|\d{1,3}[.)]|\[[ xX]\])(?=[^\S\n]))*+)([^\n]*)")
_STRAIGHT_QUOTES = str.maketrans("‘’“”„", '\'\'"""')


def find_prose(text: str) -> Iterator[Span]:
    """Each line's text, without its indentation and its bullet or number."""
    return (match.span(2) for match in _LINE.finditer(text) if match[2])


def is_field(word: str) -> bool:
    """Whether the word is a template field, such as `{name}`, `{0}`, `%s` or `$HOME`."""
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
    """Words and phrases, found as whole words whatever their case and the spacing around their punctuation."""

    def __init__(self, terms: Iterable[str] = ()) -> None:
        self.terms = tuple(sorted({term.strip() for term in terms} - {""}, key=lambda term: (-len(term), term)))
        choices = "|".join(map(_pattern, self.terms))
        self._pattern = regex.compile(choices, regex.IGNORECASE | regex.V1) if self.terms else None

    def __bool__(self) -> bool:
        return bool(self.terms)

    def spans(self, text: str) -> list[Span]:
        """Where the terms stand in a text."""
        return [m.span() for m in self._pattern.finditer(text.translate(_STRAIGHT_QUOTES))] if self._pattern else []

    def find(self, words: Sequence[str]) -> list[range]:
        """The positions of the words of each occurrence."""
        if not self.terms:
            return []
        ends = list(accumulate(len(word) + 1 for word in words))
        spans = self.spans(" ".join(words))
        return [range(sum(e <= start for e in ends), sum(e < end for e in ends) + 1) for start, end in spans]


def _pattern(term: str) -> str:
    characters = term.translate(_STRAIGHT_QUOTES)
    parts = [r"(?<!\w)" if _is_letter(characters[0]) else ""]
    for character, following in zip(characters, f"{characters[1:]} ", strict=True):
        if not character.isspace():
            parts.append(regex.escape(character))
            parts.append("" if _is_letter(character) and _is_letter(following) else r"\s*")
        elif _is_letter(following) and _is_letter(parts[-2][-1]):
            parts[-1] = r"\s+"
    return "".join(parts[:-1]).replace(r"n\s*'\s*t", r"\s*n\s*'\s*t") + (r"(?!\w)" if _is_letter(term[-1]) else "")


def _is_letter(character: str) -> bool:
    return character.isalnum() and not is_unspaced(character)
