"""What every architecture promises."""

import pytest
import tiny_networks as tiny
import torch

from fairseq_dlsm.models import wide
from fairseq_dlsm.models.latent.sentences import BLANK, EOS, IMPOSSIBLE, PAD, UNK, Sentences

DICTIONARY = tiny.vocabulary(8)
SOURCE = tiny.mixed_batch()
TARGET = tiny.sentences([[4, 9, 9, 6, 5, EOS], [7, 10, EOS], [EOS], [5, UNK, 11, 5, EOS], [8, EOS]], [1, 0, 0, 1, 0])

each_network = pytest.mark.parametrize("name", tiny.NETWORKS)


@each_network
def test_distributions_sum_to_one_over_the_words_that_may_be_written(name):
    network = tiny.network(name, DICTIONARY)
    blanked = Sentences.of(SOURCE.tokens.masked_fill(SOURCE.tokens == 5, BLANK), SOURCE.domain)
    whole, short = (network.predict(network.encode(blanked), TARGET, shortlist) for shortlist in (False, True))
    for log_probs in (whole.log_probs, short.log_probs):
        torch.testing.assert_close(log_probs.exp().sum(1), torch.ones(len(TARGET.where)))
    assert (whole.log_probs[:, DICTIONARY.banned()] < IMPOSSIBLE / 2).all()
    assert (whole.log_probs[:, ~DICTIONARY.banned()] > -30).all()


@each_network
def test_stepwise_and_teacher_forced_agree_in_value_and_gradient(name):
    network = tiny.network(name, DICTIONARY)
    forced = network.predict(network.encode(SOURCE), TARGET).log_probs
    stepped = tiny.step_through(network.start(network.encode(SOURCE), TARGET.domain), TARGET)
    picked = network.log_likelihood(network.encode(SOURCE), TARGET)
    torch.testing.assert_close(stepped, forced)
    torch.testing.assert_close(picked, TARGET.pick(forced))

    weights = torch.randn(len(picked))
    expected = tiny.gradient(TARGET.pick(forced) @ weights, network)
    for scores in (TARGET.pick(stepped), picked):
        torch.testing.assert_close(tiny.gradient(scores @ weights, network), expected, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_the_shortlist_steps_as_it_predicts_and_offers_only_words():
    network = tiny.network("light", DICTIONARY)
    memory = network.encode(SOURCE)
    stepped = tiny.step_through(network.start(memory, TARGET.domain, shortlist=True), TARGET)
    torch.testing.assert_close(stepped[:, EOS:], network.predict(memory, TARGET, shortlist=True).log_probs[:, EOS:])
    assert (stepped[:, : PAD + 1] == IMPOSSIBLE).all()


@each_network
@pytest.mark.parametrize("rows", [[4, 3, 2, 1, 0], [3, 1, 1], [0, 3, 0]])
@torch.no_grad()
def test_a_stepper_goes_on_with_any_rows(name, rows):
    network, rows = tiny.network(name, DICTIONARY), torch.tensor(rows)
    whole, part = (network.start(network.encode(SOURCE), TARGET.domain) for _ in range(2))
    for word in (None, torch.tensor([4, 7, 8, 5, 11])):
        whole.step(word), part.step(word)
    part.select(rows)
    word = torch.tensor([9, 10, 4, UNK, 4])
    torch.testing.assert_close(part.step(word[rows]).log_probs, whole.step(word).log_probs[rows])


@each_network
@torch.no_grad()
def test_the_target_domain_matters(name):
    network = tiny.network(name, DICTIONARY)
    flipped = Sentences(TARGET.tokens, 1 - TARGET.domain, TARGET.where)
    scores = [tiny.word_scores(network, SOURCE, target).sum(1) for target in (TARGET, flipped)]
    assert ((scores[0] - scores[1]).abs() > 1e-4).all()


@pytest.mark.parametrize("name", tiny.ARCHITECTURES)
def test_untied_directions_share_nothing(name):
    network = tiny.network(f"untied {name}", DICTIONARY)
    into_first = Sentences(TARGET.tokens, torch.zeros_like(TARGET.domain), TARGET.where)
    network.log_likelihood(network.encode(SOURCE), into_first).sum().backward()
    assert [{p.grad is None for p in part.parameters()} for part in network.networks] == [{False}, {True}]


@pytest.mark.parametrize("precision", [torch.float32, torch.float16])
def test_fused_likelihood_is_the_log_softmax(monkeypatch, precision):
    monkeypatch.setattr(wide, "BLOCK", 4)
    torch.manual_seed(0)
    features, weight = (torch.randn(rows, 5, dtype=precision, requires_grad=True) for rows in (6, 14))
    banned, words, scale = torch.tensor([0, 1]), torch.tensor([2, 13, 5, 5, 8, 12]), torch.randn(6)
    fused = wide.word_log_probs(features, weight, banned, words)
    plain = (features @ weight.t()).float().index_fill(1, banned, IMPOSSIBLE).log_softmax(1)[range(6), words]
    results = [[scores, *torch.autograd.grad(scores @ scale, (features, weight))] for scores in (fused, plain)]
    tolerance = 1e-5 if precision == torch.float32 else 1e-2
    torch.testing.assert_close(*results, atol=tolerance, rtol=tolerance)
