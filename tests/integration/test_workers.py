"""Two real processes, joined over loopback: on CPUs by gloo, and with `-m gpu` on CUDA."""

import functools
import itertools
import signal
from pathlib import Path

import probes
import pytest
import torch
from forked import Job, run, run_each, words
from toy_styles import write_lines
from training import (
    ARCHITECTURES,
    DEVICES,
    ESTIMATORS,
    World,
    assert_pairwise,
    assert_same_weights,
    on_device,
    read,
    worker_flags,
)

VARIANTS = {name: f"{flags} --disable-validation" for name, flags in ESTIMATORS.items()}
VARIANTS["untied"] = "--untie-directions --substitute --word-dropout 0.1"
SCHEDULE = "--batch-size 4 --start-updates 1 --anneal-updates 2 --max-update 4 --validate-interval 9 --save-interval 9"
SCHEDULE += " --valid-sentences 6"
# Plain SGD turns equal gradients into equal weights; Adam would magnify their rounding errors.
FLAGS = f"{SCHEDULE} --optimizer sgd --momentum 0.5 --lr 0.1"
HALF = f"{SCHEDULE} --memory-efficient-fp16 --lr 0.001 --normalize-terms sentence --fp16-init-scale 65536"
# c10d has most of the cases, since it is the backend under which workers can drift apart in silence.
CASES = [
    ("cpu", "light", "stop-gumbel", "legacy_ddp"),
    ("cuda", "light", "gumbel", "c10d"),
    ("cpu", "light", "reinforce", "c10d"),
    ("cuda", "light", "exact", "legacy_ddp"),
    ("cpu", "light", "untied", "c10d"),
    ("cuda", "lstm", "stop-gumbel", "c10d"),
    ("cpu", "lstm", "gumbel", "legacy_ddp"),
    ("cpu", "lstm", "reinforce", "c10d"),
    ("cpu", "lstm", "exact", "c10d"),
    ("cuda", "lstm", "untied", "legacy_ddp"),
    ("cpu", "transformer", "stop-gumbel", "c10d"),
    ("cpu", "transformer", "gumbel", "c10d"),
    ("cuda", "transformer", "reinforce", "legacy_ddp"),
    ("cpu", "transformer", "exact", "c10d"),
    ("cpu", "transformer", "untied", "c10d"),
]
RESUMED = [("cuda", "light"), ("cpu", "lstm")]
OVERFLOWING = {"cpu": ("transformer", "c10d"), "cuda": ("lstm", "legacy_ddp")}


@pytest.fixture(scope="module")
def lopsided(world, tmp_path_factory):
    """Three batches an epoch, each of one domain. So the second of two workers gets a dummy batch every other time."""
    folder = tmp_path_factory.mktemp("lopsided")
    for split in ("train", "valid"):
        write_lines(folder / f"{split}.formal", [f"the {food} was excellent ." for food in ("soup", "tea") * 4])
        write_lines(folder / f"{split}.casual", [f"we grabbed some {food} and rice ." for food in ("pie", "cake") * 2])
    write_lines(folder / "valid.formal-casual.ref0", [f"the {food} was awesome ." for food in ("soup", "tea") * 4])
    run("dlsm prepare", folder, "--out", folder / "data", "--dictionary", world.data / "dict.txt").ok()
    return World(folder / "data", world.priors)


@pytest.fixture(scope="module")
def runs(lopsided, tmp_path_factory):
    """From a device and a run's name to its folder, the result of its first worker, and a tolerance for weights."""

    @functools.cache
    def train_on(device):
        folder, options = tmp_path_factory.mktemp(device), {"before": probes.watch_training, "gpu": device == "cuda"}
        alone, paired = {}, {}

        def command(arch, name, *flags):
            return lopsided.command(folder / arch / name, *flags, arch=arch)

        for _, arch, variant, backend in (case for case in CASES if case[0] == device):
            flags = f"{FLAGS} {VARIANTS[variant]}"
            alone[arch, f"{variant} alone"] = command(arch, f"{variant} alone", flags, "--update-freq 2")
            paired[arch, variant] = command(arch, variant, flags, "--ddp-backend", backend)
            if (device, arch) in RESUMED and variant == "gumbel":
                paired[arch, "stopped"] = command(arch, "resumed", flags, "--max-update 1 --ddp-backend", backend)
                paired[arch, "resumed"] = command(arch, "resumed", flags, "--ddp-backend", backend)
        arch, backend = OVERFLOWING[device]
        paired[arch, "half"] = command(arch, "half", HALF, "--ddp-backend", backend)
        jobs = [Job(*(words(line, flags) for line in paired.values()), **options) for flags in worker_flags(device)]
        results = dict(zip(paired, jobs[0].wait(), strict=True))
        jobs[1].wait()
        return folder, results | run_each(alone, **options)

    def find(device, *name):
        folder, results = train_on(device)
        return folder.joinpath(*name), results[name].ok(), 1e-5 if device == "cpu" else 1e-3

    return find


def ranks(folder: Path) -> list[dict]:
    return [read(folder / f"rank{rank}.pt") for rank in (0, 1)]


def test_the_cases_hold_every_pair_of_choices():
    assert_pairwise(CASES)
    assert {case[1:3] for case in CASES} == set(itertools.product(ARCHITECTURES, VARIANTS))


@pytest.mark.parametrize("device, arch, variant, backend", [on_device(*case) for case in CASES])
def test_workers_stay_equal_and_learn_what_one_process_does(runs, device, arch, variant, backend):
    folder, result, tolerance = runs(device, arch, variant)
    first, second = ranks(folder)
    assert all(len(domains) == 1 for domains in first["domains"])
    assert second["domains"][1::2] == [[], []]
    assert [log["alpha"] for log in first["logs"]] == [1, 1, 0.5, 0]
    assert_same_weights(first, second)

    alone_folder, alone, _ = runs(device, arch, f"{variant} alone")
    norms = [[record["gnorm"] for record in run.records("train_inner")] for run in (result, alone)]
    assert norms[0] == pytest.approx(norms[1], rel=0.01) and min(norms[0]) > 0
    assert_same_weights(first, read(alone_folder), tolerance)


@pytest.mark.parametrize("device, arch", [on_device(*case[:2]) for case in CASES if case[2] == "untied"])
def test_workers_validate_as_one_process_does(runs, device, arch):
    """Only one domain has references, and one worker ends on a dummy batch."""
    result, alone = runs(device, arch, "untied")[1], runs(device, arch, "untied alone")[1]
    for name in ("loss", "elbo", "bleu", "self_bleu"):
        assert result.records("valid")[-1][name] == pytest.approx(alone.records("valid")[-1][name], abs=0.02)


@pytest.mark.parametrize("device", DEVICES)
def test_workers_skip_an_overflow_together(runs, device):
    first, second = ranks(runs(device, OVERFLOWING[device][0], "half")[0])
    assert first["skipped"] == second["skipped"] > 0 and len(first["logs"]) == 4
    assert_same_weights(first, second)


@pytest.mark.parametrize("device, arch", [on_device(*case) for case in RESUMED])
def test_workers_resume(runs, device, arch):
    folder, _, tolerance = runs(device, arch, "resumed")
    for state in ranks(folder):
        assert len(state["logs"]) == 3
        assert_same_weights(state, read(runs(device, arch, "gumbel alone")[0]), tolerance)


@pytest.mark.parametrize("device", DEVICES)
def test_a_restart_after_a_killed_worker_goes_on_from_the_last_checkpoint(lopsided, tmp_path, device):
    flags, gpu = f"{FLAGS} --max-update 6 --save-interval-updates 3", device == "cuda"

    def pair(*hooks):
        commands = [lopsided.command(tmp_path / "pair", flags, worker) for worker in worker_flags(device)]
        return [Job(command, before=hook, gpu=gpu) for command, hook in zip(commands, hooks, strict=True)]

    survivor, victim = pair(None, probes.die_at(4))
    assert victim.wait()[0].status == -signal.SIGKILL
    if gpu:  # NCCL waits long for a dead peer.
        survivor.process.kill()
    assert survivor.wait()[0].status != 0
    restarted = [job.wait()[0].ok() for job in pair(None, None)]
    assert [record["num_updates"] for record in restarted[0].records("train_inner")] == [4, 5, 6]
    lopsided.train(tmp_path / "alone", flags, "--update-freq 2", gpu=gpu).ok()
    assert_same_weights(read(tmp_path / "pair"), read(tmp_path / "alone"), 1e-3 if gpu else 1e-5)


def test_workers_that_fairseq_spawns_find_the_plugin(lopsided, tmp_path):
    """They are new interpreters that get the settings by pickle, as on a machine with two GPUs."""
    flags = f"{FLAGS} --cpu --distributed-backend gloo --distributed-world-size 2"
    lopsided.train(tmp_path / "pair", flags, before=probes.pretend_two_gpus).ok()
    lopsided.train(tmp_path / "alone", FLAGS, "--update-freq 2").ok()
    assert_same_weights(read(tmp_path / "pair"), read(tmp_path / "alone"), 1e-5)


def test_a_mistake_found_by_a_spawned_worker_is_one_line(lopsided, tmp_path):
    flags = "--cpu --distributed-backend gloo --distributed-world-size 2 --priors nowhere/{domain}.pt"
    result = lopsided.train(tmp_path, flags, before=functools.partial(probes.pretend_two_gpus, "fork"))
    assert "nowhere/formal.pt does not exist" in result.refusal()


@pytest.mark.gpu
def test_all_gpus_with_fairseqs_defaults(world, tmp_path):
    """c10d, spawned workers, a data loader each, and --fp16. fairseq stops if their gradient norms ever differ."""
    flags = f"--fp16 --num-workers 1 --max-update 20 --distributed-world-size {torch.cuda.device_count() or 1}"
    world.train(tmp_path, flags, gpu=True).ok()
    assert all(weight.isfinite().all() for weight in read(tmp_path)["model"].values())
