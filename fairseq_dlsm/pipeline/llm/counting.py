"""What the counts alone say: which words mark a domain, and how far a sentence's words place it."""

import dataclasses
import random
from collections import Counter
from collections.abc import Container, Sequence
from itertools import chain, combinations, pairwise

import numpy as np
from scipy import stats

from fairseq_dlsm.rewriting import facts
from fairseq_dlsm.rewriting.confidence import logistic_regression
from fairseq_dlsm.rewriting.llm.contrast import Contrast, terms_of
from fairseq_dlsm.rewriting.llm.edits import Text, is_word
from fairseq_dlsm.rewriting.llm.knowledge import RARE, Boundary, Knowledge
from fairseq_dlsm.text.privacy import holds_secret

MOST_WORDS, MOST_PAIRS = 8000, 4000
FEWEST_USES = 5
"""Two neighbours are stored, and a term is tested, if so many sentences have them."""
FEWEST_SENTENCES = 50
"""With fewer in a domain, the counts cannot tell its sentences from another's."""
FALSE_DISCOVERIES = 0.01
LEAST_LEAN = 0.9
"""A marked term is at least two and a half times as frequent in its domain."""
APART = 1.5
WHOLE = 0.7
"""A phrase with this share of a part's surplus accounts for it."""
AGREEING = 6.6
"""The G statistic at which one named word leans towards a domain by no chance (p < 0.01)."""
FLAGGED, PASSED = 0.08, 0.04
"""The shares of the wanted domain's sentences that may be called off-style, and of the other's that may be left."""
ENDINGS = (2, 3)
"""In letters."""
INFLECTED = 0.08
"""An ending of grammar marks at least this share of a domain's sentences. One of spelling marks fewer."""
CHANCE = 0.56
"""The words that are not marked say next to nothing of the domain, unless their AUC is surely above this."""


def count_terms(domains: Sequence[Sequence[Text]], private: Container[str] = ()) -> dict[str, list[int]]:
    """The `counts` of a `Knowledge`. A capital that only opens a sentence is not counted as one."""
    inside, opening = Counter[str](), Counter[str]()
    for text in chain(*domains):
        for at, word in enumerate(text.words):
            (opening if text.opens_sentence(at) else inside)[word.token] += 1

    def spelt(text: Text, at: int) -> str:
        word = text.words[at].token
        named = inside[word] > max(inside[word.lower()], opening[word] / 2)
        return word if named or not text.opens_sentence(at) else text.keys[at]

    counters = [Counter[str]() for _ in domains]
    for counter, texts in zip(counters, domains, strict=True):
        for text in texts:
            counter.update({*(spelt(text, at) for at in range(len(text.keys))), *map(" ".join, pairwise(text.keys))})
    ranked = sorted((-n, term) for term, n in sum(counters, Counter[str]()).items() if n > 1)
    public = [(-n, term) for n, term in ranked if not any(word in private for word in term.split())]
    words = [term for _, term in public if " " not in term][:MOST_WORDS]
    pairs = [term for n, term in public if " " in term and n >= FEWEST_USES][:MOST_PAIRS]
    counts = {term: [counter[term] for counter in counters] for term in (*words, *pairs)}
    rare = [sum(n for term, n in counter.items() if " " not in term and term not in counts) for counter in counters]
    return {**counts, RARE: rare} if words else {}


def with_triples(knowledge: Knowledge, domains: Sequence[Sequence[Text]]) -> Knowledge:
    """A closed style may have phrases of three words. Those are counted that have a marked word or pair in them."""
    closed = (Contrast(knowledge, *ends) for ends, boundary in knowledge.boundaries.items() if boundary.closed)
    marked = {term.lower() for contrast in closed for term in leaning_terms(contrast, AGREEING)}

    def triples(text: Text) -> set[str]:
        runs = (text.keys[at : at + 3] for at in range(len(text.keys) - 2))
        known = (run for run in runs if all(" ".join(pair) in knowledge.counts for pair in pairwise(run)))
        return {" ".join(run) for run in known if not marked.isdisjoint(terms_of(run))}

    counters = [Counter(chain.from_iterable(map(triples, texts))) for texts in domains if marked]
    common = sorted(term for term, n in sum(counters, Counter[str]()).items() if n >= FEWEST_USES)
    counts = {term: [counter[term] for counter in counters] for term in common if not holds_secret(term)}
    return dataclasses.replace(knowledge, counts={**knowledge.counts, **counts})


def marked_terms(contrast: Contrast) -> list[str]:
    """The terms that are surely the domain's (Benjamini and Hochberg 1995), the surest first."""
    statistics = abs(np.array([contrast.significance(term) for term in _tested(contrast)]))
    if not statistics.size:
        return []
    sure = statistics[stats.false_discovery_control(stats.chi2.sf(statistics, 1)) <= FALSE_DISCOVERIES]
    return leaning_terms(contrast, sure.min()) if sure.size else []


def leaning_terms(contrast: Contrast, least: float) -> list[str]:
    """Those with at least this G statistic. A phrase counts only if it leans much further than any of its words.

    In a closed style, a phrase that accounts for the surplus of its parts takes their place, as "at no time" does.
    """

    def counts(term: str) -> bool:
        words, lean = term.split(), contrast.lean(term)
        apart = len(words) == 1 or max(map(contrast.lean, words)) < min(APART, lean - APART)
        return lean >= LEAST_LEAN and all(map(is_word, words)) and apart

    terms = [term for term in _tested(contrast) if contrast.significance(term) >= least and counts(term)]
    if contrast.closed:
        parts = {term: [part for part in terms if _is_in(part, term)] for term in terms if " " in term}
        whole = [term for term in parts if all(accounts_for(term, part, contrast) for part in parts[term])]
        dropped = (parts.keys() - whole).union(*map(parts.__getitem__, whole))
        terms = [term for term in terms if term not in dropped]
    return sorted(terms, key=lambda term: -contrast.significance(term))


def accounts_for(phrase: str, part: str, contrast: Contrast) -> bool:
    return _is_in(part, phrase) and surplus(phrase, contrast) >= WHOLE * surplus(part, contrast) > 0


def _is_in(part: str, phrase: str) -> bool:
    return part != phrase and f" {part} " in f" {phrase} "


def is_fact(term: str, contrast: Contrast) -> bool:
    """Whether the term has a name or a number in it."""
    profile, counts = contrast.knowledge.profile, contrast.knowledge.counts
    spelt = (max((w, w.capitalize(), w.upper()), key=lambda form: sum(counts.get(form, ()))) for w in term.split())
    return any(contrast.names.is_inside(word) or facts.is_exact(word, profile) for word in spelt)


def surplus(term: str, contrast: Contrast) -> float:
    """By how much the term's rate in the domain exceeds that in the target."""
    own, other = contrast.counts(term)
    return own / contrast.totals[0] - other / contrast.totals[1]


def _tested(contrast: Contrast) -> list[str]:
    terms = (contrast.form(term) for term in contrast.knowledge.folded if term != RARE)
    return [term for term in terms if sum(contrast.counts(term)) >= FEWEST_USES]


def with_boundaries(knowledge: Knowledge, domains: Sequence[Sequence[Text]], seed: int) -> Knowledge:
    """Each held-out sentence is placed by the counts of all the others."""
    boundaries = {}
    for one, other in combinations(range(len(domains)), 2):
        if min(len(domains[one]), len(domains[other])) >= FEWEST_SENTENCES:
            boundaries[one, other], boundaries[other, one] = _boundaries(knowledge, domains, one, other, seed)
    return dataclasses.replace(knowledge, boundaries=boundaries)


class _Without(Contrast):
    """The contrast as it would be, had one sentence of the domain `side` not been counted."""

    terms: Container[str] = ()
    side = 0

    def counts(self, term: str) -> tuple[int, int]:
        counts = list(super().counts(term))
        counts[self.side] = max(0, counts[self.side] - (term in self.terms))
        return counts[0], counts[1]

    def knows(self, key: str) -> bool:
        return sum(self.counts(key)) > 1


def _differ_in_endings(knowledge: Knowledge, samples: Sequence[Sequence[Text]], marked: Container[str]) -> bool:
    """Each form of a verb is too rare to be marked, but the ending that they share is not."""

    def endings(text: Text) -> set[str]:
        words = [key for key in text.keys if key.isalpha() and key not in marked]
        return {word[-size:] for word in words for size in ENDINGS if len(word) > size + 1}

    one, other = (Counter(chain.from_iterable(map(endings, texts))) for texts in samples)
    counts = {ending: [one[ending], other[ending]] for ending in one + other}
    contrasts = Contrast.both(Knowledge(knowledge.domains[:2], knowledge.codec, counts), 0, 1)
    marking = (ending for contrast in contrasts for ending in marked_terms(contrast))
    return any(abs(one[ending] - other[ending]) >= INFLECTED * len(samples[0]) for ending in marking)


def _boundaries(
    knowledge: Knowledge, domains: Sequence[Sequence[Text]], one: int, other: int, seed: int
) -> tuple[Boundary, Boundary]:
    size = min(2000, len(domains[one]), len(domains[other]))
    samples = [random.Random(seed).sample(domains[domain], size) for domain in (one, other)]
    marked = {term for ends in ((one, other), (other, one)) for term in marked_terms(Contrast(knowledge, *ends))}
    marked = {word for term in marked for word in term.lower().split()}
    contrast, rows, rests = _Without(knowledge, one, other), [], []
    for contrast.side, texts in enumerate(samples):
        for text in texts:
            contrast.terms = terms_of(text.keys)
            rows.append([1, *contrast.evidence(text.keys)])
            rests.append(sum(contrast.lean(key) for key in set(text.keys) - marked))
    features, labels = np.array(rows), np.repeat([1, 0], size)
    penalties = 1.0 * (np.arange(features.shape[1]) > 0)  # The bias is free.
    weights = logistic_regression(features, labels, penalties).round(4)
    own, others = np.split(features @ weights, 2)
    area, error = stats.mannwhitneyu(rests[:size], rests[size:]).statistic / size**2, (6 * size) ** -0.5
    closed = bool(marked and area - 2 * error < CHANCE)
    inflected = closed and _differ_in_endings(knowledge, samples, marked)

    def boundary(weights: list[float], own: np.ndarray, others: np.ndarray) -> Boundary:
        flagged = round(float(np.quantile(others, 1 - FLAGGED)), 3)
        return Boundary(weights, flagged, min(round(float(np.quantile(own, PASSED)), 3), flagged), closed, inflected)

    bias, words, pairs, most, least, length = forwards = weights.tolist()
    backwards = [-bias, words, pairs, least, most, -length]  # Seen from the other domain, every lean changes its sign.
    return boundary(forwards, own, others), boundary(backwards, -others, -own)
