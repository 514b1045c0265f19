"""A model as named arrays, and those as a `.npz` file. docs/alignment.md describes the format."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from fairseq_dlsm.alignment.emissions import entries, new_emissions
from fairseq_dlsm.alignment.evidence import Evidence
from fairseq_dlsm.alignment.features import initial_weights
from fairseq_dlsm.alignment.files import replacing
from fairseq_dlsm.alignment.model import Model
from fairseq_dlsm.alignment.network import SHAPE, WORD_SHAPE, LinkNetwork, from_five_weights
from fairseq_dlsm.alignment.pair_index import Rows, scatter, starts_of
from fairseq_dlsm.alignment.reading import FilePath
from fairseq_dlsm.alignment.words import Stems
from fairseq_dlsm.alignment.workers import Workers
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.storage import Format

_HEADER = Format(
    (
        lambda header: {**header, "threshold": 0.35, "romanize": False, "encoder": None, "encoder_layer": None},
        lambda header: {**header, "network": False, "word_weights": False},
    )
)
FORMAT, VERSION = "fairseq_dlsm aligner", _HEADER.version


def to_arrays(model: Model) -> dict[str, np.ndarray]:
    """Everything that aligning needs. Pairs of stems without counts are left out, which changes no result."""
    sources, targets, counts = entries(model.emissions)
    header = {
        "format": FORMAT,
        "version": VERSION,
        "agreement": model.agreement,
        "smoothing": model.emissions.smoothing,
        "threshold": model.threshold,
        "romanize": model.romanize,
        "encoder": model.evidence and model.evidence.name,
        "encoder_layer": model.evidence and model.evidence.layer,
        "network": True,
        "word_weights": model.network.word_weights is not None,
        "stem_length": model.stems[0].length,
        "source_stems": model.stems[0].names,
        "target_stems": model.stems[1].names,
    }
    return {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8).copy(),
        "feature_weights": model.feature_weights,
        "source_counts": model.stems[0].counts,
        "target_counts": model.stems[1].counts,
        "pair_sources": sources,
        "pair_targets": targets,
        "pair_counts": counts,
        "totals": model.emissions.totals,
        "network": model.network.weights,
        "pauses": model.network.pauses,
    } | ({} if model.network.word_weights is None else {"word_weights": model.network.word_weights})


def from_arrays(arrays: Mapping[str, np.ndarray], name: str) -> Model:
    """The inverse of `to_arrays`. The kernels check no index, so everything is checked here."""
    try:
        header = json.loads(arrays["header"].tobytes())
        if header["format"] != FORMAT:
            raise ValueError(header["format"])
        return _build(_HEADER.upgrade({**header, "format": header["version"]}, name), arrays)
    except (KeyError, TypeError, ValueError):
        raise _not_a_model(name) from None


def _checked(array: np.ndarray, kind: type, shape: tuple[int, ...], least: float, most: float = 1e18) -> np.ndarray:
    if array.dtype != kind or array.shape != shape or not np.all((least <= array) & (array <= most)):
        raise ValueError("an array of the wrong type, shape or range")
    return np.ascontiguousarray(array)


def _build(header: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Model:
    def read_stems(side: str) -> Stems:
        names = header[f"{side}_stems"]
        return Stems(names, _checked(arrays[f"{side}_counts"], np.int64, (len(names),), 1), int(header["stem_length"]))

    source, target = read_stems("source"), read_stems("target")
    pairs = len(arrays["pair_sources"])
    sources = _checked(arrays["pair_sources"], np.int32, (pairs,), 0, len(source) - 1)
    targets = _checked(arrays["pair_targets"], np.int32, (pairs,), 0, len(target) - 1)
    if np.any(np.diff(sources) < 0) or not 0 < header["smoothing"] < 1e18:
        raise ValueError("pairs out of order, or no smoothing")
    index, slots = scatter(Rows(starts_of(np.bincount(sources, minlength=len(source) + 1)), targets), Workers(1))
    emissions = new_emissions(index, (source.frequencies, target.frequencies), header["smoothing"])
    emissions.counts[slots] = _checked(arrays["pair_counts"], np.float32, (pairs, 2), 0)
    emissions.totals[:] = _checked(arrays["totals"], np.float32, emissions.totals.shape, 0)
    evidence = Evidence(str(header["encoder"]), header["encoder_layer"]) if header["encoder"] else None
    weights = _checked(arrays["feature_weights"], np.float32, initial_weights(bool(evidence)).shape, -1e18)
    network = LinkNetwork((source, target), from_five_weights(), np.zeros((*emissions.totals.shape, 2), np.float32))
    if header["network"]:
        network.weights = _checked(arrays["network"], np.float32, SHAPE, -1e6, 1e6)
        network.pauses = _checked(arrays["pauses"], np.float32, network.pauses.shape, -1e6, 1e6)
    if header["word_weights"]:
        network.word_weights = _checked(arrays["word_weights"], np.float32, WORD_SHAPE, -1e6, 1e6)
    choices = float(header["threshold"]), bool(header["romanize"])
    return Model((source, target), emissions, weights, bool(header["agreement"]), network, *choices, evidence)


def _not_a_model(name: FilePath) -> UserError:
    return UserError(f"{name} is damaged or not an aligner; make one with dlsm align --save")


def save(model: Model, path: FilePath) -> None:
    """Write the model to exactly this path, all at once."""
    arrays: dict[str, Any] = to_arrays(model)
    with replacing(path, "wb") as file:
        np.savez(file, **arrays)


def is_checkpoint(path: FilePath) -> bool:
    """Whether torch wrote this file."""
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith("/data.pkl") for name in archive.namelist())
    except (OSError, zipfile.BadZipFile):
        return False


def load(path: FilePath) -> Model:
    """Read a model. This runs no code from the file."""
    if is_checkpoint(path):
        raise UserError(f"{path} is a checkpoint; convert it with dlsm align --model {path} --save FILE")
    try:
        with zipfile.ZipFile(path) as archive:
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
            }
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; check the path") from None
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError):
        raise _not_a_model(path) from None
    return from_arrays(arrays, str(path))
