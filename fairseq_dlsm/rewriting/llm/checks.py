"""The exact checks of a language model's rewrite. What needs reading is left to the judge."""

from fairseq_dlsm.rewriting.checks import persons
from fairseq_dlsm.rewriting.llm.contrast import Contrast
from fairseq_dlsm.rewriting.llm.direction import Request
from fairseq_dlsm.rewriting.llm.edits import Text, find_edits
from fairseq_dlsm.rewriting.llm.pruning import fixed_words, missing_words
from fairseq_dlsm.rewriting.proposing import Source

MOST_KEPT = 6


def refusal(request: Request, rewrite: Text, contrast: Contrast) -> str | None:
    """Why the rewrite cannot be sound, if that is certain."""
    source = request.source
    asked = {key for term in request.terms for key in Text(f"{term.phrase} {term.counterpart}".strip()).keys}
    for verb, one, other in (("drops", source, rewrite), ("makes up", rewrite, source)):
        if missing := [word for word in _missing_words(one, other, contrast) if word.lower() not in asked]:
            return f"it {verb} {missing[0]!r}"
    profile = contrast.knowledge.profile
    if not (profile.translates or asked) and (reason := persons(Source(source.keys, 0, 0), rewrite.keys, profile)):
        return reason
    fixed = {source.keys[at] for at in fixed_words(source, contrast)}
    places = [[key for key in text.keys if key in fixed] for text in (source, rewrite)]
    frames = [[key in fixed or key for key in text.keys] for text in (source, rewrite)]
    if places[0] != places[1] and frames[0] == frames[1]:
        return "it exchanges names or numbers"
    return None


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
