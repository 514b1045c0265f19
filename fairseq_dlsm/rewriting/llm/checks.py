"""The exact checks of a language model's rewrite. What needs reading is left to the judge."""

import dataclasses
from itertools import starmap

from fairseq_dlsm.backbones.languages import language_of
from fairseq_dlsm.rewriting.checks import persons
from fairseq_dlsm.rewriting.llm.contrast import Contrast
from fairseq_dlsm.rewriting.llm.direction import Request
from fairseq_dlsm.rewriting.llm.edits import Text, find_edits
from fairseq_dlsm.rewriting.llm.pruning import SMALL, fixed_words, missing_words
from fairseq_dlsm.rewriting.negation import count_negations
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Source

MOST_KEPT = 6


def refusal(request: Request, rewrite: Text, contrast: Contrast) -> str | None:
    """Why the rewrite cannot be sound, if that is certain."""
    source = request.source
    asked = {key for term in request.terms for key in Text(f"{term.phrase} {term.counterpart}".strip()).keys}
    for verb, one, other in (("drops", source, rewrite), ("makes up", rewrite, source)):
        if missing := [word for word in _missing_words(one, other, contrast) if word.lower() not in asked]:
            return f"it {verb} {missing[0]!r}"
    for opening, closing in ("()", "[]"):
        before, after = (text.keys.count(opening) - text.keys.count(closing) for text in (source, rewrite))
        if after and not before:
            return "it leaves a bracket open"
    profile = contrast.knowledge.profile
    if not profile.language_code:  # The model was fitted without text.
        profile = dataclasses.replace(profile, language_setting=language_of([source.prose]))
    if not profile.translates and (reason := _persons(source, rewrite, asked, profile)):
        return reason
    if not count_negations(asked, profile.language) and (reason := _negation(source, rewrite, contrast, profile)):
        return reason
    fixed = {source.keys[at] for at in fixed_words(source, contrast)}
    return "it exchanges names or numbers" if _exchanges(source, rewrite, fixed) else None


def _persons(source: Text, rewrite: Text, asked: set[str], profile: Profile) -> str | None:
    """A pronoun gives way to one of another person. In a recast sentence, one may go here and another come there."""

    def reason(old: range, new: range) -> str | None:
        before, after = ([text.keys[at] for at in span] for text, span in ((source, old), (rewrite, new)))
        before, after = ([key for key in keys if key not in asked] for keys in (before, after))
        return persons(Source(tuple(before), 0, 0), tuple(after), profile)

    overall = reason(range(len(source.keys)), range(len(rewrite.keys)))
    swaps = (edit for edit in find_edits(source, rewrite) if overall or len(edit.old) == len(edit.new) < SMALL)
    return next(filter(None, starmap(reason, swaps)), None)


def _exchanges(source: Text, rewrite: Text, fixed: set[str]) -> bool:
    """Whether fixed words have changed places around words that stay as they are, as in "Anna paid Bob"."""
    old, new = ([at for at, key in enumerate(text.keys) if key in fixed] for text in (source, rewrite))
    if sorted(source.keys[at] for at in old) != sorted(rewrite.keys[at] for at in new):
        return False
    moved = [(i, j) for i, j in zip(old, new, strict=True) if source.keys[i] != rewrite.keys[j]]
    if not moved:
        return False
    spans = (text.keys[a : b + 1] for text, a, b in zip((source, rewrite), moved[0], moved[-1], strict=True))
    return len({tuple(key in fixed or key for key in span) for span in spans}) == 1


def _negation(source: Text, rewrite: Text, contrast: Contrast, profile: Profile) -> str | None:
    """A negation comes or goes, with no new word to take its part as "impossible" does."""
    gained = count_negations(rewrite.keys, profile.language) - count_negations(source.keys, profile.language)
    if not gained or profile.negation == "free" or profile.translates:
        return None
    without, negated = (source, rewrite) if gained > 0 else (rewrite, source)
    for edit in find_edits(without, negated):
        own, others = without.keys[edit.old.start : edit.old.stop], negated.keys[edit.new.start : edit.new.stop]
        content = [key for key in own if key not in negated.keys and not contrast.is_function_word(key)]
        # A lost negation is the likelier fault, so the word that takes its part must be made from the negated one.
        derived = any(
            len(old) > 3 and old[:4] in key and not key.startswith(old[:-1]) for old in others for key in content
        )
        if count_negations(others, profile.language) and (derived or (content and gained > 0)):
            return None
    return f"it {'adds' if gained > 0 else 'drops'} a negation"


def lost_words(request: Request, rewrite: Text, contrast: Contrast) -> list[str]:
    """What a second try must keep: the names and numbers that the rewrite lacks, and then other words of content."""
    source = request.source
    styled = {at for span, _ in contrast.find(source) for at in span}
    going = {*rewrite.keys, *(key for term in request.terms for key in term.phrase.split())}
    gone = [at for edit in find_edits(source, rewrite) for at in edit.old if at not in styled]
    content = [at for at in gone if source.keys[at] not in going and not contrast.is_function_word(source.keys[at])]
    words = [] if contrast.knowledge.translates else [source.words[at].token for at in content]
    return list(dict.fromkeys([*_missing_words(source, rewrite, contrast), *words]))[:MOST_KEPT]


def _missing_words(source: Text, rewrite: Text, contrast: Contrast) -> list[str]:
    """The names, defined terms, numbers and addresses of `source` that `rewrite` lacks."""
    if contrast.knowledge.translates:  # Languages spell names and group digits in their own ways.
        return []
    return list(dict.fromkeys(source.words[at].token for at in missing_words(source, rewrite, contrast)))
