"""Detectors of off-style text: logistic regression on traits that naive Bayes scales (Wang and Manning 2012)."""

import dataclasses
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import sparse

from fairseq_dlsm.rewriting.llm.edits import Text
from fairseq_dlsm.rewriting.llm.knowledge import Detector, Knowledge
from fairseq_dlsm.rewriting.llm.traits import LETTERS, Traits, letters_of
from fairseq_dlsm.text.privacy import OFTEN

MOST_TRAITS = 20_000
"""The detectors of one domain against all the others have so many weights between them."""
FLAGGED = 0.09
"""At most this share of the wanted domain's held-out sentences is called off-style."""
FOLDS = 5
PRIOR_VARIANCE = 0.15
UNIT = 1000
"""A weight is a whole number, of which so many make a nat."""


def with_detectors(knowledge: Knowledge, domains: Sequence[Sequence[Text]]) -> Knowledge:
    """One for each two domains of an open style that have enough text. The sentences are in random order."""
    most, detectors = MOST_TRAITS // max(1, len(domains) - 1), {}
    for one, other in combinations(range(len(domains)), 2):
        if (boundary := knowledge.boundaries.get((one, other))) and not boundary.closed:
            detectors[one, other] = _detector(knowledge.traits, domains[one], domains[other], most)
    return dataclasses.replace(knowledge, detectors=detectors)


def _detector(traits: Traits, first: Sequence[Text], second: Sequence[Text], most: int) -> Detector:
    from sklearn.feature_extraction.text import CountVectorizer

    vectorizer = CountVectorizer(analyzer=traits, min_df=OFTEN, dtype=np.float64)
    table, labels = vectorizer.fit_transform([*first, *second]), np.repeat([True, False], [len(first), len(second)])
    names = vectorizer.get_feature_names_out()
    public = {letters for word in traits.words for letters in letters_of(word)}  # Others could spell a private word.
    allowed = np.array([name in public or not name.startswith(LETTERS) for name in names])
    table, names = table[:, allowed], names[allowed]
    held_out, folds = np.empty(len(labels)), np.arange(len(labels)) % FOLDS
    for left in (folds == fold for fold in range(FOLDS)):
        weights, bias = _regression(table[~left], labels[~left], most)
        held_out[left] = table[left] @ weights + bias
    weights, bias = _regression(table, labels, most)
    # Where the domains lie far apart, fewer are flagged: none that is likelier in the wanted domain than in the other.
    above, below = max(0, np.quantile(held_out[~labels], 1 - FLAGGED)), min(0, np.quantile(held_out[labels], FLAGGED))
    stored = {name: int(weight) for name, weight in zip(names, weights, strict=True) if weight}
    return Detector(stored, round(above - bias), round(below - bias))


def _regression(table: sparse.csr_matrix, labels: np.ndarray, most: int) -> tuple[np.ndarray, float]:
    """The weights (F,) of a table (N, F), all zero but for the `most` telling ones, and the bias."""
    from sklearn.linear_model import LogisticRegression

    own, other = (1 + table.T @ side for side in (labels, ~labels))
    scales = abs(np.log(own / own.sum() / (other / other.sum())))
    model = LogisticRegression(
        C=PRIOR_VARIANCE, solver="liblinear", dual=True, tol=0.1, class_weight="balanced", random_state=0
    ).fit(table @ sparse.diags(scales), labels)
    weights = np.round(UNIT * model.coef_[0] * scales)
    weights[np.argsort(-(weights**2) * (own + other), kind="stable")[most:]] = 0
    return weights, UNIT * float(model.intercept_[0])
