"""A multilingual encoder's opinion of each link: the cosine of its two words in context. Only this file loads torch."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from fairseq_dlsm.backbones import sources
from fairseq_dlsm.backbones.batching import by_length
from fairseq_dlsm.backbones.devices import choose_device, naming_device_faults
from fairseq_dlsm.backbones.precision import has_bfloat16, with_bfloat16_products
from fairseq_dlsm.errors import UserError

LAYERS = {"sentence-transformers/LaBSE": 7}
"""Where words of two languages lie closest. Any other encoder is read two thirds of the way up."""
MOST_PIECES = 16
"""Of one word."""

Pair = tuple[Sequence[str], Sequence[str]]


class Encoder:
    def __init__(self, name: str, layer: int | None = None, device: str | None = None) -> None:
        self.model = sources.load_model(name, sources.ENCODER).requires_grad_(False)
        self.tokenizer = sources.load_tokenizer(name, sources.ENCODER)
        depth = self.model.config.num_hidden_layers
        self.layer = layer or LAYERS.get(name, max(1, 2 * depth // 3))
        stack = next((m for m in self.model.modules() if isinstance(m, torch.nn.ModuleList) and len(m) == depth), None)
        if stack is None or self.model.config.is_encoder_decoder:
            raise UserError(f"--encoder {name} is no plain encoder; name one of the BERT or XLM-R families")
        if self.layer > depth:
            raise UserError(f"--encoder-layer is {self.layer}, but {name} has {depth} layers; give a lower number")
        del stack[self.layer :]
        self.model.pooler = None
        self.device = choose_device(device)
        with naming_device_faults():
            with_bfloat16_products(self.model, has_bfloat16(self.device)).to(self.device)
        self.ends = self.tokenizer("")["input_ids"]
        self.window = min(self.model.config.max_position_embeddings - 2, 512) - len(self.ends)

    @torch.inference_mode()
    def cosines(self, pairs: Sequence[Pair]) -> list[np.ndarray]:
        """`(source words, target words)` for each pair."""
        sentences = list(dict.fromkeys(tuple(side) for pair in pairs for side in pair))
        vectors = dict(zip(sentences, self._words(sentences), strict=True))
        return [(vectors[tuple(a)] @ vectors[tuple(b)].t()).cpu().numpy() for a, b in pairs]

    def _words(self, sentences: list[tuple[str, ...]]) -> list[Tensor]:
        """Each word is the normalised sum of its pieces' states."""
        words = list(dict.fromkeys(word for sentence in sentences for word in sentence))
        spelled = self.tokenizer(words, add_special_tokens=False, split_special_tokens=True)["input_ids"]
        pieces = {w: ids[:MOST_PIECES] or [self.tokenizer.unk_token_id] for w, ids in zip(words, spelled, strict=True)}
        ids = [[piece for word in sentence for piece in pieces[word]] for sentence in sentences]
        owners = [torch.tensor([at for at, word in enumerate(s) for _ in pieces[word]]) for s in sentences]
        sums = [torch.zeros(len(s), self.model.config.hidden_size, device=self.device) for s in sentences]
        windows = [(row, span) for row, sentence in enumerate(ids) for span in _windows(len(sentence), self.window)]
        most = 1000 if self.device == "cpu" else 16_000
        for places in by_length([span.stop - span.start + 2 for _, span in windows], most):
            batch = [windows[place] for place in places]
            rows = [self.ends[:1] + ids[row][span] + self.ends[1:] for row, span in batch]
            states = self.model(**self.tokenizer.pad({"input_ids": rows}, return_tensors="pt").to(self.device))[0]
            for (row, span), state in zip(batch, states, strict=True):
                sums[row].index_add_(0, owners[row][span].to(self.device), state[1 : 1 + span.stop - span.start])
        return [normalize(part) for part in sums]


def _windows(length: int, window: int) -> Iterator[slice]:
    """A sentence longer than the encoder's window is read in windows that overlap by half."""
    for start in range(0, max(1, length - window // 2), max(1, window // 2)) if length > window else [0]:
        yield slice(start, min(length, start + window))
