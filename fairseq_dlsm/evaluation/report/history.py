"""What a model folder tells about its training. The files are data, and may be cut off or someone else's."""

import json
import logging
import math
from pathlib import Path
from typing import NamedTuple

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.reading import read_lines

logger = logging.getLogger(__name__)

Curves = dict[str, dict[str, dict[float, float]]]
"""By logged term, then by split, then by update."""


class History(NamedTuple):
    """The training curves, and the `strength`, `accuracy` and `self_bleu` of each strength that was tried."""

    curves: Curves
    strengths: list[dict[str, float]]


def read_history(model: str | Path) -> History:
    """Read `training.jsonl` and `model.json`, either of which may be absent."""
    log, settings = Path(model, "training.jsonl"), Path(model, "model.json")
    if not log.is_file() and not settings.is_file():
        raise UserError(f"{model} has no training.jsonl and no model.json; give --model the folder that dlsm fit wrote")
    return History(_read_curves(log) if log.is_file() else {}, _read_strengths(settings) if settings.is_file() else [])


def _read_curves(path: Path) -> Curves:
    """A resumed run repeats some updates; the later record wins."""
    curves: Curves = {}
    for number, line in enumerate(read_lines(path), start=1):
        record = _parse(line)
        values = _numbers(record)
        if "update" in values:
            update = values.pop("update")
            for term, value in values.items():
                curves.setdefault(term, {}).setdefault(str(record.get("split", "train")), {})[update] = value
        elif line.strip():
            logger.warning("%s, line %d: left out, since it is not a JSON object with an update", path, number)
    return curves


def _read_strengths(path: Path) -> list[dict[str, float]]:
    settings = _parse("\n".join(read_lines(path)))
    if not settings:
        raise UserError(f"{path} is damaged; copy the model again, or leave out --model")
    listed = settings.get("strengths")
    points = map(_numbers, listed if isinstance(listed, list) else [])
    complete = (point for point in points if {"strength", "accuracy", "self_bleu"} <= point.keys())
    return sorted(complete, key=lambda point: point["strength"])


def _parse(text: str) -> dict[str, object]:
    try:
        record = json.loads(text, parse_int=float)
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def _numbers(record: object) -> dict[str, float]:
    items = record.items() if isinstance(record, dict) else ()
    return {key: value for key, value in items if isinstance(value, float) and math.isfinite(value)}
