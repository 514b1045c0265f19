"""Open a network that was trained on the user's corpus alone.

The default network and priors are built without fairseq, which takes seconds to import. It builds any others.
"""

import argparse
import importlib
import types
from pathlib import Path
from typing import Any

import torch

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.checkpoints import read_checkpoint, read_weights
from fairseq_dlsm.models.domain_priors import Priors
from fairseq_dlsm.models.latent.interfaces import Transducer
from fairseq_dlsm.models.latent.sentences import UNK
from fairseq_dlsm.models.light_network import LightTransducer
from fairseq_dlsm.models.lstm_prior import LstmPrior, is_plain_lstm
from fairseq_dlsm.models.stored_state import StoredState
from fairseq_dlsm.models.vocabulary import Vocabulary
from fairseq_dlsm.rewriting.damage import fitting_together
from fairseq_dlsm.rewriting.light.assembly import make_generator, make_rewriter
from fairseq_dlsm.rewriting.light.generator import Decoding, Generator
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Domain
from fairseq_dlsm.rewriting.rewriter import Rewriter

_ARCHITECTURES = {"dlsm_light": "light", "dlsm_lstm": "lstm", "dlsm_transformer": "transformer"}
"""The module of `models/` that registers each. No other is built, whatever a checkpoint asks for."""


def open_folder(folder: Path, device: str) -> Rewriter:
    return open_checkpoint(_read(folder), folder, device)


def open_without_network(folder: Path) -> Rewriter:
    with fitting_together(folder):
        state = StoredState.from_checkpoint(_read(folder)["task_state"])
        return Rewriter.without_network(list(map(Domain, state.domains)), state.codec, Profile.of(state))


def open_checkpoint(checkpoint: dict[str, Any], folder: Path, device: str) -> Rewriter:
    with fitting_together(folder):
        state = StoredState.from_checkpoint(checkpoint.get("task_state") or {})
        _check_dictionary(folder, state)
        vocabulary = Vocabulary(state.symbols)
        with torch.random.fork_rng(devices=[]):
            network, max_length = _network(checkpoint, state, vocabulary, folder)
        priors = _priors(state, vocabulary)
    weight = next(network.to(device).eval().parameters())
    with fitting_together(folder):
        generator = make_generator(network, vocabulary, state, priors and priors.follow(weight), Decoding())
        generator.max_length = max_length or generator.max_length
        return make_rewriter(generator, state)


def around_generator(generator: Generator, state: StoredState, parts: object) -> Rewriter:
    return make_rewriter(generator, state)


def export_sources(state: StoredState, folder: Path) -> list[dict[str, Any]]:
    """It stands on no pretrained model."""
    return []


def _read(folder: Path) -> dict[str, Any]:
    try:
        return read_weights(folder / "model.pt")
    except (UserError, OSError, RuntimeError, LookupError, TypeError, ValueError):
        return read_checkpoint(folder / "model.pt")  # It knows fairseq's own types, and says what is wrong.


def _check_dictionary(folder: Path, state: StoredState) -> None:
    """fairseq's commands read the folder's dict.txt, so it has to be the checkpoint's."""
    path = folder / "dict.txt"
    if not path.is_file():
        raise UserError(f"{folder} holds no dict.txt; copy the whole folder again")
    lines = path.read_bytes().decode(errors="replace").removesuffix("\n").split("\n")
    if [line.rpartition(" ")[0] for line in lines] != state.symbols[UNK + 1 :]:
        raise UserError(f"{path} and the checkpoint have different dictionaries; copy the whole folder again")


def _network(
    checkpoint: dict[str, Any], state: StoredState, vocabulary: Vocabulary, folder: Path
) -> tuple[Transducer, int | None]:
    """The network with its weights, and the most tokens that it reads."""
    settings = checkpoint["cfg"]["model"]
    settings = settings if isinstance(settings, dict) else vars(settings)
    name = settings.get("_name") or settings.get("arch")
    if name not in _ARCHITECTURES:
        raise UserError(f"{folder} holds the unknown architecture {name!r}; upgrade fairseq_dlsm")
    if name == "dlsm_light" and not settings["untie_directions"]:
        sizes = argparse.Namespace(**settings)
        network = LightTransducer(sizes, vocabulary.banned(), len(state.domains), state.copy_table)
        network.load_state_dict({key.removeprefix("network."): value for key, value in checkpoint["model"].items()})
        return network, None

    from fairseq.models import MODEL_DATACLASS_REGISTRY, MODEL_REGISTRY

    importlib.import_module(f"fairseq_dlsm.models.{_ARCHITECTURES[name]}")
    config = MODEL_DATACLASS_REGISTRY[name]
    known = {key: value for key, value in settings.items() if key in config.__dataclass_fields__}
    task = types.SimpleNamespace(
        source_dictionary=vocabulary, domains=state.domains, copy_table=lambda: state.copy_table
    )
    model = MODEL_REGISTRY[name].build_model(config(**known), task)
    model.load_state_dict(checkpoint["model"])
    return model.network, model.max_positions()


def _priors(state: StoredState, vocabulary: Vocabulary) -> Priors | None:
    """An exported checkpoint holds its priors. The paths in any other are not followed."""
    if not state.priors or any(isinstance(prior, str) for prior in state.priors):
        return None
    if len(state.priors) != len(state.domains):
        raise ValueError("a prior is missing")
    if all(map(is_plain_lstm, state.priors)):
        return Priors([LstmPrior(prior, vocabulary.size) for prior in state.priors])

    from fairseq_dlsm.models.dictionary import OpenDictionary
    from fairseq_dlsm.models.priors import LanguageModel

    return Priors([LanguageModel(prior, OpenDictionary(state.symbols)) for prior in state.priors])
