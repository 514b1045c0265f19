import random
from collections import Counter

import numpy as np
import pytest

from fairseq_dlsm.evaluation.ngrams import NgramModel, discounts

SIZE = 30


def sentences(count, seed):
    generator = random.Random(seed)
    weights = [1 / rank**1.5 for rank in range(1, SIZE - 1)]
    return [generator.choices(range(2, SIZE), weights, k=generator.randrange(7)) for _ in range(count)]


def ngrams(text, order):
    for sentence in text:
        padded = [0] * (order - 1) + sentence + [0]
        yield from (tuple(padded[start : start + order]) for start in range(len(sentence) + 1))


def plain_probability(counts, ngram):
    """Chen and Goodman's recursion, on the counts of `ngram`'s order."""
    if not ngram:
        return 1 / SIZE
    lower = plain_probability(Counter(seen[1:] for seen in counts), ngram[1:])
    taken = [0, *discounts(np.array(list(counts.values())))]
    siblings = [count for seen, count in counts.items() if seen[:-1] == ngram[:-1]]
    if not siblings:
        return lower
    freed = sum(taken[min(count, 3)] for count in siblings)
    return (counts[ngram] - taken[min(counts[ngram], 3)] + freed * lower) / sum(siblings)


@pytest.mark.parametrize("order", [1, 2, 4])
def test_probabilities_equal_a_plain_implementation(order):
    train, test = sentences(150, 0), [*sentences(10, 1), [1, 2, 1], []]
    expected = [plain_probability(Counter(ngrams(train, order)), ngram) for ngram in ngrams(test, order)]
    model = NgramModel.train(train, SIZE, order)
    assert model.word_probabilities(test) == pytest.approx(expected, rel=1e-5)
    assert model.losses(test).sum() == pytest.approx(-np.log(expected).sum(), rel=1e-5)


@pytest.mark.parametrize("train", [sentences(150, 0), [[2]], [[1, 1]]])
@pytest.mark.parametrize("prefix", [[], [2], [2, 3, 2], [1, 29]])
def test_next_words_sum_to_one(train, prefix):
    model = NgramModel.train(train, SIZE)
    continuations = [prefix, *([*prefix, word] for word in range(1, SIZE))]
    assert sum(model.word_probabilities([line])[len(prefix)] for line in continuations) == pytest.approx(1)


def test_discounts_follow_the_counts_of_counts():
    assert discounts(np.repeat([1, 2, 3, 4, 9], [8, 4, 2, 1, 3])) == pytest.approx([0.5, 1.25, 2.0])


def test_unknown_words_stay_unlikely_however_many_were_in_training():
    model = NgramModel.train([[1, 1, 1]] * 50 + [[2]], SIZE)
    assert model.word_probabilities([[1]])[0] < model.word_probabilities([[2]])[0]
