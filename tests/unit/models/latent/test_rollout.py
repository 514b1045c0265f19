"""Drawing latents."""

import pytest
import tiny_networks as tiny
import torch

from fairseq_dlsm.models.latent import rollout as draw
from fairseq_dlsm.models.latent.objective import Objective, training_loss
from fairseq_dlsm.models.latent.sentences import EOS, IMPOSSIBLE

DICTIONARY = tiny.vocabulary(8)


@pytest.mark.parametrize("choose", [draw.sample, draw.gumbel(1.0), draw.gumbel(0.3)])
def test_samples_follow_the_distribution(choose):
    torch.manual_seed(0)
    probs = torch.tensor([0, 0.5, 0, 0.2, 0.3, 0])
    columns = choose(probs.log().clamp(min=IMPOSSIBLE).expand(20000, -1))[0]
    shares = torch.bincount(columns, minlength=6) / 20000
    torch.testing.assert_close(shares, probs, atol=0.012, rtol=0)
    assert not shares[probs == 0].any()


@pytest.mark.parametrize("choose", [draw.greedy, draw.sample, draw.gumbel(1.0)])
def test_an_overflowed_row_still_gets_a_word(choose):
    """Otherwise fairseq would crash before it could skip the update."""
    assert 0 <= choose(torch.full((1, 5), torch.nan))[0] < 5


@pytest.mark.parametrize("name", tiny.NETWORKS)
def test_latents_keep_their_limits_and_carry_their_probability(name):
    network, x, limits = tiny.network(name, DICTIONARY), tiny.mixed_batch(), torch.tensor([9, 3, 1, 12, 6])
    y, log_q = draw.rollout(network.start(network.encode(x), 1 - x.domain), 1 - x.domain, limits, draw.sample)

    assert (y.lengths <= limits).all()
    assert (y.tokens == EOS).nonzero().tolist() == [[row, length - 1] for row, length in enumerate(y.lengths.tolist())]
    forced = torch.arange(y.tokens.size(1)) == limits[:, None] - 1
    torch.testing.assert_close(y.unpack(log_q), tiny.word_scores(network, x, y).masked_fill(forced, 0))


@pytest.mark.parametrize("name", tiny.NETWORKS)
@pytest.mark.parametrize("estimators", [("stop", "gumbel"), ("gumbel", "exact"), ("stop", "exact")])
def test_the_gpu_way_of_dropping_rows_changes_nothing(monkeypatch, same_noise_for_all_rows, name, estimators):
    network, priors, x = tiny.network(name, DICTIONARY), tiny.priors(DICTIONARY), tiny.mixed_batch()
    objective = Objective(reconstruction_gradient=estimators[0], kl_estimator=estimators[1], length_margin=1)
    results = []
    for period in (1, draw.STEPS_BETWEEN_SYNCS):
        monkeypatch.setattr(draw, "sync_period", lambda device, period=period: period)
        terms = training_loss(network, priors, x, 1 - x.domain, objective, alpha=0.5)
        results.append([*terms, tiny.gradient(terms.loss, network)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
