"""Every option of fairseq's own groups has its effect, or is named at start-up."""

import dataclasses

import probes
import pytest
from fairseq.dataclass import configs
from forked import run, run_each, words
from toy_styles import write_lines
from training import TASK, read

from fairseq_dlsm.models.checkpoints import write_checkpoint
from fairseq_dlsm.tasks import transfer_flags as flags

GROUPS = ("Generation", "Interactive", "Common", "CommonEval", "Dataset", "Checkpoint")
OPTIONS = {option.name: option for group in GROUPS for option in dataclasses.fields(getattr(configs, f"{group}Config"))}
del OPTIONS["_name"]
PLAIN, SAMPLED = "--strength 0", "--sampling --beam 1 --temperature 3"
GROUPED = "--beam 2 --nbest 2 --diverse-beam-groups 2"
EFFECTS = {
    "beam": (f"{PLAIN} --min-len 14 --beam 1", "8"),
    "nbest": (PLAIN, "2"),
    "max_len_a": (f"{PLAIN} --max-len-b 2", "0.3"),
    "max_len_b": (f"{PLAIN} --max-len-a 0", "2"),
    "min_len": (PLAIN, "14"),
    "match_source_len": (PLAIN, ""),
    "unnormalized": (PLAIN, ""),
    "lenpen": (PLAIN, "2"),
    "unkpen": ("--no-repeat-ngram-size 9", "2"),
    "no_repeat_ngram_size": ("--no-repeat-ngram-size 9", "1"),
    "temperature": (PLAIN, "3"),
    "sampling": (f"{PLAIN} --beam 1 --temperature 3", ""),
    "sampling_topk": (SAMPLED, "1"),
    "sampling_topp": (SAMPLED, "0.01"),
    "seed": (SAMPLED, "2"),
    "diverse_beam_groups": (f"{GROUPED} --diverse-beam-groups 1 --no-repeat-ngram-size 9", "2"),
    "diverse_beam_strength": (f"{GROUPED} --diverse-beam-strength 0.001", "50"),
    "diversity_rate": ("--no-repeat-ngram-size 9", "5"),
    "print_alignment": (PLAIN, ""),
    "retain_dropout": (PLAIN, ""),
    "model_overrides": ("", "{'strength':0}"),
    "fp16": (PLAIN, ""),
    "memory_efficient_fp16": (PLAIN, ""),
    "input": (PLAIN, "-"),
    "path": (PLAIN, "other.pt"),
    "buffer_size": (f"{PLAIN} --max-tokens 99", "2"),
    "batch_size": (f"{PLAIN} --buffer-size 2", "2"),
    "max_tokens": (f"{PLAIN} --buffer-size 2", "99"),
}
"""Options that every command reads: other flags, and a value that changes what fairseq-interactive does under them."""
TESTED_BELOW = ["cpu", "user_dir", "skip_invalid_size_inputs_valid_test"]
REFUSED, SOME_COMMANDS, WARNED = (
    [name for names in table for name in names.split()]
    for table in (flags.REFUSED, flags.CHANGE_OUTPUT, flags.HARMLESS)
)
VALUES = {"decoding_format": "vote", "print_step": "", "replace_unk": "", "post_process": ""}
LINES = ["The soup was excellent and the soup was cold.", "The tea at Zbigniew was excellent today."]


def typed(name):
    """The flag with a value other than its default."""
    kind = str(OPTIONS[name].type)
    return f"{flags.spelled(name)} {VALUES.get(name, '' if 'bool' in kind else '7')}"


def test_every_option_has_exactly_one_row():
    assert sorted([*EFFECTS, *TESTED_BELOW, *REFUSED, *SOME_COMMANDS, *WARNED]) == sorted(OPTIONS)


def interactive(model_folder):
    model = model_folder / "model.pt"
    return words("fairseq-interactive", model_folder, TASK, "--path", model, "--target-domain casual")


def outcome(result):
    """The outputs, their scores and links, and the batches that gave them."""
    return [result.ok().rows(letter) for letter in "PAB"], [row for row in result.out.split("\n") if row[:2] == "H-"]


@pytest.fixture(scope="module")
def ran(model_folder, tmp_path_factory):
    folder, other = tmp_path_factory.mktemp("flags"), read(model_folder / "model.pt")
    write_lines(folder / "lines", LINES)
    write_checkpoint({**other, "model": {name: 0.9 * w for name, w in other["model"].items()}}, folder / "other.pt")
    cases = {name: typed(name) for name in (*REFUSED, *SOME_COMMANDS, "save_dir")}
    cases["too long"] = "--max-tokens 5"
    for name, (others, value) in EFFECTS.items():
        cases |= {others: others, name: f"{others} {flags.spelled(name)} {value}"}
    commands = {name: words(interactive(model_folder), "--input lines", more) for name, more in cases.items()}
    return run_each(commands, cwd=folder, before=probes.print_batches)


@pytest.mark.parametrize("name", EFFECTS)
def test_an_honoured_option_changes_the_outcome(ran, name):
    assert outcome(ran[name]) != outcome(ran[EFFECTS[name][0]])


@pytest.mark.parametrize(
    "name", [name for name in REFUSED + SOME_COMMANDS if name not in ("constraints", "post_process")]
)
def test_an_option_that_cannot_work_is_refused_by_name(ran, name):
    assert flags.spelled(name) in ran[name].refusal()


def test_an_option_of_another_command_is_named_in_a_warning_and_changes_nothing(ran):
    assert "--save-dir has no effect" in "".join(ran["save_dir"].ok()[1:])
    assert outcome(ran["save_dir"]) == outcome(ran[""])


def test_no_command_starts_with_warnings_from_hydra(ran):
    assert not [result.err for result in ran.values() if "hydra." in result.err or "version_base" in result.err]


def test_overridden_settings_act_as_their_flags_do(ran):
    assert outcome(ran["model_overrides"]) == outcome(ran[PLAIN])


@pytest.mark.gpu
def test_the_cpu_flag_keeps_the_model_off_the_gpu(model_folder):
    commands = {more: words(interactive(model_folder), more) for more in ("", "--cpu")}
    results = run_each(commands, stdin=LINES[0], before=probes.print_batches, gpu=True)
    assert [result.ok().best("B")[0].split()[-1] for result in results.values()] == ["cuda", "cpu"]


def test_fairseq_knows_the_task_only_through_user_dir(model_folder):
    command = [word for word in interactive(model_folder) if word not in ("--user-dir", "fairseq_dlsm")]
    assert "invalid choice: 'latent_style_transfer'" in run(command).err


def test_a_line_over_the_limit_is_refused_or_skipped(ran, fit_folder):
    assert "--max-tokens" in ran["too long"].refusal()
    command = words(
        "fairseq-generate", fit_folder.with_suffix(".work") / "data", TASK, "--path", fit_folder / "model.pt"
    )
    result = run(command, "--target-domain casual --max-tokens 7 --skip-invalid-size-inputs-valid-test")
    assert 0 < len(result.ok().best()) < 12


def test_the_shortest_command_trains_and_help_leads_to_the_tasks_flags(world, tmp_path):
    result = run("fairseq-train", world.data, TASK, "--max-update 2 --num-workers 0", cwd=tmp_path).ok()
    assert "--arch dlsm_light" in result.out and (tmp_path / "checkpoints/checkpoint_last.pt").exists()
    assert "--kl-estimator" in run("fairseq-train", TASK, "--help").ok().out
