"""Read a Hugging Face model from its files. No model class is loaded, so no code of a repository can run."""

import importlib
import json
from pathlib import Path
from typing import Any

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.xlm.source import Pretrained, Weights, read_pickle
from fairseq_dlsm.models.xlm.xlm import fastbpe_spelling, from_xlm
from fairseq_dlsm.models.xlm.xlm_roberta import from_xlm_roberta
from fairseq_dlsm.text.subwords import FastBPE


def read_hugging_face(source: str, codes: Path | None) -> Pretrained:
    """The XLM or XLM-R model in the folder `source`, or of that name on the hub."""
    config = _read_json(_require(source, "config.json"))
    kind = config.get("model_type")
    if kind == "xlm":
        rows = {fastbpe_spelling(symbol): row for symbol, row in _read_json(_require(source, "vocab.json")).items()}
        merges = FastBPE.load(codes or _require(source, "merges.txt"))
        weights = _read_weights(source)
        return from_xlm(weights, weights, config, rows, merges, source)
    if kind == "xlm-roberta":
        if codes:
            raise UserError(f"{source} splits words with SentencePiece, not fastBPE; leave --codes out")
        model_file = _require(source, "sentencepiece.bpe.model")
        return from_xlm_roberta(_read_weights(source), config, model_file, source)
    raise UserError(f"{source} is a model of type {kind!r}; name one of type 'xlm' or 'xlm-roberta'")


def _extra(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise UserError(f"Hugging Face models need {module}; run pip install 'fairseq_dlsm[transformers]'") from None


def _find(source: str, name: str) -> Path | None:
    """One of the model's files, downloaded if need be; None if it has no such file."""
    if Path(source).is_dir():
        return Path(source, name) if Path(source, name).is_file() else None
    hub, errors = _extra("huggingface_hub"), _extra("huggingface_hub.utils")
    try:
        return Path(hub.hf_hub_download(source, name))
    except Exception as error:  # The types depend on the hub's version and on its HTTP client.
        if isinstance(error, errors.EntryNotFoundError) and name != "config.json":
            return None
        raise UserError(
            f"{source} is no file or folder here, and the Hugging Face hub did not give its {name} "
            f"({type(error).__name__}); check the name and the connection"
        ) from error


def _require(source: str, name: str) -> Path:
    if (path := _find(source, name)) is None:
        raise UserError(f"{source} has no {name}; copy it there from the original model")
    return path


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise UserError(f"{path} is no JSON object; download it again") from None


def _read_weights(source: str) -> Weights:
    for name, read in (("model.safetensors", _read_safetensors), ("pytorch_model.bin", read_pickle)):
        if path := _find(source, name):
            return read(path)
        if index := _find(source, f"{name}.index.json"):
            shards = sorted(set(_read_json(index)["weight_map"].values()))
            return {key: tensor for shard in shards for key, tensor in read(_require(source, shard)).items()}
    raise UserError(f"{source} has no model.safetensors or pytorch_model.bin; download the weights too")


def _read_safetensors(path: Path) -> Weights:
    try:
        return _extra("safetensors.torch").load_file(path)
    except _extra("safetensors").SafetensorError as error:
        raise UserError(f"{path} is cut off or is no safetensors file; download it again") from error
