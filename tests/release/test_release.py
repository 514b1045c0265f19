"""What users stored with release 0.1, and what their programs name, still works. `make_examples.py` made `0.1/`."""

import inspect
import json
import pkgutil
import shutil
from pathlib import Path

import forked
import probes
import pytest
import release_surface

from fairseq_dlsm import Aligner, load
from fairseq_dlsm.cli.main import main
from fairseq_dlsm.lexicon import Lexicon
from fairseq_dlsm.models.checkpoints import read_checkpoint
from fairseq_dlsm.tasks.data.layout import read_prepared
from fairseq_dlsm.text.codec import Codec

STORED = Path(__file__).with_name("0.1")
OUTPUTS = json.loads((STORED / "outputs.json").read_text())
TASK = "data --user-dir fairseq_dlsm --cpu --num-workers 0 --task latent_style_transfer"
FIT = ["dlsm fit corpus --preset light --prior-updates 300 --updates 10 --out unfinished"]
FIT += [["--train-flags=--embed-dim 16 --hidden-dim 16 --batch-size 16 --lr 0.02"]]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A copy of the examples, which is also the current folder."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    return Path.cwd()


def test_a_model_folder_rewrites_as_it_did(stored):
    rewritten = load("model", "cpu").transfer(["The soup was awful.", "Our tea is awful."], to="glad")
    assert rewritten == OUTPUTS["transfer"].splitlines() == ["The soup was great.", "Our tea is great."]


def test_a_checkpoint_decodes_prepared_data_as_it_did_and_trains_on(stored):
    train = "--criterion elbo --arch dlsm_lstm --embed-dim 8 --hidden-dim 8 --optimizer adam --lr 0.03 --kl-weight 0"
    commands = {
        "generate": forked.words("fairseq-generate", TASK, "--path checkpoint.pt --target-domain glad --beam 1"),
        "train": forked.words(
            "fairseq-train",
            TASK,
            train,
            "--batch-size 16 --max-update 62 --restore-file checkpoint.pt --lexicon lexicon.json",
        ),
    }
    results = forked.run_each(commands, cwd=stored)
    assert results["generate"].ok().best() == OUTPUTS["generate"]
    now, then = (" ".join(rows).split() for rows in (results["generate"].best("P"), OUTPUTS["word_scores"]))
    assert list(map(float, now)) == pytest.approx(list(map(float, then)), abs=0.01)
    assert "@ 60 updates" in results["train"].ok().out
    assert read_checkpoint(stored / "checkpoints/checkpoint_last.pt")["optimizer_history"][-1]["num_updates"] == 62


def test_an_unfinished_fit_goes_on_from_its_checkpoint(stored):
    assert "holds a run with --seed 1" in forked.run(*FIT, "--seed 2", cwd=stored).refusal()
    result = forked.run(*FIT, cwd=stored, before=probes.fork_trainers).ok()
    assert result.err.count("done already") == 3
    assert "@ 4 updates" in (stored / "unfinished.work/checkpoints/train.log").read_text()
    assert sorted(load("unfinished", "cpu").domains) == ["glad", "sad"]


def test_the_tokeniser_of_prepared_data_splits_and_restores():
    prepared = read_prepared(STORED / "data")
    codec = Codec.from_state(prepared["codec"])
    assert (prepared["domains"], prepared["pairs"]) == (["glad", "sad"], 0)
    assert codec.encode("The soup was great.") == (STORED / "data/glad/train.tok").read_text().split("\n")[0].split()
    line = "Zoë's tea is awful."
    sentences = codec.split(line)
    assert codec.restore(line, sentences, [["Zoë", "'s", "tea", "is", "great", "."]], "glad") == "Zoë's tea is great."


def test_a_lexicon_prints_as_it_did(stored, capsys):
    assert main(["lexicon", "lexicon.json"]) == 0
    assert capsys.readouterr().out == OUTPUTS["lexicon"]
    assert Lexicon.load("lexicon.json").translate("great", "glad", "sad") == "awful"


def test_an_alignment_model_aligns_as_it_did(stored, capsys):
    assert isinstance(Aligner.load("aligner.npz"), Aligner)
    assert main(["align", "bitext.txt", "--model", "aligner.npz"]) == 0
    assert capsys.readouterr().out == OUTPUTS["align"]


def accepts_released_calls(function, released):
    """Each released parameter keeps its name and place, and no parameter has come to be required."""
    old, new = inspect.signature(eval(f"lambda {released[1:-1]}: 0")).parameters, inspect.signature(function)
    plain = [p for p in old.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    in_order = [p.name for p in plain if p.kind != p.KEYWORD_ONLY]
    try:
        for given in (plain, [p for p in plain if p.default is p.empty]):
            new.bind(**{p.name: 0 for p in given})
        new.bind_partial(*in_order)
    except TypeError:
        return False
    open_ended = {p.kind for p in old.values() if p not in plain} <= {p.kind for p in new.parameters.values()}
    named = [p.name for p in new.parameters.values() if p.kind == p.POSITIONAL_OR_KEYWORD]
    return open_ended and all(a == b for a, b in zip(in_order, named, strict=False))


@pytest.mark.parametrize(
    "function, accepted",
    [
        (lambda a, b=0, c=0, *, d=0: 0, True),
        (lambda a, c=0, b=0: 0, False),
        (lambda a, b: 0, False),
        (lambda a, b=0, *, c: 0, False),
        (lambda a, *, b=0: 0, False),
        (lambda x, b=0: 0, False),
    ],
)
def test_the_check_of_signatures_tells_growth_from_a_break(function, accepted):
    assert accepts_released_calls(function, "(a, b=...)") == accepted


def test_released_names_are_there_and_take_the_same_arguments():
    broken = []
    for line in (STORED / "names.txt").read_text().splitlines():
        name, _, released = line.partition(" ")
        try:
            found = pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            broken.append(f"gone: {name}")
            continue
        if released and not accepts_released_calls(getattr(found, "py_func", found), released):
            broken.append(f"changed: {line}")
    assert not broken, "\n".join(broken)


def test_released_commands_and_flags_are_there():
    assert not set((STORED / "flags.txt").read_text().splitlines()) - set(release_surface.flags())
