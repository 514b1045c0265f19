"""`model.json`, which says what a model folder holds and marks it as whole."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.storage import Format, Record, read_record, whole_file

DESCRIPTION = "model.json"
TEACHER = "teacher"
"""The folder of a student's teacher, among its working files."""


def _from_version_2(old: Record) -> Record:
    """The `min_confidence` of a pretrained model changes as that of its checkpoint does (`models/stored_state.py`)."""
    stricter = old["kind"] == "pretrained" and old.get("min_confidence") == 0.5
    return {**old, "uncleaned": True, **({"min_confidence": 0.6} if stricter else {})}


MODEL = Format((lambda old: {**old, "kind": "light", "sources": []}, _from_version_2))
"""From version 3 on, a folder holds no path and no private word of its corpus."""
MODEL_FORMAT = MODEL.version


def work_folder(folder: Path) -> Path:
    """`MODEL.work`, where the fit of the folder `MODEL` keeps the training text and its other working files."""
    named = Path(os.path.abspath(folder)) if folder.name in ("", "..") else folder
    return named.parent / f"{named.name}.work"


def teacher_folder(folder: Path, named: Path | None) -> Path:
    """That of the student in `folder`. It quotes the training text, and so lies among the working files."""
    if named is None and not (work_folder(folder) / TEACHER / DESCRIPTION).is_file():
        raise UserError(f"{work_folder(folder)} holds no teacher to --escalate to; name an llm model with --teacher")
    return named or work_folder(folder) / TEACHER


def read_description(folder: Path) -> dict[str, Any]:
    """The folder's description, in today's format."""
    if not (folder / DESCRIPTION).is_file():
        if folder.is_dir() and (work_folder(folder).is_dir() or (folder / "work").is_dir()):
            raise UserError(f"the fit in {folder} has not finished; run its dlsm fit command again to go on")
        raise UserError(f"{folder} is no model folder: it has no {DESCRIPTION}; make one with dlsm fit")
    return read_record(folder / DESCRIPTION, MODEL, ("kind",), "copy the folder again, or fit into a new one")


def write_description(folder: Path, description: Mapping[str, Any]) -> None:
    """Write the description, whole or not at all. Every other file of the model must be there by now."""
    with whole_file(folder / DESCRIPTION, sole_writer=True) as partial:
        partial.write_text(json.dumps(MODEL.stamp(description), indent=1) + "\n", encoding="utf-8")
