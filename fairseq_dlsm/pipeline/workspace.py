"""The folder of a fit: claiming it, and remembering what it was asked to do."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from fairseq_dlsm.errors import UserError

PLAN_FORMAT = 1


def write_text(path: Path, text: str) -> None:
    """Write a file whole or not at all."""
    partial = path.with_name(f"{path.name}.tmp")
    partial.write_text(text, encoding="utf-8")
    os.replace(partial, path)


def write_json(path: Path, value: dict[str, Any]) -> None:
    """Write a JSON file whole or not at all."""
    write_text(path, json.dumps(value, indent=1) + "\n")


def read_json(path: Path, newest: int) -> dict[str, Any]:
    """One of our JSON files, if its format is no newer than `newest`."""
    try:
        value = json.loads(path.read_text(encoding="utf-8"))
        is_newer = value["format"] > newest
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged; copy the folder again, or fit into a new one") from error
    if is_newer:
        raise UserError(f"{path} has format {value['format']}, newer than {newest}; upgrade fairseq_dlsm")
    return value


@contextmanager
def claim(out: Path, request: dict[str, Any], begun: str) -> Iterator[Path]:
    """Hold `out` for a fit, and give its work folder.

    It must be new, empty, or of the same `request`. Until the work folder holds `begun`, another may take its place.
    """
    work = out / "work"
    plan = work / "request.json"
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file; choose a new or empty folder for --out")
    if not plan.exists() and any(
        path not in (work, work / "lock", work / "request.json.tmp") for path in out.rglob("*")
    ):
        raise UserError(f"{out} holds other files; choose a new or empty folder for --out")
    work.mkdir(parents=True, exist_ok=True)
    request = json.loads(json.dumps({"format": PLAN_FORMAT, **request}, default=str))
    try:
        lock = filelock.FileLock(work / "lock").acquire(timeout=0)
    except filelock.Timeout:
        raise UserError(f"another dlsm fit is running in {out}; wait for it, or choose another --out") from None
    with lock:
        if not plan.exists() or not ((work / begun).exists() or (out / "model.json").exists()):
            write_json(plan, request)
        earlier = read_json(plan, PLAN_FORMAT)
        for name, value in earlier.items():
            if name != "format" and request.get(name) != value:
                what = "on other text" if name == "corpus" else f"with {name.replace('_', ' ')} {value!r}"
                raise UserError(f"{out} holds a run {what}; repeat that run's command, or choose another --out")
        yield work
