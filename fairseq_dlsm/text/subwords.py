"""Split words into subwords and join them again, by SentencePiece or by fastBPE's codes."""

import base64
import functools
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text import bpe
from fairseq_dlsm.text.reading import read_lines

WORD_START = "▁"
CONTINUES = "@@"
MAX_WORD_LENGTH = 200
"""Longer words are not split; like any unknown word, they are copied."""
_CACHED_WORDS = 1 << 17


class SentencePiece:
    """A SentencePiece model. The first piece of a word starts with `▁`."""

    name = "sentencepiece"

    def __init__(self, model: str) -> None:
        """`model` is the model file in base 64."""
        import sentencepiece

        self.model = model
        self._processor = sentencepiece.SentencePieceProcessor()
        self._processor.LoadFromSerializedProto(base64.b64decode(model))
        self.split = functools.lru_cache(_CACHED_WORDS)(self._split)

    @classmethod
    def load(cls, path: Path) -> "SentencePiece":
        """Read a `.model` file."""
        try:
            return cls(base64.b64encode(path.read_bytes()).decode())
        except RuntimeError:
            raise UserError(f"{path} is not a SentencePiece model; give --subword-model a .model file") from None

    @classmethod
    def learn(cls, counts: Mapping[str, int], size: int) -> "SentencePiece":
        """Learn at most `size` pieces that change no character."""
        import sentencepiece

        _check_size(size, len({character for word in counts for character in word}) + 4)
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(f"{word}\t{count}" for word, count in sorted(counts.items())),
            input_format="tsv",
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",
            num_threads=1,
            minloglevel=2,
        )
        return cls(base64.b64encode(model.getvalue()).decode())

    def _split(self, word: str) -> Sequence[str]:
        encodable = word.encode(errors="replace").decode() == word
        pieces = self._processor.encode(word, out_type=str) if encodable and WORD_START not in word else []
        if pieces and not pieces[0].startswith(WORD_START):  # a model trained without the dummy prefix
            pieces.insert(0, WORD_START)
        return pieces if len(self.join(pieces)) == 1 else [self.whole(word)]

    def whole(self, word: str) -> str:
        """The one symbol for a word that is not split."""
        return WORD_START + word

    def join(self, symbols: Sequence[str]) -> list[str]:
        """The words that the symbols spell."""
        words: list[list[str]] = [[]]
        for symbol in symbols:
            if symbol.startswith(WORD_START):
                words.append([])
            words[-1].append(symbol.removeprefix(WORD_START))
        return [word for pieces in words if (word := self._spell(pieces))]

    def _spell(self, pieces: list[str]) -> str:
        """Models with byte fallback write an unknown character as pieces like `<0xF0>`."""
        is_byte = [piece.startswith("<0x") and self._processor.is_byte(self._processor[piece]) for piece in pieces]
        if not any(is_byte):
            return "".join(pieces)
        parts = [bytes([int(p[1:-1], 16)]) if byte else p.encode() for p, byte in zip(pieces, is_byte, strict=True)]
        return "".join(b"".join(parts).decode(errors="ignore").split())


class FastBPE:
    """Byte-pair codes in fastBPE's format. Every piece of a word but the last ends with `@@`."""

    name = "fastbpe"

    def __init__(self, model: str, vocabulary: Sequence[str] = ()) -> None:
        """`model` is the text of the codes file. As in fastBPE, a piece that a `vocabulary` lacks is split again."""
        self.model, self.vocabulary = model, frozenset(vocabulary)
        self._ranks = bpe.parse_codes(model.split("\n"), "the model's codes")
        self._parents = {left + right: (left, right) for left, right in self._ranks} if vocabulary else {}
        self.split = functools.lru_cache(_CACHED_WORDS)(self._split)

    @classmethod
    def load(cls, path: Path) -> "FastBPE":
        """Read a codes file."""
        lines = list(read_lines(path))
        if not bpe.parse_codes(lines, str(path)):
            raise UserError(f"{path} is empty; give --subword-model a file of fastBPE codes")
        return cls("\n".join(lines) + "\n")

    @classmethod
    def learn(cls, counts: Mapping[str, int], size: int) -> "FastBPE":
        """Learn as many merges as give at most `size` symbols."""
        alphabet = len({symbol for word in counts for symbol in bpe.characters(word)})
        _check_size(size, alphabet)
        return cls("".join(f"{left} {right} {n}\n" for left, right, n in bpe.learn_merges(counts, size - alphabet)))

    def _split(self, word: str) -> Sequence[str]:
        *pieces, last = bpe.apply_merges(word, self._ranks)
        if self.vocabulary:
            symbols = (*pieces, last + bpe.END)
            *pieces, last = (part for symbol in symbols for part in bpe.split_back(symbol, self._parents, self._has))
            last = last.removesuffix(bpe.END)
        if last.endswith(CONTINUES):  # The word's own @@ must not read as the mark.
            pieces, last = [*pieces, last[:-1]], last[-1]
        return [*(piece + CONTINUES for piece in pieces), last]

    def _has(self, symbol: str) -> bool:
        return (symbol.removesuffix(bpe.END) if symbol.endswith(bpe.END) else symbol + CONTINUES) in self.vocabulary

    def whole(self, word: str) -> str:
        """The one symbol for a word that is not split."""
        return word

    def join(self, symbols: Sequence[str]) -> list[str]:
        """The words that the symbols spell."""
        return "".join(s.removesuffix(CONTINUES) if s.endswith(CONTINUES) else f"{s} " for s in symbols).split()


Subwords = SentencePiece | FastBPE
SUBWORDS: dict[str, type[SentencePiece] | type[FastBPE]] = {"sentencepiece": SentencePiece, "fastbpe": FastBPE}


def subwords_state(subwords: Subwords) -> dict[str, Any]:
    """The arguments of `open_subwords`, as JSON's types."""
    limit = {"vocabulary": sorted(subwords.vocabulary)} if isinstance(subwords, FastBPE) and subwords.vocabulary else {}
    return {"name": subwords.name, "model": subwords.model, **limit}


def open_subwords(name: str, model: str, vocabulary: Sequence[str] = ()) -> Subwords:
    return FastBPE(model, vocabulary) if vocabulary else SUBWORDS[name](model)


def _check_size(size: int, needed: int) -> None:
    if size < needed:
        raise UserError(f"--vocab-size {size} is too small for this text's characters; give at least {needed}")
