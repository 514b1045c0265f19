"""The dictionary, with room for the words outside it."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from fairseq.data import Dictionary
from torch import Tensor

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.vocabulary import Vocabulary


class OpenDictionary(Vocabulary, Dictionary):
    """A fairseq dictionary that also gives ids to rare words, so that fairseq's commands print them."""

    def __init__(self, symbols: Sequence[str] = ()) -> None:
        Dictionary.__init__(self)
        for symbol in symbols[self.nspecial :]:
            self.add_symbol(symbol, overwrite=True)
        Vocabulary.__init__(self, self.symbols)

    def encode_line(self, line: str, *_: object, append_eos: bool = True, **__: object) -> Tensor:
        """fairseq reads constraints and a hub's input with this, and would lose their rare words."""
        return self.open_ids(filter(None, line.split(" ")))[: None if append_eos else -1].int()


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
