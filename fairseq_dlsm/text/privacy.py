"""What a model may not keep of its corpus: addresses, keys, long numbers, and the words of a single sentence."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import regex

from fairseq_dlsm.text.corpus import Corpus
from fairseq_dlsm.text.pieces import split_words
from fairseq_dlsm.text.words import CLITICS, split_prose

OFTEN = 5
"""A word that is seen so often is in common use, even if its sentence is always the same, as "Thanks!" is."""

# Every repeat is bounded, which keeps a line's time linear in its length.
_SECRET = regex.compile(
    r"""
    :// | \w@\w | (?<![\w@])@\w\w | [\p{Latin}\d]{2}\.[a-z][a-z\d]          # a URL, mailbox, @name, host or file
  | (?<![^\s(\["'`=])(?:~|\.\.?)?/\.?\w | \w/[\w.-]{1,64}+/\w | [\w:\\]\\\w\w  # a path
  | \d(?:\.\d{1,3}){3} | (?i:[\da-f]{1,4}:){3} | (?i:[\da-f]::[\da-f])       # the address of a machine
  | \d{1,5}[a-zA-Z]?\ (?:\p{Lu}\w{1,20}\ ){1,3}(?:Street|St|Road|Rd|Avenue|Ave|Lane|Drive|Boulevard|Blvd)\b
  | \d(?:[\ ().,/+–-]{0,3}\d){5,60}                                          # six digits or more, however grouped
  | (?<![a-zA-Z\d])(?=[a-zA-Z\d]{7})(?:[a-zA-Z]{1,64}+\d|\d{1,5}+[a-zA-Z])   # a key: letters and digits in one run,
  | (?:(?:[a-zA-Z]\d|\d[a-zA-Z])[!-~]{0,16}?){3} | (?:[a-z][A-Z][a-zA-Z]{0,16}?){3}  # in turns, or in erratic case,
  | [a-zA-Z\d][!#$%^&*+=?_]{1,3}[a-zA-Z]{0,16}+\d | [a-zA-Z]\d{1,16}+[#$^&*+=_]     # mixed with signs,
  | [a-zA-Z\d]_[a-zA-Z\d_]{9}[a-zA-Z\d] | [a-zA-Z]{40}                       # too long for a word,
  | (?:(?i:pass(?:word|phrase|code))|PIN)\s{0,3}(?:is|was|:|=)\s{1,3}\S      # or called one
    """,
    regex.VERBOSE,
)
_MAYBE_SECRET = regex.compile(r"[\d@/\\_]|[.:][a-z]|[a-z][A-Z]|[Pp]ass|PASS|PIN|[a-zA-Z]{40}")
_SENTENCE_END = regex.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_MANY = None


def holds_secret(text: str) -> bool:
    """Whether a word or a text holds an address, a key or a long number. It errs towards yes."""
    return _MAYBE_SECRET.search(text) is not None and _SECRET.search(text) is not None


@dataclass(frozen=True)
class PrivateWords:
    """Words of a corpus, in lower case, that a model's files must not list.

    Attributes:
        rare: those that only one sentence has, however often it is quoted, or only one pair.
        secret: those that are, or stand in, an address, a key or a long number, and are not common outside one.
    """

    rare: frozenset[str] = frozenset()
    secret: frozenset[str] = frozenset()

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and (word.lower() in self.rare or word.lower() in self.secret)


def find_private_words(corpus: Corpus) -> PrivateWords:
    """Those of the training text, under each way in which a model may split it into words."""
    families = _families(corpus.pairs)
    owners: dict[str, int | None] = {}
    counts: Counter[str] = Counter()
    secrets: set[str] = set()
    for domain in corpus.domains:
        enciphered = is_cipher(line for line, _ in zip(corpus.lines("train", domain), range(1000), strict=False))
        for line in corpus.lines("train", domain):
            for sentence in _sentences(line):
                chunks, found = (sentence.split(), []) if enciphered else _sort_out(sentence)
                secrets.update(found)
                family = families.get(sentence)
                _note(owners, chunks, hash(sentence) if family is None else family)
                counts.update(chunks if family is None else ())

    word_owners: dict[str, int | None] = {}
    word_counts: Counter[str] = Counter()
    for chunk, owner in owners.items():
        _note(word_owners, words := _spellings(chunk), owner)
        word_counts.update(dict.fromkeys(words, counts[chunk]))
    rare = {word for word, owner in word_owners.items() if owner is not _MANY and word_counts[word] < OFTEN}
    parts = {word for chunk in secrets for word in _spellings(chunk)}
    return PrivateWords(frozenset(rare), frozenset(word for word in parts if word in rare or word not in word_owners))


def is_cipher(lines: Iterable[str]) -> bool:
    """Whether nearly all the words look like numbers or keys, and are therefore just the words of this text."""
    sorted_out = [_sort_out(line) for line in lines]
    return sum(len(secret) for _, secret in sorted_out) > 3 * sum(len(plain) for plain, _ in sorted_out)


def _sentences(line: str) -> list[str]:
    return _SENTENCE_END.split(line.strip())


def _families(pairs: Iterable[Mapping[str, str]]) -> dict[str, int]:
    """A number for each sentence of a pair. The two sides say one thing, and so do the rewrites of one source."""
    families: dict[str, int] = {}
    for number, pair in enumerate(pairs):
        sides = [_sentences(text) for text in pair.values()]
        family = next((families[side[0]] for side in sides if len(side) == 1 and side[0] in families), number)
        for side in sides:
            families.update({sentence: family for sentence in side if sentence not in families})
    return families


def _sort_out(sentence: str) -> tuple[list[str], list[str]]:
    """The runs between spaces that no secret touches, and those that one does."""
    if not holds_secret(sentence):
        return sentence.split(), []
    touched = {at for match in _SECRET.finditer(sentence, overlapped=True) for at in range(*match.span())}
    plain, secret = list[str](), list[str]()
    for chunk in regex.finditer(r"\S+", sentence):
        (plain if touched.isdisjoint(range(*chunk.span())) else secret).append(chunk[0])
    return plain, secret


def _note(owners: dict[str, int | None], words: Iterable[str], owner: int | None) -> None:
    for word in words:
        if owners.setdefault(word, owner) != owner:
            owners[word] = _MANY


def _spellings(chunk: str) -> set[str]:
    """The words that our tokenisers make of a run between spaces."""
    if chunk.isascii() and chunk.isalpha():
        return {chunk.lower()}
    return {word.lower() for word in (chunk, *_split_every_way(chunk))}


def _split_every_way(chunk: str) -> Iterator[str]:
    for clitics in ((), ("'s",), CLITICS) if "'" in chunk or "’" in chunk else ((),):
        yield from split_words(chunk, clitics)
        yield from (word.token for word in split_prose(chunk, clitics))
