"""Find the words and punctuation of a line, remembering where each stands."""

import functools
import unicodedata
from collections.abc import Collection, Iterable
from typing import NamedTuple

import regex

CLITICS = ("n't", "'s", "'re", "'ve", "'ll", "'d", "'m")
"""English endings that some tokenisers make words of their own."""

UNSPACED = r"[[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ーｰﾞﾟ]&&[\p{L}\p{M}\p{Nl}]]"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}_]--{UNSPACED}]"
_WIDE_PUNCTUATION = r"[[\u3001-\u303f\uff01-\uff65・]&&[\p{P}\p{S}]]"
_IN_URL = rf'[^\s<>"“”«»()\[\]{_WIDE_PUNCTUATION}\p{{Extended_Pictographic}}]'
_URL_TAIL = rf"(?:{_IN_URL}|\({_IN_URL}{{0,200}}\)|\[{_IN_URL}{{0,200}}\])+(?<![.,;:!?'’…*])"
_DOTTED_PART = rf"(?:{_LETTER}|(?<={_LETTER})-(?={_LETTER})){{1,64}}+"
# Repeats that can fail after reading far are bounded, which keeps a line's time linear in its length.
_LITERAL = rf"""
    (?i:[a-z]{{2,10}}://|www\.){_URL_TAIL}
  | (?:{_LETTER}|(?<={_LETTER})[.+-]){{1,64}}+@[a-zA-Z0-9-]{{1,63}}(?:\.[a-zA-Z0-9-]{{1,63}}){{1,6}}
  | (?!\d{{1,64}}\.\d|(?:[\p{{Lu}}\p{{Ll}}]\.){{2,8}}(?!{_LETTER}))    # config.yaml and v1.2, but not 1.5% or e.g.
    {_DOTTED_PART}(?:\.(?=[\p{{Ll}}\d]){_DOTTED_PART})+(?:(?=/){_URL_TAIL}|['’]{_LETTER}+)?
  | (?<![^\s(\["'“‘«`=])(?:~|\.\.?)?/(?=\.?{_LETTER}){_URL_TAIL}       # a path
  | (?:[a-zA-Z0-9-]{{1,63}}+\.){{1,4}}(?:com|org|net|edu|gov|io|co\.uk|[a-z]{{2}}(?=/))
    (?!{_LETTER})(?:(?=/){_URL_TAIL})?
  | (?<!{_LETTER})@{_LETTER}+
  | (?:(?<![^\s(])[-+−\#])?(?:[A-Z]{{0,2}}\p{{Sc}})?(?:(?<![^\s(\p{{Sc}}])\.)?\d+(?![\ufe0f\u20e3])
    (?:[.,:/'’–-]\d+)*(?:[%‰％\p{{Sc}}]|{_LETTER}*(?:[-'’]{_LETTER}+)*)
"""
_TITLES = "Mr|Mrs|Ms|Dr|Prof|St|Mt|Rev|Gen|Sen|Gov|Capt|Sgt|Lt|Mme|Sra|vs|cf|approx|ca|bzw"
_WORD = rf"""
    {_LITERAL}
  | </?[a-zA-Z][\w:-]{{0,40}}/?>                                     # a tag, such as <br/> or <unk>
  | (?<![^\s.!?])(?:[:;=]['-]?(?:\)+|\(+|[DPpO/])|<3)(?![\w/])       # an emoticon
  | (?:[\p{{Lu}}\p{{Ll}}]\.){{2,}}(?!{_LETTER}) | (?:{_TITLES})\.$     # an abbreviation
  | (?i:[cdjlmnst]|qu)['’](?=(?i:[aeiouhàâéèêîô]))                   # an elision: l'eau
  | (?:(?<!\S)\#)?(?![\d][\ufe0f\u20e3]){_LETTER}+(?:[-'’&\u00ad\u200c\u200d]{_LETTER}+)*(?:-(?=,?$))?
  | [.!?…]+ | [！？。]+ | -+ | \*+(?!\ufe0f)
  | \p{{Regional_Indicator}}{{2}}                                    # a flag; \X would read a row of them again
"""
_FLAGS = regex.VERBOSE | regex.V1
_BY_CHARACTER = regex.compile(rf"{_WORD} | [\p{{Katakana}}][\p{{Katakana}}ーｰﾞﾟ\p{{M}}]* | (?=\S)\X", _FLAGS)
_BY_RUN = regex.compile(rf"{_WORD} | {UNSPACED}{{1,30}}\p{{M}}* | (?=\S)\X", _FLAGS)
_IS_LITERAL = regex.compile(_LITERAL, _FLAGS)
_IS_UNSPACED = regex.compile(rf"{UNSPACED}|{_WIDE_PUNCTUATION}", _FLAGS)
_PLAIN_QUOTES = str.maketrans("‘’“”„", '\'\'"""')

_ATTACHED = regex.compile(
    rf"\p{{L}}\p{{M}}*(?:[,!?;،؟।](?!\S)|\.\s*$)|{UNSPACED}(?:[，。！？、]|{UNSPACED}{{7}})", _FLAGS
)
_DETACHED = regex.compile(r"(?<!\S)[,.،।，。！？、](?!\S)|(?<!\S)[!?]$")


class Word(NamedTuple):
    """`line[start:end]`, and the `token` that stands for it."""

    token: str
    start: int
    end: int


def split_at_spaces(line: str) -> list[Word]:
    """The words of tokenised text, as fairseq finds them."""
    words, end = [], 0
    for token in line.split():
        start = line.index(token, end)
        end = start + len(token)
        words.append(Word(token, start, end))
    return words


def split_prose(line: str, clitics: Collection[str], *, by_character: bool = True) -> list[Word]:
    """The words of raw text. Tokens are composed (NFC) and have straight quotes, so that spellings share an entry.

    Scripts without spaces give a word for each character, or, for a subword model to split, for each run.
    """
    endings = tuple(clitics)
    return [
        Word(token, chunk.start + start, chunk.start + end)
        for chunk in split_at_spaces(line)
        for token, start, end in _split_chunk(chunk.token, endings, by_character)
    ]


@functools.lru_cache(maxsize=1 << 16)
def _split_chunk(chunk: str, clitics: tuple[str, ...], by_character: bool) -> tuple[Word, ...]:
    words = []
    for match in (_BY_CHARACTER if by_character else _BY_RUN).finditer(chunk):
        start, end = match.span()
        text = match[0].translate(_PLAIN_QUOTES)
        clitic = next((ending for ending in clitics if text[1:][-len(ending) :].lower() == ending), "")
        stem = len(text) - len(clitic)
        words.append(Word(unicodedata.normalize("NFC", text[:stem]), start, start + stem))
        if clitic:
            words.append(Word(text[stem:], start + stem, end))
    return tuple(words)


def is_literal(token: str) -> bool:
    """Whether the token is a number, price, URL, address, path, dotted name or @name: something only to copy."""
    return _IS_LITERAL.fullmatch(token) is not None


def is_unspaced(character: str) -> bool:
    """Whether the character is written without spaces beside it, as in Chinese, Japanese and Thai."""
    return _IS_UNSPACED.match(character) is not None


def count_punctuation(lines: Iterable[str]) -> tuple[int, int]:
    """How often punctuation touches a word, as in prose, and how often it stands alone, as in tokenised text."""
    attached = detached = 0
    for line in lines:
        attached += len(_ATTACHED.findall(line))
        detached += len(_DETACHED.findall(line))
    return attached, detached
