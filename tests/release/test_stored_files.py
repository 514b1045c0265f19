"""What users stored with commits 361aa60 (`0.1/`) and ef87082 still works. See `make_examples.py`."""

import functools
import json
import re
import shutil
from pathlib import Path

import forked
import probes
import pytest
from release.make_examples import LIGHT, TAUGHT

from fairseq_dlsm import Aligner, Corpus, load
from fairseq_dlsm.cli.main import main
from fairseq_dlsm.lexicon import Lexicon
from fairseq_dlsm.models.checkpoints import read_checkpoint
from fairseq_dlsm.tasks.data.layout import read_prepared
from fairseq_dlsm.text.codec import Codec

TASK = "--user-dir fairseq_dlsm --cpu --num-workers 0 --task latent_style_transfer"
SAD, GLAD = ["The soup was awful.", "Our tea is awful."], ["The soup was great.", "Our tea is great."]
since_ef87082 = pytest.mark.parametrize("stored", ["ef87082"], indirect=True)


@pytest.fixture(params=["0.1", "ef87082"])
def stored(request, tmp_path, monkeypatch):
    """A copy of a release's examples, which is also the current folder."""
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "stored"))
    return Path.cwd()


@pytest.fixture
def outputs(stored):
    """What the release made of them."""
    return json.loads((stored / "outputs.json").read_text())


def numbers(rows):
    return [float(number) for row in rows for number in row.split()]


def test_a_model_folder_rewrites_as_it_did(outputs):
    assert load("model", "cpu").transfer(SAD, to="glad") == outputs["transfer"].splitlines() == GLAD


@since_ef87082
def test_the_command_of_a_finished_fit_finds_it_finished(stored):
    weights = (stored / "model/model.pt").read_bytes()
    assert "ready: dlsm transfer model" in forked.run(*LIGHT, "--updates 150 --out model", cwd=stored).ok().err
    assert (stored / "model/model.pt").read_bytes() == weights


@since_ef87082
def test_a_pretrained_folder_scores_as_it_did_and_rewrites(stored, outputs):
    flags = "--path pretrained/model.pt --target-domain glad --score-reference"
    cache = functools.partial(probes.use_hub_cache, stored / "hub")
    scores = forked.run("fairseq-generate pretrained/work/data", TASK, flags, cwd=stored, before=cache).ok().best("P")
    assert numbers(scores) == pytest.approx(numbers(outputs["pretrained_word_scores"]), abs=0.1)
    model = load("pretrained", "cpu")  # Its network is random, and writes nonsense.
    (result,) = model.rewrite(SAD[:1], to="glad", strength=0, checks=False)
    assert (result.withheld or result.text) != SAD[0] and model.min_confidence == 0.6


@since_ef87082
def test_a_fit_goes_on_from_its_teacher_s_answers_without_the_teacher(stored):
    """The cache holds the three networks, and no teacher."""
    cache = functools.partial(probes.use_hub_cache, stored / "hub")
    said = forked.run(*TAUGHT, "--out taught", cwd=stored, before=cache).ok().err
    assert re.search(r"teacher: kept [1-9]\d of its 96 rewrites", said), said
    assert sorted(load("taught", "cpu").domains) == ["glad", "sad"]


@since_ef87082
def test_a_download_of_pairs_is_read(stored):
    assert list(Corpus.from_pairs(stored / "review/menu.pairs.jsonl").pairs) == [
        {"sad": "The soup was awful.", "glad": "The soup was great."},
        {"sad": "The awful tea is hot.", "glad": "The fine tea is hot."},
        {"sad": "Run awful for an awful pie.", "glad": "Run awful for a great pie."},
    ]


def test_a_checkpoint_decodes_prepared_data_as_it_did_and_trains_on(stored, outputs):
    train = "--criterion elbo --arch dlsm_lstm --embed-dim 8 --hidden-dim 8 --optimizer adam --lr 0.03 --kl-weight 0"
    train += " --batch-size 16 --max-update 62 --restore-file checkpoint.pt --lexicon lexicon.json"
    commands = {
        "generate": forked.words("fairseq-generate data", TASK, "--path checkpoint.pt --target-domain glad --beam 1"),
        "train": forked.words("fairseq-train data", TASK, train),
    }
    results = forked.run_each(commands, cwd=stored)
    assert results["generate"].ok().best() == outputs["generate"]
    assert numbers(results["generate"].best("P")) == pytest.approx(numbers(outputs["word_scores"]), abs=0.01)
    assert "@ 60 updates" in results["train"].ok().out
    assert read_checkpoint(stored / "checkpoints/checkpoint_last.pt")["optimizer_history"][-1]["num_updates"] == 62


def test_an_unfinished_fit_goes_on_from_its_checkpoint(stored):
    fit = [*LIGHT, "--updates 10 --out unfinished"]
    assert "holds a run with --seed 1" in forked.run(*fit, "--seed 2", cwd=stored).refusal()
    assert forked.run(*fit, cwd=stored, before=probes.fork_trainers).ok().err.count("done already") == 3
    (log,) = stored.glob("unfinished*/**/checkpoints/train.log")
    assert "@ 4 updates" in log.read_text()
    assert sorted(load("unfinished", "cpu").domains) == ["glad", "sad"]


@pytest.mark.parametrize(("stored", "pairs"), [("0.1", 0), ("ef87082", 3)], indirect=["stored"])
def test_the_tokeniser_of_prepared_data_splits_and_restores(stored, pairs):
    prepared = read_prepared(stored / "data")
    codec = Codec.from_state(prepared["codec"])
    assert (prepared["domains"], prepared["pairs"]) == (["glad", "sad"], pairs)
    assert codec.encode(GLAD[1]) in map(str.split, (stored / "data/glad/train.tok").read_text().splitlines())
    line = "Zoë's tea is awful."
    sentences = codec.split(line)
    assert codec.restore(line, sentences, [["Zoë", "'s", "tea", "is", "great", "."]], "glad") == "Zoë's tea is great."


def test_a_lexicon_prints_as_it_did(outputs, capsys):
    assert main(["lexicon", "lexicon.json"]) == 0
    assert capsys.readouterr().out == outputs["lexicon"]
    assert Lexicon.load("lexicon.json").translate("great", "glad", "sad") == "awful"


def test_an_alignment_model_aligns_as_it_did(outputs, capsys):
    assert isinstance(Aligner.load("aligner.npz"), Aligner)
    assert main(["align", "bitext.txt", "--model", "aligner.npz"]) == 0
    assert capsys.readouterr().out == outputs["align"] and "0-0" in outputs["align"]
