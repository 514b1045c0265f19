"""Programs that follow the manual of commit ef87082 still work: its names and flags are there."""

import argparse
import importlib
import inspect
import pkgutil
from pathlib import Path

import pytest

STORED = Path(__file__).with_name("ef87082")


def accepts_released_calls(function, released):
    """Each released parameter keeps its name and place, and no parameter has come to be required."""
    old, new = inspect.signature(eval(f"lambda {released[1:-1]}: 0")).parameters, inspect.signature(function)
    plain = [p for p in old.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    in_order = [p.name for p in plain if p.kind != p.KEYWORD_ONLY]
    try:
        for given in (plain, [p for p in plain if p.default is p.empty]):
            new.bind(**{p.name: 0 for p in given})
        new.bind_partial(*in_order)
    except TypeError:
        return False
    open_ended = {p.kind for p in old.values() if p not in plain} <= {p.kind for p in new.parameters.values()}
    named = [p.name for p in new.parameters.values() if p.kind == p.POSITIONAL_OR_KEYWORD]
    return open_ended and all(a == b for a, b in zip(in_order, named, strict=False))


@pytest.mark.parametrize(
    "function, accepted",
    [
        (lambda a, b=0, c=0, *, d=0: 0, True),
        (lambda a, c=0, b=0: 0, False),
        (lambda a, b: 0, False),
        (lambda a, b=0, *, c: 0, False),
        (lambda a, *, b=0: 0, False),
        (lambda x, b=0: 0, False),
    ],
)
def test_the_check_of_signatures_tells_growth_from_a_break(function, accepted):
    assert accepts_released_calls(function, "(a, b=...)") == accepted


def test_released_names_are_there_and_take_the_same_arguments():
    broken = []
    for line in (STORED / "names.txt").read_text().splitlines():
        name, _, released = line.partition(" ")
        try:
            found = pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            broken.append(f"gone: {name}")
            continue
        if released and not accepts_released_calls(found, released):
            broken.append(f"changed: {line}")
    assert not broken, "\n".join(broken)


def parser_lines(owner, add_arguments):
    parser = argparse.ArgumentParser(add_help=False)
    add_arguments(parser)
    yield owner
    for action in parser._actions:
        for flag in action.option_strings:
            yield f"{owner} {flag}"
            yield from (f"{owner} {flag} {choice}" for choice in action.choices or ())


def flags():
    """A line for each command and each name that fairseq knows us by, each of its flags, and each listed choice."""
    from fairseq import criterions, models, optim, tasks

    from fairseq_dlsm import plugin  # noqa: F401
    from fairseq_dlsm.cli.main import COMMANDS
    from fairseq_dlsm.pipeline.presets import PRESETS

    for command in COMMANDS:
        yield from parser_lines(f"dlsm {command}", importlib.import_module(f"fairseq_dlsm.cli.{command}").add_arguments)
    yield from (f"dlsm fit --preset {name}" for name in PRESETS)
    registries = {
        "--task": tasks.TASK_REGISTRY,
        "--arch": models.ARCH_MODEL_REGISTRY,
        "--criterion": criterions.CRITERION_REGISTRY,
        "--optimizer": optim.OPTIMIZER_REGISTRY,
    }
    for flag, registry in registries.items():
        for name, cls in sorted(registry.items()):
            if cls.__module__.startswith("fairseq_dlsm"):
                yield from parser_lines(f"{flag} {name}", cls.add_args)


def test_released_commands_and_flags_are_there():
    assert not set((STORED / "flags.txt").read_text().splitlines()) - set(flags())
