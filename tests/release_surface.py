"""What programs can name in the package that is imported: modules, functions, classes, commands and flags."""

import argparse
import importlib
import inspect
import pkgutil
from functools import cached_property

import fairseq_dlsm

_MEMBERS = (classmethod, staticmethod, property, cached_property)


def shape(function):
    """A signature without annotations, with `...` for each default."""
    bare = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...)
        for p in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(bare)).replace("Ellipsis", "...")


def _class_lines(name, cls):
    constructed = any("__init__" in vars(base) or "_fields" in vars(base) for base in cls.__mro__[:-1] if _ours(base))
    yield f"{name} {shape(cls)}" if constructed and not getattr(cls, "_is_protocol", False) else name
    for member, value in vars(cls).items():
        if not member.startswith("_") and (inspect.isfunction(value) or isinstance(value, _MEMBERS)):
            found = getattr(cls, member)
            yield f"{name}.{member} {shape(found)}" if callable(found) else f"{name}.{member}"


def _ours(value):
    return getattr(value, "__module__", "").startswith("fairseq_dlsm")


def names():
    """Lines `module:name signature`. A module lists what it defines, and what its `__all__` offers."""
    found = pkgutil.walk_packages(fairseq_dlsm.__path__, "fairseq_dlsm.")
    for path in ["fairseq_dlsm", *(module.name for module in found if not module.name.endswith("__main__"))]:
        module = importlib.import_module(path)
        offered, source = getattr(module, "__all__", ()), inspect.getsource(module)
        yield path
        for name in sorted({*offered, *(name for name in vars(module) if not name.startswith("_"))}):
            value = getattr(module, name)
            if getattr(value, "__module__", None) == path and inspect.isclass(value):
                yield from _class_lines(f"{path}:{name}", value)
            elif getattr(value, "__module__", None) == path and inspect.isfunction(getattr(value, "py_func", value)):
                yield f"{path}:{name} {shape(getattr(value, 'py_func', value))}"
            elif name in offered or (name != "logger" and (f"\n{name} = " in source or f"\ndef {name}(" in source)):
                yield f"{path}:{name}"


def _parser_lines(owner, add_arguments):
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
        yield from _parser_lines(
            f"dlsm {command}", importlib.import_module(f"fairseq_dlsm.cli.{command}").add_arguments
        )
    yield from (f"dlsm fit --preset {name}" for name in PRESETS)
    registries = {
        "--task": tasks.TASK_REGISTRY,
        "--arch": models.ARCH_MODEL_REGISTRY,
        "--criterion": criterions.CRITERION_REGISTRY,
        "--optimizer": optim.OPTIMIZER_REGISTRY,
    }
    for flag, registry in registries.items():
        for name, cls in sorted(registry.items()):
            if _ours(cls):
                yield from _parser_lines(f"{flag} {name}", cls.add_args)
