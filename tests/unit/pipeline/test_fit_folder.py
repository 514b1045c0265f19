"""Which requests the folder of a fit takes."""

import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.pipeline import fit, training
from fairseq_dlsm.pipeline.workspace import claim
from fairseq_dlsm.rewriting.description import work_folder
from fairseq_dlsm.text.corpus import Corpus

CORPUS = Corpus.from_texts({"a": ["One two."] * 20, "b": ["One three."] * 20})


@pytest.fixture
def out(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def start(out, monkeypatch):
    """Run a fit up to its training, and give the mode of the tokeniser in its data."""

    def stop(*_):
        raise InterruptedError

    def start(**options):
        with pytest.raises(InterruptedError):
            fit.fit(CORPUS, out, fit.FitOptions("light", **options), cpu=True)
        return json.loads((work_folder(out) / "data/prepared.json").read_text())["codec"]["mode"]

    monkeypatch.setattr(training, "_train", stop)
    return start


def test_a_request_can_be_replaced_until_there_is_a_checkpoint(start, out):
    assert start(prepare={"tokenize": "none"}) == "none"
    made = [work_folder(out) / name for name in ("plan.json", "lexicon.json", "priors/a/train.log")]
    made[-1].parent.mkdir(parents=True)
    for path in made:
        path.touch()
    start(prepare={"tokenize": "none"}, train_flags="--lr 1")
    assert all(path.exists() for path in made)
    assert start() == "raw" and not any(path.exists() for path in made)

    made[-1].parent.mkdir(parents=True)
    made[-1].with_name("checkpoint_last.pt").touch()
    with pytest.raises(UserError, match="holds a run with --seed 1"):
        start(seed=2)
    assert start(train_flags="--lr 2") == "raw" and made[-1].parent.exists()


@pytest.mark.parametrize("seed", [-1, 2**32, 1.5, None])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(UserError, match="--seed must be"):
        fit.FitOptions(seed=seed)


def test_minutes_that_decide_nothing_are_warned_of(start, caplog):
    start(minutes=1, updates=5)
    assert "--minutes" not in caplog.text
    start(minutes=1, updates=5, prior_updates=5)
    assert "--minutes is ignored" in caplog.text


@pytest.mark.parametrize("name", ["model.pt", "network/model.safetensors"])
@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(path.read_bytes()[:-9]), lambda path: path.unlink()])
def test_a_model_with_damaged_weights_is_exported_again_or_refused(out, name, damage):
    def is_finished():
        with claim(out, {"seed": 1}, {}):
            return (out / "model.json").exists()

    assert not is_finished()
    for path in (out / "model.json", out / "model.pt", out / name):
        path.parent.mkdir(exist_ok=True)
        (torch.save if path.suffix == ".pt" else safetensors.torch.save_file)({"weight": torch.ones(9)}, path)
    (out / name).with_name("config.json").touch()
    assert is_finished()
    damage(out / name)
    with pytest.raises(UserError, match="is missing or damaged, and .* has no checkpoint"):
        is_finished()
    (work_folder(out) / "checkpoints").mkdir()
    (work_folder(out) / "checkpoints/checkpoint_best.pt").touch()
    assert not is_finished()


def test_a_setting_that_a_stored_request_lacks_counts_as_its_default(out):
    with claim(out, {"seed": 1}, {}) as work:
        (work / "checkpoint_last.pt").touch()
    with (
        pytest.raises(UserError, match="without --base"),
        claim(out, {"seed": 1, "base": "x"}, {}, {"base": None}),
    ):
        pass
    with claim(out, {"seed": 1, "base": None}, {}, {"base": None}) as work:
        assert (work / "checkpoint_last.pt").exists()


def test_a_model_without_its_work_folder_is_called_finished(start, out):
    start()
    shutil.rmtree(work_folder(out))
    (out / "model.json").write_text('{"format": 1}')
    with pytest.raises(UserError, match="holds a finished model"):
        start()


def test_the_working_files_lie_beside_the_model_whatever_it_is_called(start, out, monkeypatch):
    start()
    assert not list(out.iterdir()) and (out.parent / "model.work/data").is_dir()
    monkeypatch.chdir(out)
    assert work_folder(Path(".")) == out.parent / "model.work" and work_folder(Path("v1.2/")) == Path("v1.2.work")


def test_a_work_folder_of_other_files_or_of_another_fit_is_left_alone(start, out):
    diary = work_folder(out) / "diary.txt"
    diary.parent.mkdir()
    diary.touch()
    with pytest.raises(UserError, match="model.work, where the fit would keep its working files, holds other files"):
        start()
    diary.unlink()
    start()
    diary.with_name("checkpoint_last.pt").touch()
    out.rmdir()
    with pytest.raises(UserError, match="model.work holds a run with --seed 1; delete it"):
        start(seed=2)


def test_the_working_files_of_an_older_fit_move_out_only_when_it_goes_on(start, out):
    start()
    work_folder(out).rename(out / "work")
    for name in ("checkpoint_last.pt", "../lexicon.json"):
        (out / "work" / name).write_text(name)
    with pytest.raises(UserError, match="holds a run with --seed 1"):
        start(seed=2)
    assert not work_folder(out).exists()
    start()
    assert not list(out.iterdir()) and (work_folder(out) / "lexicon.json").read_text() == "../lexicon.json"
