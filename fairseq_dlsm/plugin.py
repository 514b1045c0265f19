"""Importing this module mends fairseq and registers every task, model and criterion."""

import importlib
import pkgutil

from fairseq import options

from fairseq_dlsm.tasks import fixes
from fairseq_dlsm.tasks.fixes.patching import around
from fairseq_dlsm.tasks.transfer_command import parse_command

fixes.apply()
around(options, "parse_args_and_arch", parse_command)
for _kind in ("models", "tasks.criteria", "tasks"):
    _package = importlib.import_module(f"fairseq_dlsm.{_kind}")
    for _module in pkgutil.iter_modules(_package.__path__):
        importlib.import_module(f"{_package.__name__}.{_module.name}")
