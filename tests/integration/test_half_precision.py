"""Devices, architectures, estimators and kinds of half precision, covered pairwise."""

import functools
import itertools
import math

import probes
import pytest
from forked import run_each
from training import ARCHITECTURES, ESTIMATORS, assert_pairwise, on_device, read

# Summed losses and a scale far too high, so that the first updates overflow.
FLAGS = "--normalize-terms sentence --fp16-init-scale 65536 --max-update 3 --lr 0.001 --valid-sentences 2"
MODES = {
    "cpu": {"fp16": "--fp16 --fp16-no-flatten-grads", "memory-efficient": "--memory-efficient-fp16"},
    "cuda": {"fp16": "--fp16", "memory-efficient": "--memory-efficient-fp16"},
}
MODES["cpu"]["autocast"], MODES["cuda"]["autocast"] = "--bfloat16", "--amp --amp-init-scale 65536"
CASES = [
    ("cpu", "light", "stop-gumbel", "fp16"),
    ("cuda", "light", "gumbel", "memory-efficient"),
    ("cuda", "light", "reinforce", "autocast"),
    ("cpu", "light", "exact", "autocast"),
    ("cuda", "lstm", "stop-gumbel", "autocast"),
    ("cpu", "lstm", "gumbel", "autocast"),
    ("cpu", "lstm", "reinforce", "memory-efficient"),
    ("cuda", "lstm", "exact", "fp16"),
    ("cpu", "transformer", "stop-gumbel", "memory-efficient"),
    ("cpu", "transformer", "gumbel", "fp16"),
    ("cuda", "transformer", "reinforce", "fp16"),
    ("cuda", "transformer", "exact", "memory-efficient"),
    ("cpu", "transformer", "exact", "autocast"),
]
FUSED = [("cpu", "light", "fp16"), ("cuda", "lstm", "fp16"), ("cuda", "transformer", "bf16")]


@pytest.fixture(scope="module")
def runs(world, tmp_path_factory):
    """From a case to its result, and to what was seen inside its trainer."""
    flags = {case: f"{ESTIMATORS[case[2]]} {MODES[case[0]][case[3]]}" for case in CASES}
    flags |= {case: f"{MODES[case[0]].get(case[2], '--bfloat16')} --optimizer dlsm_adam" for case in FUSED}
    folder = tmp_path_factory.mktemp("half")

    @functools.cache
    def train_on(device):
        cases = (case for case in flags if case[0] == device)
        commands = {case: world.command(folder.joinpath(*case), FLAGS, flags[case], arch=case[1]) for case in cases}
        return run_each(commands, before=probes.watch_training, gpu=device == "cuda")

    return lambda *case: (train_on(case[0])[case].ok(), read(folder.joinpath(*case, "rank0.pt")))


def test_the_cases_hold_every_pair_of_choices():
    assert_pairwise(CASES)
    assert {case[1:3] for case in CASES} == set(itertools.product(ARCHITECTURES, ESTIMATORS))


@pytest.mark.parametrize("device, arch, estimator, mode", [on_device(*case) for case in CASES])
def test_training_in_half_precision(runs, device, arch, estimator, mode):
    result, seen = runs(device, arch, estimator, mode)
    assert len(seen["logs"]) == 3
    for name in ("loss", "kl", "gnorm"):
        assert 0 < abs(result.records("train_inner")[-1][name]) < math.inf
    assert all(weight.isfinite().all() for weight in seen["model"].values())
    assert mode != "autocast" or seen["idle"] == []  # autocast may reuse a cast that was made without gradient.
    assert seen["log_probs"] == ["torch.float32"]
    assert seen["priors"] == [f"{device} torch.float{32 if mode == 'autocast' else 16}"]
    assert math.isfinite(result.records("valid")[-1]["elbo"])
    if mode != "autocast":
        assert seen["skipped"] > 0 and "gradient overflow detected" in result.out
    elif device == "cuda":
        assert "AMP: overflow detected" in result.out


@pytest.mark.parametrize("device, arch, mode", [on_device(*case) for case in FUSED])
def test_the_fused_optimizer_takes_half_precision(runs, device, arch, mode):
    _, seen = runs(device, arch, mode)
    assert (seen["skipped"] > 0) == (mode == "fp16") and len(seen["logs"]) == 3
    assert all(weight.isfinite().all() for weight in seen["model"].values())
