"""Work that is done once gives what doing it each time gives."""

from unittest import mock

import pytest
import tiny_networks as tiny
import torch

from fairseq_dlsm.models.latent.interfaces import select_rows
from fairseq_dlsm.models.latent.sentences import EOS
from fairseq_dlsm.rewriting.light.recalling import Recall
from fairseq_dlsm.rewriting.light.reranking import Request, word_cost

WORDS = tiny.vocabulary(8)
SOURCE = tiny.sentences([[4, 9, 5, EOS], [4, 10, EOS]], [0, 0])
OWNERS = torch.tensor([0, 1, 0, 0, 1])
OUTPUTS = tiny.sentences([[4, 9, 5, EOS], [4, 9, 5, EOS], [4, 9, EOS], [4, 6, 5, EOS], [EOS]], 1)

pytestmark = pytest.mark.usefixtures("no_gradient")


def plain_scores(network):
    return OUTPUTS.unpack(network.log_likelihood(select_rows(network.encode(SOURCE), OWNERS), OUTPUTS)).sum(1)


def test_log_q_is_computed_only_for_new_outputs_until_it_is_forgotten():
    network, recall = tiny.network("light", WORDS).eval(), Recall()
    request = Request(SOURCE, network.encode(SOURCE), 1 - SOURCE.domain, SOURCE.tokens, SOURCE.lengths, 1)
    watched, some = mock.Mock(wraps=network), torch.tensor([3, 0])
    recall.log_q(watched, request, OUTPUTS.select(some)[0], OWNERS[some])
    for _ in range(2):
        torch.testing.assert_close(recall.log_q(watched, request, OUTPUTS, OWNERS), plain_scores(network))
    recall.forget()
    recall.log_q(watched, request, OUTPUTS, OWNERS)
    assert [len(call.args[1].tokens) for call in watched.log_likelihood.call_args_list] == [2, 3, 5]


def test_the_same_words_cost_otherwise_in_another_domain():
    prior, recall = tiny.priors(WORDS), Recall()
    for domains in ([0, 0], [1, 0]):
        source = tiny.sentences([[4, 9, 5, EOS], [4, 10, EOS]], domains)
        torch.testing.assert_close(recall.word_cost(prior, source), word_cost(prior, source))
