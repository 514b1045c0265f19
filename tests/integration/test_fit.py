"""`dlsm fit`: what it says and leaves, and what it does when things go wrong."""

import functools
import json
import shlex
import shutil
import signal
import sys
from pathlib import Path

import filelock
import probes
import pytest
import toy_styles
from forked import run, run_each, words
from training import assert_same_weights, read

import fairseq_dlsm

TINY = "--train-flags=--embed-dim 16 --hidden-dim 16 --batch-size 16"


def snapshot(folder: Path) -> dict[Path, tuple[int, int]]:
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "lock")
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in files}


def test_it_prints_its_commands_and_progress(fit_folder):
    lines = (fit_folder.parent / "stderr").read_text(encoding="utf-8").splitlines()
    commands = [shlex.split(line[2:]) for line in lines if line.startswith("$ ")]
    assert {command[0] for command in commands} == {"fairseq-train"}
    tasks = [command[command.index("--task") + 1] for command in commands]
    assert set(tasks[:-1]) == {"language_modeling"} and tasks[-1] == "latent_style_transfer"
    assert any(" => " in line for line in lines) and any(line.startswith("model, update") for line in lines)
    assert shlex.split(lines[-1].removeprefix("ready: ")) == ["dlsm", "transfer", fit_folder.name, "--to", "casual"]
    assert not any("warning" in line.lower() for line in lines)


def test_the_model_folder_describes_itself(model_folder):
    description = json.loads((model_folder / "model.json").read_text())
    assert description["domains"] == ["casual", "formal"] and description["warnings"] == []
    records = [json.loads(line) for line in (model_folder / "training.jsonl").read_text().splitlines()]
    assert description["update"] in [record["update"] for record in records if record["split"] == "valid"]
    assert "last_optimizer_state" not in read(model_folder / "model.pt")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full, and trainers that die with their parent")
def test_no_mishap_loses_finished_work(tmp_path):
    toy_styles.write_corpus(tmp_path / "corpus", size=40)
    work = tmp_path / "model.work"

    def fit(*flags, out="model", before=probes.fork_trainers):
        return run(
            "dlsm fit corpus --updates 10 --prior-updates 5 --out", out, [TINY], *flags, cwd=tmp_path, before=before
        )

    def updates():
        return read(work / "checkpoints")["optimizer_history"][-1]["num_updates"]

    assert "make room" in fit(before=functools.partial(probes.limit_files, 1000)).refusal()
    assert "unrecognized arguments: --kl-wieght" in fit(["--train-flags=--kl-wieght 1"]).refusal()
    assert not (work / "priors").exists()
    assert "--latent must be one of" in fit(["--train-flags=--latent gredy"]).refusal()
    priors = snapshot(work / "priors")
    shutil.copytree(work, tmp_path / "unbroken.work")
    fit(out="unbroken").ok()

    assert fit(before=functools.partial(probes.kill_fit_at, 5)).status == -signal.SIGKILL
    assert "has not finished" in run("dlsm transfer model --to casual", cwd=tmp_path).refusal()
    assert "holds a run with --train-flags '--embed-dim 16" in fit("--train-flags=").refusal()
    assert updates() == 4  # The trainer died with its parent.

    fill_disk = functools.partial(probes.limit_files, 20_000)
    assert "make room" in fit(before=functools.partial(probes.fork_trainers, fill_disk)).refusal()
    assert updates() == 4 and not list(work.rglob("*.tmp"))
    (tmp_path / "model/model.pt.tmp").symlink_to("/dev/full")
    assert "No space left on device" in fit().refusal()
    assert updates() == 10 and not (tmp_path / "model/model.json").exists()

    assert "$ fairseq-train" not in fit().ok().err
    assert snapshot(work / "priors") == priors
    assert_same_weights(*(read(tmp_path / name / "model.pt") for name in ("model", "unbroken")))
    logs = [(tmp_path / name / "training.jsonl").read_text().splitlines() for name in ("model", "unbroken")]
    assert [json.loads(line)["loss"] for line in logs[0]] == [json.loads(line)["loss"] for line in logs[1]]


def test_it_never_overwrites_another_run(fit_folder, tmp_path):
    shutil.copytree(fit_folder.parent / "corpus", tmp_path / "corpus")
    shutil.copytree(fit_folder, tmp_path / "model")
    shutil.copytree(fit_folder.with_suffix(".work"), tmp_path / "model.work")
    toy_styles.write_corpus(tmp_path / "other", size=30)
    toy_styles.write_lines(tmp_path / "notes" / "diary.txt", ["mine"])
    request = json.loads((fit_folder.with_suffix(".work") / "request.json").read_text())
    flags = [f"--{name.replace('_', '-')}={request[name]}" for name in ("updates", "prior_updates", "train_flags")]
    expected = {
        "corpus --out model --seed 2": "holds a run with --seed 1",
        "corpus --out model --minutes 3": "holds a run without --minutes",
        "corpus --out model --subwords sentencepiece": "holds a run with the default tokenising",
        "other --out model": "holds a run on other text",
        "corpus --out notes": "holds other files",
        "corpus --out notes/diary.txt": "is a file",
        "corpus --out corpus": "holds other files",
    }
    before = snapshot(tmp_path)
    results = run_each({key: words("dlsm fit", flags, key) for key in [*expected, "corpus --out model"]}, cwd=tmp_path)
    assert all(message in results[key].refusal() for key, message in expected.items()), results
    assert "ready: " in results["corpus --out model"].ok().err
    with filelock.FileLock(tmp_path / "model.work" / "lock"):
        assert "another dlsm fit is running" in run("dlsm fit corpus --out model", flags, cwd=tmp_path).refusal()
    assert snapshot(tmp_path) == before


MISTAKES = {
    "--domain a=empty.txt --domain b=text.txt": "no training text for the domain a",
    "--domain a=blank.txt --domain b=text.txt": "no training text for the domain a",
    "--domain a=text.txt --preset light": "at least two",
    "--domain a=missing.txt --domain b=text.txt": "missing.txt",
    "nothing": "no training text",
    "--domain a=text.txt --domain b=text.txt --preset ligth": "choose from auto, llm, pretrained, light",
    "--domain a=text.txt --domain b=text.txt --minutes 0": "--minutes must be above 0",
    "--domain a=text.txt --domain b=text.txt --train-flags='": "quote it as for a shell",
    "--domain a=text.txt --domain b=text.txt --preset light --out a:b": "a path with : in it",
}


@pytest.fixture(scope="module")
def mistakes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mistakes")
    for name, lines in {"empty": [], "blank": ["", " "], "text": toy_styles.sentences("formal", 30)}.items():
        toy_styles.write_lines(folder / f"{name}.txt", lines)
    (folder / "nothing").mkdir()
    return run_each({flags: words("dlsm fit --out model", flags) for flags in MISTAKES}, cwd=folder)


@pytest.mark.parametrize("flags", MISTAKES)
def test_a_mistake_is_one_line(mistakes, flags):
    assert MISTAKES[flags] in mistakes[flags].refusal()


def test_python_fits_three_domains_without_validation_text_and_warns_of_a_collapse(tmp_path):
    """The three are the same style, so there is nothing to learn but copying."""
    code = f"""
import fairseq_dlsm, toy_styles
texts = {{name: toy_styles.sentences("formal", 100) for name in "abc"}}
flags = "--embed-dim 16 --hidden-dim 32 --batch-size 16 --lr 0.03 --dropout 0"
model = fairseq_dlsm.fit(texts, {str(tmp_path / "model")!r}, updates=40, prior_updates=8, train_flags=flags)
print(model.domains, model.transfer(["The soup was excellent."], to="c"))
"""
    result = run("python", [code], before=probes.fork_trainers).ok()
    assert result.out == "['a', 'b', 'c'] ['The soup was excellent.']\n"
    assert "warning: the model has collapsed to copying" in result.err


@pytest.mark.gpu
def test_fit_and_transfer_use_the_gpu(tmp_path):
    toy_styles.write_corpus(tmp_path / "corpus")
    small = ["--train-flags=--embed-dim 32 --hidden-dim 48 --batch-size 32 --lr 0.02"]
    result = run("dlsm fit corpus --out model --updates 100 --prior-updates 40", small, cwd=tmp_path, gpu=True).ok()
    assert "--cpu" not in result.err
    for flags in ("", "--cpu", "--strength 0 --beam 1"):
        typed = run("dlsm transfer model --to casual", flags, stdin="The soup was excellent.\n", cwd=tmp_path, gpu=True)
        assert typed.ok().out == "The soup was awesome.\n"


def test_a_first_try_on_eighty_plain_lines_rewrites(tmp_path):
    starts = [
        f"The {dish} {verb}"
        for dish in ("soup", "pizza", "bread", "salad", "tea")
        for verb in ("was", "is", "seemed", "looked")
    ]
    for domain, opinions in {"glad": ("great", "lovely"), "sad": ("awful", "stale")}.items():
        toy_styles.write_lines(
            tmp_path / f"train.{domain}", [f"{start} {word}." for start in starts for word in opinions]
        )
    said = run("dlsm fit . --out model --updates 60 --prior-updates 60", cwd=tmp_path, before=probes.fork_trainers).ok()
    assert "of 8 held-out sentences the model rewrites 8" in said.err and "warning" not in said.err
    assert fairseq_dlsm.load(tmp_path / "model", "cpu").transfer("The soup was awful.", "glad")[0] in (
        "The soup was great.",
        "The soup was lovely.",
    )
