"""Stricter rules for a network that has read only the user's corpus: it may change style words, and little else.

Such a network does not know what words mean. It is right about a word that marks a domain, such as `rude` or `thou`,
and about the function words beside it, far more often than about any other.
"""

import functools
from collections import Counter

from fairseq_dlsm.rewriting import facts
from fairseq_dlsm.rewriting.counting import find_edits
from fairseq_dlsm.rewriting.languages import PERSONS
from fairseq_dlsm.rewriting.negation import is_negation
from fairseq_dlsm.rewriting.profile import MARKED, STRONGLY_MARKED, Profile
from fairseq_dlsm.rewriting.proposing import Source, Words

LEANING = 0.5
"""A function word marks a domain if it leans so many nats towards it. Other words must reach `MARKED`."""
_PUNCTUATION = frozenset(",.!?;:")


def _is_glue(word: str, profile: Profile) -> bool:
    return set(word) <= _PUNCTUATION or (
        word[-1].isalpha() and (profile.is_function_word(word) or is_negation(word, profile.language))
    )


def marks(word: str, domain: int, other: int, profile: Profile) -> bool:
    """Whether the word is a style word of `domain`, as against `other`."""
    lean = profile.lean(word, domain, other)
    if lean < LEANING or facts.is_exact(word, profile) or facts.is_title(word):
        return False
    if _is_glue(word, profile):
        return lean >= (LEANING if word[-1].isalpha() else MARKED)
    return any(map(str.isalpha, word)) and not profile.is_subject(word, domain, other)


def may_add(word: str, source: int, target: int, profile: Profile) -> bool:
    """Whether a rewrite may write the word in the place of a style word."""
    return (_is_glue(word, profile) or marks(word, target, source, profile)) and not profile.is_name(word)


def may_insert(word: str, source: int, target: int, profile: Profile) -> bool:
    """Whether it may write the word anywhere. Only a negation changes a style without replacing anything."""
    return profile.negation == "free" and is_negation(word, profile.language) and marks(word, target, source, profile)


@functools.lru_cache(maxsize=4)  # It is asked again for each of a sentence's candidates.
def fixed_words(source: Source, profile: Profile) -> frozenset[int]:
    """The positions of all words but the style words and the function words beside them."""
    words = source.words
    fixed = {*facts.find_names(source, profile), *facts.find_counted(words, profile)}.union(*source.protected)
    free = {at for at, w in enumerate(words) if at not in fixed and marks(w, source.domain, source.target, profile)}
    beside = {at + step for at in free for step in (-1, 1) if 0 <= at + step < len(words)}
    return frozenset(range(len(words))) - free - {at for at in beside - fixed if _is_glue(words[at], profile)}


def deletable(source: Source, profile: Profile) -> set[int]:
    """The positions of the words that may be there for style alone, and of the commas that they would leave stranded.

    Between opposed domains, such as sentiments, a style word is the point of its sentence and cannot just go.
    """
    words, free = source.words, set(range(len(source.words))) - fixed_words(source, profile)
    gone = {at for at in free if profile.lean(words[at], source.domain, source.target) >= STRONGLY_MARKED}
    gone = {at for at in gone if not _is_glue(words[at], profile)}
    left = [at for at in range(len(words)) if at not in gone]
    speaks_of_someone = any(words[at].lower() in PERSONS.get(profile.language, {}) for at in gone)
    if profile.negation == "free" or speaks_of_someone or not any(any(map(str.isalpha, words[at])) for at in left):
        return set()
    for at, following in zip(left, [*left[1:], len(words)], strict=True):
        opens = all(before in gone for before in range(at))
        closes = following > at + 1 and set("".join(words[following : following + 1])) <= _PUNCTUATION
        if at in free and ((opens and set(words[at]) <= _PUNCTUATION) or (closes and words[at] == ",")):
            gone.add(at)
    return gone


def content(source: Source, output: Words, profile: Profile) -> str | None:
    """Only style words and their function words change, and none grows into a phrase."""
    if missing := Counter(source.words[at] for at in fixed_words(source, profile)) - Counter(output):
        return f"it drops {min(missing)!r}, which is no matter of style"
    for word in Counter(output) - Counter(source.words):
        if not may_add(word, source.domain, source.target, profile):
            return f"it makes up {word!r}, which is no matter of style"
    for old, new in find_edits(source.words, output):
        if len(new) > len(old) + 1:
            return f"it makes up {' '.join(output[new.start : new.stop])!r}"
    return None
