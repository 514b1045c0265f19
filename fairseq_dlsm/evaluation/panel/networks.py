"""Find a pretrained judge, on this machine or on the Hugging Face hub, and run it over text in batches."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from tqdm import tqdm

from fairseq_dlsm.backbones import sources
from fairseq_dlsm.backbones.batching import by_length
from fairseq_dlsm.backbones.sources import JUDGE, WEIGHTS, Unavailable
from fairseq_dlsm.evaluation.panel.readings import Readings, Text

if TYPE_CHECKING:
    from torch import Tensor

logger = logging.getLogger(__name__)

MAX_TOKENS = 384
"""A judge reads this much of a line, or of a pair of lines."""
BATCH_TOKENS = 768


class Source(NamedTuple):
    """A model on the hub."""

    name: str
    megabytes: int
    licence: str


def locate(source: Source, folder: Path | None = None) -> Path:
    """The folder of a model: `folder/<its name>`, or else the hub's cache, to which it is downloaded if need be."""
    if folder:
        path = folder / source.name.rpartition("/")[2]
        if not (path / WEIGHTS).is_file():
            raise Unavailable(f"{path} has no {WEIGHTS}; save {source.name} there")
        return path
    if cached := sources.cached(source.name):
        return cached
    logger.info("downloading the judge %s (%d MB, %s); --judges none does without", *source)
    return sources.download(source.name, JUDGE)


class Network:
    """A judge. It is loaded only when it must read a text that is not among the stored `readings`."""

    source: Source
    kind = "AutoModel"
    """The Transformers class that loads it."""

    def __init__(self, source: Source, path: Path, readings: Readings) -> None:
        self.name, self.path, self._readings = source.name, path, readings

    @cached_property
    def revision(self) -> str:
        """The hub's commit, or for any other folder a digest of the two ends of its weights and the size of each file.

        The tokeniser's files count too, so that what was read without them is never found again.
        """
        if self.path.parent.name == "snapshots":
            return self.path.name
        size = (self.path / WEIGHTS).stat().st_size
        with (self.path / WEIGHTS).open("rb") as file:
            start = file.read(1 << 20)
            file.seek(max(0, size - (1 << 20)))
            sizes = [(path.name, path.stat().st_size) for path in sorted(self.path.iterdir()) if path.is_file()]
            return hashlib.sha256(ascii(sizes).encode() + start + file.read()).hexdigest()[:40]

    def __call__(self, texts: Sequence[Text]) -> np.ndarray:
        """(N, K): what `read` gives for each text."""
        judge = f"{type(self).__name__} {self.name} {self.revision}"
        known = self._readings.find(judge, texts)
        if missing := [text for text in dict.fromkeys(texts) if text not in known]:
            import torch

            with torch.inference_mode(), tqdm(desc=self.name, total=len(missing), disable=None, leave=False) as bar:
                for batch, encoded in self._batches(missing):
                    new = dict(zip(batch, self.read(encoded).reshape(len(batch), -1).numpy(), strict=True))
                    self._readings.keep(judge, new)
                    known |= new
                    bar.update(len(batch))
        return np.array([known[text] for text in texts], dtype=np.float64)

    def read(self, batch: Any) -> "Tensor":
        """(B, K) or (B,): the numbers for a padded batch from the tokeniser."""
        raise NotImplementedError

    def prompt(self, text: Text) -> Text:
        """What the tokeniser is given for a text."""
        return text

    @cached_property
    def tokenizer(self) -> Any:
        """It takes a special token in users' text as text."""
        tokenizer = sources.load_tokenizer(str(self.path), JUDGE, split_special_tokens=True, padding_side="right")
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        return tokenizer

    @cached_property
    def model(self) -> Any:
        """The network, on the CPU."""
        from fairseq_dlsm.backbones.precision import has_bfloat16, with_bfloat16_products

        model = sources.load_model(str(self.path), JUDGE, loader=self.kind, use_safetensors=True).requires_grad_(False)
        for part in filter(None, (getattr(model.base_model, name, None) for name in ("encoder", "decoder"))):
            with_bfloat16_products(part, has_bfloat16("cpu"))
        return model

    def _batches(self, texts: Sequence[Text]) -> Iterator[tuple[list[Text], Any]]:
        """Texts of like length, and their tokens."""
        encoded = self.tokenizer([self.prompt(text) for text in texts], truncation=True, max_length=MAX_TOKENS)
        lengths = [len(ids) for ids in encoded["input_ids"]]
        for batch in by_length(lengths, BATCH_TOKENS):
            fields = {key: [rows[index] for index in batch] for key, rows in encoded.items()}
            yield [texts[index] for index in batch], self.tokenizer.pad(fields, return_tensors="pt")
