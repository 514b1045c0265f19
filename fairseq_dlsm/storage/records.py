"""Our JSON files: each holds one record of a stored format."""

import json
from collections.abc import Iterable
from pathlib import Path

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.storage.versions import Format, Record


def read_record(path: Path, kind: Format, keys: Iterable[str] = (), remedy: str = "copy it again") -> Record:
    """The record in `path`, in today's version of its `kind`. If it is damaged or lacks a key, say the `remedy`."""
    try:
        stored = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        raise UserError(f"{path} is damaged: it is not valid JSON; {remedy}") from None
    record = kind.upgrade(stored, path)
    if missing := [key for key in keys if key not in record]:
        raise UserError(f"{path} is damaged: it lacks {missing[0]!r}; {remedy}")
    return record
