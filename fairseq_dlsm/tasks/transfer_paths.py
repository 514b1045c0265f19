"""Check the files that --path and --lm-path name, and --model-overrides against them, before fairseq loads any."""

import ast
from pathlib import Path
from typing import Any

from fairseq import utils

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.checkpoints import peek_checkpoint
from fairseq_dlsm.models.dictionary import check_same_symbols
from fairseq_dlsm.tasks.transfer_config import TASK, TransferConfig

_OTHER_TASKS = {
    "language_modeling": "it is a language model, for --priors, --lm-path or fairseq-eval-lm",
    "crf_alignment": "it is a word aligner, for fairseq-generate --task crf_alignment",
}


def checkpoint_files(args: Any) -> list[Path]:
    """The local files of --path."""
    suffix = getattr(args, "checkpoint_suffix", "")
    names = utils.split_paths(args.path) if args.path else []
    return [Path(name.replace(".pt", f"{suffix}.pt")) for name in names if "://" not in name]


def settings(state: dict[str, Any], part: str) -> dict[str, Any]:
    """The stored flags of a checkpoint's task, model or criterion."""
    found = (state.get("cfg") or {}).get(part) or {}
    return found if isinstance(found, dict) else vars(found)


def read_model(path: Path) -> dict[str, Any]:
    """A transfer model's checkpoint. Of another file, the error says what it is and which command takes it."""
    if path.is_dir():
        raise UserError(f"--path: {path} is a folder; name a checkpoint in it, or give a model folder to dlsm transfer")
    if path.suffix == ".npz":
        raise UserError(f"--path: {path} is no checkpoint; an alignment model is for dlsm align --model")
    state = peek_checkpoint(path)
    task = settings(state, "task").get("_name") or getattr(state.get("args"), "task", None)
    if task != TASK:
        other = f"it is a model of --task {task}" if task else "dlsm convert makes one from XLM and XLM-R"
        raise UserError(f"--path: {path} was not trained with --task {TASK}; {_OTHER_TASKS.get(task or '', other)}")
    return state


def check_language_model(path: Path, model: dict[str, Any]) -> None:
    """fairseq would fuse any language model of the right size, whatever its ids mean."""
    state = peek_checkpoint(path)
    if settings(state, "task").get("_name") != "language_modeling":
        raise UserError(f"--lm-path: {path} is no language model; train one with --task language_modeling")
    if symbols := (state.get("task_state") or {}).get("symbols"):
        remedy = "give --lm-path a language model of the same dictionary"
        check_same_symbols(symbols, str(path), model["task_state"]["symbols"], "the model", remedy)


def dictionary_flag(text: str, flag: str) -> dict[str, Any]:
    """The value of a flag that holds a Python dictionary."""
    try:
        return dict(**ast.literal_eval(text))
    except (SyntaxError, TypeError, ValueError):
        raise UserError(f"{flag} must be a Python dictionary, such as \"{{'name': 0}}\", not {text!r}") from None


def task_overrides(text: str, states: list[dict[str, Any]], parts: tuple[str, ...]) -> dict[str, Any]:
    """Those of --model-overrides that are the task's. fairseq applies the others, to the checkpoints' `parts`."""
    overrides, ours = dictionary_flag(text, "--model-overrides"), TransferConfig.__dataclass_fields__
    known = {name for state in states for part in parts for name in settings(state, part)}
    if states and (unknown := sorted(overrides.keys() - known - ours.keys())):
        raise UserError(f"--model-overrides: {unknown[0]!r} is no setting of the {' or '.join(('task', *parts))}")
    return {name: value for name, value in overrides.items() if name in ours}
