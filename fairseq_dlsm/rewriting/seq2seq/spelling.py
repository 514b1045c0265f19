"""Between the words that styles are counted in and the ids that a pretrained network reads."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import cast

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fairseq_dlsm.models.latent.sentences import BLANK, EOS, PAD
from fairseq_dlsm.models.stored_state import StoredState
from fairseq_dlsm.models.vocabulary import Vocabulary
from fairseq_dlsm.rewriting.seq2seq.twins import GAP
from fairseq_dlsm.text.pieces import PieceTokenizer, split_words
from fairseq_dlsm.text.restoring import detokenize
from fairseq_dlsm.text.words import CLITICS


def plain_words(text: str) -> list[str]:
    """Words with their endings apart, however the corpus is tokenised, so that "n't" can stand for "not"."""
    return split_words(text, CLITICS)


def replain(words: Sequence[str]) -> list[str]:
    """The `plain_words` of a sentence that is tokenised in any way."""
    return plain_words(detokenize(words, capital=False))


def prose(words: Sequence[str]) -> str:
    """The sentence as a pretrained model expects it."""
    return detokenize(words, capital=True)


class Speller:
    def __init__(self, tokenizer: PieceTokenizer, dictionary: Vocabulary) -> None:
        self.tokenizer, self.dictionary = tokenizer, dictionary

    @classmethod
    def of(cls, state: StoredState) -> "Speller":
        """That of a model with a pretrained tokeniser. Its rare words are its own."""
        assert state.codec.tokenizer is not None
        return cls(cast(PieceTokenizer, state.codec.tokenizer.tokenizer), Vocabulary(state.symbols))

    def ids(self, words: Sequence[str]) -> list[int]:
        """With EOS. A gap is the blank, and a character that the tokeniser lacks is a rare word."""
        ids: list[int] = []
        for is_gap, run in groupby(words, GAP.__eq__):
            ids += [BLANK] if is_gap else map(self.dictionary.open_index, self.tokenizer.encode(list(run)))
        return [*ids, EOS]

    def batch(self, sentences: Iterable[Sequence[str]], device: torch.device) -> Tensor:
        """(B, T) padded ids."""
        rows = [torch.tensor(self.ids(words)) for words in sentences]
        return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=PAD).to(device)

    def pieces(self, ids: Iterable[int]) -> list[str]:
        return [self.dictionary[index] for index in ids if index > EOS]

    def words(self, ids: Iterable[int]) -> list[str]:
        """The `plain_words` that the ids spell."""
        return plain_words(self.tokenizer.text(self.pieces(ids)))

    def vectors(self, words: Sequence[str], table: Tensor) -> Tensor:
        """(W, E) the mean over each word's pieces of their rows in `table` (V, E)."""
        pieces = [[*map(self.dictionary.known_index, self.tokenizer.encode([word]))] or [EOS] for word in words]
        offsets = torch.tensor([0, *map(len, pieces[:-1])]).cumsum(0)
        flat = torch.tensor([index for word in pieces for index in word])
        return torch.nn.functional.embedding_bag(flat, normalize(table - table.mean(0)), offsets)

    def is_name(self, word: str) -> bool:
        """Whether the tokeniser has met the word mostly with a capital: only that form is then one piece."""
        return len(self.tokenizer.encode([word.capitalize()])) == 1 < len(self.tokenizer.encode([word.lower()]))
