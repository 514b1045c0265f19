"""The frozen priors: ordinary fairseq language models, one for each domain."""

import argparse
import re
import types
from pathlib import Path
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models import ARCH_CONFIG_REGISTRY, ARCH_MODEL_NAME_REGISTRY, ARCH_MODEL_REGISTRY
from torch import Tensor

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.checkpoints import read_checkpoint
from fairseq_dlsm.models.dictionary import check_same_symbols, read_symbols
from fairseq_dlsm.models.latent.interfaces import Distribution, Stepper
from fairseq_dlsm.models.latent.sentences import BLANK, EOS, Sentences, straight_through

FAMILIES = ("lstm_lm", "transformer_lm")
_NUMBERS = re.compile(r"[\d, ]*")
_NAMED_SETTINGS = ("_name", "arch", "criterion", "activation_fn")


def read_prior(path: str, symbols: list[str], dictionary_path: str) -> dict[str, Any]:
    """A language model's settings and weights, once it is known to have the dictionary `symbols`."""
    state = read_checkpoint(Path(path))
    cfg = state.get("cfg") or {}
    task = cfg.get("task") or {}
    if task.get("_name") != "language_modeling":
        raise UserError(f"{path} is no language model; train one with fairseq-train --task language_modeling")
    if task.get("sample_break_mode") != "eos":
        raise UserError(f"{path} was not trained on single sentences; train it with --sample-break-mode eos")
    known, origin = (state.get("task_state") or {}).get("symbols"), path
    if known is None:
        places = [Path(path).with_name("dict.txt"), Path(task.get("data") or ".", "dict.txt")]
        found = next((place for place in places if place.exists()), None)
        if found is None:
            raise UserError(f"cannot tell which dictionary {path} was trained with; put its dict.txt beside it")
        known, origin = read_symbols(found), f"{path} (by {found})"
    check_same_symbols(known, origin, symbols, dictionary_path, "train the prior on data binarised with the latter")
    settings = cfg["model"] if isinstance(cfg["model"], dict) else vars(cfg["model"])
    settings = _harmless({**settings, "add_bos_token": bool(task.get("add_bos_token"))})
    if ARCH_MODEL_NAME_REGISTRY.get(settings.get("arch") or settings.get("_name")) not in FAMILIES:
        raise UserError(f"{path} has an architecture that cannot be a prior; use one of {', '.join(FAMILIES)}")
    return {"settings": settings, "weights": state["model"]}


def _harmless(settings: dict[str, Any]) -> dict[str, Any]:
    """fairseq evaluates some string settings as Python and opens others as files, so only known ones are kept."""
    return {
        name: value
        for name, value in settings.items()
        if isinstance(value, int | float | None)
        or (isinstance(value, str) and (name in _NAMED_SETTINGS or _NUMBERS.fullmatch(value)))
    }


class LanguageModel:
    """One prior. Not a module, so that fairseq neither trains it, saves it, nor switches its dropout on."""

    def __init__(self, prior: dict[str, Any], dictionary: Dictionary) -> None:
        args = argparse.Namespace(**_harmless(prior["settings"]))
        arch = getattr(args, "arch", None) or args._name
        if ARCH_MODEL_NAME_REGISTRY.get(arch) not in FAMILIES:
            raise UserError(f"the checkpoint holds a prior of the unknown architecture {arch!r}; fit the model again")
        ARCH_CONFIG_REGISTRY[arch](args)
        task = types.SimpleNamespace(dictionary=dictionary, source_dictionary=dictionary, target_dictionary=dictionary)
        with torch.random.fork_rng(devices=[]):
            self.model = ARCH_MODEL_REGISTRY[arch].build_model(args, task)
        self.model.load_state_dict(dict(prior["weights"]))
        self.model.eval().requires_grad_(False)
        self.first = BLANK if args.add_bos_token else EOS

    def _log_probs(self, features: Tensor) -> Tensor:
        decoder = self.model.decoder
        if decoder.adaptive_softmax is not None:
            return decoder.adaptive_softmax.get_log_prob(features[None], None)[0].float()
        return decoder.output_layer(features).float().log_softmax(1)

    def start(self, rows: Tensor) -> Stepper:
        """Begin to read as many sentences as there are `rows`."""
        return _LanguageModelStepper(self, rows)

    def predict(self, sentences: Sentences) -> Tensor:
        """(N, V) next-word log-probabilities, with a straight-through gradient to relaxed words."""
        decoder = self.model.decoder
        previous = torch.nn.functional.pad(sentences.tokens[:, :-1], (1, 0), value=self.first)
        if sentences.soft is None:
            return self._log_probs(sentences.pack(decoder.extract_features(previous, None)[0]))
        if not isinstance(decoder.embed_tokens, torch.nn.Embedding):
            raise UserError("a prior with --adaptive-input passes no Gumbel gradient; use --kl-estimator stepwise")
        zeros = sentences.unpack(straight_through(sentences.soft, decoder.embed_tokens.weight))
        zeros = torch.nn.functional.pad(zeros[:, :-1], (0, 0, 1, 0))
        with decoder.embed_tokens.register_forward_hook(lambda module, inputs, embedded: embedded + zeros):
            return self._log_probs(sentences.pack(decoder.extract_features(previous, None)[0]))


class _LanguageModelStepper:
    def __init__(self, prior: LanguageModel, rows: Tensor) -> None:
        self.prior = prior
        self.prefix = torch.full_like(rows, prior.first)[:, None]
        self.cache: dict[str, Any] = {}

    def step(self, word: Tensor | None, soft: Tensor | None = None) -> Distribution:
        if word is not None:
            self.prefix = torch.cat([self.prefix, word[:, None]], 1)
        features = self.prior.model.decoder.extract_features(self.prefix, None, self.cache)[0]
        return Distribution(self.prior._log_probs(features[:, -1]))

    def select(self, rows: Tensor) -> None:
        self.prefix = self.prefix[rows]
        self.prior.model.decoder.reorder_incremental_state_scripting(self.cache, rows)
