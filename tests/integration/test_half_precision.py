"""Every architecture and estimator in every kind of half precision."""

import math

import probes
import pytest
from forked import run_each
from training import ARCHITECTURES, DEVICES, ESTIMATORS, read

# Summed losses and a scale far too high, so that the first updates overflow.
FLAGS = "--normalize-terms sentence --fp16-init-scale 65536 --max-update 3 --lr 0.001 --valid-sentences 2"
MODES = {
    "cpu": {"fp16": "--fp16 --fp16-no-flatten-grads", "memory-efficient": "--memory-efficient-fp16"},
    "cuda": {"fp16": "--fp16", "memory-efficient": "--memory-efficient-fp16"},
}
MODES["cpu"]["autocast"], MODES["cuda"]["autocast"] = "--bfloat16", "--amp --amp-init-scale 65536"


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
    for mode, precision in {"fp16": MODES[device]["fp16"], "bf16": "--bfloat16"}.items():
        fused = f"{precision} --optimizer dlsm_adam"
        commands["fused", mode] = world.command(folder / "fused" / mode, FLAGS, fused, arch=arch)
    results = run_each(commands, before=probes.watch_training, gpu=device == "cuda")
    return lambda *name: (results[name].ok(), read(folder.joinpath(*name, "rank0.pt")), device)


@pytest.mark.parametrize("mode", MODES["cpu"])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_training_in_half_precision(runs, estimator, mode):
    result, seen, device = runs(estimator, mode)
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


@pytest.mark.parametrize("mode", ["fp16", "bf16"])
def test_the_fused_optimizer_takes_half_precision(runs, mode):
    _, seen, _ = runs("fused", mode)
    assert (seen["skipped"] > 0) == (mode == "fp16") and len(seen["logs"]) == 3
    assert all(weight.isfinite().all() for weight in seen["model"].values())
