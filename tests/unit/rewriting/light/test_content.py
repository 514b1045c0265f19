"""The costs of straying from the source, in the search and in reranking."""

import pytest
import torch

from fairseq_dlsm.models.latent.interfaces import Distribution
from fairseq_dlsm.models.latent.sentences import EOS, UNK
from fairseq_dlsm.rewriting.light.content import Faithful, compare, said_again


class Indifferent:
    def step(self, word, soft=None):
        return Distribution(torch.zeros(1, 9))


def charged(source, output):
    stepper, total, last = Faithful(Indifferent(), torch.tensor([source]), cost=2.0), 0.0, None
    for word in output:
        total -= float(stepper.step(last).log_probs[0, word])
        last = torch.tensor([word])
    return total


def test_the_search_charges_the_edits_that_the_reranker_counts():
    torch.manual_seed(0)
    for _ in range(100):
        source, output = ([*torch.randint(UNK, 9, (int(torch.randint(1, 8, ())),)).tolist(), EOS] for _ in range(2))
        extra = charged(source, output) - charged(source, source)
        assert extra == pytest.approx(2.0 * compare(source, output)[0], abs=1e-4)


@pytest.mark.parametrize(
    ("output", "expected"),
    [([4, 5, UNK, 6], (0, 0, 0)), ([4, 7, UNK, 6], (1, 0, 0)), ([4, 5, 7, 6], (1, 1, 0))],
)
def test_a_replaced_word_is_one_edit_and_a_rare_one_is_lost(output, expected):
    assert compare([4, 5, UNK, 6], output) == expected


def test_only_new_repetitions_count():
    assert compare([4, 4, 5], [4, 4, 6])[2] == 0
    assert compare([4, 5, 6], [4, 7, 7, 7])[2] > compare([4, 5, 6], [4, 7, 7])[2] >= 1


def test_a_word_is_said_again_once_the_source_no_longer_accounts_for_it():
    source, output = torch.tensor([[4, 4, 5, 6], [7, 5, 6, 8]]), torch.tensor([[4, 7, 4, 7, 4], [4, 7, 4, 7, 5]])
    assert said_again(source, output).int().tolist() == [[0, 0, 0, 1, 1], [0, 0, 1, 1, 0]]
