"""Every option of fairseq's own groups has its effect, or is named at start-up."""

import dataclasses
import re
from pathlib import Path

import pytest
from fairseq.dataclass import configs
from forked import run, run_each, words
from training import TASK

from fairseq_dlsm.tasks import transfer_flags as flags

GROUPS = ("Generation", "Interactive", "Common", "CommonEval", "Dataset", "Checkpoint")
OPTIONS = {option.name: option for group in GROUPS for option in dataclasses.fields(getattr(configs, f"{group}Config"))}
del OPTIONS["_name"]
HONOURED = re.findall(
    r"\w+",
    "beam nbest max_len_a max_len_b min_len match_source_len unnormalized lenpen unkpen no_repeat_ngram_size "
    "sampling sampling_topk sampling_topp temperature diverse_beam_groups diverse_beam_strength diversity_rate "
    "print_alignment retain_dropout buffer_size input seed cpu fp16 memory_efficient_fp16 user_dir path "
    "model_overrides skip_invalid_size_inputs_valid_test max_tokens batch_size ",
)
"""Those that every command that has them reads."""
REFUSED, SOME_COMMANDS, WARNED = (
    [name for names in table for name in names.split()]
    for table in (flags.REFUSED, flags.CHANGE_OUTPUT, flags.HARMLESS)
)
VALUES = {"decoding_format": "vote", "print_step": "", "replace_unk": "", "post_process": ""}
LINE = "The soup was excellent and the soup was cold.\n"


def typed(name):
    """The flag with a value other than its default."""
    kind = str(OPTIONS[name].type)
    return f"{flags.spelled(name)} {VALUES.get(name, '' if 'bool' in kind else '7')}"


def test_every_option_has_exactly_one_row():
    assert sorted(HONOURED + REFUSED + SOME_COMMANDS + WARNED) == sorted(OPTIONS)


def test_every_honoured_option_is_given_in_some_test():
    given = set(re.findall(r"--[\w-]+", "".join(path.read_text() for path in Path(__file__).parents[1].rglob("*.py"))))
    assert not set(map(flags.spelled, HONOURED)) - given


@pytest.fixture(scope="module")
def ran(model_folder, tmp_path_factory):
    line = tmp_path_factory.mktemp("flags") / "line"
    line.write_text(LINE)
    model = model_folder / "model.pt"
    command = words("fairseq-interactive", model_folder, TASK, "--path", model, "--target-domain casual --input", line)
    cases = {name: typed(name) for name in (*REFUSED, *SOME_COMMANDS, "save_dir")}
    cases |= {
        "default": "",
        "plain": "--strength 0",
        "overridden": ["--model-overrides", "{'strength': 0}"],
        "dropout": "--strength 0 --retain-dropout",
        "unnormalized": "--strength 0 --unnormalized",
        "no repeats": "--no-repeat-ngram-size 2",
        "groups": "--diverse-beam-groups 2 --beam 2 --nbest 2 --diverse-beam-strength 0.001",
        "distant groups": "--diverse-beam-groups 2 --beam 2 --nbest 2 --diverse-beam-strength 50",
        "too long": "--max-tokens 5",
    }
    return run_each({name: words(command, more) for name, more in cases.items()})


@pytest.mark.parametrize(
    "name", [name for name in REFUSED + SOME_COMMANDS if name not in ("constraints", "post_process")]
)
def test_an_option_that_cannot_work_is_refused_by_name(ran, name):
    assert flags.spelled(name) in ran[name].refusal()


def test_an_option_of_another_command_is_named_in_a_warning(ran):
    assert "--save-dir has no effect" in "".join(ran["save_dir"].ok()[1:])


def test_options_that_once_did_nothing_have_their_effect(ran):
    scores = {name: ran[name].ok().rows("P") for name in ("default", "plain", "overridden", "dropout")}
    assert scores["overridden"] == scores["plain"] != scores["dropout"]
    output = ran["no repeats"].ok().best()[0].split()
    assert len(set(zip(output, output[1:], strict=False))) == len(output) - 1
    assert ran["groups"].ok().rows("H") != ran["distant groups"].ok().rows("H")
    assert "--max-tokens" in ran["too long"].refusal()


def test_a_line_over_the_limit_can_be_skipped(fit_folder):
    command = words(
        "fairseq-generate", fit_folder.with_suffix(".work") / "data", TASK, "--path", fit_folder / "model.pt"
    )
    result = run(command, "--target-domain casual --max-tokens 7 --skip-invalid-size-inputs-valid-test")
    assert 0 < len(result.ok().best()) < 12


def test_the_shortest_command_trains_and_help_leads_to_the_tasks_flags(world, tmp_path):
    result = run("fairseq-train", world.data, TASK, "--max-update 2 --num-workers 0", cwd=tmp_path).ok()
    assert "--arch dlsm_light" in result.out and (tmp_path / "checkpoints/checkpoint_last.pt").exists()
    assert "--kl-estimator" in run("fairseq-train", TASK, "--help").ok().out
