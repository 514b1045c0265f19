"""Each choice of `Objective` does what it says, against the same quantity written plainly."""

import pytest
import tiny_networks as tiny
import torch

from fairseq_dlsm.models.latent import rollout as draw
from fairseq_dlsm.models.latent.divergence import sampled_kl
from fairseq_dlsm.models.latent.objective import Objective, reinforce, training_loss
from fairseq_dlsm.models.latent.sentences import BLANK, EOS, Sentences

DICTIONARY = tiny.vocabulary(8)
X = tiny.mixed_batch()


def latents(network, objective, choose):
    return draw.rollout(network.start(network.encode(X), 1 - X.domain), 1 - X.domain, objective.limits(X), choose)


def reconstruction(network, source):
    return -(X.unpack(network.log_likelihood(network.encode(source), X)).sum(1) / X.lengths).sum()


def test_the_sampled_kl_without_entropy_is_the_priors_surprise():
    network, priors = tiny.network("lstm", DICTIONARY), tiny.priors(DICTIONARY)
    latent = latents(network, Objective(length_margin=1), draw.sample)
    y = latent.sentences
    surprise = -y.unpack(y.pick(tiny.step_through(priors.start(y.domain), y))).sum(1)

    torch.testing.assert_close(sampled_kl(latent, priors, entropy=False), surprise)
    torch.testing.assert_close(sampled_kl(latent, priors), surprise + y.unpack(latent.log_q).sum(1))


def test_reinforce_weighs_a_sample_by_its_cost_above_the_mean_of_the_others():
    log_q = torch.tensor([-1.0, -2.0, -3.0], requires_grad=True)
    reinforce(torch.tensor([101.0, 102.0, 106.0]), log_q).backward()
    assert log_q.grad.tolist() == [-3, -1.5, 4.5]


@pytest.mark.parametrize("temperature", [0.5, 1, 2])
def test_the_relaxed_sample_has_its_temperature(monkeypatch, temperature):
    noise, log_probs = torch.tensor([[1.5, 0.0, -0.5]]), torch.tensor([[0.2, 0.5, 0.3]]).log()
    monkeypatch.setattr(draw, "gumbel_noise", lambda like: noise.clone())
    column, soft = draw.gumbel(temperature)(log_probs)

    assert column.tolist() == [0]
    torch.testing.assert_close(soft, ((log_probs + noise) / temperature).softmax(1))


def test_gumbel_passes_the_gradient_of_reconstruction_through_the_latent(same_noise_for_all_rows):
    network, objective = tiny.network("lstm", DICTIONARY), Objective(reconstruction_gradient="gumbel", length_margin=1)
    ours = tiny.gradient(training_loss(network, None, X, 1 - X.domain, objective).loss, network)
    y = latents(network, objective, draw.gumbel(1.0)).sentences
    stopped = tiny.gradient(reconstruction(network, Sentences.of(y.tokens, y.domain)), network)

    torch.testing.assert_close(ours, tiny.gradient(reconstruction(network, y), network))
    assert (ours - stopped).norm() > 0.01


@pytest.mark.parametrize(("latent", "with_priors"), [("greedy", True), ("sample", True), ("sample", False)])
def test_a_sentence_is_reconstructed_from_the_latent_asked_for(same_noise_for_all_rows, latent, with_priors):
    network, objective = tiny.network("lstm", DICTIONARY), Objective(latent=latent, length_margin=1)
    priors = tiny.priors(DICTIONARY) if with_priors else None
    torch.manual_seed(0)
    terms = training_loss(network, priors, X, 1 - X.domain, objective)
    torch.manual_seed(0)
    choose = draw.greedy if latent == "greedy" else draw.gumbel(1.0) if with_priors else draw.sample

    expected = reconstruction(network, latents(network, objective, choose).sentences)
    torch.testing.assert_close(terms.reconstruction, expected)


def test_self_reconstruction_reads_the_noisy_copy():
    network, noisy = tiny.network("lstm", DICTIONARY), tiny.sentences([[BLANK, 5, EOS]] * 5, X.domain.tolist())
    terms = training_loss(network, None, X, 1 - X.domain, Objective(length_margin=1), alpha=0.25, noisy=noisy)

    torch.testing.assert_close(terms.self_reconstruction, reconstruction(network, noisy))
    torch.testing.assert_close(terms.loss, terms.reconstruction + 0.25 * terms.self_reconstruction)
