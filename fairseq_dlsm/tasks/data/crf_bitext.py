"""A bitext from fairseq-preprocess, as the aligner's batches."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from fairseq.data import Dictionary, FairseqDataset, data_utils

from fairseq_dlsm.alignment.links import Links
from fairseq_dlsm.errors import UserError


def load_side(folder: str, split: str, languages: tuple[str, str], side: int, dictionary: Dictionary) -> Any:
    """One language of a split, whichever way round it was preprocessed."""
    for pair in (languages, languages[::-1]):
        prefix = os.path.join(folder, f"{split}.{'-'.join(pair)}.{languages[side]}")
        if (found := data_utils.load_indexed_dataset(prefix, dictionary)) is not None:
            return found
    raise UserError(
        f"{folder} has no {split} text in {languages[side]}; give fairseq-preprocess that split, or name another subset"
    )


class BitextDataset(FairseqDataset):
    """Sentence pairs. Words are numbered through the source dictionary and on through the target dictionary.

    A batch holds `words`, `starts` and `numbers`, the fields of `alignment.bitext.Batch`, in `net_input`; the padded
    tokens that fairseq-generate prints; and `gold` links or None for each pair.
    """

    def __init__(self, source: Any, target: Any, dictionaries: Sequence[Dictionary], max_length: int) -> None:
        super().__init__()
        if len(source) != len(target):
            raise UserError(f"the source has {len(source)} lines but the target has {len(target)}; preprocess a bitext")
        self.sides, self.dictionaries = (source, target), dictionaries
        self.lengths = np.stack([source.sizes, target.sizes], 1).astype(np.int64) - 1  # Each ends in </s>.
        self.usable = (self.lengths.min(1) > 0) & (self.lengths.max(1) <= max_length)
        self.sizes = np.where(self.usable, self.lengths.max(1), 1)
        self.gold: list[Links] = []

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> tuple[int, torch.Tensor, torch.Tensor]:
        return index, self.sides[0][index], self.sides[1][index]

    def num_tokens(self, index: int) -> int:
        return int(self.sizes[index])

    size = num_tokens

    def num_tokens_vec(self, indices: np.ndarray) -> np.ndarray:
        return self.sizes[indices]

    def ordered_indices(self) -> np.ndarray:
        """Mixed, since batches of one length would bias each step. Not by fairseq's seed, which moves on resuming."""
        return np.random.default_rng(0).permutation(len(self))

    def sentences(self) -> Iterator[tuple[list[str], list[str]]]:
        """Each pair as its words."""
        source_symbols, target_symbols = (dictionary.symbols for dictionary in self.dictionaries)
        for _, source, target in map(self.__getitem__, range(len(self))):
            yield [source_symbols[k] for k in source[:-1].tolist()], [target_symbols[k] for k in target[:-1].tolist()]

    def collater(self, samples: list[tuple[int, torch.Tensor, torch.Tensor]]) -> dict[str, Any]:
        if not samples:
            return {}
        indices, sources, targets = zip(*samples, strict=True)
        sentences = []
        for index, source, target in samples:
            end = -1 if self.usable[index] else 0
            sentences += [source[:end], target[:end] + len(self.dictionaries[0])]
        starts = torch.tensor([0, *map(len, sentences)]).cumsum(0)
        source_tokens, target_tokens = (
            data_utils.collate_tokens(side, dictionary.pad())
            for side, dictionary in zip((sources, targets), self.dictionaries, strict=True)
        )
        words, numbers = torch.cat(sentences).int(), torch.tensor(indices)
        return {
            "id": numbers,
            "nsentences": len(samples),
            "ntokens": int(starts[-1]),
            "net_input": {"words": words, "starts": starts, "numbers": numbers, "src_tokens": source_tokens},
            "target": None,  # Or fairseq-generate would report the BLEU of the target against itself.
            "target_tokens": target_tokens,
            "gold": [self.gold[index] if index < len(self.gold) else None for index in indices],
        }
