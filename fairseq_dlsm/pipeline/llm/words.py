"""From the words that mark a domain to its style words and their counterparts.

Counts cannot tell a manner of writing from a subject, nor which word stands for which. The language model suggests
both, and a counterpart is taken only where the counts agree.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import regex

from fairseq_dlsm.backbones.chat import Chat, Preamble, Question
from fairseq_dlsm.pipeline.llm.counting import leaning_terms, marked_terms
from fairseq_dlsm.rewriting import facts
from fairseq_dlsm.rewriting.llm.contrast import OWN, Contrast
from fairseq_dlsm.rewriting.llm.edits import Text
from fairseq_dlsm.rewriting.llm.knowledge import StyleWord
from fairseq_dlsm.rewriting.llm.prompts import VERDICTS
from fairseq_dlsm.rewriting.llm.sorting import ask_each, suit

MOST_SORTED, MOST_PAIRED, MOST_MATCHED = 70, 30, 8
"""So many of a domain's surest terms are put to the language model."""
AGREEING = 6.6
"""The G statistic at which one named word leans towards a domain by no chance (p < 0.01)."""
BANNED = 3.0
"""A word that leans so many nats is all but banned from the other domain."""
DOUBT = 2.0
IMBALANCE = 3.0
"""A word is about as much too frequent in its domain as its counterpart is in the other, to within this factor."""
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
_ALIKE = Preamble(
    "Say whether two words can stand for each other with about the same meaning. Answer Yes or No.",
    (("quick / fast", "Yes"), ("often / table", "No"), ("buy / cheap", "No"), ("whilst / while", "Yes")),
)
_SYNONYMS = Preamble(
    "Each message is a word. Answer with three words that mean the same, in its language and grammatical form.",
    (
        ("bought", "purchased, got, acquired"),
        ("prior to", "before, ahead of, preceding"),
        ("colours", "colors, hues, shades"),
        ("schnell", "rasch, zügig, flott"),
    ),
)


def typical_terms(contrast: Contrast) -> list[str]:
    """The terms that mark the domain, but for names and numbers."""
    return [term for term in marked_terms(contrast) if not _is_fact(term, contrast)]


def find_style_words(chat: Chat, contrasts: Sequence[Contrast]) -> list[StyleWord]:
    """Those of two domains, given the contrast of each with the other."""
    words, suggested = [], Counter[tuple[int, str, str]]()
    for contrast in contrasts:
        terms = typical_terms(contrast)
        styled = terms if contrast.closed else _of_style(chat, contrast, terms)
        words += [StyleWord(contrast.domain, contrast.target, term) for term in styled]
        if contrast.closed:
            rarer = [t for t in leaning_terms(contrast, AGREEING) if contrast.is_own(t) and not _is_fact(t, contrast)]
            asked = list(dict.fromkeys([*terms, *rarer]))[:MOST_PAIRED]
            suggested.update(_synonyms(chat, contrast, asked))
    return with_counterparts(words, contrasts, suggested)


def with_matches(chat: Chat, contrasts: Sequence[Contrast], words: list[StyleWord]) -> list[StyleWord]:
    """The words, with a counterpart for those that have none yet. This cannot tell the forms of one word apart."""
    for contrast, back in zip(contrasts, contrasts[::-1], strict=True):
        words = with_counterparts(words, contrasts, _matches(chat, contrast, back, words))
    return words


def _matches(
    chat: Chat, contrast: Contrast, back: Contrast, words: Sequence[StyleWord]
) -> dict[tuple[int, str, str], int]:
    """For each word that has no counterpart yet, the likest of those whose surplus in the target is about its own."""
    paired = {(word.domain, word.phrase) for word in words if word.counterpart}
    free = [term for term in leaning_terms(back, AGREEING) if (back.domain, term) not in paired and " " not in term]
    own = [w.phrase for w in words if w.domain == contrast.domain and not w.counterpart and contrast.is_own(w.phrase)]
    found = {}
    for term in own[: 2 * MOST_MATCHED]:
        misfits = {new: abs(math.log(_surplus(term, contrast) / _surplus(new, back))) for new in free}
        near = [
            new for new in sorted(free, key=misfits.__getitem__)[:MOST_MATCHED] if misfits[new] <= math.log(IMBALANCE)
        ]
        verdicts = ask_each(chat, _ALIKE, near, f"{term} / {{}}", VERDICTS)
        if verdicts and max(verdicts.values()) > 0:
            found[contrast.domain, term, max(verdicts, key=verdicts.__getitem__)] = 1
    return found


def with_counterparts(
    words: Iterable[StyleWord], contrasts: Sequence[Contrast], suggested: Mapping[tuple[int, str, str], int]
) -> list[StyleWord]:
    """The words, and those of the `suggested` (domain, old, new) whose surpluses in their domains match.

    A term has one counterpart: the one that was suggested most often either way, and then the best match.
    """
    one, other = contrasts
    votes = Counter[tuple[str, str]]()
    for (domain, old, new), count in suggested.items():
        ours, theirs = (old, new) if domain == one.domain else (new, old)
        votes[one.form(ours), other.form(theirs)] += count
    misfits = {
        (ours, theirs): abs(math.log(_surplus(ours, one) / _surplus(theirs, other)))
        for ours, theirs in votes
        if min(one.significance(ours), other.significance(theirs)) >= AGREEING
        and max(one.lean(ours), other.lean(theirs)) >= OWN
        and not (_is_fact(ours, one) or _is_fact(theirs, other))
    }
    listed = {word[:3]: word for word in words}
    for pair in sorted(misfits, key=lambda pair: (len(_stems(*pair)), -votes[pair], misfits[pair])):
        taken = {word[:3] for word in listed.values() if word.counterpart}
        both = [StyleWord(c.domain, c.target, *terms) for c, terms in ((one, pair), (other, pair[::-1]))]
        free = taken.isdisjoint((*word[:2], part) for word in both for part in (word.phrase, *_stems(word.phrase)))
        if misfits[pair] <= math.log(IMBALANCE) and free:
            listed |= {word[:3]: word for word in both}
    paired = {(*word[:2], f"{word.phrase}'s") for word in listed.values() if word.counterpart}
    return [word for key, word in listed.items() if key not in paired]


def _stems(*terms: str) -> list[str]:
    return regex.split(r"[ ']", " ".join(terms))


def _is_fact(term: str, contrast: Contrast) -> bool:
    profile = contrast.knowledge.profile
    counts = contrast.knowledge.counts
    spelt = (max((w, w.capitalize(), w.upper()), key=lambda form: sum(counts.get(form, ()))) for w in term.split())
    return any(contrast.is_name_inside(word) or facts.is_exact(word, profile) for word in spelt)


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


def _synonyms(chat: Chat, contrast: Contrast, terms: Sequence[str]) -> Iterator[tuple[int, str, str]]:
    questions = list(map(Question, terms))
    for term, answer in zip(terms, chat.write(_SYNONYMS, questions) if terms else [], strict=True):
        for word in regex.split(r"[,\n]", answer.text):
            if keys := Text(word.strip()).keys:
                yield contrast.domain, term, " ".join(keys)


def _surplus(term: str, contrast: Contrast) -> float:
    own, other = contrast.counts(term)
    return own / contrast.totals[0] - other / contrast.totals[1]
