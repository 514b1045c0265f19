"""The tokeniser that a pretrained network brings. It reads a sentence as prose, the way that the network learned it."""

import json
from collections.abc import Sequence
from itertools import pairwise

import regex
from tokenizers import Tokenizer

from fairseq_dlsm.text.restoring import detokenize
from fairseq_dlsm.text.spacing import natural_gap
from fairseq_dlsm.text.words import split_prose

_QUOTED = regex.compile(r"(?<!\w)'\w[^']*[\w.,!?]'(?!\w)")


def describe(tokenizer: str, clitics: Sequence[str]) -> str:
    """The `model` of a `PieceTokenizer`, from a `tokenizer.json` and the endings that are words of their own."""
    return json.dumps({"tokenizer": tokenizer, "clitics": list(clitics)})


def split_words(text: str, clitics: tuple[str, ...]) -> list[str]:
    """The words of prose. An apostrophe that is no half of a pair of quotes stays with its word, as in "'tis"."""
    words = split_prose(text, clitics, by_character=False)
    if "'" not in (tokens := [word.token for word in words]) or _QUOTED.search(text):
        return tokens
    joined = tokens[:1]
    for before, word in pairwise(words):
        opens = joined[-1] == "'" and word.token[0].isalpha()
        if before.end == word.start and (opens or (word.token == "'" and before.token[-1].isalpha())):
            joined[-1] += word.token
        else:
            joined.append(word.token)
    return joined


class PieceTokenizer:
    def __init__(self, model: str) -> None:
        described = json.loads(model)
        self.clitics = tuple(described["clitics"])
        self.backend = Tokenizer.from_str(described["tokenizer"])
        self.backend.no_truncation()
        self.backend.no_padding()
        self.backend.encode_special_tokens = True  # A user's "<mask>" is only text.

    def encode(self, words: Sequence[str]) -> list[str]:
        """The first word is spelled as it would be after another, so that it has the same pieces everywhere."""
        if not words:
            return []
        text = natural_gap("a", words[0]) + detokenize(words, capital=False)
        return list(self.backend.encode(text, add_special_tokens=False).tokens)

    def decode(self, tokens: Sequence[str]) -> list[str]:
        return split_words(self.text(tokens), self.clitics)

    def text(self, tokens: Sequence[str]) -> str:
        """The prose that the tokens spell."""
        return str(self.backend.decoder.decode(list(tokens))).strip()

    def inventory(self) -> list[str]:
        """All pieces but the special ones, in the tokeniser's order."""
        special = {token.content for token in self.backend.get_added_tokens_decoder().values()}
        numbers = self.backend.get_vocab()
        return sorted(
            (piece for piece in numbers if piece not in special and piece.split() == [piece]), key=numbers.__getitem__
        )
