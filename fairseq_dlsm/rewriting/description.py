"""`model.json`, which says what a model folder holds and marks it as whole."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.storage import Format, read_record, whole_file

DESCRIPTION = "model.json"
MODEL = Format((lambda old: {**old, "kind": "light", "sources": []}, lambda old: {**old, "uncleaned": True}))
"""From version 3 on, a folder holds no path and no private word of its corpus."""
MODEL_FORMAT = MODEL.version


def work_folder(folder: Path) -> Path:
    """`MODEL.work`, where the fit of the folder `MODEL` keeps the training text and its other working files."""
    named = Path(os.path.abspath(folder)) if folder.name in ("", "..") else folder
    return named.parent / f"{named.name}.work"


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
