"""What goes wrong only on a machine that has a GPU."""

import functools
import os

import probes
import pytest
import toy_styles
from forked import run, run_each, words
from training import TASK, assert_same_weights, prior_command, read

pytestmark = pytest.mark.gpu
SGD = "--optimizer sgd --lr 0.1 --max-update 1 --start-updates 1 --dropout 0 --disable-validation"
TRAININGS = {
    "start": f"{SGD} --lr 0",
    "fp32": SGD,
    "amp": f"{SGD} --amp --amp-init-scale 64 --amp-scale-window 1",
    "bf16": f"{SGD} --bfloat16",
    "cpu": f"{SGD} --cpu",
    "cpu, clipped": f"{SGD} --cpu --clip-norm 0.1",
}
SEARCHES = ["", "--fp16", "--bfloat16", "--strength 0", "--no-repeat-ngram-size 3", "--score-reference", "--cpu"]


@pytest.fixture(scope="module")
def trained(world, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu")
    commands = {name: world.command(folder / name, flags) for name, flags in TRAININGS.items()}
    results = run_each(commands, before=probes.watch_training, gpu=True)
    return lambda name: results[name].ok() and read(folder / name / "rank0.pt")


def step(trained, name):
    import torch

    start, end = trained("start")["model"], trained(name)["model"]
    return torch.cat([(end[key] - start[key]).flatten() for key in start])


@pytest.mark.parametrize("name", ["amp", "bf16"])
def test_mixed_precision_takes_the_step_of_fp32(trained, name):
    assert 0 < (step(trained, name) - step(trained, "fp32")).norm() < 0.05 * step(trained, "fp32").norm()


def test_amp_starts_from_its_own_scale_and_window(trained):
    assert trained("amp")["scale"] == 2 * 64


def test_the_cpu_flag_trains_on_the_cpu(trained):
    assert trained("cpu")["priors"] == ["cpu torch.float32"] and trained("fp32")["priors"] == ["cuda torch.float32"]
    assert_same_weights(trained("cpu"), trained("fp32"), 1e-3)
    assert step(trained, "cpu, clipped").norm() == pytest.approx(0.1 * 0.1, rel=0.01)


def test_every_kind_of_search_runs(fit_folder, model_folder):
    command = words(
        "fairseq-generate", fit_folder.with_suffix(".work") / "data", TASK, "--path", model_folder / "model.pt"
    )
    results = run_each({f: words(command, "--target-domain casual --num-workers 0", f) for f in SEARCHES}, gpu=True)
    for flags, result in results.items():
        assert result.ok().best("D") == toy_styles.sentences("casual", 12, 30), flags


def test_fit_names_an_unusable_gpu_and_goes_on_without_it(tmp_path):
    toy_styles.write_corpus(tmp_path / "corpus", size=60)
    fit = functools.partial(run, "dlsm fit corpus --out model --updates 2 --prior-updates 2", cwd=tmp_path)
    assert (
        "the GPU cannot be used (CUDA error: all devices are busy); add --cpu" in fit(before=probes.busy_gpu).refusal()
    )
    fit("--cpu", before=probes.busy_gpu).ok()


def test_an_update_that_runs_out_of_memory_is_done_in_parts_to_the_same_end(world, trained, tmp_path):
    said = world.train(tmp_path, SGD, before=probes.room_for(3), gpu=True).ok()
    assert "is done in 4 parts" in said.out + said.err
    assert_same_weights(read(tmp_path), trained("fp32"), 1e-6)
    run(prior_command(world.data / "formal", tmp_path / "prior", updates=2), before=probes.room_for(9), gpu=True).ok()


def test_a_fit_without_room_for_one_sentence_ends_with_one_line_and_goes_on_with_the_cpu(tmp_path):
    toy_styles.write_corpus(tmp_path / "corpus", size=30)
    command = "dlsm fit corpus --out model --updates 2 --prior-updates 2"
    said = run(command, cwd=tmp_path, before=functools.partial(probes.fit_with_room_for, 0), gpu=True).refusal()
    assert "not enough memory to train on even one sentence" in said and "--cpu" in said
    assert run(command, "--cpu", cwd=tmp_path, before=probes.fork_trainers).ok().err.count("done already") == 3


def test_the_workers_of_a_fit_meet_on_their_own_node_inside_a_slurm_job(world, tmp_path, monkeypatch):
    from fairseq_dlsm.pipeline import running
    from fairseq_dlsm.pipeline.commands import Training

    (tmp_path / "scontrol").write_text("#!/bin/sh\necho localhost\n")
    (tmp_path / "scontrol").chmod(0o755)
    slurm = {"SLURM_JOB_NODELIST": "localhost", "SLURM_NNODES": "2", "SLURM_NTASKS": "2", "SLURM_NODEID": "1"}
    slurm["PATH"] = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    flags = "--cpu --distributed-backend gloo --distributed-world-size 2 --max-update 1 --disable-validation"
    training = Training("model", tmp_path / "out", world.command(tmp_path / "out", flags)[1:], 1)
    run("python pass", before=functools.partial(probes.run_training, training, slurm)).ok()
    assert running.is_done(training) and "training on 2 devices" in (tmp_path / "out" / running.LOG).read_text()
