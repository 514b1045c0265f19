"""The sentences of several domains as one fairseq dataset."""

import bisect
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from fairseq.data import FairseqDataset
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fairseq_dlsm.models.latent.sentences import PAD


class Part(NamedTuple):
    """The sentences of one domain."""

    domain: int
    sentences: Any
    """A list of id tensors, or fairseq's indexed dataset."""
    references: Sequence[Tensor] | None = None
    """What each sentence should become in the domain that it is transferred to."""
    target: int | None = None
    """The domain of the references."""


class DomainDataset(FairseqDataset):
    """Every sentence once an epoch, in batches of like length and mixed domains."""

    def __init__(self, parts: list[Part], shuffle: bool = False, constraints: Tensor | None = None) -> None:
        self.parts = [
            part._replace(sentences=_plain(part.sentences), references=_plain(part.references)) for part in parts
        ]
        self.shuffle, self.constraints = shuffle, constraints
        sizes = [getattr(part.sentences, "sizes", None) for part in parts]
        self.sizes = np.concatenate(
            [
                np.array([len(sentence) for sentence in part.sentences] if size is None else size, dtype=np.int32)
                for part, size in zip(parts, sizes, strict=True)
            ]
        )
        self.starts = np.cumsum([0] + [len(part.sentences) for part in parts]).tolist()

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: int) -> tuple[int, int, Tensor, Tensor | None]:
        part, place = self._locate(index)
        reference = torch.as_tensor(part.references[place]) if part.references else None
        return int(index), part.domain, torch.as_tensor(part.sentences[place]), reference

    def _locate(self, index: int) -> tuple[Part, int]:
        number = bisect.bisect_right(self.starts, index) - 1
        return self.parts[number], int(index) - self.starts[number]

    def collater(self, samples: list[tuple[int, int, Tensor, Tensor | None]]) -> dict[str, Any]:
        if not samples:
            return {}
        ids, domains, sentences, references = zip(*samples, strict=True)
        lengths = torch.tensor([len(sentence) for sentence in sentences])
        batch: dict[str, Any] = {
            "id": torch.tensor(ids),
            "first_id": ids[0],
            "nsentences": len(ids),
            "ntokens": int(lengths.sum()),
            "domain": torch.tensor(domains),
            "net_input": {"src_tokens": padded(sentences), "src_lengths": lengths},
            "target": None,
            "target_domain": None,
        }
        if any(reference is not None for reference in references):  # A row without one is all padding.
            batch["target"] = padded([torch.tensor([PAD]) if row is None else row for row in references])
            parts = (self._locate(index)[0] for index in ids)
            batch["target_domain"] = torch.tensor([p.domain if p.target is None else p.target for p in parts])
        if self.constraints is not None:
            batch["constraints"] = self.constraints[batch["id"]]
        return batch

    def num_tokens(self, index: int) -> int:
        return int(self.sizes[index])

    def size(self, index: int) -> int:
        return self.num_tokens(index)

    def num_tokens_vec(self, indices: np.ndarray) -> np.ndarray:
        return self.sizes[indices].astype(np.int64)

    def ordered_indices(self) -> np.ndarray:
        indices = np.random.permutation(len(self)) if self.shuffle else np.arange(len(self))
        return indices[np.argsort(self.sizes[indices], kind="stable")]


class PairedDataset(DomainDataset):
    """Training sentences, and rows that carry their counterpart in another domain: one for each way of each pair.

    An epoch has as many rows as there are sentences, whatever the length of the run, so a run can be prolonged.
    The paired rows take their `share` of it, in turn, and a random choice of the sentences fills the rest.
    """

    def __init__(
        self, text: list[Part], paired: list[Part], views: float, planned_rows: float | None, most: float = 0.5
    ) -> None:
        """Each paired row is to be seen `views` times among the `planned_rows` of the run, or else in ten epochs.

        Few views keep a handful of pairs from being learned by heart, and the share makes them count in a large
        corpus. But a paired row comes at least once an epoch, and its repeats never fill more than `most` of one.
        """
        super().__init__([*text, *paired], shuffle=True)
        self.unpaired = self.starts[len(text)]
        self.paired = len(self) - self.unpaired
        self.epoch_rows = max(self.unpaired, self.paired)
        wanted = views * self.paired / (planned_rows or 10 * self.epoch_rows)
        self.share = max(self.paired / self.epoch_rows, min(most, wanted))
        counterparts = [len(row) for part in paired for row in part.references or ()]
        self.sizes[self.unpaired :] = np.maximum(self.sizes[self.unpaired :], counterparts)

    def ordered_indices(self) -> np.ndarray:
        count = round(self.share * self.epoch_rows)
        paired = self.unpaired + np.resize(np.random.permutation(self.paired), count)
        unpaired = np.random.permutation(self.unpaired)[: self.epoch_rows - count]
        indices = np.random.permutation(np.concatenate([paired, unpaired]))
        return indices[np.argsort(self.sizes[indices], kind="stable")]


def _plain(sentences: Any) -> Any:
    """With several GPUs a data loader is spawned, and every tensor sent to it would hold a file descriptor open."""
    return [sentence.numpy() for sentence in sentences] if isinstance(sentences, list) else sentences


def padded(sentences: Sequence[Tensor]) -> Tensor:
    """(B, T) sentences, padded on the right."""
    return pad_sequence(list(sentences), batch_first=True, padding_value=PAD)
