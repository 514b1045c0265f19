"""Sentences that are not the model's to rewrite: code, and text in another language."""

import dataclasses
import functools

import regex

from fairseq_dlsm.backbones.languages import language_of, lead_over
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Source
from fairseq_dlsm.text.protecting import without_fields

_SYNTAX = regex.compile(
    r"""
    (?<=[\w)\]'"])\s?(?:[=!<>+:]==?|=>|&&|\|\||::)\s?(?=[\w(\['"$-])    # an operator
  | (?<=[\w)\]])\s?=\s?(?=[\w(\[{'"$-])                                # an assignment
  | (?<=\w)\((?!s\)|e?s\)) | (?<=\w)\[(?=[\d'"])                       # a call or an index
  | \)\s*[;{:]\s*$ | \{\s*$ | ^\s*\} | ['"]\s*[;)]+\s*$(?<=[('"=].*['"].*)(?<=\w\(.*|=.*)
  | (?<!\S)--?[a-z][\w-]*(?!\S) | ^\$\s(?=[a-z]) | \s\|\s(?=[a-z]{2,5}\b)  # a shell's flag, prompt or pipe
  | (?<![\w/.])[a-z]+(?:_[a-z\d]+)+\b                                  # a name in snake case
  | \b(?:SELECT|FROM|WHERE|INSERT|INTO|VALUES|UPDATE|SET|DELETE|JOIN|(?:GROUP|ORDER)\ BY)\b(?=.*[a-z*])
  | ^(?:select\b(?=.+\bfrom\b.+[=*;<>])|insert\ into\b|update(?=\ \w+\ set\b)|delete\ from\b)
  | ^(?:(?:def|class|function)(?=\ \w+[(:])|(?:var|let|const)(?=\ \w+\ ?=)|\#include|sudo|git(?=\ [a-z]+\ -))
    """,
    regex.VERBOSE,
)
_QUOTED = regex.compile(r"""(?<!\w)(["'])[^"']*\1(?!\w)""")
_WORD = regex.compile(r"\p{L}+")
_PLAIN = regex.compile(r"\p{P}*[\p{L}\p{M}]+(?:[^\P{P}./@_:][\p{L}\p{M}]+)*\p{P}*")
"""No address, number or identifier. Text that is written without spaces may have marks inside."""
NO_LANGUAGE = "zxx"
WORDS_A_SIGN = 4
"""Code has a sign of syntax for every so many words outside its strings. Prose that mentions code has fewer."""
FEWEST_WORDS = 4
"""The language of a shorter sentence is told only by its script."""
CLEAR_LEAD = 15.0
"""By so many nats another language must be likelier than the model's."""
MOST_KNOWN = 0.5
"""A sentence of whose words the corpus has more than this share is in its language, however archaic."""
STRAY = 5e-5
"""A word with a lower share of every domain does not count, since a large corpus has a few foreign lines itself."""


def is_code(text: str) -> bool:
    """Whether the text is a statement of a program, a query or a command."""
    text = without_fields(text)
    signs = len(_SYNTAX.findall(text))
    return signs >= 2 and signs * WORDS_A_SIGN >= len(_WORD.findall(_QUOTED.sub("", text)))


def is_foreign(source: Source, profile: Profile) -> bool:
    """Whether the sentence is plainly in another language than the model's."""
    words = [word for word in source.words if word[0].isalpha()]
    rates = profile.rates
    known = sum(max(*rates.of(word), *rates.of(word.lower())) - rates.unseen >= STRAY for word in words)
    if not profile.languages or known > MOST_KNOWN * len(words):
        return False
    if len(words) < FEWEST_WORDS and "".join(words).isascii():
        return False
    return lead_over(profile.languages, " ".join(words).lower()) >= CLEAR_LEAD


def with_language(profile: Profile, text: str) -> Profile:
    """A model that was fitted without text takes the language of each sentence that is plainly not English."""
    if profile.language_code or (code := _plain_language(text)) == NO_LANGUAGE:
        return profile
    return dataclasses.replace(profile, language_setting=code)


@functools.lru_cache(maxsize=256)  # The prompt, the pruning and each check ask about the same sentences.
def _plain_language(text: str) -> str:
    words = " ".join(word for word in text.lower().split() if _PLAIN.fullmatch(word))
    return language_of([words]) if lead_over(["en"], words) >= CLEAR_LEAD else NO_LANGUAGE


def is_out_of_scope(source: Source, profile: Profile) -> bool:
    """Whether the sentence is code, or in another language."""
    return is_code(source.text or " ".join(source.words)) or is_foreign(source, profile)
