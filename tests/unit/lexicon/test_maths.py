"""Each kernel against enumeration or a plain implementation."""

import itertools
import math

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.optimize import linear_sum_assignment

from fairseq_dlsm.lexicon.cipher import same_rate
from fairseq_dlsm.lexicon.contexts import neighbours
from fairseq_dlsm.lexicon.counts import Text
from fairseq_dlsm.lexicon.edits import EditModel
from fairseq_dlsm.lexicon.hmm import BigramModel, Trellis
from fairseq_dlsm.lexicon.pairs import Pairs
from fairseq_dlsm.lexicon.similarity import dots, nearest, same_source


def random_counts(rows, seed):
    return sparse.csr_matrix(np.random.default_rng(seed).poisson(0.9, (rows, 7)).astype(np.float32))


def every_pair(rows, columns):
    return Pairs.of(np.tile(np.arange(columns), (rows, 1)), (rows, columns))


def test_neighbours_stop_at_the_edge_of_the_sentence():
    text = Text.of([["a", "b", "a"], ["c"]])
    assert text.words == ["", "a", "b", "c"]
    assert neighbours(text, (2,), 4).toarray().tolist() == [[0] * 4, [0, 1, 0, 0], [1, 0, 0, 0], [0] * 4]
    assert neighbours(text, (-1, 1), 3).toarray().tolist() == [[0] * 3, [2, 0, 2], [0, 2, 0]]


def test_nearest_and_dots_equal_the_dense_product():
    a, b = random_counts(6, 0), random_counts(9, 1)
    own, other = np.linspace(0, 1, 6), np.linspace(0.1, 2, 9)
    product = (a @ b.T).toarray()
    expected = product - (own[:, None] - other) ** 2
    found, scores = nearest(a, b, 4, (own, other))
    assert found.tolist() == np.argsort(-expected)[:, :4].tolist()
    assert scores == pytest.approx(-np.sort(-expected)[:, :4], abs=1e-5)
    pairs = every_pair(7, 10)[np.random.default_rng(0).permutation(70)]
    assert dots(a, b, pairs.rows, pairs.columns) == pytest.approx(np.pad(product, (0, 1))[pairs.rows, pairs.columns])


def test_the_bayes_factor_equals_drawing_from_an_urn():
    a, b = random_counts(4, 2), random_counts(5, 3)
    totals = np.asarray(a.sum(0) + b.sum(0), float).ravel()

    def urn(counts):
        balls, total = 3 * totals / totals.sum(), 0.0
        for colour in np.repeat(np.arange(7), counts.toarray().ravel().astype(int)):
            total += math.log(balls[colour] / balls.sum())
            balls[colour] += 1
        return total

    pairs = every_pair(4, 5)
    expected = [urn(a[i] + b[j]) - urn(a[i]) - urn(b[j]) for i, j in zip(pairs.rows, pairs.columns, strict=True)]
    assert same_source(a, b, pairs.rows, pairs.columns, 3) == pytest.approx(expected, abs=1e-5)


def test_same_rate_is_a_binomial_against_a_uniform_split():
    a, b = Text.of([["x"] * 4]), Text.of([["y"] * 12])
    assert same_rate(a, b, every_pair(2, 2))[3] == pytest.approx(stats.binom.logpmf(4, 16, 6 / 20) + math.log(17))


def test_sharp_scores_give_the_best_assignment():
    scores = np.random.default_rng(4).random((6, 6))
    pairs = every_pair(6, 6)
    probabilities = pairs.one_to_one(60 * scores.ravel(), steps=3000)
    assert pairs.best(probabilities).tolist() == linear_sum_assignment(scores, maximize=True)[1].tolist()
    assert max(pairs.totals(probabilities).max(), pairs.flipped.totals(probabilities).max()) < 1.01


def test_transport_keeps_the_supply_and_nears_the_demand():
    pairs, supply, demand = every_pair(3, 2), np.array([6.0, 3, 1]), np.array([2.0, 8])
    joint = pairs.transport(np.zeros(6), supply, demand)
    assert pairs.totals(joint) == pytest.approx(supply)
    assert pairs.flipped.totals(joint) == pytest.approx(demand, abs=0.7)


def test_expected_counts_equal_enumeration():
    source, target = Text.of([list("xyx"), list("zy")]), Text.of([list("abca"), list("bb"), list("cab")])
    model = BigramModel(target)
    bigram = model.seen.toarray() + model.backoff[:, None] * model.novelty
    assert bigram[:-1, :-1].sum(1) == pytest.approx(1)
    pairs = Pairs(np.array([1, 1, 1, 2, 2]), np.array([1, 2, 3, 1, 3]), (4, 4))  # z has no pair.
    channel = np.array([0.5, 0.2, 0.4, 0.1, 0.6])
    states = {0: [(0, 1, 5)], 3: [(model.wildcard, 1, 5)], 1: [], 2: []}
    for index, (row, column) in enumerate(zip(pairs.rows, pairs.columns, strict=True)):
        states[row].append((column, channel[index], index))
    expected, total = np.zeros(6), 0
    for path in itertools.product(*(states[token] for token in source.tokens)):
        weight = math.prod(bigram[x[0], y[0]] * y[1] for x, y in itertools.pairwise(path))
        np.add.at(expected, [index for _, _, index in path], weight)
        total += weight
    found = Trellis(source, pairs, pairs.top(channel, 3), model).expected_counts(channel)
    assert found == pytest.approx(expected[:5] / total, rel=1e-4)


def test_the_edit_model_sums_over_every_way_to_line_words_up():
    """One-letter words show the table of a last letter, and all letters of a two-letter word use that table."""
    pieces = ["", "x", "y", "xy", "yx", "xyx", "xyxy", "yxy"]
    model = EditModel(["a", "b", "ab"], pieces, {"a": "x"})
    pairs = every_pair(3, len(pieces))
    a, b, ab = (
        dict(zip(pieces, row, strict=True))
        for row in np.exp(model.log_likelihoods(pairs.rows, pairs.columns)).reshape(3, -1)
    )
    for word in pieces:
        assert ab[word] == pytest.approx(sum(a[word[:cut]] * b[word[cut:]] for cut in range(len(word) + 1)))


def test_the_edit_model_learns_that_one_letter_writes_two():
    model = EditModel(["aЖa", "Жo", "oЖ", "ao"], ["azha", "zho", "ozh", "ao"], {})
    ids = np.arange(4)
    before = model.log_likelihoods(ids, ids)
    model.fit(ids, ids)
    assert (model.log_likelihoods(ids, ids) > before).all()
    assert list(model.align(ids[:1], ids[:1])) == [("aЖa", 2, "a"), ("aЖa", 1, "zh"), ("aЖa", 0, "a")]
