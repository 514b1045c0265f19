"""Let this package and fairseq be imported in either order."""

import importlib
import importlib.abc
import logging
import os
import sys
import types
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from typing import Any

from fairseq_dlsm.tasks.fixes.patching import around


def is_this_package(user_dir: str | None) -> bool:
    """Whether the value of --user-dir names this package."""
    return os.path.basename(os.path.abspath(user_dir or os.sep)) == "fairseq_dlsm"


class AwaitFairseq(importlib.abc.MetaPathFinder):
    """Calls `register` once fairseq needs our tasks, without making this package import fairseq.

    That is when it reads --user-dir or loads a model. Straight after its import would be too early, since one of our
    own modules may be in the middle of importing it.
    """

    def __init__(self, register: Callable[[], object] = lambda: None) -> None:
        self.register = register

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if fullname != "fairseq":
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(fullname, path, target) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            around(spec.loader, "exec_module", self._import_fairseq)
        return spec

    def _import_fairseq(self, original: Callable[..., None], module: types.ModuleType) -> None:
        """fairseq's modules call `logging.basicConfig` on import, which does nothing once there is a handler."""
        placeholder = logging.NullHandler()
        logging.root.addHandler(placeholder)
        try:
            original(module)
        finally:
            logging.root.removeHandler(placeholder)
        around(importlib.import_module("fairseq.utils"), "import_user_module", self._import_user_module)
        around(importlib.import_module("fairseq.checkpoint_utils"), "load_model_ensemble_and_task", self._load_models)

    def _import_user_module(self, original: Callable[..., None], args: Any) -> None:
        """fairseq takes a package that is already imported to be registered."""
        if is_this_package(getattr(args, "user_dir", None)):
            self.register()
        else:
            original(args)

    def _load_models(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self.register()
        return original(*args, **kwargs)
