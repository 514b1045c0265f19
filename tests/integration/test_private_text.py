"""A model folder can be handed over: secrets are planted in a corpus, and looked for in every byte of the model."""

import base64
import json
import shutil
from pathlib import Path

import probes
import pytest
import tiny_pretrained
import toy_styles
from forked import run, words
from training import TASK, read

import fairseq_dlsm
from fairseq_dlsm.cli.main import main

RARE = ["zymurgist", "quokkas", "brontide", "jentacular"]
"""Plain words, which are not in the order of the alphabet."""
SECRETS = [
    "anna.berg@example.org",
    "sk-live-4ec39hqlyjwdarjt",
    "555-014-2987",
    "hunter2",
    "/home/anna/plans",
    "xk9#mp2$vl",
]
PARTS = ["anna", "4ec39", "2987", "xk9", "mp2"]
TINY = ["--train-flags=--embed-dim 8 --hidden-dim 8 --batch-size 8 --valid-sentences 2 --valid-samples 0"]
FITS = {
    "light": ["--preset light --prior-updates 2", TINY],
    "subwords": ["--preset light --prior-updates 2 --subwords sentencepiece", TINY],
    "translate": ["--preset translate --prior-updates 2", TINY],
    "paper-yelp": ["--preset paper-yelp --prior-updates 2", TINY],  # The paper's other presets differ only in numbers.
    "pretrained": ["--preset pretrained", ["--train-flags=--adapter-rank 2 --start-updates 2 --disable-validation"]],
}


def plant(folder, tokenized=False):
    """Each secret is in two sentences. Of the rare words two occur once, one in a quoted line and one in a pair."""
    corpus = toy_styles.write_corpus(folder / "corpus", size=40, tokenized=tokenized)
    stop = " ." if tokenized else "."
    lines = [f"the {food} was {secret} today{stop}" for secret in SECRETS for food in ("soup", "tea")]
    lines += [f"my {RARE[0]} likes the {RARE[1]}{stop}", *[f"it is {RARE[2]} in the soup{stop}"] * 2]
    with (corpus / "train.formal").open("a") as file:
        file.writelines(f"{line}\n" for line in lines)
    pair = {"formal": f"the {RARE[3]} tea was excellent{stop}", "casual": f"the {RARE[3]} tea was awesome{stop}"}
    toy_styles.write_lines(folder / "pairs.jsonl", [json.dumps(pair)])


def contents(model):
    """Everything in the folder as one lower-case text, with any subword model decoded."""
    subwords = read(model / "model.pt")["task_state"]["codec_state"]["subwords"]
    files = [path.read_bytes() for path in model.rglob("*") if path.is_file() and path.suffix != ".safetensors"]
    return b"\n".join([*files, base64.b64decode(subwords["model"]) if subwords else b""]).decode("latin-1").lower()


def assert_nothing_is_given_away(model, folder, lexicon=False):
    """Strings of three letters turn up by chance among the bytes of weights, so those are sought among the words."""
    text, listed = contents(model), repr(read(model / "model.pt")["task_state"] | {"priors": None}).lower()
    paths = [str(folder), str(Path(fairseq_dlsm.__file__).parent), "model.work", "model/work"]
    sentences = [line for path in folder.glob("corpus/*") for line in path.read_text().splitlines()]
    sought = [*SECRETS, *paths, *sentences, *([] if lexicon else RARE)]
    assert not [item for item in sought if item.lower().encode().decode("latin-1").lower() in text]
    assert not [part for part in PARTS if part in listed]
    if lexicon:
        for direction in json.loads((model / "lexicon.json").read_text())["directions"]:
            assert (found := [word for word in direction["words"] if word in RARE]) == sorted(found)


def fitted(folder, hub, name, before=probes.fork_trainers):
    plant(folder, tokenized=name == "translate")
    models = tiny_pretrained.flags(hub) if name == "pretrained" else []
    command = "dlsm fit corpus --pairs pairs.jsonl --updates 2 --out"
    return run(command, folder / "model", *FITS[name], models, cwd=folder, before=before).ok()


@pytest.mark.parametrize("name", FITS)
def test_a_fit_leaves_no_secret_path_or_sentence_in_its_model(tmp_path, hub, name):
    fitted(tmp_path, hub, name)
    assert_nothing_is_given_away(tmp_path / "model", tmp_path, lexicon=name == "translate")
    assert str(hub).lower() not in contents(tmp_path / "model")
    if name == "pretrained":  # Its checkpoint no longer says where the local models are.
        generate = words("fairseq-generate model.work/data --path model/model.pt", TASK, "--target-domain casual")
        assert len(run(generate, "--beam 1 --strength 0 --max-len-b 4", cwd=tmp_path).ok().best()) == 12


@pytest.mark.parametrize("name", ["translate", "pretrained"])
def test_an_older_folder_is_cleaned_without_its_corpus_and_rewrites_as_before(tmp_path, hub, name):
    model, lines = tmp_path / "model", toy_styles.sentences("formal", 3, 30)
    fitted(tmp_path, hub, name, probes.keep_private_text)
    shutil.move(tmp_path / "model.work", model / "work")
    description = json.loads((model / "model.json").read_text())
    description.update(format=2, verdict=[*description["verdict"], f"  formal: {lines[0]}"])
    (model / "model.json").write_text(json.dumps(description))
    assert all(item in contents(model) for item in (SECRETS[0], SECRETS[3], RARE[0], str(tmp_path).lower()))
    before = fairseq_dlsm.load(model, "cpu").transfer(lines, "casual", beam=1)

    assert main(["clean", str(model)]) == 0
    text = contents(model)
    assert (tmp_path / "model.work/data").is_dir() and not (model / "work").exists()
    gone = [*SECRETS, str(tmp_path), str(hub), lines[0], *(RARE[:2] if name == "pretrained" else [])]
    assert not [item for item in gone if item.lower() in text]
    assert fairseq_dlsm.load(model, "cpu").transfer(lines, "casual", beam=1) == before
    assert main(["clean", str(model)]) == 0 and contents(model) == text
