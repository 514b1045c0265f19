"""What a pretrained model has beside its network: what was counted in the corpus, and two models for training."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from fairseq_dlsm.backbones import sources
from fairseq_dlsm.backbones.devices import naming_device_faults
from fairseq_dlsm.backbones.embedder import Embedder
from fairseq_dlsm.backbones.integers import SAMPLE, prefers_int8, use_int8_products
from fairseq_dlsm.backbones.language_model import LanguageModel
from fairseq_dlsm.backbones.precision import has_bfloat16, release_file, with_bfloat16_products
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.rewriting.languages import PERSONS
from fairseq_dlsm.rewriting.negation import is_negation
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.seq2seq.classifier import DomainClassifier
from fairseq_dlsm.rewriting.seq2seq.masked_model import MaskedLanguageModel
from fairseq_dlsm.rewriting.seq2seq.spelling import Speller
from fairseq_dlsm.rewriting.seq2seq.steering import Steering
from fairseq_dlsm.rewriting.seq2seq.twins import Twins
from fairseq_dlsm.rewriting.seq2seq.word_styles import Text, WordStyles, learn_word_styles

CONTEXTUAL, STATIC = 0.8, 0.6
"""The shares of the embedder and of the base's own table in a word's vector."""
ENOUGH_PAIRS = 500
"""From so many pairs, the network learns more of a style than counting words does."""


@dataclass
class Parts:
    """Each is made on first use."""

    state: dict[str, Any]
    """`StoredState.pretrained`: each role's model, the fewest `pairs` of any two domains, and what `learn` adds."""
    speller: Speller
    profile: Profile
    folder: Path | None = None
    """A model folder, whose own copies come before the named models."""
    read_texts: Callable[[], list[Text]] = list
    device: torch.device | str = "cpu"

    @property
    def paired(self) -> bool:
        return bool(self.state.get("pairs", 0) >= ENOUGH_PAIRS)

    def source(self, role: str) -> str:
        """The name or folder of the model in a role."""
        if self.folder and (self.folder / role / "config.json").exists():
            return str(self.folder / role)
        if not self.state.get(role):
            raise UserError(f"cannot tell where the model's {role} is; name it with {sources.flag_of(role)}")
        return str(self.state[role])

    def open(self, role: str) -> tuple[Any, Any]:
        """A model and its tokeniser."""
        return self._model(role), self._tokenizer(role)

    def _model(self, role: str) -> Any:
        with torch.random.fork_rng(devices=[]):
            return sources.load_model(self.source(role), role)

    def _tokenizer(self, role: str) -> Any:
        tokenizer = sources.load_tokenizer(self.source(role), role)
        if getattr(tokenizer, "src_lang", None):  # mBART starts each text with a code such as de_DE.
            codes = (code for code in tokenizer.all_special_tokens if code.startswith(f"{self.state.get('language')}_"))
            tokenizer.src_lang = next(codes, tokenizer.src_lang)
        return tokenizer

    def _ready(self, role: str) -> tuple[Any, Any]:
        """Memory peaks while a model is rounded, so its tokeniser, which can take 400 MB, is kept only after that."""
        model = self._model(role)
        with_bfloat16_products(model, has_bfloat16(self.device))
        if role == sources.LANGUAGE_MODEL:
            if prefers_int8(self.device):
                sample = self._tokenizer(role)(SAMPLE, truncation=True, max_length=100, return_tensors="pt")
                use_int8_products(model, lambda: model(sample.input_ids))
            release_file(model)  # An embedder keeps its file: it is mostly a table, of which few rows are ever read.
        with naming_device_faults():
            return model.to(self.device), self._tokenizer(role)

    @cached_property
    def embedder(self) -> Embedder:
        return Embedder(*self._ready(sources.EMBEDDER))

    @cached_property
    def language_model(self) -> LanguageModel | MaskedLanguageModel:
        model, tokenizer = self._ready(sources.LANGUAGE_MODEL)
        return (MaskedLanguageModel if sources.is_masked(model.config) else LanguageModel)(model, tokenizer)

    @cached_property
    def texts(self) -> list[Text]:
        return self.read_texts()

    @cached_property
    def styles(self) -> WordStyles:
        if "styles" not in self.state:
            self.state["styles"] = learn_word_styles(
                self.texts, self._embed, self.speller.is_name, self._role
            ).to_state()
        return WordStyles(**self.state["styles"])

    @cached_property
    def classifier(self) -> DomainClassifier:
        if "classifier" not in self.state:
            self.state["classifier"] = DomainClassifier.learn(self.texts).to_state()
        return DomainClassifier(self.state["classifier"]["features"], self.state["classifier"]["weights"])

    @cached_property
    def steering(self) -> Steering:
        return Steering(self.styles, self.speller)

    @cached_property
    def twins(self) -> dict[tuple[int, int], Twins]:
        return {pair: Twins(self.styles, self.texts, *pair) for pair in permutations(range(len(self.texts)), 2)}

    def learn(self) -> None:
        """Complete `state`, so that decoding needs no corpus."""
        with torch.autocast(torch.device(self.device).type, enabled=False):
            _ = self.styles, self.classifier

    def _role(self, word: str) -> int:
        language = self.profile.language
        if self.profile.negation == "keep" and is_negation(word, language):
            return 1
        return 2 + PERSONS.get(language, {}).get(word.lower(), -2)

    def _embed(self, words: Sequence[str]) -> Tensor:
        base, tokenizer = self.open(sources.BASE)
        rows = tokenizer.convert_tokens_to_ids(self.speller.dictionary.symbols[: self.speller.dictionary.size])
        static = self.speller.vectors(words, base.get_input_embeddings().weight.detach()[[row or 0 for row in rows]])
        contextual = self.embedder.words(words, [words for text in self.texts for words in text])
        centred = (torch.nn.functional.normalize(part - part.mean(0)) for part in (contextual, static))
        return torch.cat([share * part for share, part in zip((CONTEXTUAL, STATIC), centred, strict=True)], 1)
