"""Words to ids and back, with room for the words outside the vocabulary. It needs no fairseq."""

import re
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from fairseq_dlsm.models.latent.sentences import EOS, PAD, UNK

FIRST_RARE = 1 << 24
"""Ids from here on name words outside the vocabulary. Networks see them as UNK, and decoding puts them back."""


class Vocabulary:
    def __init__(self, symbols: Sequence[str] = ()) -> None:
        """`symbols` start with the four special ones."""
        self.symbols = list(symbols)
        self.indices = {symbol: index for index, symbol in enumerate(symbols)}
        self.size = len(symbols)
        self.rare_words: list[str] = []
        self._rare_ids: dict[str, int] = {}

    def __getitem__(self, index: int) -> str:
        if index >= FIRST_RARE:
            return self.rare_words[index - FIRST_RARE]
        return self.symbols[index if index < len(self.symbols) else UNK]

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
        filler = re.compile(r"madeupword\d{4,}").fullmatch
        fillers = [filler(symbol) is not None for symbol in self.symbols[: self.size]]
        return torch.tensor(fillers) | (torch.arange(self.size) <= PAD)


def hide_rare(tokens: Tensor) -> Tensor:
    """The ids as a network sees them."""
    return tokens.masked_fill(tokens >= FIRST_RARE, UNK)
