"""Finding things in a folder of binarised data.

A domain's split is `<domain>/<split>.bin`, as `dlsm prepare` and `fairseq-preprocess --only-source` write it,
or `<split>.<a>-<b>.<domain>.bin`, as `fairseq-preprocess -s a -t b --joined-dictionary` does.
"""

import glob
import itertools
import struct
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fairseq.data import data_utils
from torch import Tensor

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.dictionary import OpenDictionary, check_same_symbols, read_symbols
from fairseq_dlsm.models.latent.sentences import UNK
from fairseq_dlsm.tasks.data.layout import ALL_DOMAINS, DESCRIPTION, pair_names, read_prepared

SAMPLED_SENTENCES = 100_000
"""Statistics of a domain come from at most so many sentences, so that memory does not follow the corpus."""


class DataFolder:
    def __init__(self, path: str) -> None:
        self.path = Path(path)
        self.prepared = read_prepared(self.path) if (self.path / DESCRIPTION).exists() else {}

    def domains(self) -> list[str]:
        """The domains that have training data."""
        if self.prepared:
            return list(self.prepared["domains"])
        nested = {path.parent.name for path in self.path.glob("*/train.idx")} - {ALL_DOMAINS}
        names = nested | {path.suffixes[-2][1:] for path in self.path.glob("train.*-*.*.idx")}
        return sorted(names - set(map("-".join, itertools.permutations(names, 2))))

    def dictionary(self) -> tuple[list[str], Path] | None:
        """The symbols of the joint dictionary and its file, if the folder has one."""
        paths = [*self.path.glob("dict.txt"), *sorted(self.path.glob("dict.*.txt"))]
        paths += sorted(path for path in self.path.glob("*/dict.txt") if any(path.parent.glob("*.idx")))
        if not paths:
            return None
        symbols = read_symbols(paths[0])
        for path in paths[1:]:
            if path.read_bytes() != paths[0].read_bytes():
                remedy = "binarise all domains with one dictionary (--joined-dictionary or --srcdict)"
                check_same_symbols(symbols, str(paths[0]), read_symbols(path), str(path), remedy)
        return symbols, paths[0]

    def prefix(self, split: str, name: str) -> Path | None:
        """Where a split of a domain, or of a direction's references, lies, without its file endings."""
        flat = sorted(self.path.glob(f"{glob.escape(split)}.*-*.{glob.escape(name)}.idx"))
        return next(
            (path.with_suffix("") for path in [self.path / name / f"{split}.idx", *flat] if path.exists()), None
        )

    def sentences(self, split: str, name: str) -> Any:
        """fairseq's indexed dataset of a split."""
        prefix = self.prefix(split, name)
        if prefix is None:
            raise UserError(f"{self.path} has no {split} data for {name!r}; make it with dlsm prepare")
        try:
            dataset = data_utils.load_indexed_dataset(str(prefix))
            if dataset.supports_prefetch:  # --dataset-impl cached or lazy, which reads only what was asked for before.
                dataset.prefetch(range(len(dataset)))
            dataset[len(dataset) - 1]
        except (AttributeError, AssertionError, IndexError, ValueError, OSError, struct.error) as error:
            raise UserError(f"{prefix}.bin or .idx is empty, cut off or missing; binarise the text again") from error
        return dataset

    def open_sentences(self, split: str, name: str, dictionary: OpenDictionary) -> list[Tensor]:
        """A split in memory, with its rare words in place of UNK where `dlsm prepare` kept them."""
        dataset = self.sentences(split, name)
        sentences = [dataset[index].clone() for index in range(len(dataset))]
        rare = Path(f"{self.prefix(split, name)}.rare")
        if rare.exists():
            words = iter(rare.read_bytes().decode("utf-8").split("\n"))
            for sentence in sentences:
                for position in (sentence == UNK).nonzero().flatten().tolist():
                    sentence[position] = dictionary.open_index(next(words))
        return sentences

    def pairs(self, split: str, first: str, second: str) -> list[tuple[Tensor, Tensor]]:
        """The pairs of two domains: those from `dlsm prepare`, and the split's references in either direction."""
        found = []
        (folder, one), (_, other) = (name.split("/") for name in pair_names(first, second))
        if split == "train" and self.prefix(one, folder):
            found += self._rows_with_references((one, folder), (other, folder))
        if self.prefix(split, f"{first}-{second}"):
            found += self._rows_with_references((split, first), (split, f"{first}-{second}"))
        if self.prefix(split, f"{second}-{first}"):
            found += [(b, a) for a, b in self._rows_with_references((split, second), (split, f"{second}-{first}"))]
        return list({(a.numpy().tobytes(), b.numpy().tobytes()): (a, b) for a, b in found}.values())

    def _rows_with_references(self, source: tuple[str, str], target: tuple[str, str]) -> list[tuple[Tensor, Tensor]]:
        """An empty row, which holds only EOS, stands for a sentence without a counterpart."""
        sentences, references = self.sentences(*source), self.sentences(*target)
        self.check_references(self.prefix(*target), len(references), len(sentences))
        rows = np.flatnonzero((np.asarray(references.sizes) > 1) & (np.asarray(sentences.sizes) > 1)).tolist()
        return [(sentences[row], references[row]) for row in rows]

    @staticmethod
    def check_references(prefix: Path | None, references: int, sentences: int) -> None:
        """Refuse references that cannot be row for row with their sentences."""
        if references != sentences:
            raise UserError(f"{prefix} has {references} references for {sentences} sentences; give one for each")

    def token_stream(self, domain: str) -> Tensor:
        """The training sentences of a domain end to end, or an even sample of them."""
        dataset = self.sentences("train", domain)
        return torch.from_numpy(np.concatenate([dataset[i].numpy() for i in evenly(len(dataset), SAMPLED_SENTENCES)]))


def evenly(size: int, most: int) -> list[int]:
    """At most `most` of the indices below `size`, evenly spread."""
    return [index * size // min(size, most) for index in range(min(size, most))]
