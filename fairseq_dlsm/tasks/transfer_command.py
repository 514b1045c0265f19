"""The command line of fairseq's commands: what may be left out of it, its --help, and its checks."""

import argparse
import logging
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn
from unittest import mock

from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.tasks import TASK_REGISTRY

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.base import TransferModel
from fairseq_dlsm.models.checkpoints import peek_checkpoint
from fairseq_dlsm.rewriting.llm import checkpoint as llm
from fairseq_dlsm.tasks import transfer_paths as paths
from fairseq_dlsm.tasks.fixes.importing import is_this_package
from fairseq_dlsm.tasks.transfer_config import TASK
from fairseq_dlsm.tasks.transfer_flags import (
    GENERATE,
    INTERACTIVE,
    TRAIN,
    VALIDATE,
    check_alignment,
    check_given,
    check_llm,
    check_values,
)

logger = logging.getLogger(__name__)
HELP = ("-h", "--help")
UPDATES = 2000
"""The length of a run that names neither an architecture nor a length."""


def parse_command(
    original: Callable[..., Any], parser: Any, input_args: list[str] | None = None, *rest: Any, **options: Any
) -> Any:
    """In place of fairseq's `parse_args_and_arch`. The command lines of other tasks pass through unchanged."""
    words, command = list(sys.argv[1:] if input_args is None else input_args), _command(parser)
    if command is None:
        return original(parser, input_args, *rest, **options)
    flags = parser.parse_known_args([word for word in words if word not in HELP])[0]
    named = {word.partition("=")[0] for word in words}
    added = []
    if "--task" not in named and is_this_package(flags.user_dir) and (task := _implied_task(command, flags)):
        flags.task, added = task, ["--task", task]
    given = {name: value for name, value in vars(flags).items() if value != parser.get_default(name)}
    if flags.task == "crf_alignment":
        check_alignment(command, given)
    if flags.task == llm.TASK or _names_llm(command, flags):
        if named.intersection(HELP):
            _show_help(original, parser, [*(word for word in words if word not in HELP), "--task", llm.TASK], llm.TASK)
        check_llm(command, given)
        if len(paths.checkpoint_files(flags)) > 1:
            raise UserError("--path: an llm model cannot be part of an ensemble; name one checkpoint")
        args = original(parser, [*_defaults(command, flags, named), *words, "--task", llm.TASK], *rest, **options)
        check_values(command, args)
        _take_shard(args)
        return args
    if flags.task != TASK:
        return original(parser, added + words, *rest, **options)

    added += _defaults(command, flags, named)
    if named.intersection(HELP):
        _show_help(original, parser, added + [word for word in words if word not in HELP])
    check_given(command, given)
    args = original(parser, added + words, *rest, **options)
    if not options.get("suppress_defaults"):
        _check(command, args[0] if isinstance(args, tuple) else args)
    if added and command == TRAIN:
        logger.info("with its defaults, the command is: %s", shlex.join([command, *added, *words]))
    return args


def _command(parser: argparse.ArgumentParser) -> str | None:
    """Which command a parser belongs to, by a flag that it has and the later ones lack."""
    marks = {"buffer_size": INTERACTIVE, "beam": GENERATE, "max_update": TRAIN}
    marks |= dict.fromkeys(["context_window", "eos_prob_threshold"], "") | {"model_overrides": VALIDATE}
    return next((command or None for name, command in marks.items() if parser.get_default(name) is not None), None)


def _implied_task(command: str, flags: Any) -> str | None:
    """Our task that the architecture or the checkpoint belongs to. fairseq's default is translation."""
    if command == TRAIN:
        return TASK if issubclass(ARCH_MODEL_REGISTRY.get(flags.arch, TransferModel), TransferModel) else None
    files = paths.checkpoint_files(flags)
    if not files or not files[0].is_file() or files[0].suffix == ".npz":
        return TASK
    task = paths.settings(peek_checkpoint(files[0]), "task").get("_name")
    return task if task in TASK_REGISTRY and TASK_REGISTRY[task].__module__.startswith("fairseq_dlsm.") else None


def _names_llm(command: str, flags: Any) -> bool:
    """An llm model has a task of its own, but the command line that serves our other models serves it too."""
    if command == TRAIN:
        return bool(flags.arch == llm.ARCH)
    files = [path for path in paths.checkpoint_files(flags) if path.is_file() and path.suffix != ".npz"]
    tasks = (paths.settings(peek_checkpoint(path), "task").get("_name") for path in files)
    return flags.task == TASK and llm.TASK in tasks


def _defaults(command: str, flags: Any, named: set[str]) -> list[str]:
    """Flags for each choice that the user has not made. They go first, so the user's own flags win."""
    unsized = flags.batch_size is None and flags.max_tokens is None
    if command != TRAIN:
        scoring = getattr(flags, "sacrebleu", False) and "--scoring" not in named
        return ["--scoring", "sacrebleu"] * scoring + ["--batch-size", "64"] * (unsized and command == VALIDATE)
    updates = flags.max_update or UPDATES
    endless = not (flags.max_update or flags.max_epoch or flags.stop_time_hours)
    choices = {
        "--arch dlsm_light": flags.arch is None,
        f"--max-update {updates}": flags.arch is None and endless,
        "--criterion elbo": "--criterion" not in named,
        f"--substitute --start-updates {updates * 4 // 5} --anneal-updates {updates // 10} --alpha-floor 0.7": (
            "--criterion" not in named and flags.arch is None and not flags.max_epoch
        ),
        "--kl-weight 0": named.isdisjoint(["--criterion", "--priors", "--sentence-prior"]),
        "--optimizer adam --lr 0.002 --clip-norm 1": flags.optimizer is None,
        "--batch-size 64": unsized,
        "--no-epoch-checkpoints": flags.arch is None and flags.keep_last_epochs < 0,
        "--distributed-world-size 1": flags.cpu
        and "--distributed-world-size" not in named
        and flags.distributed_world_size > 1,
    }
    return [word for words, needed in choices.items() if needed for word in words.split()]


def _show_help(
    original: Callable[..., Any], parser: argparse.ArgumentParser, words: list[str], task: str = TASK
) -> NoReturn:
    """fairseq prints its help before it has added the flags of the task, the criterion and the architecture."""
    group = parser.add_argument_group(f"--task {task}, its criterion and its optimizer")
    with mock.patch.object(parser, "add_argument", group.add_argument):
        original(parser, ["DATA", *words], parse_known=True)
    ours = sorted(arch for arch, kind in ARCH_MODEL_REGISTRY.items() if issubclass(kind, TransferModel))
    parser.epilog = (
        f"The task's architectures are {', '.join(ours)}; fairseq-train --arch NAME --help shows their flags."
    )
    parser.print_help()
    parser.exit()


def _check(command: str, args: Any) -> None:
    """Check the parsed flags, and give effect to those that fairseq would pass over."""
    check_values(command, args)
    if command == TRAIN:
        paths.dictionary_flag(args.optimizer_overrides, "--optimizer-overrides")
        return
    states = [paths.read_model(path) for path in paths.checkpoint_files(args)]
    if command == VALIDATE and len(states) > 1:
        raise UserError("--path: fairseq-validate takes one checkpoint, not an ensemble")
    parts = ("model", "criterion") if command == VALIDATE else ("model",)
    vars(args).update(paths.task_overrides(args.model_overrides, states, parts))
    if getattr(args, "lm_path", None) and states:
        paths.check_language_model(Path(args.lm_path), states[0])
    _take_shard(args)


def _take_shard(args: Any) -> None:
    if args.num_shards > 1:  # fairseq-generate shards its input by these two.
        args.distributed_world_size, args.distributed_rank = args.num_shards, args.shard_id
