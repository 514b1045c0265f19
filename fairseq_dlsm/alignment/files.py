"""Output files that appear whole or not at all."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from fairseq_dlsm.alignment.reading import FilePath
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.storage import whole_file


def check_writable(path: FilePath) -> None:
    """Fail before the work rather than after it."""
    path = Path(path)
    if path.is_dir():
        raise UserError(f"cannot write {path}: it is a folder; name a file")
    if not os.access(path if _is_stream(path) else path.resolve().parent, os.W_OK):
        raise UserError(f"cannot write {path}: its folder is missing or read-only; create it, or choose another")


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file() or path.as_posix() in ("/dev/stdout", "/dev/stderr")


@contextlib.contextmanager
def replacing(path: FilePath, mode: str = "w") -> Iterator[IO[Any]]:
    """Open a file that takes the place of `path` once it is complete. A pipe or a device is written directly."""
    check_writable(path)
    options: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": "\n"}
    if _is_stream(Path(path)):
        with open(path, mode, **options) as file:
            yield file
        return
    with whole_file(Path(path).resolve()) as partial, open(partial, mode, **options) as file:
        yield file
