"""Which requests the folder of a fit takes."""

import json
import shutil

import pytest
import safetensors.torch
import torch

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.pipeline import fit
from fairseq_dlsm.pipeline.workspace import claim
from fairseq_dlsm.text.corpus import Corpus

CORPUS = Corpus.from_texts({"a": ["One two."] * 20, "b": ["One three."] * 20})


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Run a fit up to its training, and give the mode of the tokeniser in its data."""

    def stop(*_):
        raise InterruptedError

    def start(**options):
        with pytest.raises(InterruptedError):
            fit.fit(CORPUS, tmp_path, fit.FitOptions(**options), cpu=True)
        return json.loads((tmp_path / "work/data/prepared.json").read_text())["codec"]["mode"]

    monkeypatch.setattr(fit, "_train", stop)
    return start


def test_a_request_can_be_replaced_until_there_is_a_checkpoint(start, tmp_path):
    assert start(prepare={"tokenize": "none"}) == "none"
    made = [tmp_path / name for name in ("work/plan.json", "lexicon.json", "work/priors/a/train.log")]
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
def test_a_model_with_damaged_weights_is_exported_again_or_refused(tmp_path, name, damage):
    def is_finished():
        with claim(tmp_path, {"seed": 1}, {}):
            return (tmp_path / "model.json").exists()

    assert not is_finished()
    for path in (tmp_path / "model.json", tmp_path / "model.pt", tmp_path / name):
        path.parent.mkdir(exist_ok=True)
        (torch.save if path.suffix == ".pt" else safetensors.torch.save_file)({"weight": torch.ones(9)}, path)
    (tmp_path / name).with_name("config.json").touch()
    assert is_finished()
    damage(tmp_path / name)
    with pytest.raises(UserError, match="is missing or damaged, and .* has no checkpoint"):
        is_finished()
    (tmp_path / "work/checkpoints").mkdir()
    (tmp_path / "work/checkpoints/checkpoint_best.pt").touch()
    assert not is_finished()


def test_a_setting_that_a_stored_request_lacks_counts_as_its_default(tmp_path):
    with claim(tmp_path, {"seed": 1}, {}) as work:
        (work / "checkpoint_last.pt").touch()
    with (
        pytest.raises(UserError, match="without --base"),
        claim(tmp_path, {"seed": 1, "base": "x"}, {}, {"base": None}),
    ):
        pass
    with claim(tmp_path, {"seed": 1, "base": None}, {}, {"base": None}) as work:
        assert (work / "checkpoint_last.pt").exists()


def test_a_model_without_its_work_folder_is_called_finished(start, tmp_path):
    start()
    shutil.rmtree(tmp_path / "work")
    for name in ("model.json", "model.pt"):
        (tmp_path / name).touch()
    with pytest.raises(UserError, match="holds a finished model"):
        start()
