"""The two folders of a fit, `MODEL` and `MODEL.work`: claiming them, and remembering what the fit was asked to do."""

import json
import logging
import os
import shlex
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import filelock

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.rewriting.description import TEACHER, work_folder
from fairseq_dlsm.storage import Format, read_record, whole_file

logger = logging.getLogger(__name__)

REQUEST = Format()
"""MODEL.work/request.json. A new setting needs no new version: see `claim`."""
PLAN = Format()
"""MODEL.work/plan.json."""
PLAN_FORMAT = PLAN.version
ANSWERS_FILE, LEXICON_FILE, SAMPLES_FILE, _REQUEST = "teacher.json", "lexicon.json", "samples.txt", "request.json"
_REMEDY = "copy the folder again, or fit into a new one"


def write_text(path: Path, text: str) -> None:
    """Write a file whole or not at all."""
    with whole_file(path, sole_writer=True) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, value: dict[str, Any]) -> None:
    """Write a JSON file whole or not at all."""
    write_text(path, json.dumps(value, indent=1) + "\n")


def read_json(path: Path, newest: int, keys: tuple[str, ...] = ()) -> dict[str, Any]:
    """One of our JSON files as it is stored, if its format is no newer than `newest` and it has these `keys`."""
    read_record(path, Format(upgrades=(dict,) * (newest - 1)), keys, _REMEDY)
    return json.loads(path.read_bytes())


@contextmanager
def claim(
    out: Path, request: dict[str, Any], late: Mapping[str, str], defaults: Mapping[str, Any] | None = None
) -> Iterator[Path]:
    """Hold `out` for a fit, and give the work folder beside it.

    Both must be new, empty, or of the same `request`. Until there is a checkpoint, another may take their place.
    The settings in `late` may change for longer: each until the work folder holds the file that it is mapped to.
    A request from before a setting existed counts as having its value in `defaults`, or any value if it has none.
    """
    work = out / "work" if has_work_inside(out) else work_folder(out)
    _check_free(out, work)
    holder, remedy = (out, "") if out.exists() else (work, "delete it, ")
    work.mkdir(parents=True, exist_ok=True)
    request = _as_stored(REQUEST.stamp(request))
    with locked(work, out):
        finished = (out / "model.json").exists()
        stored = stored_request(work)
        earlier = {"pairs": None, **_as_stored(defaults or {}), **stored} if stored else {}
        changed = [name for name, value in earlier.items() if name in request and request[name] != value]
        for name in changed:
            if finished or any(work.glob(late.get(name, "**/checkpoint*.pt"))):
                what = _describe(name, earlier[name])
                raise UserError(
                    f"{holder} holds a run {what}; {remedy}repeat that run's command, or choose another --out"
                )
        if finished and (damaged := _damaged_weights(out)):
            if not any((work / "checkpoints").glob("checkpoint_*.pt")):
                raise UserError(f"{damaged} is missing or damaged, and {work} has no checkpoint; {_REMEDY}")
            logger.warning("%s is missing or damaged, so the model is exported again from %s", damaged, work)
            (out / "model.json").unlink()
        if has_work_inside(out) and not (out / "model.json").exists():
            work = move_work_out(out)
        if set(changed) - set(late):
            _discard(work, _still_of_use(work, request, set(changed) - set(late)))
        if stored != request:
            write_json(work / _REQUEST, request)
        out.mkdir(exist_ok=True)
        yield work


def stored_request(work: Path) -> dict[str, Any]:
    """What the fit in `work` was asked to do, if there is one."""
    return read_record(work / _REQUEST, REQUEST, remedy=_REMEDY) if (work / _REQUEST).exists() else {}


def has_work_inside(out: Path) -> bool:
    """Whether the working files lie in `out/work`, as they did up to version 0.1."""
    return (out / "work" / _REQUEST).is_file()


def move_work_out(out: Path) -> Path:
    """Move `out/work` to its place beside `out`, with the lexicon that training reads."""
    inside, work = out / "work", work_folder(out)
    if work.exists():
        raise UserError(f"the working files in {inside} belong in {work}, which is taken; move that away, or delete it")
    if (out / LEXICON_FILE).exists() and not (inside / LEXICON_FILE).exists():
        with whole_file(inside / LEXICON_FILE, sole_writer=True) as partial:
            shutil.copyfile(out / LEXICON_FILE, partial)
    if not (out / "model.json").exists():
        (out / LEXICON_FILE).unlink(missing_ok=True)
    shutil.move(inside, work)
    logger.info("moved the working files from %s to %s", inside, work)
    return work


def _check_free(out: Path, work: Path) -> None:
    """Refuse a place that holds anything but a fit."""
    for path in (out, work):
        if path.exists() and not path.is_dir():
            raise UserError(f"{path} is a file; choose a new or empty folder for --out")
    if (work / _REQUEST).exists():
        return
    if (out / "model.json").is_file():
        raise UserError(f"{out} holds a finished model; use it with dlsm transfer, or choose another --out")
    if any(out.glob("*")):
        raise UserError(f"{out} holds other files; choose a new or empty folder for --out")
    if any(path.name not in ("lock", f"{_REQUEST}.tmp") for path in work.glob("*")):
        raise UserError(f"{work}, where the fit would keep its working files, holds other files; choose another --out")
    if not work.exists() and work.parent.exists() and not os.access(work.parent, os.W_OK):
        raise UserError(f"cannot make {work} for the fit's working files; choose an --out in a folder of your own")


def locked(work: Path, out: Path) -> AbstractContextManager[Any]:
    """Hold the `work` folder of `out` against other fits."""
    try:
        return filelock.FileLock(work / "lock").acquire(timeout=0)
    except filelock.Timeout:
        raise UserError(f"another dlsm fit is running in {out}; wait for it, or choose another --out") from None


def _damaged_weights(out: Path) -> Path | None:
    """A file of a finished model's weights that is not whole, if there is one."""
    pretrained = sorted(out.glob("*/*.safetensors"))
    folders = {path.parent for path in out.glob("*/config.json")} - {path.parent for path in pretrained}
    pretrained += [folder / "model.safetensors" for folder in sorted(folders)]
    return next((path for path in [*pretrained, out / "model.pt"] if not _is_whole(path)), None)


def _is_whole(weights: Path) -> bool:
    from safetensors import SafetensorError, safe_open

    try:
        if weights.suffix == ".safetensors":
            with safe_open(weights, "numpy"):
                return True
        with zipfile.ZipFile(weights) as archive:
            return archive.testzip() is None
    except (OSError, EOFError, SafetensorError, zipfile.BadZipFile):
        return False


def _as_stored(settings: Mapping[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(dict(settings), default=str))


def _still_of_use(work: Path, request: Mapping[str, Any], changed: set[str]) -> set[Path]:
    """A teacher and its answers serve a fit of another length too. One that the request names is the user's."""
    if changed <= {"minutes", "updates"}:
        return {work / TEACHER, work / ANSWERS_FILE}
    return {work / TEACHER} if Path(request.get("teacher", "")).resolve() == (work / TEACHER).resolve() else set()


def _discard(work: Path, spared: set[Path]) -> None:
    """Remove what an earlier request made before its first checkpoint. A kill here leaves no half of a stage."""
    for file in (work / "plan.json", work / ANSWERS_FILE, work / LEXICON_FILE):
        if file not in spared:
            file.unlink(missing_ok=True)
    for folder in (work / "discarded", work / "priors", work / "data", work / TEACHER):
        if folder.exists() and folder not in spared:
            shutil.rmtree(folder.rename(work / "discarded"))


def _describe(name: str, value: Any) -> str:
    """A setting of a request, as its user gave it."""
    if name == "corpus":
        return "on other text"
    if name in ("pairs", "references"):
        return f"{'with other' if value else 'without'} {'--pairs' if name == 'pairs' else 'training references'}"
    if name == "spelling":
        return f"{'without' if value else 'with'} --no-spelling"
    if name == "prepare" and not value:
        return "with the default tokenising"
    if name in ("describe", "guides"):
        return f"{'with other' if value else 'without'} --{name.removesuffix('s')}"
    if value in (None, ""):
        return f"without --{name.replace('_', '-')}"
    settings = value if name == "prepare" else {name: value}
    return "with " + " ".join(f"--{key.replace('_', '-')} {shlex.quote(str(item))}" for key, item in settings.items())
