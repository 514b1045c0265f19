"""Closely related languages: a word is its own respelling, unless the counts show that another takes its place."""

from dataclasses import dataclass

import numpy as np

from fairseq_dlsm.lexicon.contexts import Side, describe, in_common, shortlist
from fairseq_dlsm.lexicon.counts import BOUNDARY, Text
from fairseq_dlsm.lexicon.letters import LetterRules
from fairseq_dlsm.lexicon.pairs import Pairs, Table
from fairseq_dlsm.lexicon.similarity import dots
from fairseq_dlsm.lexicon.spelling import Spelling

ROUNDS = 2
FREQUENT = 4_000
"""Only so many words are looked up by their neighbours; rarer ones have too few."""
UNRELATED = -12.0
"""The log probability of a spelling below which it no longer matters how different two words look."""


@dataclass(frozen=True)
class _Evidence:
    """What speaks for each pair, whichever its direction. All are (P,)."""

    is_twin: np.ndarray
    """The words are the same letter for letter."""
    by_rule: np.ndarray
    """The rules that look at neighbouring letters turn one into the other."""
    spelling: np.ndarray
    """The log probability of one word given the other."""
    cosine: np.ndarray
    lead: np.ndarray
    """The cosine less the best that either word has."""


def match_related(a: Side, b: Side, spelling: Spelling, names: tuple[np.ndarray, np.ndarray]) -> tuple[Table, Table]:
    """The tables from a to b and back. What a word's pairs leave of its probability is for its respelling.

    `names` marks the words of each domain that only one spelt alike may replace: two cities share their neighbours,
    and each may well be frequent in one domain only.
    """
    twins = _respelt(a.text, b.text, [rules.plain for rules in spelling.rules])
    views = in_common(a, b, twins.best(b.text.counts[twins.columns]))
    own, other = (describe(list(side), 0.3) for side in zip(*views, strict=True))
    pairs = twins | spelling.lookalikes() | shortlist(a, b, own[:FREQUENT], other[:FREQUENT], 5, 0.1)[0]
    pairs = pairs[spelling.same_digits(pairs) | pairs.among(twins)]
    cosine = dots(own, other, pairs.rows, pairs.columns)
    lead = cosine - sum(cosine[side.top(cosine, 1)[side.rows, 0]] for side in (pairs, pairs.flipped)) / 2
    floor = np.where(names[0][pairs.rows] | names[1][pairs.columns], -np.inf, UNRELATED)
    for done in range(ROUNDS + 1):
        by_rule = pairs.among(_respelt(a.text, b.text, spelling.rules))
        likelihood = np.logaddexp(spelling.log_likelihoods(pairs), floor)
        evidence = _Evidence(pairs.among(twins), by_rule, likelihood, cosine, lead)
        forth, back = _choose(a.text, b.text, pairs, evidence), _choose(b.text, a.text, pairs.flipped, evidence)
        if done < ROUNDS:
            spelling.learn(pairs.mutual(np.sqrt(forth * back), 0.5))
    return Table(pairs, forth), Table(pairs.flipped, back)


def _respelt(a: Text, b: Text, rules: list[LetterRules]) -> Pairs:
    """The pairs in which the rules of one direction or the other turn one word into the other."""
    found = []
    for source, target, directed in ((a, b, rules[0]), (b, a, rules[1])):
        ids = {word: index for index, word in enumerate(target.words)}
        columns = np.array([[ids.get(directed.respell(word), BOUNDARY)] for word in source.words])
        found.append(Pairs.of(columns, (len(source), len(target))))
    return found[0] | found[1].flipped


def _choose(source: Text, target: Text, pairs: Pairs, evidence: _Evidence) -> np.ndarray:
    """(P,) P(target | source), from each pair's odds against the source word's twin."""
    n = source.counts[pairs.rows]
    m = target.counts[pairs.columns] * len(source.tokens) / len(target.tokens)
    source_twins = pairs.totals(m * evidence.is_twin)[pairs.rows]
    target_twins = pairs.flipped.totals(n * evidence.is_twin)[pairs.columns]
    log_odds = (
        0.55 * evidence.spelling
        + 3.0 * evidence.by_rule
        + 3.5 * evidence.cosine
        + 10.0 * evidence.lead
        + 1.9 * np.log((n + 1) / (source_twins + 1))  # The target lacks the source word's twin,
        + 0.4 * np.log((m + 1) / (target_twins + 1))  # and the source lacks the target word's.
        - 1.2 * np.abs(np.log((n + 1) / (m + 1)))
        - 0.7
    )
    odds = np.where(evidence.is_twin, m / np.maximum(source_twins, 1e-9), np.exp(log_odds))
    return odds / (pairs.totals(odds)[pairs.rows] + (source_twins == 0))
