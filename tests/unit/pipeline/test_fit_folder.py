"""Which requests the folder of a fit takes."""

import json
import shutil

import pytest

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.pipeline import fit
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


def test_a_model_without_its_work_folder_is_called_finished(start, tmp_path):
    start()
    shutil.rmtree(tmp_path / "work")
    for name in ("model.json", "model.pt"):
        (tmp_path / name).touch()
    with pytest.raises(UserError, match="holds a finished model"):
        start()
