"""Different languages: many words to one. Similar contexts propose pairs, and EM under bigram models weighs them."""

import numpy as np

from fairseq_dlsm.lexicon.contexts import Side, describe, in_common, shortlist
from fairseq_dlsm.lexicon.hmm import BigramModel, Trellis
from fairseq_dlsm.lexicon.pairs import Pairs, Table
from fairseq_dlsm.lexicon.similarity import dots
from fairseq_dlsm.lexicon.spelling import ALIKE, Spelling

ROUNDS = 6
EM_STEPS = 4
CANDIDATES = 16
CONTEXT_WEIGHT = 30.0
SPELLING_WEIGHT = 0.8
FREQUENCY_WEIGHT = 0.5
PRIOR_POWER = 0.1
"""The similarities multiply the channel at this power,"""
PRIOR_COUNTS = 0.2
"""and this share of the counts that they predict is added at every step."""


def match_distant(a: Side, b: Side, matches: Pairs, spelling: Spelling | None) -> tuple[Table, Table]:
    """The tables from a to b and back, starting from one-to-one `matches` of the frequent words."""
    models = BigramModel(a.text), BigramModel(b.text)
    lookalikes = spelling.lookalikes() if spelling else matches
    pairs, joint = matches, np.ones(len(matches))
    for _ in range(ROUNDS):
        pairs, scores = _propose(a, b, pairs, joint, lookalikes)
        if spelling:
            ratios = spelling.log_ratios(pairs)
            scores += SPELLING_WEIGHT * np.logaddexp(ratios - 2, 0)
        joint = _weigh(a, b, pairs, scores, models)
        if spelling:
            spelling.fit(pairs.mutual(joint * (pairs.conditional(joint) > 0.5)))
    tables = []
    for source, directed in ((a, pairs), (b, pairs.flipped)):
        known = source.text.counts[directed.rows] > 1
        if spelling:  # A word seen once and a number are better copied than guessed.
            known = (known | (ratios > ALIKE)) & spelling.same_digits(pairs)
        tables.append(Table(directed, directed.conditional(joint) * known))
    return tables[0], tables[1]


def _propose(a: Side, b: Side, pairs: Pairs, joint: np.ndarray, extra: Pairs) -> tuple[Pairs, np.ndarray]:
    """New pairs and their scores, from neighbours translated both ways by the surest of the old pairs."""
    frequent = np.minimum(a.text.counts[pairs.rows], b.text.counts[pairs.columns]) >= 3
    forth, back = (side.best(side.conditional(joint) * frequent, 0.5) for side in (pairs, pairs.flipped))
    views = in_common(a, b, forth) + [(own, other) for other, own in in_common(b, a, back)]
    own, other = (describe(list(side), 0.5) for side in zip(*views, strict=True))
    pairs, crowding = shortlist(a, b, own, other, CANDIDATES, 0.1)
    pairs |= extra
    cosine = dots(own, other, pairs.rows, pairs.columns)
    # A word that is near many others is no better a match for each of them.
    cosine -= (crowding[0][pairs.rows] + crowding[1][pairs.columns]) / 2
    gap = a.levels(b)[pairs.rows] - b.levels(a)[pairs.columns]
    return pairs, CONTEXT_WEIGHT * cosine - FREQUENCY_WEIGHT * gap**2


def _weigh(a: Side, b: Side, pairs: Pairs, scores: np.ndarray, models: tuple[BigramModel, BigramModel]) -> np.ndarray:
    """(P,) joint counts by EM, where each domain is deciphered as the other and the two must agree."""
    scale = len(a.text.tokens) / len(b.text.tokens)
    start = pairs.transport(scores, a.text.counts, b.text.counts * scale)
    prior = np.exp(PRIOR_POWER * (scores - scores.max(initial=0)))
    forth = Trellis(a.text, pairs, pairs.top(start, CANDIDATES), models[1])
    back = Trellis(b.text, pairs.flipped, pairs.flipped.top(start, CANDIDATES), models[0])
    joint = start
    for _ in range(EM_STEPS):
        there = forth.expected_counts(pairs.flipped.conditional(joint) * prior)
        here = back.expected_counts(pairs.conditional(joint) * prior) * scale
        joint = 0.7 * np.sqrt(there * here) + 0.3 * (there + here) / 2 + PRIOR_COUNTS * start
    return joint
