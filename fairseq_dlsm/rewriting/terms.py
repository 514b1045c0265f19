"""What the user's terms to avoid and to replace ask of a candidate. They hold with the checks off, too."""

from collections import Counter

from fairseq_dlsm.rewriting.checks import places
from fairseq_dlsm.rewriting.options import Search
from fairseq_dlsm.rewriting.profile import STRONGLY_MARKED, Profile
from fairseq_dlsm.rewriting.proposing import Candidate, Source, Words
from fairseq_dlsm.text.protecting import Terms


def avoided(source: Source, words: Words, avoid: Terms) -> list[range]:
    """Where `words` has a term to avoid, other than within a protected phrase."""
    found = avoid.find(words)
    for span in source.protected if found else ():
        kept = places(source.words[span.start : span.stop], words)
        found = [term for term in found if not any(k.start <= term.start and term.stop <= k.stop for k in kept)]
    return found


def refusal(source: Source, candidate: Candidate, search: Search, profile: Profile) -> str | None:
    """Why the terms rule the candidate out, if they do."""
    if found := avoided(source, candidate.words, search.avoid):
        return f"it has {_phrase(candidate.words, found[0])!r}, which is to be avoided"
    if candidate.text is None and search.checks and (term := _only_deleted(source, candidate.words, search, profile)):
        return f"it only deletes {term!r}"
    if source.glossed and candidate.text is not None:
        for _, old, new, listed in search.replace.within(source.text):
            if not Terms([old, new, listed], profile.language_code).spans(candidate.text):
                return f"it does not write {listed!r} for {old!r}"
    return None


def _only_deleted(source: Source, words: Words, search: Search, profile: Profile) -> str | None:
    """A term that has gone with nothing in its place. Only one that is there for style alone can be spared."""
    found = avoided(source, source.words, search.avoid)
    if not found or any(any(map(str.isalpha, word)) for word in Counter(words) - Counter(source.words)):
        return None
    for span in found:
        if max(profile.lean(source.words[at], source.domain, source.target) for at in span) < STRONGLY_MARKED:
            return _phrase(source.words, span)
    return None


def _phrase(words: Words, span: range) -> str:
    return " ".join(words[span.start : span.stop])
