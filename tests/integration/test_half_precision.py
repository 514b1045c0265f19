"""Every architecture and estimator in every kind of half precision."""

import math

import probes
import pytest
from forked import run_each
from training import ARCHITECTURES, DEVICES, ESTIMATORS, read

# Summed losses and a scale far too high, so that the first updates overflow.
FLAGS = "--normalize-terms sentence --fp16-init-scale 65536 --max-update 3 --lr 0.001 --valid-sentences 2"
MODES = {
    "cpu": {"fp16": "--fp16 --fp16-no-flatten-grads", "memory-efficient": "--memory-efficient-fp16", "amp": ""},
    "cuda": {"fp16": "--fp16", "memory-efficient": "--memory-efficient-fp16", "amp": "--amp --amp-init-scale 65536"},
}


@pytest.fixture(scope="module", params=ARCHITECTURES)
def arch(request):
    return request.param


@pytest.fixture(scope="module", params=DEVICES)
def runs(request, arch, world, tmp_path_factory):
    device, folder = request.param, tmp_path_factory.mktemp("half")
    commands = {
        (estimator, mode): world.command(folder / estimator / mode, FLAGS, flags, precision, arch=arch)
        for estimator, flags in ESTIMATORS.items()
        for mode, precision in MODES[device].items()
    }
    fused = f"{MODES[device]['fp16']} --optimizer dlsm_adam"
    commands["fused", "fp16"] = world.command(folder / "fused" / "fp16", FLAGS, fused, arch=arch)
    cast = {name: commands.pop(name) for name in list(commands) if name[1] == "amp" and device == "cpu"}
    results = run_each(commands, before=probes.watch_training, gpu=device == "cuda")
    results |= run_each(cast, before=probes.watch_autocast)
    return lambda *name: (results[name].ok(), read(folder.joinpath(*name, "rank0.pt")), device)


@pytest.mark.parametrize("mode", MODES["cpu"])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_training_in_half_precision(runs, estimator, mode):
    result, seen, device = runs(estimator, mode)
    assert len(seen["logs"]) == 3
    for name in ("loss", "kl", "gnorm"):
        assert 0 < abs(result.records("train_inner")[-1][name]) < math.inf
    assert all(weight.isfinite().all() for weight in seen["model"].values())
    assert mode != "amp" or seen["idle"] == []  # autocast may reuse a cast that was made without gradient.
    assert seen["log_probs"] == ["torch.float32"]
    assert seen["priors"] == [f"{device} torch.float{32 if mode == 'amp' else 16}"]
    assert math.isfinite(result.records("valid")[-1]["elbo"])
    if mode != "amp":
        assert seen["skipped"] > 0 and "gradient overflow detected" in result.out
    elif device == "cuda":
        assert "AMP: overflow detected" in result.out


def test_the_fused_optimizer_takes_fp16(runs):
    _, seen, _ = runs("fused", "fp16")
    assert seen["skipped"] > 0 and len(seen["logs"]) == 3
    assert all(weight.isfinite().all() for weight in seen["model"].values())
