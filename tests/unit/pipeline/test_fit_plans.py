"""What `dlsm fit` plans, the commands that it makes of that, and what it reads from them."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from fairseq import options

from fairseq_dlsm import plugin  # noqa: F401
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.pipeline import fit, running, training
from fairseq_dlsm.pipeline.commands import Commands
from fairseq_dlsm.pipeline.presets import PRESETS
from fairseq_dlsm.pipeline.schedule import PRIOR_BATCH, Schedule, plan_schedule
from fairseq_dlsm.pipeline.verdict import Trial, collapse_warnings
from fairseq_dlsm.text.corpus import Corpus

SPEED = 100_000


def prepared(sentences):
    sizes = {"sentences": sentences, "tokens": 12 * sentences}
    counts = {key: {domain: {"train": size} for domain in "ab"} for key, size in sizes.items()}
    return {"domains": ["a", "b"], "vocabulary": 8000, **counts}


@pytest.mark.parametrize("name, gpus", [*((name, 0) for name in PRESETS if name != "pretrained"), ("light", 4)])
def test_every_presets_flags_parse(name, gpus, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: (8, 0))
    commands = Commands(Path("work"), PRESETS[name], Schedule(1000, 500, gpus, 10), prepared(10_000), seed=3)
    prior, model = (
        options.parse_args_and_arch(options.get_training_parser(), training.arguments)
        for training in (commands.priors()[-1], commands.model(None, "--kl-weight 0.7"))
    )
    assert (prior.task, prior.sample_break_mode, prior.seed) == ("language_modeling", "eos", 3)
    assert (model.criterion, model.max_update, model.kl_weight) == ("elbo", 1000, 0.7)
    assert model.maximize_best_checkpoint_metric and 0 < min(prior.lr[0], model.lr[0]) < 0.1
    assert (model.distributed_world_size, model.fp16, model.cpu) == (max(1, gpus), bool(gpus), not gpus)


@pytest.mark.parametrize("capability, flag", [((8, 0), True), ((7, 0), False)])
def test_the_pretrained_preset_trains_no_prior_and_never_in_fp16(monkeypatch, capability, flag):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: capability)
    data = {**prepared(10_000), "pretrained": {"base": "some/base"}}
    commands = Commands(Path("work"), PRESETS["pretrained"], Schedule(1000, 500, 2, 10), data, seed=3)
    model = options.parse_args_and_arch(options.get_training_parser(), commands.model(None, "").arguments)
    assert not commands.priors() and (model.priors, model.fp16, model.bfloat16) == (None, False, flag)


def test_a_pretrained_schedule_follows_the_time_that_its_base_takes_and_not_that_of_a_product(monkeypatch):
    def updates(seconds, speed):
        speeds = iter([speed, SPEED / 2])  # No two measurements agree.
        monkeypatch.setattr(
            training, "seconds_a_piece", lambda name, rounded: {("some/base", True): seconds}[name, rounded]
        )
        monkeypatch.setattr(training, "measure_speed", lambda _: next(speeds))
        data = {**prepared(200_000), "pretrained": {"base": "some/base"}}
        return training._schedule(PRESETS["pretrained"], data, fit.FitOptions(), 0, 0).updates

    assert updates(0.004, SPEED) == updates(0.004, 3 * SPEED) == pytest.approx(2 * updates(0.008, SPEED), abs=1)


@pytest.mark.parametrize("name", ["light", "translate", "paper-yelp"])
@pytest.mark.parametrize("sentences", [2_000, 200_000, 20_000_000])
@pytest.mark.parametrize("minutes", [5, 30, 600])
def test_the_schedule_fits_into_its_minutes(name, sentences, minutes):
    preset = PRESETS[name]
    plan, unlimited = (plan_schedule(preset, prepared(sentences), limit, 0, SPEED) for limit in (minutes, None))
    model = plan.updates * preset.cost * preset.batch * 13
    priors = plan.prior_updates * (preset.prior_cost[0] + 8 * preset.prior_cost[1]) * PRIOR_BATCH
    # The updates before the ELBO starts cost somewhere between nothing and the full price.
    least, most = ((model * share + priors) / SPEED / 60 for share in (1 - preset.start_share, 1))
    assert least <= minutes and (most > minutes / 2 or plan.updates == unlimited.updates)
    assert 0 < plan.updates <= unlimited.updates and 0 < plan.prior_updates <= unlimited.prior_updates


def test_a_fit_whose_time_is_spent_is_not_stopped_before_its_fewest_updates():
    preset = replace(PRESETS["pretrained"], cost=10_000, start_share=0)
    plan = plan_schedule(preset, prepared(10_000), 0.5, 0, SPEED)
    assert plan.updates == 60 and 60 * plan.stop_minutes > 60 * 10_000 * 12 * 13 / SPEED + preset.overhead


def test_collapses_are_told_apart():
    healthy = Trial(strength=0.5, accuracy=90, self_bleu=60, unchanged=5, commonest=1)
    assert collapse_warnings(healthy) == []
    assert ["copying" in warning for warning in collapse_warnings(healthy._replace(unchanged=99))] == [True]
    assert ["stock sentence" in warning for warning in collapse_warnings(healthy._replace(commonest=70))] == [True]


def test_of_repeated_updates_the_last_counts_and_a_cut_line_is_skipped(tmp_path):
    def line(tag, **values):
        return f"2020-01-01 00:00:00 | INFO | {tag} | {json.dumps({key: str(v) for key, v in values.items()})}\n"

    first = line("train_inner", loss=3, num_updates=1) + line("train_inner", loss=9, num_updates=2)
    second = line("train_inner", loss=2, num_updates=2) + line("valid", valid_elbo=-1, valid_num_updates=2)
    (tmp_path / "log").write_text(first + first[:60] + "the next run begins {}\n" + second)
    assert running.read_records(tmp_path / "log") == [
        {"split": "train", "update": 1, "loss": 3},
        {"split": "train", "update": 2, "loss": 2},
        {"split": "valid", "update": 2, "elbo": -1},
    ]


def test_a_fit_that_stopped_within_a_stage_on_a_gpu_says_that_it_needs_one(tmp_path, monkeypatch):
    """Its checkpoints hold the state of fairseq's fp16 optimizer, which cannot go on on a CPU."""

    def stop_after_a_checkpoint(stage):
        stage.folder.mkdir(parents=True)
        torch.save({}, stage.folder / "checkpoint_last.pt")
        raise UserError("stopped")

    monkeypatch.setattr(running, "run", stop_after_a_checkpoint)
    monkeypatch.setattr(training, "_schedule", lambda *_: Schedule(10, 10, gpus=1))
    corpus = Corpus.from_texts({"a": ["one two ."] * 20, "b": ["one three ."] * 20})
    for message in ("stopped", "began on a GPU"):
        with pytest.raises(UserError, match=message):
            fit.fit(corpus, tmp_path / "model", fit.FitOptions(preset="light"), cpu=True)
