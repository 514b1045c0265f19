"""What self-reconstruction reads: noise, and word-for-word substitution."""

from collections import Counter

import pytest
import torch

from fairseq_dlsm.models.latent import substitution
from fairseq_dlsm.models.latent.noise import Noise, add_noise, word_numbers
from fairseq_dlsm.models.latent.sentences import BLANK, EOS, PAD, UNK

WORDS = [(4,), (5, 6, 7), (8,), (9, 10), (11,), (12, 13)]
SENTENCE = [piece for word in WORDS for piece in word]
ROWS = 400


def noisy(noise, marks="starts"):
    """Noisy copies of SENTENCE, without EOS. SentencePiece marks the starts of words, and fastBPE their ends."""
    torch.manual_seed(0)
    starts, ends = torch.ones(2, 14, dtype=torch.bool)
    if marks == "starts":
        starts[[piece for word in WORDS for piece in word[1:]]] = False
    else:
        ends[[piece for word in WORDS for piece in word[:-1]]] = False
    tokens = torch.tensor([[*SENTENCE, EOS, PAD, PAD]] * ROWS)
    rows = add_noise(tokens, word_numbers(tokens, starts, ends), noise).tolist()
    assert all(set(row[row.index(EOS) + 1 :]) == {PAD} and PAD not in row[: row.index(EOS)] for row in rows)
    return [row[: row.index(EOS)] for row in rows]


def whole_words(row):
    """The numbers of the words of `row`, which must be whole."""
    numbers = [number for piece in row for number, word in enumerate(WORDS) if word[0] == piece]
    assert [piece for number in numbers for piece in WORDS[number]] == row
    return numbers


def test_no_noise_changes_nothing():
    assert noisy(Noise()) == [SENTENCE] * ROWS


@pytest.mark.parametrize("marks", ["starts", "ends"])
def test_shuffling_moves_whole_words_a_short_way(marks):
    orders = [whole_words(row) for row in noisy(Noise(shuffle=3), marks)]
    assert all(sorted(order) == list(range(6)) for order in orders)
    assert max(abs(place - number) for order in orders for place, number in enumerate(order)) == 2


@pytest.mark.parametrize("marks", ["starts", "ends"])
def test_dropping_takes_whole_words_and_leaves_one(marks):
    kept = [whole_words(row) for row in noisy(Noise(drop=0.25), marks)]
    assert all(order == sorted(order) for order in kept)
    assert sum(map(len, kept)) / (6 * ROWS) == pytest.approx(0.75, abs=0.03)
    assert {len(whole_words(row)) for row in noisy(Noise(drop=1), marks)} == {1}


@pytest.mark.parametrize("marks", ["starts", "ends"])
def test_blanking_covers_whole_words(marks):
    rows = noisy(Noise(blank=0.25), marks)
    assert all(new in (old, BLANK) for row in rows for old, new in zip(SENTENCE, row, strict=True))
    kept = [whole_words([piece for piece in row if piece != BLANK]) for row in rows]
    assert sum(map(len, kept)) / (6 * ROWS) == pytest.approx(0.75, abs=0.03)


def test_a_table_holds_each_choice_as_often_as_its_weight():
    torch.manual_seed(0)
    weights = torch.rand(20, 7) * (torch.rand(20, 7) < 0.6) + torch.eye(20, 7).roll(3, 1) + torch.eye(7)[3] * 0.01
    counts = torch.stack([torch.bincount(row, minlength=7) for row in substitution.quantise(weights)])
    assert ((counts - weights / weights.sum(1, keepdim=True) * substitution.CHOICES).abs() <= 1).all()
    assert not counts[weights == 0].any()


def test_each_row_is_rewritten_by_the_table_of_its_direction():
    tables = {pair: substitution.identity_table(8) for pair in ((0, 1), (0, 2), (1, 0))}
    tables[0, 1][4], tables[0, 2][4], tables[1, 0][4] = 6, 7, PAD
    tokens = torch.tensor([[4, 5, EOS, PAD]] * 3)
    result = substitution.substitute(tokens, torch.tensor([0, 1, 0]), torch.tensor([1, 0, 2]), tables)
    assert result.tolist() == [[6, 5, EOS, PAD], [5, EOS, PAD, PAD], [7, 5, EOS, PAD]]
    assert tokens.tolist() == [[4, 5, EOS, PAD]] * 3


def test_a_typical_word_is_replaced_by_the_one_in_its_contexts():
    food, was, we, it, good, bad, love, hate = range(4, 12)
    own = torch.tensor([food, was, good, EOS, we, love, it, EOS] * 200)
    other = torch.tensor([food, was, bad, EOS, we, hate, it, EOS] * 200)
    table = substitution.style_table(own, other, 12)

    for word, twin in ((good, bad), (love, hate)):
        counts = Counter(table[word].tolist())
        assert counts[twin] > 0.75 * substitution.CHOICES
        assert counts[PAD] / substitution.CHOICES == pytest.approx(substitution.DELETION, abs=0.02)
    for word in (BLANK, PAD, EOS, UNK, food, was, we, it, bad, hate):
        assert (table[word] == word).all()


def test_domains_that_do_not_differ_have_nothing_to_replace():
    text = torch.tensor([4, 5, EOS] * 10)
    assert torch.equal(substitution.style_table(text, text, 6), substitution.identity_table(6))
