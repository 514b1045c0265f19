"""A pretrained model, whatever format it came in."""

import argparse
import pickle
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.subwords import Subwords

Weights = dict[str, Tensor]


@dataclass
class Stack:
    """The weights of an encoder or a decoder, under the names that our network gives them."""

    embeddings: Weights
    """`words`, `positions`, `norm.*` and perhaps `languages`."""
    layers: Weights
    """From `0.self_attn.q_proj.weight` on."""


@dataclass
class Pretrained:
    encoder: Stack
    decoder: Stack
    """For a language model, the encoder again."""
    head: Weights
    """`output_bias` and `transform.*`, as far as the model has them."""
    settings: dict[str, Any]
    """The fields of `TransformerConfig` that the weights' shapes do not tell."""
    words: dict[str, int]
    """The row of each ordinary subword."""
    specials: tuple[int, int, int, int]
    """The rows that stand for our blank, padding, EOS and UNK."""
    opening: int
    """The row of the symbol that opens a sentence."""
    languages: dict[str, int]
    """The row of each language embedding; empty if the model has none."""
    subwords: Subwords


def renamed(weights: Weights, names: dict[str, str]) -> Weights:
    """The weights whose name starts with one of the patterns in `names`, with that start replaced."""
    return {
        match.expand(new) + name[match.end() :]: tensor
        for name, tensor in weights.items()
        for old, new in names.items()
        if (match := re.match(old, name))
    }


def check_tied(output: Tensor | None, words: Tensor, origin: str) -> None:
    """Refuse an output matrix that is not the word embeddings."""
    if output is not None and not torch.equal(output, words):
        raise UserError(f"{origin} does not tie its output to its word embeddings; convert a model that does")


class _Ignored:
    """Stands in for the objects among XLM's training settings, none of which is needed."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


_IGNORED = [
    *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("_reconstruct", "scalar")),
    *("numpy.ndarray", "numpy.dtype", "src.data.dictionary.Dictionary", "xlm.data.dictionary.Dictionary"),
]


def read_pickle(path: Path) -> Any:
    """A file from `torch.save`. Only tensors, plain containers and argparse's namespaces are built from it."""
    torch.serialization.add_safe_globals([argparse.Namespace])
    try:
        with torch.serialization.safe_globals([(_Ignored, name) for name in _IGNORED]):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # What a damaged pickle raises depends on where it breaks.
        if isinstance(error, pickle.UnpicklingError) and (code := re.search(r"GLOBAL (\S+)", str(error))):
            raise UserError(f"{path} would run {code[1]}, and was not opened; get a clean copy") from error
        if isinstance(error, PermissionError):
            raise
        raise UserError(f"{path} is cut off or is no PyTorch checkpoint; download it again") from error
