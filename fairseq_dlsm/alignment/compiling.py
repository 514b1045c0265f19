"""Compile the kernels once, and keep them on disk."""

import contextlib
import functools
import hashlib
import os
from pathlib import Path
from typing import Any

import numba

_CONFIG: Any = numba.config
_STOP = b"."
"""The last byte of every pickle, and so of every whole file in numba's cache."""


@functools.cache
def cache_folder() -> Path:
    """One for each state of the package's source.

    numba itself looks only at a kernel's own file, and would miss a change in a kernel that it calls.
    """
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "fairseq_dlsm"
    folder = Path(_CONFIG.CACHE_DIR or home / "kernels") / hashlib.sha256(source).hexdigest()[:16]
    with contextlib.suppress(OSError):
        if not all(path.read_bytes().endswith(_STOP) for path in folder.rglob("*.nb[ic]")):
            for path in folder.rglob("*.nb[ic]"):
                path.unlink()
    return folder


def kernel(function: Any) -> Any:
    """Compile a function on first use, and let it run beside other threads."""
    options: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}, "nogil": True}
    options["no_cfunc_wrapper"] = True
    compiled: Any = numba.njit(function, **options)
    folder, usual = cache_folder(), _CONFIG.CACHE_DIR
    with contextlib.suppress(OSError, RuntimeError):  # Where nothing can be written, every run compiles.
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            _CONFIG.CACHE_DIR = str(folder)
            compiled.enable_caching()
    _CONFIG.CACHE_DIR = usual
    return compiled
