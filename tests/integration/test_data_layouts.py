"""Data from fairseq-preprocess, subwords, and three domains, each from training to generating."""

import json
import shutil

import pytest
import toy_styles
from forked import run, run_each, words
from training import PLUGIN, TASK, World, read, train_prior

QUICK = "--objective unmt --start-updates 40 --max-update 40 --batch-size 32 --lr 0.03 --disable-validation --dropout 0"
QUICK += " --word-dropout 0.001 --shortlist 500"
"""Enough for the light network to learn to copy."""


def generate(command, data, checkpoint, *flags):
    return words(f"fairseq-{command}", data, TASK, "--path", checkpoint, "--num-workers 0", *flags)


def without_priors(data, out, *flags):
    command = World(data, out).command(out, QUICK, *flags)
    for flag in ("--priors", "--domains"):
        del command[command.index(flag) : command.index(flag) + 2]
    return command


def as_model_folder(checkpoint, data, folder):
    folder.mkdir()
    shutil.copy(checkpoint, folder / "model.pt")
    shutil.copy(data / "dict.txt", folder)
    (folder / "model.json").write_text(json.dumps({"format": 1}))
    return folder


def test_a_folder_for_each_domain_from_fairseq_preprocess(tmp_path):
    """The domains are called 0 and 1, as in the Yelp corpus, which must not turn into numbers on the way."""
    corpus, data = toy_styles.write_corpus(tmp_path / "text", size=40, tokenized=True), tmp_path / "data"
    both = [line for style in ("formal", "casual") for line in (corpus / f"train.{style}").read_text().splitlines()]
    toy_styles.write_lines(corpus / "all", both)
    preprocess = f"fairseq-preprocess {PLUGIN} --only-source"
    commands = {"dictionary": words(preprocess, "--trainpref text/all --destdir joint --dict-only --thresholdsrc 2")}
    for name, style, kind in (("0", "formal", "mmap"), ("1", "casual", "cached")):
        files = " ".join(f"--{split}pref text/{split}.{style}" for split in ("train", "valid", "test"))
        commands[name] = words(
            preprocess, files, f"--srcdict joint/dict.txt --destdir data/{name} --dataset-impl", kind
        )
    assert all(result.ok() for result in run_each(commands, cwd=tmp_path).values())
    prior = train_prior(data / "0", tmp_path / "prior", updates=1)
    train = World(data, prior).command(tmp_path / "out", "--domains 1,0 --priors", [f"0={prior},1={prior}"])
    checkpoint = tmp_path / "out" / "checkpoint_last.pt"
    commands = {
        "train": train,
        "validate": generate("validate", data, checkpoint, "--batch-size 8 --log-format json"),
        "generate": generate("generate", data, checkpoint, "--target-domain 1"),
        "interactive": generate("interactive", data, checkpoint, "--target-domain 0"),
    }
    results = run_each(commands, stdin="the tea was awesome .\n")
    assert results["validate"].ok().records("valid")[0]["elbo"] == results["train"].ok().records("valid")[0]["elbo"]
    assert results["generate"].ok().best("S")[0].split()[-1] in ".!" and len(results["generate"].best()) == 12
    assert len(results["interactive"].ok().best()) == 1
    assert not any("madeupword" in text for name in ("generate", "interactive") for text in results[name].best())


def test_one_folder_from_fairseq_preprocess_with_its_own_sentencepiece(tmp_path):
    import sentencepiece

    corpus, data = toy_styles.write_corpus(tmp_path / "text", size=100), tmp_path / "data"
    files = [str(corpus / f"train.{style}") for style in ("formal", "casual")]
    options = {"vocab_size": 200, "hard_vocab_limit": False, "minloglevel": 2, "num_threads": 1}
    sentencepiece.SentencePieceTrainer.train(input=files, model_prefix=str(tmp_path / "pieces"), **options)
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / "pieces.model"))
    for path in list(corpus.iterdir()):
        lines = path.read_text(encoding="utf-8").splitlines()[: 70 if path.name == "train.casual" else None]
        toy_styles.write_lines(path, [" ".join(pieces.encode(line, out_type=str)) for line in lines])
    checkpoint, sentence = tmp_path / "out" / "checkpoint_last.pt", "The soup was excellent."
    splits = "--trainpref text/train --validpref text/valid --testpref text/test --destdir data"
    bpe = "--target-domain casual --bpe sentencepiece --sentencepiece-model pieces.model"
    commands = {
        "preprocess": words("fairseq-preprocess", PLUGIN, "-s formal -t casual --joined-dictionary", splits),
        "train": without_priors(data, tmp_path / "out"),
        "validate": generate("validate", data, checkpoint, "--batch-size 8 --log-format json"),
        "generate": generate("generate", data, checkpoint, "--target-domain casual --post-process sentencepiece"),
        "interactive": generate("interactive", data, checkpoint, bpe),
    }
    results = {name: result.ok() for name, result in run_each(commands, cwd=tmp_path, stdin=f"{sentence}\n").items()}
    assert read(checkpoint)["task_state"]["domains"] == ["casual", "formal"]
    assert results["validate"].records("valid")[0]["self_bleu"] > 50
    assert len(results["generate"].best("D")) == 12 and "▁" not in "".join(results["generate"].best("D"))
    assert results["interactive"].best("D") == [sentence] and "▁" in results["interactive"].best("H")[0]


@pytest.mark.parametrize("subwords, mark", [("sentencepiece", "▁"), ("fastbpe", "@@")])
def test_subwords_need_no_flag_after_prepare(tmp_path, subwords, mark):
    if subwords == "fastbpe":
        pytest.importorskip("fastBPE")
    corpus, data = toy_styles.write_corpus(tmp_path / "text", size=100), tmp_path / "data"
    checkpoint, sentence = tmp_path / "out" / "checkpoint_last.pt", "The soup at Bodega was excellent today."
    typing = generate("interactive", data, checkpoint, "--target-domain casual")
    commands = {
        "prepare": words("dlsm prepare", corpus, "--out", data, "--vocab-size 200 --subwords", subwords),
        "train": without_priors(data, tmp_path / "out"),
        "typed": typing,
        "joined": words(typing, "--post-process", "sentencepiece" if subwords == "sentencepiece" else "subword_nmt"),
    }
    results = {name: result.ok() for name, result in run_each(commands, stdin=f"{sentence}\n").items()}
    assert mark in results["typed"].best("H")[0]
    assert results["typed"].best("D") == results["joined"].best("D") == [sentence]
    model = as_model_folder(checkpoint, data, tmp_path / "model")
    assert run("dlsm transfer", model, "--to casual", stdin=f"{sentence}\n").ok().out == f"{sentence}\n"


def test_three_domains_need_their_direction_named(world, tmp_path):
    checkpoint = tmp_path / "checkpoint_last.pt"
    guided = "--target-domain casual --strength 1 --no-checks --nbest 5"  # Only guidance reads the source's domain.
    commands = {
        "train": world.command(tmp_path, "--domains formal,casual,pirate"),
        "named": generate("generate", world.data, checkpoint, "--source-domain pirate --target-domain casual"),
        "no source": generate("generate", world.data, checkpoint, "--target-domain casual"),
        "no target": generate("generate", world.data, checkpoint, "--source-domain casual"),
        "guessed": generate("interactive", world.data, checkpoint, guided),
        "told": generate("interactive", world.data, checkpoint, f"--source-domain pirate {guided}"),
        "misled": generate("interactive", world.data, checkpoint, f"--source-domain formal {guided}"),
    }
    results = run_each(commands, stdin="my matey plundered some mighty grand pie .\n")
    assert [text[:20] for text in results["named"].ok().best("S")] == [
        text[:20] for text in toy_styles.sentences("pirate", 12, 32, tokenized=True)
    ]
    assert "--source-domain: formal, casual, pirate" in results["no source"].refusal()
    assert "--target-domain: formal, casual, pirate" in results["no target"].refusal()
    guessed, told, misled = (
        [line for line in results[name].ok().out.splitlines() if line.startswith("H-")]
        for name in ("guessed", "told", "misled")
    )
    assert guessed == told != misled
