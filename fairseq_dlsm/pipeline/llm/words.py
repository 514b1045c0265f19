"""From the words that mark a domain to its style words. Counts cannot tell a manner of writing from a subject."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from fairseq_dlsm.backbones.chat import Chat, Preamble
from fairseq_dlsm.pipeline.llm.counterparts import Suggestion, synonyms, with_counterparts
from fairseq_dlsm.pipeline.llm.counting import is_fact, marked_terms
from fairseq_dlsm.rewriting.llm.contrast import Contrast
from fairseq_dlsm.rewriting.llm.knowledge import StyleWord
from fairseq_dlsm.rewriting.llm.leans import BANNED, OWN
from fairseq_dlsm.rewriting.llm.sorting import ask_each, suit

MOST_SORTED = 70
"""So many of a domain's surest terms are put to the language model."""
DOUBT = 2.0
_KINDS = ("wording", "topic")
_TOPICS = Preamble(
    "Each message is a word or phrase, in any language. Answer topic if it names a subject: a person, thing, place, "
    "activity or field. Answer wording if it belongs to a way of speaking: grammar, slang, an archaism, jargon, "
    "politeness, swearing, an insult, praise or blame.",
    tuple(
        (word, _KINDS[kind])
        for word, kind in (
            *(("gonna", 0), ("tractor", 1), ("hereinafter", 0), ("moron", 0), ("election", 1), ("lousy", 0)),
            *(("Fußball", 1), ("merde", 0), ("swimming", 1), ("methinks", 0), ("больница", 1), ("superb", 0)),
            *(("chemical", 1), ("in spite", 0), ("invoices", 1), ("obtain", 0), ("the club", 1), ("bastards", 0)),
        )
    ),
)


def typical_terms(contrast: Contrast) -> list[str]:
    """The terms that mark the domain, but for names and numbers."""
    return [term for term in marked_terms(contrast) if not is_fact(term, contrast)]


def find_style_words(chat: Chat, contrasts: Sequence[Contrast]) -> list[StyleWord]:
    """Those of two domains, given the contrast of each with the other."""
    words, suggested = [], Counter[Suggestion]()
    for contrast in contrasts:
        terms = typical_terms(contrast)
        styled = terms if contrast.closed else _of_style(chat, contrast, terms)
        words += [StyleWord(contrast.domain, contrast.target, term) for term in styled]
        if contrast.closed:
            suggested.update(synonyms(chat, contrast, terms))
    return with_counterparts(words, contrasts, suggested)


def _of_style(chat: Chat, contrast: Contrast, terms: Sequence[str]) -> list[str]:
    """Those that are wording, and of the domain's style. The further one leans, the more doubt it outweighs."""
    name, description = contrast.knowledge.domains[contrast.domain]
    asked = [term for term in terms[:MOST_SORTED] if not contrast.is_function_word(term)]
    topics = [term for term, leaning in ask_each(chat, _TOPICS, asked, "{}", _KINDS).items() if leaning < 0]
    verdicts = suit(chat, [term for term in terms[:MOST_SORTED] if term not in topics], description or name)

    def styled(verdicts: Mapping[str, float]) -> list[str]:
        return [term for term in terms if verdicts.get(term, -math.inf) + 1.5 * (contrast.lean(term) - OWN) > -1]

    def doubted(named: Iterable[str]) -> dict[str, float]:
        return {term: value - DOUBT for term, value in suit(chat, list(named), description or name).items()}

    # The model takes insults for subjects, and most swearing in a language that it knows little of.
    banned = doubted(term for term in topics if contrast.lean(term) >= BANNED)
    sure = {term: value for term, value in banned.items() if value > 0}
    if not contrast.is_shown_by(styled(verdicts | sure)):  # Told to change one word, the model would leave the rest.
        return [term for term in styled(verdicts) if contrast.lean(term) >= BANNED]
    # In a style of words, any name for a person or a thing may be one too, and so may the rarer terms.
    named = doubted(term for term in topics if contrast.is_own(term) and term not in banned)
    return styled(verdicts | banned | named | dict.fromkeys(terms[MOST_SORTED:], -DOUBT))
