"""Two real processes, joined over loopback: on CPUs by gloo, and with `-m gpu` on CUDA."""

import functools
import signal
from pathlib import Path

import probes
import pytest
import torch
from forked import Job, run, run_each, words
from toy_styles import write_lines
from training import ARCHITECTURES, DEVICES, ESTIMATORS, World, assert_same_weights, read, worker_flags

BACKENDS = ("c10d", "legacy_ddp")
VARIANTS = {name: f"{flags} --disable-validation" for name, flags in ESTIMATORS.items()}
VARIANTS["untied"] = "--untie-directions --substitute --word-dropout 0.1"
SCHEDULE = "--batch-size 4 --start-updates 1 --anneal-updates 2 --max-update 4 --validate-interval 9 --save-interval 9"
SCHEDULE += " --valid-sentences 6"
# Plain SGD turns equal gradients into equal weights; Adam would magnify their rounding errors.
FLAGS = f"{SCHEDULE} --optimizer sgd --momentum 0.5 --lr 0.1"
HALF = f"{SCHEDULE} --memory-efficient-fp16 --lr 0.001 --normalize-terms sentence --fp16-init-scale 65536"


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


@pytest.fixture(scope="module", params=ARCHITECTURES)
def arch(request):
    return request.param


@pytest.fixture(scope="module", params=DEVICES)
def runs(request, arch, lopsided, tmp_path_factory):
    """A function from a run's name to its folder, the result of its first worker, and a tolerance for weights."""
    device, folder = request.param, tmp_path_factory.mktemp("workers")
    options = {"before": probes.watch_training, "gpu": device == "cuda"}

    def command(*name, flags):
        return lopsided.command(folder.joinpath(*name), "" if name[0] == "half" else FLAGS, flags, arch=arch)

    alone = {(v, "alone"): command(v, "alone", flags=f"{flags} --update-freq 2") for v, flags in VARIANTS.items()}
    paired = {(v, b): command(v, b, flags=f"{VARIANTS[v]} --ddp-backend {b}") for v in VARIANTS for b in BACKENDS}
    backend = f"--ddp-backend {BACKENDS[arch == 'lstm']}"  # For these runs the architectures take turns.
    paired["half",] = command("half", flags=f"{HALF} {backend}")
    paired["stopped",] = command("resumed", flags=f"{VARIANTS['gumbel']} {backend} --max-update 1")
    paired["resumed",] = command("resumed", flags=f"{VARIANTS['gumbel']} {backend}")
    jobs = [Job(*(words(line, flags) for line in paired.values()), **options) for flags in worker_flags(device)]
    results = dict(zip(paired, jobs[0].wait(), strict=True))
    jobs[1].wait()
    results |= run_each(alone, **options)
    return lambda *name: (folder.joinpath(*name), results[name].ok(), 1e-5 if device == "cpu" else 1e-3)


def ranks(folder: Path) -> list[dict]:
    return [read(folder / f"rank{rank}.pt") for rank in (0, 1)]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("variant", VARIANTS)
def test_workers_stay_equal_and_learn_what_one_process_does(runs, variant, backend):
    folder, result, tolerance = runs(variant, backend)
    first, second = ranks(folder)
    assert all(len(domains) == 1 for domains in first["domains"])
    assert second["domains"][1::2] == [[], []]
    assert [log["alpha"] for log in first["logs"]] == [1, 1, 0.5, 0]
    assert_same_weights(first, second)

    alone_folder, alone, _ = runs(variant, "alone")
    norms = [[record["gnorm"] for record in run.records("train_inner")] for run in (result, alone)]
    assert norms[0] == pytest.approx(norms[1], rel=0.01) and min(norms[0]) > 0
    assert_same_weights(first, read(alone_folder), tolerance)


@pytest.mark.parametrize("backend", BACKENDS)
def test_workers_validate_as_one_process_does(runs, backend):
    """Only one domain has references, and one worker ends on a dummy batch."""
    result, alone = runs("untied", backend)[1], runs("untied", "alone")[1]
    for name in ("loss", "elbo", "bleu", "self_bleu"):
        assert result.records("valid")[-1][name] == pytest.approx(alone.records("valid")[-1][name], abs=0.02)


def test_workers_skip_an_overflow_together(runs):
    first, second = ranks(runs("half")[0])
    assert first["skipped"] == second["skipped"] > 0 and len(first["logs"]) == 4
    assert_same_weights(first, second)


def test_workers_resume(runs):
    folder, _, tolerance = runs("resumed")
    for state in ranks(folder):
        assert len(state["logs"]) == 3
        assert_same_weights(state, read(runs("gumbel", "alone")[0]), tolerance)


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
