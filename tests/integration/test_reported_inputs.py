"""Commands and files from public bug reports on fairseq, which every route must get right."""

import json
import shutil
import subprocess
import sys

import pytest
import torch
from forked import run, run_each, words
from training import TASK, read

import fairseq_dlsm
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.batching import in_batches
from fairseq_dlsm.models.checkpoints import write_checkpoint

LINE, REWRITTEN = "The tea was excellent.", "The tea was awesome."


def with_domains_reversed(source, path):
    """The same model, as if it had been trained with the domains in the other order."""
    checkpoint = read(source)
    state = checkpoint["task_state"]
    state.update(domains=state["domains"][::-1], priors=state["priors"][::-1], word_rates=state["word_rates"].flip(0))
    for name in ("network.domains.weight", "network.domain_readout.weight"):
        checkpoint["model"][name] = checkpoint["model"][name].flip(0)
    write_checkpoint(checkpoint, path)
    return path


@pytest.fixture(scope="module")
def ran(fit_folder, model_folder, tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("reported"), model_folder / "model.pt"
    other = with_domains_reversed(model, folder / "reversed.pt")
    (folder / "line").write_text(f"{LINE}\n")
    (folder / "constrained").write_text(f"{LINE}\tZbigniew\n")
    common = f"{TASK} --target-domain casual --path"
    interactive = words("fairseq-interactive", model_folder, "--input line", common)
    generate = words("fairseq-generate", fit_folder.with_suffix(".work") / "data", common)
    commands = {
        "twice": words(interactive, [f"{model}:{model}"]),
        "mixed": words(interactive, [f"{model}:{other}"]),
        "rare constraint": words(interactive, model, "--constraints --input constrained"),
        "constraints in generate": words(generate, model, "--constraints"),
        "prior": words(interactive, fit_folder.with_suffix(".work") / "priors/casual/checkpoint_best.pt"),
        "text": words(interactive, "line"),
        "no task": words(
            "fairseq-generate", fit_folder.with_suffix(".work") / "data", "--user-dir fairseq_dlsm --path", model
        ),
        "beam": words(generate, model, "--beam 100000"),
        "nbest": words("dlsm transfer", model_folder, "--to casual --nbest 100000 line"),
    }
    return run_each(commands, cwd=folder)


def test_an_ensemble_matches_its_domains_by_name(ran):
    assert ran["mixed"].ok().best("D") == [REWRITTEN] and ran["mixed"].rows("P") == ran["twice"].ok().rows("P")


def test_a_constraint_may_be_a_word_outside_the_dictionary(ran):
    assert "Zbigniew" in ran["rare constraint"].ok().best("H")[0].split()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("constraints in generate", "fairseq-interactive"),
        ("no task", "--task latent_style_transfer"),
        ("prior", "language model"),
        ("text", "line is"),
        ("beam", "--beam"),
        ("nbest", "at most 100"),
    ],
)
def test_a_mistake_is_one_line(ran, name, message):
    assert message in ran[name].refusal()


def test_shards_take_turns_by_epoch(world, tmp_path):
    first, second = (shutil.copytree(world.data, tmp_path / name) for name in ("first", "second"))
    for style in ("formal", "casual"):
        for suffix in ("bin", "idx"):
            shutil.copy(second / style / f"valid.{suffix}", second / style / f"train.{suffix}")
    command = world.command(tmp_path / "out", "--max-update 99 --max-epoch 2 --batch-size 200 --disable-validation")
    command[1] = f"{first}:{second}"
    assert [record["bsz"] for record in run(command).ok().records("train_inner")] == [120, 24]


@pytest.mark.parametrize("imports", ["fairseq, fairseq_dlsm.plugin", "fairseq_dlsm.plugin, fairseq"])
def test_from_pretrained_tokenises_like_every_other_route(model_folder, imports):
    program = (
        f"import sys, {imports}\n"
        "model = fairseq.models.BaseFairseqModel.from_pretrained(sys.argv[1], 'model.pt', target_domain='casual')\n"
        "print(model.translate(sys.argv[2]))"
    )
    done = subprocess.run([sys.executable, "-c", program, model_folder, LINE], capture_output=True, text=True)
    assert done.stdout.splitlines()[-1:] == [REWRITTEN], done.stderr


def test_a_strength_edited_in_the_description_is_honoured(model_folder, tmp_path):
    folder = shutil.copytree(model_folder, tmp_path / "model")
    description = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps({**description, "strength": 0.123}))
    model = fairseq_dlsm.load(folder, "cpu")
    assert model.strength == 0.123
    with pytest.raises(UserError, match="whole number"):
        model.transfer(LINE, to="casual", beam=2.5)


def test_an_empty_file_of_a_domain_is_named(tmp_path):
    (tmp_path / "full.txt").write_text("a b\n")
    (tmp_path / "void.txt").touch()
    assert "void.txt" in run("dlsm prepare --domain a=full.txt --domain b=void.txt --out data", cwd=tmp_path).refusal()


def test_a_batch_that_runs_out_of_memory_is_halved():
    def work(batch):
        if len(batch) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return [2 * item for item in batch]

    assert in_batches(work, range(7), [1] * 7, torch.device("cpu")) == list(range(0, 14, 2))
