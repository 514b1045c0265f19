"""The dictionary, with room for the words outside it."""

import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from fairseq.data import Dictionary
from torch import Tensor

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.latent.sentences import EOS, PAD, UNK

FIRST_RARE = 1 << 24
"""Ids from here on name words outside the vocabulary. Networks see them as UNK, and decoding puts them back."""


class OpenDictionary(Dictionary):
    """A fairseq dictionary that also gives ids to rare words, so that fairseq's commands print them."""

    def __init__(self, symbols: Sequence[str] = ()) -> None:
        super().__init__()
        for symbol in symbols[self.nspecial :]:
            self.add_symbol(symbol, overwrite=True)
        self.size = len(self)
        self.rare_words: list[str] = []
        self._rare_ids: dict[str, int] = {}

    def __getitem__(self, index: int) -> str:
        return self.rare_words[index - FIRST_RARE] if index >= FIRST_RARE else super().__getitem__(index)

    def known_index(self, word: str) -> int:
        """The word's id in the vocabulary, or UNK. The spelling of a special symbol is only text."""
        index = self.indices.get(word, UNK)
        return index if UNK < index < self.size else UNK

    def open_index(self, word: str) -> int:
        """The word's id in the vocabulary, or else among the rare words."""
        if (index := self.known_index(word)) != UNK:
            return index
        if word not in self._rare_ids:
            self._rare_ids[word] = FIRST_RARE + len(self.rare_words)
            self.rare_words.append(word)
        return self._rare_ids[word]

    def open_ids(self, words: Iterable[str]) -> Tensor:
        """The ids of a sentence, with EOS."""
        return torch.tensor([*map(self.open_index, words), EOS])

    def forget_rare_words(self) -> None:
        """Free the rare words' ids."""
        self.rare_words.clear()
        self._rare_ids.clear()

    def banned(self) -> Tensor:
        """(V,) the symbols that are never written: the blank, padding, and fairseq's filler words."""
        fillers = [re.fullmatch(r"madeupword\d{4}", symbol) is not None for symbol in self.symbols[: self.size]]
        return torch.tensor(fillers) | (torch.arange(self.size) <= PAD)


def hide_rare(tokens: Tensor) -> Tensor:
    """The ids as a network sees them."""
    return tokens.masked_fill(tokens >= FIRST_RARE, UNK)


def read_symbols(path: Path) -> list[str]:
    """The symbols of a fairseq dictionary file, the special ones included."""
    try:
        return list(Dictionary.load(str(path)).symbols)
    except Exception as error:  # fairseq raises several types, a bare Exception among them.
        raise UserError(f"{path} is no fairseq dictionary; each line must be a new word and its count") from error


def check_same_symbols(first: list[str], first_name: str, second: list[str], second_name: str, remedy: str) -> None:
    """Stop at the first id that two dictionaries give to different symbols."""
    for index, (one, other) in enumerate(itertools.zip_longest(first, second)):
        if one != other:
            shown = ["nothing" if symbol is None else repr(symbol) for symbol in (one, other)]
            raise UserError(
                f"the dictionaries differ: id {index} is {shown[0]} in {first_name} but {shown[1]} in {second_name}; "
                f"{remedy}"
            )
