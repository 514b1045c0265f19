"""The reweighted estimator, the loss on edits and the supervised term, against plain computations."""

import pytest
import tiny_networks as tiny
import torch

from fairseq_dlsm.models.latent import editing, reweighting
from fairseq_dlsm.models.latent.objective import Objective, reweighted_loss, supervised_loss
from fairseq_dlsm.models.latent.sentences import EOS

DICTIONARY = tiny.vocabulary(2)
X = tiny.sentences([[4, 5, EOS]], 0)


@pytest.fixture
def parts():
    return tiny.network("transformer", DICTIONARY).eval(), reweighting.WholeSentences(tiny.priors(DICTIONARY))


def log_p(network, source, target):
    return tiny.word_scores(network, source, target).sum(1)


@pytest.mark.parametrize("kl_weight", [1.0, 0.3])
def test_the_weights_maximise_the_bound_over_all_latents(parts, kl_weight):
    network, prior = parts
    y = tiny.sentences(tiny.every_sentence(DICTIONARY, 3), 1)
    with torch.no_grad():
        weights, log_prior = reweighting.posterior(network, prior, X, y.tokens[None], torch.tensor([1]), kl_weight)
        likelihood = torch.cat([log_p(network, tiny.alone(y, row), X) for row in range(len(y.tokens))])
    logits = weights[0].log().requires_grad_()
    q = logits.softmax(0)
    bound = (q * (likelihood - kl_weight * (q.log() - prior.log_probs(y)))).sum()
    assert torch.autograd.grad(bound, logits)[0].abs().max() < 1e-4
    torch.testing.assert_close(log_prior[0], prior.log_probs(y))


def test_a_latent_that_is_drawn_twice_counts_once(parts):
    latents = torch.tensor([[[4, EOS], [5, EOS], [4, EOS]]])
    twice, once = (reweighting.posterior(*parts, X, latents[:, :n], torch.tensor([1]), 1.0)[0] for n in (3, 2))
    torch.testing.assert_close(twice[0], torch.cat([once[0], torch.zeros(1)]))


def test_the_loss_teaches_both_directions_from_the_drawn_latent(parts, monkeypatch):
    network, prior = parts
    y = tiny.sentences([[5, 5, 4, EOS]], 1)
    monkeypatch.setattr(reweighting, "propose", lambda *_: y.tokens[None].repeat(1, 2, 1))
    loss = reweighted_loss(network, prior, X, torch.tensor([1]), Objective(kl_weight=0.4), alpha=0.2).loss
    plain = -(log_p(network, y, X) / 3 + 0.4 * log_p(network, X, y) / 4 + 0.2 * log_p(network, X, X) / 3).sum()
    expected = tiny.gradient(plain, network)
    assert expected.norm() > 0.1
    torch.testing.assert_close(tiny.gradient(loss, network), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("per_token", [True, False])
def test_the_loss_on_edits_counts_kept_words_little_and_copies_not_at_all(parts, monkeypatch, per_token):
    network, x = parts[0], tiny.sentences([[4, 5, 4, EOS], [5, EOS]], 0)
    y = tiny.sentences([[4, 4, 4, 4, EOS], [5, EOS]], 1)
    monkeypatch.setattr(editing.draw, "rollout", lambda *_: editing.draw.Rollout(y, None))
    loss = editing.edit_loss(network, x, y.domain, Objective(per_token=per_token)).loss
    weights = torch.tensor([editing.COPY_WEIGHT, 1, 1, editing.COPY_WEIGHT]) / (4 if per_token else 1)
    expected = tiny.gradient(-tiny.word_scores(network, tiny.alone(y, 0), tiny.alone(x, 0))[0] @ weights, network)
    assert expected.norm() > 0.1
    torch.testing.assert_close(tiny.gradient(loss, network), expected, atol=1e-5, rtol=1e-4)
    assert editing.edit_loss(network, y, y.domain, Objective()).loss == 0


def test_the_supervised_term_is_the_likelihood_of_the_counterpart(parts):
    y = tiny.sentences([[5, EOS]], 1)
    loss = supervised_loss(parts[0], X, y, Objective(per_token=False))
    torch.testing.assert_close(loss, -log_p(parts[0], X, y).sum())
