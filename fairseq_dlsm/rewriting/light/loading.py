"""Open the folder of a network that was trained on the user's corpus alone."""

import argparse
from pathlib import Path
from typing import Any

import torch

from fairseq_dlsm.models.checkpoints import read_checkpoint, read_weights
from fairseq_dlsm.models.domain_priors import Priors
from fairseq_dlsm.models.latent.sentences import UNK
from fairseq_dlsm.models.light_network import LightTransducer
from fairseq_dlsm.models.lstm_prior import LstmPrior, is_plain_lstm
from fairseq_dlsm.models.stored_state import StoredState
from fairseq_dlsm.models.vocabulary import Vocabulary
from fairseq_dlsm.rewriting.damage import fitting_together
from fairseq_dlsm.rewriting.light.assembly import make_generator, make_rewriter
from fairseq_dlsm.rewriting.light.generator import Decoding
from fairseq_dlsm.rewriting.rewriter import Rewriter


def load_rewriter(folder: Path, device: str) -> Rewriter:
    """The default networks are built without fairseq, which takes seconds to import. Any others are built by it."""
    with fitting_together(folder):
        if (checkpoint := _plain_checkpoint(folder)) is not None:
            return _build(checkpoint, device)
    from fairseq_dlsm.tasks.transferrer import Transferrer

    transferrer = Transferrer(read_checkpoint(folder / "model.pt"), folder, device)
    with fitting_together(folder):
        return transferrer.rewriter()


def _plain_checkpoint(folder: Path) -> dict[str, Any] | None:
    """The checkpoint, if it holds the default networks and fits dict.txt. Else fairseq's route takes over."""
    try:
        checkpoint = read_weights(folder / "model.pt")
        settings, state = checkpoint["cfg"]["model"], checkpoint["task_state"]
        lines = (folder / "dict.txt").read_bytes().decode().split("\n")[:-1]
        plain = settings["_name"] == "dlsm_light" and not settings["untie_directions"]
        plain = plain and len(state["priors"]) == len(state["domains"]) and all(map(is_plain_lstm, state["priors"]))
        return (
            checkpoint if plain and [line.rpartition(" ")[0] for line in lines] == state["symbols"][UNK + 1 :] else None
        )
    except Exception:
        return None


def _build(checkpoint: dict[str, Any], device: str) -> Rewriter:
    state = StoredState.from_checkpoint(checkpoint["task_state"])
    vocabulary, sizes = Vocabulary(state.symbols), argparse.Namespace(**checkpoint["cfg"]["model"])
    with torch.random.fork_rng(devices=[]):
        network = LightTransducer(sizes, vocabulary.banned(), len(state.domains), state.copy_table)
    network.load_state_dict({name.removeprefix("network."): weight for name, weight in checkpoint["model"].items()})
    priors = Priors([LstmPrior(prior, vocabulary.size) for prior in state.priors or []])
    priors.follow(next(network.to(device).eval().parameters()))
    return make_rewriter(make_generator(network, vocabulary, state, priors, Decoding()), state)
