"""Stricter rules for a network that has read only the user's corpus: it may change style words, and little else.

Such a network does not know what words mean. It is right about a word that marks a domain, such as `rude` or `thou`,
and about the function words around it, far more often than about any other.
"""

from collections import Counter

from fairseq_dlsm.rewriting import facts
from fairseq_dlsm.rewriting.negation import is_negation
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Source
from fairseq_dlsm.scorers.interface import Words

LEANING = 0.5
"""A word may be dropped if it leans so many nats towards the source's domain, or added if towards the target's."""
_PUNCTUATION = frozenset(",.!?;:")


def _is_style(word: str, domain: int, other: int, profile: Profile) -> bool:
    if not any(map(str.isalnum, word)):
        return word in _PUNCTUATION or (len(word) > 1 and set(word) <= _PUNCTUATION)
    if facts.is_exact(word, profile) or facts.is_title(word):
        return False
    if profile.is_function_word(word) or is_negation(word, profile.language):
        return True
    return profile.lean(word, domain, other) >= LEANING


def may_add(word: str, source: int, target: int, profile: Profile) -> bool:
    """Whether a rewrite may bring in the word."""
    return _is_style(word, target, source, profile) and not profile.is_name(word)


def fixed_words(source: Source, profile: Profile) -> set[int]:
    """The positions of the words that a rewrite must keep."""
    fixed = {*facts.find_names(source, profile), *facts.find_counted(source.words, profile)}.union(*source.protected)
    return fixed | {
        at for at, word in enumerate(source.words) if not _is_style(word, source.domain, source.target, profile)
    }


def content(source: Source, output: Words, profile: Profile) -> str | None:
    """Only style words and function words are dropped or added."""
    missing = Counter(source.words[at] for at in fixed_words(source, profile)) - Counter(output)
    if missing:
        return f"it drops {min(missing)!r}, which is no matter of style"
    for word in Counter(output) - Counter(source.words):
        if not may_add(word, source.domain, source.target, profile):
            return f"it makes up {word!r}, which is no matter of style"
    return None
