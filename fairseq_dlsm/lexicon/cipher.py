"""Domains that are one language under two sets of names: each word has one partner, used in the same way."""

import numpy as np
from scipy.special import gammaln

from fairseq_dlsm.lexicon.contexts import Side, describe, in_common, shortlist
from fairseq_dlsm.lexicon.counts import Text
from fairseq_dlsm.lexicon.pairs import Pairs, Table
from fairseq_dlsm.lexicon.similarity import dots, same_source
from fairseq_dlsm.lexicon.spelling import Spelling

ROUNDS = 6
CANDIDATES = 25
EVIDENCE = ((0.35, 30), (0.35, 30), (0.15, 300), (0.1, 300), (0.28, 1000))
"""For each view, the weight of its Bayes factor, below 1 since the views overlap, and its prior's concentration."""
COSINE_WEIGHT = 15.0
FREQUENCY_WEIGHT = 1.1


def agreement(a: Side, b: Side, matches: Pairs) -> float:
    """How alike the domains string their 50 most frequent matched words together: 1 for a cipher, less otherwise.

    This is the mass that the two distributions of bigrams share, plus what sampling alone would lose of it.
    """
    top = matches[np.argsort(matches.rows)[:50]]
    own, other = (side.views[1][ids][:, ids].toarray() for side, ids in ((a, top.rows), (b, top.columns)))
    n, m = max(own.sum(), 1), max(other.sum(), 1)
    distance = np.abs(own / n - other / m).sum() / 2
    noise = np.sqrt((own + other) / (n + m) * (1 / n + 1 / m) * 2 / np.pi).sum() / 2
    return float(min(1, 1 - distance + noise))


def match_cipher(a: Side, b: Side, matches: Pairs, spelling: Spelling | None) -> tuple[Table, Table]:
    """The tables from a to b and back, extending the `matches` of the frequent words to the rare ones."""
    pairs, weights = matches, np.ones(len(matches))
    lookalikes = spelling.lookalikes() if spelling else matches
    lookalikes = lookalikes[(lookalikes.rows < len(a)) & (lookalikes.columns < len(b))]
    for _ in range(ROUNDS):
        views = in_common(a, b, pairs.best(weights, 0.1))
        own, other = (describe(list(side), 0.5) for side in zip(*views, strict=True))
        pairs = shortlist(a, b, own, other, CANDIDATES, 0.2)[0] | lookalikes
        rows, columns = pairs.rows, pairs.columns
        evidence = sum(
            weight * same_source(*view, rows, columns, concentration)
            for view, (weight, concentration) in zip(views, EVIDENCE, strict=True)
        )
        # Phrases repeat, so the many contexts of a frequent word are worth less than their number.
        evidence /= np.sqrt(1 + np.minimum(a.text.counts[rows], b.text.counts[columns]) / 20)
        scores = evidence + COSINE_WEIGHT * dots(own, other, rows, columns)
        scores += FREQUENCY_WEIGHT * same_rate(a.text, b.text, pairs)
        if spelling:
            scores += np.logaddexp(spelling.log_ratios(pairs) - 4, 0)
        weights = pairs.one_to_one(scores)
        if spelling:
            spelling.fit(pairs.mutual(weights, 0.5))
    return Table(pairs, pairs.conditional(weights)), Table(pairs.flipped, pairs.flipped.conditional(weights))


def same_rate(a: Text, b: Text, pairs: Pairs) -> np.ndarray:
    """(P,) the log likelihood ratio for two words having one rate, against any split of their joint count."""
    n, m = a.counts[pairs.rows], b.counts[pairs.columns]
    share = len(a.tokens) / (len(a.tokens) + len(b.tokens))
    return gammaln(n + m + 2) - gammaln(n + 1) - gammaln(m + 1) + n * np.log(share) + m * np.log1p(-share)
