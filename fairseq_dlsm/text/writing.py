"""The one way to write a file whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def whole_file(path: Path, *, sole_writer: bool = False) -> Iterator[Path]:
    """A file to write, which takes the place of `path` if the block succeeds, and is removed if not.

    For a `sole_writer` it is always `<name>.tmp`, so that the next write clears what a killed one left.
    """
    partial = path.with_name(f"{path.name}.tmp" if sole_writer else f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        yield partial
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)
