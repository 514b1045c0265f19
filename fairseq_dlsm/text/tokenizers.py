"""Tokenisers that read a whole sentence, such as the one that a pretrained network brings."""

import importlib
from collections.abc import Sequence
from typing import NamedTuple, Protocol

TOKENIZERS = {"pretrained": ("fairseq_dlsm.text.pieces", "PieceTokenizer")}
"""The module and the class of each kind. A module is imported only when its kind is opened."""


class Tokenizer(Protocol):
    """Built from one string, its `model`."""

    def encode(self, words: Sequence[str]) -> list[str]:
        """The tokens of a sentence."""

    def decode(self, tokens: Sequence[str]) -> list[str]:
        """The words that the tokens spell."""

    def inventory(self) -> list[str]:
        """Every token that it has."""


class StoredTokenizer(NamedTuple):
    """A tokeniser, with what it takes to build it again."""

    name: str
    model: str
    tokenizer: Tokenizer


def open_tokenizer(name: str, model: str) -> StoredTokenizer:
    """The tokeniser of the kind `name` that `model` describes."""
    module, kind = TOKENIZERS[name]
    return StoredTokenizer(name, model, getattr(importlib.import_module(module), kind)(model))
