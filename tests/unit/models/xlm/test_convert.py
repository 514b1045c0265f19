"""`dlsm convert` as a command, and the runs that go on from its result."""

import os
import shlex
import shutil
import sys
import zipfile

import pytest
import tiny_xlm
import torch
from fairseq import checkpoint_utils, options
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq_cli import train

import fairseq_dlsm.plugin  # noqa: F401
from fairseq_dlsm.cli.main import main
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.checkpoints import read_checkpoint, write_checkpoint
from fairseq_dlsm.tasks.transfer_start import adopt_checkpoint

CONVERT = ["convert", "xlm.pth", "--codes", "codes", "--domains", "en,de", "--out", "my start"]
TRAIN = [
    *shlex.split("DATA --task latent_style_transfer --criterion elbo --kl-weight 0 --arch dlsm_transformer --cpu"),
    *shlex.split("--optimizer adam --lr 1e-6 --batch-size 6 --num-workers 0 --disable-validation --save-dir RUN"),
    *("--finetune-from-model", "my start/converted.pt"),
]


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny_xlm.write_corpus(tmp_path / "corpus")
    return tiny_xlm.save(tmp_path)


def convert_and_prepare(capsys, *flags):
    """Convert, and run the first of the printed commands."""
    assert main([*CONVERT, "--trim", "corpus", *flags]) == 0
    prepare = shlex.split(capsys.readouterr().out.replace("\\\n", "").splitlines()[0])
    assert prepare[:3] == ["dlsm", "prepare", "corpus"] and main(prepare[1:]) == 0


def settings(*flags):
    return convert_namespace_to_omegaconf(options.parse_args_and_arch(options.get_training_parser(), [*TRAIN, *flags]))


def test_training_starts_from_the_weights_and_then_needs_them_no_more(tmp_path, capsys, monkeypatch):
    convert_and_prepare(capsys)
    start = read_checkpoint(tmp_path / "my start" / "converted.pt")["model"]
    for updates in ("1", "2"):
        monkeypatch.setattr(sys, "argv", ["fairseq-train", *TRAIN, "--max-update", updates])
        train.cli_main()
        shutil.rmtree("my start", ignore_errors=True)
    assert read_checkpoint(tmp_path / "RUN" / "checkpoint_last.pt")["optimizer_history"][-1]["num_updates"] == 2
    (model,), _, task = checkpoint_utils.load_model_ensemble_and_task(["RUN/checkpoint_last.pt"])
    assert task.domains == ["en", "de"]  # As converted, though the data has them sorted.
    torch.testing.assert_close(dict(model.state_dict()), start, atol=1e-5, rtol=0)
    assert model.network.decoder[0].encoder_attn.out_proj.weight.any()
    assert not any((task.folder.token_stream(domain) == task.dictionary.unk()).any() for domain in task.domains)


def test_a_small_start_has_whole_words_and_trains(tmp_path, capsys, monkeypatch):
    convert_and_prepare(capsys, "--layers", "1", "--words", "12", "--copy")
    assert {path.name for path in (tmp_path / "my start").iterdir()} == {"converted.pt", "dict.txt"}
    monkeypatch.setattr(sys, "argv", ["fairseq-train", *TRAIN, "--max-update", "1"])
    train.cli_main()
    (model,), _, task = checkpoint_utils.load_model_ensemble_and_task(["RUN/checkpoint_last.pt"])
    assert len(model.network.encoder) == 1 and task.dictionary.size == 4 + 12
    english, german = model.network.output_bias[:, task.dictionary.indices["Garten"]].tolist()
    assert english < -30 < -5 < german
    assert task.dictionary.indices["Garten"] in task.folder.token_stream("de")


@pytest.mark.parametrize(("flags", "shuffle"), [([], "3"), (["--copy"], "0")])
def test_the_printed_training_shuffles_no_words_after_copy(capsys, flags, shuffle):
    assert main([*CONVERT, *flags]) == 0
    printed = capsys.readouterr().out.split()
    assert printed[printed.index("--word-shuffle") + 1] == shuffle


def test_a_run_from_before_domain_bias_and_the_round_trip_opens_and_resumes(tmp_path, capsys, monkeypatch):
    convert_and_prepare(capsys)
    last = tmp_path / "RUN" / "checkpoint_last.pt"
    for updates in (1, 2):
        monkeypatch.setattr(sys, "argv", ["fairseq-train", *TRAIN, "--max-update", str(updates)])
        train.cli_main()
        old = torch.load(last, weights_only=False)
        assert old["optimizer_history"][-1]["num_updates"] == updates
        del old["cfg"]["model"]["domain_bias"], old["cfg"]["task"]["valid_round_trip"]
        torch.save(old, last)
    (model,), _, task = checkpoint_utils.load_model_ensemble_and_task([str(last)])
    assert model.network.output_bias.dim() == 1 and not task.cfg.valid_round_trip


def test_a_checkpoint_that_names_no_domain_bias_has_none(tmp_path, capsys):
    convert_and_prepare(capsys)
    old = read_checkpoint(tmp_path / "my start" / "converted.pt")
    del old["cfg"]["model"]["domain_bias"]
    write_checkpoint(old, tmp_path / "my start" / "converted.pt")
    adopt_checkpoint(cfg := settings())
    assert cfg.model.layers == 2 and not cfg.model.domain_bias


def test_a_decoder_that_has_learned_to_attend_is_not_set_to_copy(tmp_path, capsys):
    tiny_xlm.save(tmp_path, parts=("encoder", "decoder"))
    assert main([*CONVERT, "--copy"]) == 1
    assert "leave --copy out" in capsys.readouterr().err


def test_training_refuses_what_does_not_fit_the_checkpoint(capsys):
    convert_and_prepare(capsys)
    with pytest.raises(UserError, match="--layers is 5, but 2 in"):
        adopt_checkpoint(settings("--layers", "5"))
    assert main([*CONVERT, "--domains", "en,fr"]) == 0
    with pytest.raises(UserError, match="dictionaries differ"):
        adopt_checkpoint(settings())
    assert main(["prepare", "corpus", "--out", "DATA", "--dictionary", "my start/dict.txt"]) == 0
    with pytest.raises(UserError, match="has the domains en, fr, not de, en"):
        adopt_checkpoint(settings())


def test_a_translation_checkpoint_keeps_its_decoder_and_domains_may_share_a_language(tmp_path):
    state = tiny_xlm.save(tmp_path, parts=("encoder", "decoder"))
    assert main([*CONVERT, "--domains", "formal=fr,informal=fr,de"]) == 0
    ours = read_checkpoint(tmp_path / "my start" / "converted.pt")["model"]
    encoder, decoder = state["encoder"], state["decoder"]
    pairs = {
        "encoder.1.fc2.weight": encoder["module.ffns.1.lin2.weight"],
        "decoder.1.encoder_attn.out_proj.weight": decoder["module.encoder_attn.1.out_lin.weight"],
        "decoder.0.self_attn_layer_norm.bias": decoder["module.layer_norm1.0.bias"],
        "decoder.0.encoder_attn_layer_norm.bias": decoder["module.layer_norm15.0.bias"],
        "embeddings.0.languages": encoder["module.lang_embeddings.weight"][[2, 2, 0]],
        "embeddings.1.languages": decoder["module.lang_embeddings.weight"][[2, 2, 0]],
    }
    assert all(torch.equal(ours[f"network.{name}"], tensor) for name, tensor in pairs.items())


def test_numpy_1_pickles_are_read(tmp_path, state):
    torch.save(state, "new.pth")
    with zipfile.ZipFile("new.pth") as new, zipfile.ZipFile("xlm.pth", "w") as old:
        for name in new.namelist():
            old.writestr(name, new.read(name).replace(b"numpy._core.", b"numpy.core."))
    assert b"numpy.core.multiarray" in (tmp_path / "xlm.pth").read_bytes()
    assert main(CONVERT) == 0


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_a_checkpoint_runs_no_code(tmp_path, state, capsys):
    torch.save({**state, "epoch": MakesAFolder()}, "xlm.pth")
    assert main(CONVERT) == 1
    assert "mkdir, and was not opened" in capsys.readouterr().err
    assert not (tmp_path / "ran").exists()


def without(weights, name):
    return {key: value for key, value in weights.items() if name not in key}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state["model"], "is no XLM checkpoint"),
        (lambda state: {**state, "params": {**state["params"], "asm": True}}, "adaptive softmax"),
        (lambda state: {**state, "params": without(state["params"], "n_heads")}, "is incomplete"),
        (lambda state: {**state, "model": without(state["model"], "ffns.1.lin2")}, "fc2.bias is absent"),
        (
            lambda state: {**state, "model": {**state["model"], "module.pred_layer.proj.weight": torch.ones(1)}},
            "does not tie",
        ),
    ],
)
def test_other_models_are_refused(tmp_path, state, capsys, change, message):
    torch.save(change(state), "xlm.pth")
    assert main(CONVERT) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "my start").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("xlm.pth --domains en,de", "name their file with --codes"),
        ("xlm.pth --codes codes --domains en,cs", "no language 'cs', only de, en, fr"),
        ("xlm.pth --codes codes --domains en,en", "two or more distinct"),
        ("xlm.pth --codes codes", "two or more distinct"),
        ("xlm.pth --codes codes --domains en,fr --trim corpus", "no domain 'fr'"),
        ("xlm.pth --codes codes --domains en,de --out corpus", "which dlsm convert did not write"),
        ("xlm.pth --codes codes --domains en,de --layers 3", "from 1 to the model's 2, not 3"),
        ("xlm.pth --codes codes --domains en,de --words 10", "--trim CORPUS --words"),
        ("xlm.pth --codes codes --trim corpus --words 0", "at least 2 words"),
        ("absent.pth --domains en,de", "absent.pth does not exist"),
        ("half.pth --codes codes --domains en,de", "is cut off"),
        ("codes --codes codes --domains en,de", "no PyTorch checkpoint"),
        ("corpus --domains en,de", "has no config.json"),
        ("bert --domains en,de", "of type 'bert'"),
    ],
)
def test_mistakes_get_one_line(tmp_path, capsys, arguments, message):
    (tmp_path / "half.pth").write_bytes((tmp_path / "xlm.pth").read_bytes()[:20000])
    (tmp_path / "bert").mkdir()
    (tmp_path / "bert" / "config.json").write_text('{"model_type": "bert"}')
    assert main(["convert", "--out", "out", *arguments.split()]) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "out").exists()
