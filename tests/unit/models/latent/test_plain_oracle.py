"""The tuned update has the loss and gradient of the plain one in benchmarks/."""

import runpy
from pathlib import Path

import pytest
import tiny_networks as tiny
import torch

from fairseq_dlsm.models import lstm, wide
from fairseq_dlsm.models.latent import rollout
from fairseq_dlsm.models.latent.objective import Objective, training_loss

PLAIN = runpy.run_path(str(Path(__file__).parents[4] / "benchmarks" / "plain_baseline.py"))


@pytest.mark.parametrize(("window", "alpha", "block"), [(1, 0.7, 1024), (2, 0.0, 1024), (5, 1.0, 4)])
def test_same_loss_and_gradient(monkeypatch, window, alpha, block):
    dictionary, x = tiny.vocabulary(8), tiny.mixed_batch()
    network, priors = tiny.network("lstm", dictionary), tiny.priors(dictionary)
    network.window = window
    monkeypatch.setattr(wide, "BLOCK", block)
    noises, draw = [], rollout.gumbel_noise
    monkeypatch.setattr(rollout, "gumbel_noise", lambda like: noises.append(draw(like)) or noises[-1].clone())
    objective = Objective(kl_weight=0.5)

    tuned = training_loss(network, priors, x, 1 - x.domain, objective, alpha).loss
    baseline = PLAIN["PlainBaseline"](network, priors, PLAIN["replayed"](noises))
    plain = baseline.loss(x.tokens, x.domain, 1 - x.domain, objective.limits(x), alpha, kl_weight=0.5)

    assert len({len(noise) for noise in noises}) > 2, "the latents should end at different steps"
    torch.testing.assert_close(tuned, plain)
    torch.testing.assert_close(tiny.gradient(tuned, network), tiny.gradient(plain, network), atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("available", [True, False])
def test_bf16_products_come_close_to_fp32_and_need_the_hardware(monkeypatch, same_noise_for_all_rows, available):
    monkeypatch.setattr(lstm, "has_bfloat16", lambda device: available)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # torch's own kernels emulate bf16 on any processor.
    dictionary, x, gradients = tiny.vocabulary(8), tiny.mixed_batch(), []
    model, priors = tiny.model("lstm", dictionary), tiny.priors(dictionary)
    for model.bf16_products in (False, True):
        loss = model(lambda network: training_loss(network, priors, x, 1 - x.domain, Objective(max_length=3), 1.0).loss)
        gradients.append(tiny.gradient(loss, model))

    error = (gradients[1] - gradients[0]).norm() / gradients[0].norm()
    assert 0 < error < 0.1 if available else error == 0
