"""Which word of a closed style stands for which. The language model suggests it, and the counts must bear it out."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import regex

from fairseq_dlsm.backbones.chat import Chat, Preamble, Question
from fairseq_dlsm.pipeline.llm.counting import (
    AGREEING,
    WHOLE,
    accounts_for,
    is_fact,
    leaning_terms,
    marked_terms,
    surplus,
)
from fairseq_dlsm.rewriting.llm.contrast import Contrast
from fairseq_dlsm.rewriting.llm.edits import Text, is_word
from fairseq_dlsm.rewriting.llm.knowledge import RARE, StyleWord
from fairseq_dlsm.rewriting.llm.leans import OWN
from fairseq_dlsm.rewriting.llm.prompts import VERDICTS
from fairseq_dlsm.rewriting.llm.sorting import ask_each

Suggestion = tuple[int, str, str]
"""A domain, a term of it, and what the other domain may write in its place."""

MOST_PAIRED, MOST_UNPAIRED, MOST_MATCHED = 30, 16, 8
"""So many terms are asked for synonyms, and so many of those that get none are compared with so many candidates."""
IMBALANCE = 3.0
"""A word is about as much too frequent in its domain as its counterpart is in the other, to within this factor."""
SUPPORT_A_NAT, MOST_DOUBT = 20, 3.0
"""A house may call its customers guests. So much `support` outweighs a nat of the model's doubt, up to so many nats."""
CROWDING = 1.3
"""Words that share a counterpart have at most so many times its surplus between them."""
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


def synonyms(chat: Chat, contrast: Contrast, marked: Sequence[str]) -> Iterator[Suggestion]:
    """For the `marked` terms, and then for rarer ones that the target lacks."""
    rarer = [
        term for term in leaning_terms(contrast, AGREEING) if contrast.is_own(term) and not is_fact(term, contrast)
    ]
    terms = list(dict.fromkeys([*marked, *rarer]))[:MOST_PAIRED]
    questions = list(map(Question, terms))
    for term, answer in zip(terms, chat.write(_SYNONYMS, questions) if terms else [], strict=True):
        for word in regex.split(r"[,\n]", answer.text):
            if keys := Text(word.strip()).keys:
                yield contrast.domain, term, " ".join(keys)


def with_matches(chat: Chat, contrasts: Sequence[Contrast], words: list[StyleWord]) -> list[StyleWord]:
    """The words, with a counterpart for those that have none yet. This cannot tell the forms of one word apart."""
    for contrast, back in zip(contrasts, contrasts[::-1], strict=True):
        words = with_counterparts(words, contrasts, Counter(_matches(chat, contrast, back, words)))
    return words


def _matches(chat: Chat, contrast: Contrast, back: Contrast, words: Sequence[StyleWord]) -> Iterator[Suggestion]:
    """For each word that has no counterpart yet, the likest of the terms that the counts support best."""
    paired = {word.phrase for word in words if word.domain == back.domain and word.counterpart}
    plain = (term for term in back.knowledge.folded if " " not in term and term != RARE and is_word(term))
    free = [term for term in dict.fromkeys([*marked_terms(back), *plain]) if term not in paired]
    own = [w.phrase for w in words if w.domain == contrast.domain and not w.counterpart and contrast.is_own(w.phrase)]
    for term in own[:MOST_UNPAIRED]:
        others = (new for new in free if " " not in term or " " not in new)  # Phrases are marked by chance more often.
        large = [new for new in others if IMBALANCE * surplus(new, back) >= surplus(term, contrast)]
        supports = {new: support(term, new, contrast) for new in large}
        near = [new for new in sorted(large, key=lambda new: -supports[new])[:MOST_MATCHED] if supports[new] > 0]
        verdicts = ask_each(chat, _ALIKE, near, f"{term} / {{}}", VERDICTS)
        odds = {new: verdicts[new] + min(MOST_DOUBT, supports[new] / SUPPORT_A_NAT) for new in near}
        if odds and max(odds.values()) > 0:
            yield contrast.domain, term, max(odds, key=odds.__getitem__)


def with_counterparts(
    words: Iterable[StyleWord], contrasts: Sequence[Contrast], suggested: Mapping[Suggestion, int]
) -> list[StyleWord]:
    """The words, and those of the `suggested` that the counts bear out.

    A term has one counterpart, and style words share one only if its surplus has room for them all.
    """
    one, other = contrasts
    listed, votes = {word[:3]: word for word in words}, Counter[tuple[str, str]]()

    def whole(term: str, partner: str, contrast: Contrast) -> str:
        """The style phrase that the term is part of, unless the rest of that also stands beside its partner."""
        phrases = (phrase for *ends, phrase in listed if ends == [contrast.domain, contrast.target])
        own = (phrase for phrase in phrases if not contrast.knows(phrase.replace(term, partner, 1)))
        return next((phrase for phrase in own if accounts_for(phrase, term, contrast)), contrast.form(term))

    for (domain, old, new), count in suggested.items():
        ours, theirs = (old, new) if domain == one.domain else (new, old)
        votes[whole(ours, theirs, one), whole(theirs, ours, other)] += count

    def rank(pair: tuple[str, str]) -> tuple[float, ...]:
        """The forms of one word have the same neighbours, so only the model can tell those apart."""
        supported = support(*pair, one) + support(*pair[::-1], other)
        return (len(_stems(*pair)), -votes[pair], -supported) if one.inflected else (-supported,)

    borne_out = [pair for pair in votes if _is_borne_out(*pair, one, other) or _is_borne_out(*pair[::-1], other, one)]
    for pair in sorted(borne_out, key=rank):
        paired = [word for word in listed.values() if word.counterpart]
        both = [StyleWord(c.domain, c.target, *terms) for c, terms in ((one, pair), (other, pair[::-1]))]
        free = [w for w, c in zip(both, contrasts, strict=True) if not any(_takes(known, w, c) for known in paired)]
        if len(free) == 2 or (free and free[0][:3] in listed and _has_room(free[0], paired, contrasts)):
            listed |= {word[:3]: word for word in free}
    possessives = {(*word[:2], f"{word.phrase}'s") for word in listed.values() if word.counterpart}
    return [word for key, word in listed.items() if key not in possessives]


def support(old: str, new: str, contrast: Contrast) -> float:
    """How much better the domains agree if the target writes `new` for `old`, by the G statistic of `new`.

    A common word's own count hides such a surplus, but those of its pairs with the neighbours of `old` do not.
    """
    terms = [(old, new)]
    terms += [(term, new + term[len(old) :]) for term in contrast.knowledge.folded if term.startswith(f"{old} ")]
    terms += [(term, term[: -len(old)] + new) for term in contrast.knowledge.folded if term.endswith(f" {old}")]
    counted = [(contrast.counts(ours), contrast.counts(theirs)) for ours, theirs in terms]
    return sum(
        contrast.statistic(*theirs) - contrast.statistic(ours[0] + theirs[0], ours[1] + theirs[1])
        for ours, theirs in counted
        if any(theirs)
    )


def _is_borne_out(old: str, new: str, contrast: Contrast, back: Contrast) -> bool:
    """Whether `old` is its domain's own, and `new` has about the same surplus in the other, or is well supported."""
    if (
        contrast.lean(old) < OWN
        or contrast.significance(old) < AGREEING
        or is_fact(old, contrast)
        or is_fact(new, back)
    ):
        return False
    if _runs_on(old, contrast) or _runs_on(new, back):
        return False
    if back.significance(new) < AGREEING:
        return back.significance(new) > 0 and support(old, new, contrast) >= AGREEING
    return abs(math.log(surplus(old, contrast) / surplus(new, back))) <= math.log(IMBALANCE)


def _runs_on(term: str, contrast: Contrast) -> bool:
    """Whether three words are only part of a phrase, as "in the event" is. No rule may replace that."""
    if term.count(" ") != 2:
        return False
    words, least = term.split(), WHOLE * surplus(term, contrast)
    others = (other.split() for other in contrast.knowledge.folded if other.count(" ") == 2)
    shifted = (other for other in others if words[1:] == other[:2] or words[:2] == other[1:])
    return any(all(map(is_word, other)) and surplus(" ".join(other), contrast) >= least for other in shifted)


def _takes(known: StyleWord, word: StyleWord, contrast: Contrast) -> bool:
    """Whether a word that has its counterpart explains the surplus of another."""
    inside = known.phrase in (word.phrase, *_stems(word.phrase))
    return known[:2] == word[:2] and (inside or accounts_for(known.phrase, word.phrase, contrast))


def _has_room(word: StyleWord, paired: Sequence[StyleWord], contrasts: Sequence[Contrast]) -> bool:
    contrast, back = contrasts if contrasts[0].domain == word.domain else contrasts[::-1]
    sharing = [known.phrase for known in paired if known[:2] == word[:2] and known.counterpart == word.counterpart]
    claimed = sum(surplus(phrase, contrast) for phrase in (*sharing, word.phrase))
    return bool(sharing) and claimed <= CROWDING * surplus(word.counterpart, back)


def _stems(*terms: str) -> list[str]:
    return regex.split(r"[ ']", " ".join(terms))
