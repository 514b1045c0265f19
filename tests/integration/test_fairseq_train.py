"""fairseq-train and fairseq-validate, from a folder of their own."""

import functools
import shutil
import signal

import probes
import pytest
from forked import run, run_each, run_script, words
from training import ARCHITECTURES, TASK, assert_same_weights, read, train_prior

TERMS = ("loss", "reconstruction", "kl", "self_reconstruction", "alpha", "latent_words")
SMALL_BATCHES = "--batch-size 8 --num-workers 0 --log-format json"
RESUMABLE = "--max-update 9 --batch-size 32 --start-updates 2 --anneal-updates 6 --substitute --word-dropout 0.1"
RESUMABLE += " --lr-scheduler polynomial_decay --total-num-update 9 --validate-interval 9 --save-interval-updates 5"
RESUMABLE += " --optimizer dlsm_adam"


def validate(data, checkpoint, *flags):
    return words("fairseq-validate", data, TASK, "--path", checkpoint, SMALL_BATCHES, *flags)


@pytest.fixture(scope="module")
def trained(world, tmp_path_factory):
    """The folder and result of a run with two data loaders."""
    folder = tmp_path_factory.mktemp("trained")
    flags = "--tensorboard-logdir board --num-workers 2 --best-checkpoint-metric elbo --maximize-best-checkpoint-metric"
    return folder, world.train(folder, flags, "--valid-sentences 100", cwd=folder).ok()


def test_tensorboard_shows_each_term(trained):
    from tensorboardX.proto.event_pb2 import Event

    def tags(name):
        (path,) = (trained[0] / "board" / name).glob("events.*")
        rest, found = path.read_bytes(), set()
        while rest:  # A record is its length, a checksum, the event, and a checksum.
            size = int.from_bytes(rest[:8], "little")
            found |= {value.tag for value in Event.FromString(rest[12 : 12 + size]).summary.value}
            rest = rest[16 + size :]
        return found

    assert tags("train_inner") >= set(TERMS)
    assert tags("valid") >= {"loss", "reconstruction", "kl", "elbo", "bleu", "self_bleu", "accuracy"}


def test_the_loss_is_the_weighted_sum_of_its_logged_terms(trained):
    records = trained[1].records("train_inner")
    assert [record["alpha"] for record in records] == [1, 0.5, 0, 0]
    for record in records:
        terms = record["reconstruction"] + 0.1 * record["kl"] + record["alpha"] * record["self_reconstruction"]
        assert record["loss"] == pytest.approx(terms, abs=0.001)


def test_validation_shows_samples_and_selects_by_the_elbo(trained):
    folder, result = trained
    assert result.out.count(" => ") == 3
    assert read(folder / "checkpoint_best.pt")["extra_state"]["best"] == result.records("valid")[-1]["elbo"] < 0


def test_the_round_trip_chooses_a_checkpoint_and_is_otherwise_not_made(world, trained, tmp_path):
    flags = "--best-checkpoint-metric round_trip_bleu --maximize-best-checkpoint-metric --save-interval-updates 2"
    scores = [record["round_trip_bleu"] for record in world.train(tmp_path, flags).ok().records("valid")]
    assert read(tmp_path / "checkpoint_best.pt")["extra_state"]["best"] == max(scores)
    assert "round_trip_bleu" not in trained[1].records("valid")[-1]


def test_fairseq_validate_repeats_the_figures_of_training(world, trained):
    checkpoint, expected = trained[0] / "checkpoint_last.pt", trained[1].records("valid")[-1]
    flags = {"same": "", "seed": "--seed 7", "alpha": ["--model-overrides", "{'alpha_floor': 1.0}"]}
    flags |= {"batches": "--batch-size 5", "test": "--valid-subset test"}
    results = run_each({name: validate(world.data, checkpoint, extra) for name, extra in flags.items()})
    for name in ("same", "seed", "alpha"):
        (record,) = results[name].ok().records("valid")
        assert all(record[key] == expected[key] for key in ("loss", "elbo", "kl", "bleu", "accuracy")), name
    (record,) = results["batches"].ok().records("valid")
    assert (record["bleu"], record["self_bleu"]) == (expected["bleu"], expected["self_bleu"])
    assert results["test"].ok().records("test")[0]["elbo"] != expected["elbo"]


def test_fairseq_validate_finds_priors_that_were_named_from_another_folder(world, tmp_path):
    priors = "--priors formal=formal/checkpoint_last.pt,casual=casual/checkpoint_last.pt"
    expected = world.train(tmp_path, priors, cwd=world.data.parent).ok().records("valid")[-1]
    (record,) = run(validate(world.data, "checkpoint_last.pt"), cwd=tmp_path).ok().records("valid")
    assert record["elbo"] == expected["elbo"]


def test_validation_does_not_move_with_alpha_and_workers_change_nothing(world, trained, tmp_path):
    flags = {"still": "--lr 0 --validate-interval-updates 1", "plain": "--valid-sentences 100"}
    results = run_each({name: world.command(tmp_path / name, extra) for name, extra in flags.items()})
    assert len({record["alpha"] for record in results["still"].ok().records("train_inner")}) == 3
    records = results["still"].records("valid")
    assert len(records) == 4 and len({(record["loss"], record["elbo"]) for record in records}) == 1
    assert_same_weights(read(tmp_path / "plain"), read(trained[0]))


def test_fairseq_validate_takes_a_moved_model(fit_folder, model_folder, tmp_path):
    data = shutil.copytree(fit_folder.with_suffix(".work") / "data", tmp_path / "data")
    (record,) = run(validate(data, model_folder / "model.pt")).ok().records("valid")
    assert record["accuracy"] > 90 and -4 < record["elbo"] < 0
    stored = read(model_folder / "model.pt")
    assert stored["cfg"]["task"]["priors"] is None and all("weights" in p for p in stored["task_state"]["priors"])


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_a_resumed_run_equals_an_unbroken_one(world, tmp_path, arch):
    """An epoch has 4 updates. The run dies after 7, and goes on from 5: within an epoch and within annealing."""
    killed = world.train(tmp_path / "resumed", RESUMABLE, arch=arch, before=probes.die_at(7))
    assert killed.status == -signal.SIGKILL
    results = run_each({name: world.command(tmp_path / name, RESUMABLE, arch=arch) for name in ("whole", "resumed")})
    whole, resumed = ([[r[term] for term in TERMS] for r in x.ok().records("train_inner")] for x in results.values())
    assert resumed == whole[5:] and 0 < resumed[0][TERMS.index("alpha")] < 1
    assert_same_weights(read(tmp_path / "whole"), read(tmp_path / "resumed"))


def test_the_baselines_and_three_domains_train(world, tmp_path):
    flags = {"unmt": "--objective unmt", "bt_nll": "--objective bt_nll", "three": "--domains pirate,formal,casual"}
    results = run_each({name: world.command(tmp_path / name, extra) for name, extra in flags.items()})
    kl = {name: result.ok().records("train_inner")[0]["kl"] for name, result in results.items()}
    assert kl["unmt"] == 0 < kl["three"] < kl["bt_nll"]
    assert read(tmp_path / "three")["task_state"]["domains"] == ["pirate", "formal", "casual"]
    assert "bleu" in results["three"].records("valid")[-1]


def test_the_package_may_be_imported_before_fairseq(world, tmp_path):
    code = (
        "import sys, fairseq_dlsm; assert 'torch' not in sys.modules; from fairseq_cli import train; train.cli_main()"
    )
    run_script("python -c", [code], world.command(tmp_path)[1:], cwd=tmp_path).ok()
    assert read(tmp_path)["optimizer_history"][-1]["num_updates"] == 4


@pytest.fixture(scope="module")
def mistakes(world, trained, tmp_path_factory):
    """The result of each command in `MISTAKES`."""
    from fairseq_dlsm.models.checkpoints import write_checkpoint

    folder = tmp_path_factory.mktemp("mistakes")
    shuffled = shutil.copytree(world.data, folder / "shuffled")
    for path in shuffled.rglob("dict.txt"):
        first, second, *rest = path.read_text(encoding="utf-8").splitlines(keepends=True)
        path.write_text("".join([second, first, *rest]), encoding="utf-8")
    train_prior(shuffled / "formal", folder / "other", updates=1)
    cut = shutil.copytree(world.data, folder / "cut-data")
    (cut / "casual" / "train.bin").write_bytes((cut / "casual" / "train.bin").read_bytes()[:100])
    whole = (trained[0] / "checkpoint_last.pt").read_bytes()
    for name, content in {"earlier": whole, "cut": whole[:5000]}.items():
        (folder / name).mkdir()
        (folder / name / "checkpoint_last.pt").write_bytes(content)
    translated = read(folder / "earlier")
    translated["task_state"]["lexicon_state"] = {}
    (folder / "translated").mkdir()
    write_checkpoint(translated, folder / "translated" / "checkpoint_last.pt")
    commands = {flags: world.command(folder / "out", flags) for flags in MISTAKES if flags.startswith("--")}
    for name in ("shuffled", "cut-data", "nowhere"):
        commands[name] = world._replace(data=folder / name).command(folder / ("earlier" if name[0] == "s" else "out"))
    commands["no-priors"] = words("fairseq-train", world.data, TASK, "--criterion elbo --arch dlsm_light")
    commands["other-arch"] = [*commands["no-priors"], "--arch", "lstm"]
    commands["lm"] = words("fairseq-generate", world.data, TASK, "--path other/checkpoint_last.pt")
    return run_each(commands, cwd=folder)


MISTAKES = {
    "--bf16": "TPU mode",
    "--amp": "nothing without a GPU",
    "--amp --fp16": "choose one",
    "--fp16": "add --fp16-no-flatten-grads",
    "--memory-efficient-fp16 --optimizer dlsm_adam": "use --optimizer adam",
    "--ddp-backend fully_sharded": "use c10d or legacy_ddp",
    "--distributed-world-size 2 --distributed-init-method tcp://127.0.0.1:1": "--distributed-no-spawn",
    "--distributed-world-size 2 --distributed-no-spawn": "use --distributed-backend gloo",
    "--best-checkpoint-metric elbo": "add --maximize-best-checkpoint-metric",
    "--best-checkpoint-metric alpha": "validation does not log alpha",
    "--domains casual,pirate --best-checkpoint-metric bleu --maximize-best-checkpoint-metric": "has no references",
    "--save-dir translated": "repeat its --lexicon",
    "--domains formal,casul": "no domain 'casul'; choose from casual, formal, pirate",
    "--domains formal": "two or more distinct domains",
    "--kl-estimator exakt": "must be one of gumbel, reinforce, stepwise",
    "--valid-sentences 0": "at least 1",
    "--strength 2": "from 0 to 1",
    "--priors formal=other/checkpoint_last.pt": "no checkpoint for 'casual'",
    "--priors formal=earlier/checkpoint_last.pt,casual=earlier/checkpoint_last.pt": "is no language model",
    "--priors formal=other/checkpoint_last.pt,casual=other/checkpoint_last.pt": "other/checkpoint_last.pt but '.' in",
    "--save-dir earlier --domains casual,formal": "has the domains formal,casual, not casual,formal",
    "--save-dir cut": "cut/checkpoint_last.pt is cut off",
    "shuffled": "the dictionaries differ: id 4",
    "cut-data": "casual/train.bin or .idx is empty, cut off or missing",
    "nowhere": "nowhere does not exist",
    "no-priors": "the KL term needs --priors",
    "other-arch": "cannot transfer; use dlsm_light, dlsm_lstm",
    "lm": "not trained with --task latent_style_transfer",
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_one_line(mistakes, name):
    assert MISTAKES[name] in mistakes[name].refusal()


def test_a_full_disk_keeps_the_earlier_checkpoint(world, trained, tmp_path):
    shutil.copy(trained[0] / "checkpoint_last.pt", tmp_path)
    result = world.train(tmp_path, "--max-update 5", before=functools.partial(probes.limit_files, 50_000))
    assert "cannot write" in result.refusal() and "make room" in result.refusal()
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint_last.pt"]
    assert_same_weights(read(tmp_path), read(trained[0]))
