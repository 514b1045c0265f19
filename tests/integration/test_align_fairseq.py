"""The aligner through fairseq's own commands."""

import re
import socket

import pytest
import torch
from forked import Job, run_each, words
from toy_bitext import toy_bitext

from fairseq_dlsm.alignment import Aligner
from fairseq_dlsm.alignment.features import EVIDENCE
from fairseq_dlsm.alignment.links import format_links
from fairseq_dlsm.models.checkpoints import read_checkpoint
from fairseq_dlsm.models.crf_autoencoder import aligner_from_checkpoint

TRAIN, VALID = toy_bitext(200), toy_bitext(30, seed=1)
PLUGIN = "data --user-dir fairseq_dlsm --task crf_alignment --cpu --num-workers 0 --required-batch-size-multiple 1"
FLAGS = f"{PLUGIN} --arch crf_autoencoder --criterion crf_alignment --optimizer adagrad --lr 0.1 --batch-size 10"
FLAGS += " --valid-gold valid.gold --best-checkpoint-metric aer --log-format json --max-epoch 3"
SAME = "--em online --online-batch 50 --lbfgs-iterations 3"
ONLINE = f"{SAME} --lr 0"


def train(name, *flags):
    return words("fairseq-train", FLAGS, "--save-dir", name, *flags)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fairseq-aligner")


@pytest.fixture(scope="module")
def runs(folder, hub):
    TRAIN._replace(pairs=[("", "kl"), *TRAIN.pairs[1:]]).write(folder / "train")
    VALID.write(folder / "valid")
    (folder / "few.gold").write_text("\n".join(["", *map(format_links, TRAIN.with_particles().links[1:50])]))
    TRAIN._replace(pairs=[("the soup is hot .", "汤很热。")] * 10).write(folder / "raw")
    generate = f"fairseq-generate {PLUGIN} --gen-subset valid --path whole/checkpoint_last.pt"
    commands = {
        "preprocess": words("fairseq-preprocess -s src -t tgt --trainpref train --validpref valid --destdir data"),
        "whole": train("whole"),
        "stopped": train("resumed", "--max-update 27"),
        "resumed": train("resumed"),
        "other stems": train("resumed", "--max-epoch 4 --stem-length 1"),
        "accumulated": train("accumulated", "--update-freq 2"),
        "half": train("half", "--memory-efficient-fp16 --optimizer adam --lr 0.03 --fp16-init-scale 4"),
        "online": train("online", ONLINE, "--max-update 27"),
        "online resumed": train("online", ONLINE),
        "online alone": words("dlsm align train.src train.tgt --rounds 2 --optimizer lbfgs --save online.npz", SAME),
        "gold": train("gold", "--train-gold few.gold --max-update 27"),
        "gold resumed": train("gold", "--train-gold few.gold --max-epoch 2"),
        "lbfgs with a rate": train("none", "--lbfgs-iterations 2"),
        "raw data": words("fairseq-preprocess -s src -t tgt --trainpref raw --destdir raw"),
        "raw": ["raw" if word == "data" else word for word in train("none", "--disable-validation")],
        "encoder": train("encoder", "--max-epoch 1 --encoder", hub / "bert"),
        "encoder generate": words(generate, "--path encoder/checkpoint_last.pt"),
        "encoder align": words("dlsm align valid.src valid.tgt --model encoder/checkpoint_last.pt --probabilities"),
        "no gold": [word for word in train("none") if word not in ("--valid-gold", "valid.gold")],
        "generate": words(generate, "--beam 2"),
        "tpu": words(generate, "--bf16"),
        "swapped": words(generate, "-s tgt -t src"),
        "align": words("dlsm align valid.src valid.tgt --model whole/checkpoint_last.pt --save converted"),
        "converted": words("dlsm align valid.src valid.tgt --model converted --forward-links valid.links"),
        "suffix": words("fairseq-preprocess -s src -t tgt --trainpref valid --align-suffix links --destdir guided"),
    }
    return run_each(commands, cwd=folder)


def state(folder, name):
    return read_checkpoint(folder / name / "checkpoint_last.pt")["model"]


def test_training_lowers_the_loss_and_reports_aer(runs):
    first, *_, last = runs["whole"].ok().records("valid")
    assert last["loss"] < first["loss"] and last["aer"] < 5 and last["precision"] > 95
    assert runs["half"].ok().records("valid")[-1]["aer"] < 5


def test_every_route_gives_the_same_links(runs):
    links = runs["generate"].ok().best("A")
    assert links == runs["align"].ok().out.splitlines() == runs["converted"].ok().out.splitlines()
    assert VALID.aer(links) == pytest.approx(runs["whole"].records("valid")[-1]["aer"], abs=0.01)


def test_resuming_inside_an_epoch_changes_nothing(runs, folder):
    assert runs["stopped"].ok().records("valid")[-1]["num_updates"] == 27 and runs["resumed"].ok()
    torch.testing.assert_close(state(folder, "resumed"), state(folder, "whole"), rtol=0, atol=0)


def test_online_em_and_lbfgs_resume_and_agree_with_dlsm_align(runs, folder):
    assert runs["online resumed"].ok() and runs["online alone"].ok()
    alone = Aligner.load(folder / "online.npz").model.feature_weights
    torch.testing.assert_close(state(folder, "online")["feature_weights"], torch.tensor(alone), rtol=0, atol=1e-4)


def test_gold_links_enter_the_criterion_and_the_checkpoint(runs, folder):
    assert runs["gold resumed"].ok()
    assert runs["gold"].ok().records("train")[0]["loss"] > runs["whole"].records("train")[0]["loss"]
    scheme, errors = VALID.with_particles(), []
    for name in ("gold", "whole"):
        aligner = Aligner(aligner_from_checkpoint(folder / name / "checkpoint_last.pt"))
        errors.append(scheme.aer(found.links for found in aligner.align_all(scheme.pairs)))
    assert errors[0] < 0.5 * errors[1]


def test_an_encoder_is_stored_and_used_by_every_route(runs, folder):
    assert runs["encoder"].ok() and state(folder, "encoder")["feature_weights"].size(1) > EVIDENCE
    printed = [re.sub(r":[\d.]+", "", line) for line in runs["encoder align"].ok().out.splitlines()]
    assert printed == runs["encoder generate"].ok().best("A") and ":0." in runs["encoder align"].out


def test_mistakes_are_named(runs):
    assert "--bf16" in runs["tpu"].refusal()
    assert "--beam has no effect" in runs["generate"].out + runs["generate"].err
    assert "--lr 0" in runs["lbfgs with a rate"].refusal()
    assert "target is not tokenised: line 1" in runs["raw"].refusal()
    assert "other text or model flags" in runs["other stems"].refusal()
    assert "needs --valid-gold" in runs["no gold"].refusal()
    assert "give -s src -t tgt" in runs["swapped"].refusal()


def test_links_feed_fairseq_preprocess(runs, folder):
    from fairseq.data import data_utils

    runs["suffix"].ok()
    stored = data_utils.load_indexed_dataset(str(folder / "guided" / "train.align.src-tgt"))
    written = [line.replace("-", " ").split() for line in (folder / "valid.links").read_text().splitlines()]
    assert [stored[k].tolist() for k in range(len(stored))] == [list(map(int, line)) for line in written]


def test_two_workers_match_one(runs, folder):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{listener.getsockname()[1]}"
    flags = "--distributed-world-size 2 --distributed-no-spawn --distributed-backend gloo"
    flags += f" --distributed-init-method {address}"
    jobs = [Job(train("two", flags, "--distributed-rank", rank), cwd=folder) for rank in (0, 1)]
    (first,), (second,) = (job.wait() for job in jobs)
    assert (
        second.ok() and first.ok().records("valid")[-1]["aer"] == runs["accumulated"].ok().records("valid")[-1]["aer"]
    )
    two, one = state(folder, "two"), state(folder, "accumulated")
    torch.testing.assert_close(two, one, rtol=1e-4, atol=1e-4)
