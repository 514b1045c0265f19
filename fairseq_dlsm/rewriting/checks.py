"""What no rewrite may do, whichever network wrote it. A check gives the reason for refusing one, or None."""

from collections import Counter
from collections.abc import Callable

from fairseq_dlsm.rewriting import facts
from fairseq_dlsm.rewriting.languages import PERSONS
from fairseq_dlsm.rewriting.negation import count_negations
from fairseq_dlsm.rewriting.profile import STYLE_WORD, Profile
from fairseq_dlsm.rewriting.proposing import Source, Words
from fairseq_dlsm.text.protecting import is_field

Check = Callable[[Source, Words, Profile], str | None]
Gate = Callable[[Source, Profile], bool]
"""Whether a sentence is to be rewritten at all."""


def has_words(source: Source, profile: Profile) -> bool:
    """Whether there is more than punctuation, numbers, addresses and protected words."""
    protected = {index for span in source.protected for index in span}
    free = (word for index, word in enumerate(source.words) if index not in protected)
    return any(any(map(str.isalpha, word)) and not facts.is_exact(word, profile) for word in free)


def has_style(source: Source, profile: Profile) -> bool:
    """Whether some word of the sentence marks its domain, and the sentence does not read as the target's already."""
    if not profile.rates.words:
        return has_words(source, profile)
    leans = _leans(source, profile)
    return max(leans) >= STYLE_WORD and max(leans) + sum(leans) > 0


def still_has_style(source: Source, output: Words, profile: Profile) -> bool:
    """Whether a word of an output marks the source's domain, and all of them together do. Without counts, none does."""
    if not profile.rates.words:
        return False
    if output != source.words:
        spans = (found for span in source.protected for found in places(source.words[span.start : span.stop], output))
        source = Source(output, source.domain, source.target, tuple(spans))
    leans = _leans(source, profile)
    return min(max(leans), sum(leans)) >= STYLE_WORD


def _leans(source: Source, profile: Profile) -> list[float]:
    """How far each word that a rewrite may change speaks for the source's domain."""
    fixed = {*facts.find_names(source, profile), *facts.find_counted(source.words, profile)}
    fixed.update(*source.protected)
    words = [word for at, word in enumerate(source.words) if at not in fixed and not facts.is_exact(word, profile)]
    return [profile.lean(word, source.domain, source.target) for word in words if any(map(str.isalpha, word))] or [0.0]


def places(phrase: Words, words: Words) -> list[range]:
    """Where the phrase stands among the words."""
    return [range(at, at + len(phrase)) for at in range(len(words)) if words[at : at + len(phrase)] == phrase]


def protected_words(source: Source, output: Words, profile: Profile) -> str | None:
    """Fields stay, all and in order, and each protected phrase is there as often as before."""
    if list(filter(is_field, source.words)) != list(filter(is_field, output)):
        return "it changes a template field"
    if any("\ufffd" in word and word not in source.words for word in output):  # A network wrote half of a character.
        return "it writes a broken character"
    for phrase, count in Counter(source.words[span.start : span.stop] for span in source.protected).items():
        if len(places(phrase, output)) < count:
            return f"it changes the protected {' '.join(phrase)!r}"
    return None


def negation(source: Source, output: Words, profile: Profile) -> str | None:
    """No negation is gained or lost, unless that is how the domains differ."""
    gained = count_negations(output, profile.language) - count_negations(source.words, profile.language)
    if profile.negation == "free" or not gained:
        return None
    return f"it {'adds' if gained > 0 else 'drops'} a negation"


def numbers(source: Source, output: Words, profile: Profile) -> str | None:
    """Numbers, addresses and placeholders stay, each with what it counts, and none is made up."""
    before, after = (
        Counter(w.lower() for w in words if facts.is_exact(w, profile)) for words in (source.words, output)
    )
    if before != after:
        return f"it drops {min(before - after)!r}" if before - after else f"it makes up {min(after - before)!r}"
    lowered = [word.lower() for word in output]
    for index in facts.find_counted(source.words, profile):
        number, unit = (word.lower() for word in source.words[index - 1 : index + 1])
        if not any(word == number and unit in lowered[at + 1 : at + 3] for at, word in enumerate(lowered)):
            return f"it changes what {number!r} counts"
    return None


def names(source: Source, output: Words, profile: Profile) -> str | None:
    """Every name stays, and none is made up."""
    before, after = ({word.lower() for word in words} for words in (source.words, output))
    for index in facts.find_names(source, profile):
        if source.words[index].lower() not in after:
            return f"it drops the name {(source.spelled or source.words)[index]!r}"
    written = facts.find_names(Source(output, source.target, source.domain), profile)
    for index, word in enumerate(output):
        if word.lower() not in before and (profile.is_name(word) or (index in written and index > 0)):
            return f"it makes up the name {word!r}"
    return None


def persons(source: Source, output: Words, profile: Profile) -> str | None:
    """No pronoun gives way to one of another person."""
    person = PERSONS.get(profile.language, {})
    bare = ([word.lower().partition("'")[0] for word in words] for words in (source.words, output))
    before, after = (Counter(map(person.get, words)) for words in bare)
    swapped = (before - after).keys() - {None} and (after - before).keys() - {None}
    return "it changes who is meant" if swapped else None


CHECKS: tuple[Check, ...] = (negation, numbers, names, persons)
