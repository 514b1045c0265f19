"""Open the folder of a pretrained model. It needs neither fairseq nor a network."""

from pathlib import Path
from typing import Any

import torch

from fairseq_dlsm.backbones import sources
from fairseq_dlsm.backbones.allocator import release_memory
from fairseq_dlsm.backbones.integers import SAMPLE, has_int8
from fairseq_dlsm.backbones.precision import has_bfloat16
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.checkpoints import read_weights
from fairseq_dlsm.models.latent.sentences import Sentences
from fairseq_dlsm.models.pretrained_network import PretrainedTransducer
from fairseq_dlsm.models.stored_state import StoredState
from fairseq_dlsm.models.vocabulary import hide_rare
from fairseq_dlsm.rewriting.damage import fitting_together
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Domain
from fairseq_dlsm.rewriting.rewriter import Rewriter
from fairseq_dlsm.rewriting.seq2seq.assembly import make_rewriter
from fairseq_dlsm.rewriting.seq2seq.parts import Parts
from fairseq_dlsm.rewriting.seq2seq.scorers import Style
from fairseq_dlsm.rewriting.seq2seq.spelling import Speller


def open_folder(folder: Path, device: str) -> Rewriter:
    for name in ("model.pt", f"{sources.BASE}/config.json"):
        if not (folder / name).is_file():
            raise UserError(f"{folder} lacks {name}; copy the whole folder again")
    return open_checkpoint(read_weights(folder / "model.pt"), folder, device)


def open_without_network(folder: Path) -> Rewriter:
    with fitting_together(folder):
        state = StoredState.from_checkpoint(read_weights(folder / "model.pt")["task_state"])
        style = Style(parts := Parts(state.pretrained or {}, Speller.of(state), Profile.of(state)))
        return Rewriter.without_network(
            list(map(Domain, state.domains)), state.codec, parts.profile, style.is_off_style
        )


def open_checkpoint(checkpoint: dict[str, Any], folder: Path, device: str) -> Rewriter:
    """The base comes from `folder` if it holds one, and else by its name in the checkpoint."""
    with fitting_together(folder):
        state, settings = StoredState.from_checkpoint(checkpoint["task_state"]), checkpoint["cfg"]["model"]
        parts = Parts(state.pretrained or {}, Speller.of(state), Profile.of(state), folder)
        sizes = len(state.domains), settings["adapter_rank"], settings["softmax_pieces"]
        with torch.random.fork_rng(devices=[]):
            network = PretrainedTransducer(*parts.open(sources.BASE), state.symbols, *sizes)
        network.load_state_dict({name.removeprefix("network."): value for name, value in checkpoint["model"].items()})
        if torch.device(device).type == "cpu" and has_int8():
            tokens = hide_rare(parts.speller.batch([SAMPLE.split()], torch.device(device)))
            network.use_int8(Sentences.of(tokens, tokens.new_zeros(1)), Path(parts.source(sources.BASE)))
            release_memory()
        else:
            network.merge_adapters()
            if has_bfloat16(device):
                network.use_bfloat16()
        return make_rewriter(network.to(device).eval(), parts, state)


def around_generator(generator: Any, state: StoredState, parts: Parts) -> Rewriter:
    return make_rewriter(generator.network, parts, state)


def export_sources(state: StoredState, folder: Path) -> list[dict[str, Any]]:
    """The other two models serve only training."""
    return [sources.store((state.pretrained or {})[sources.BASE], sources.BASE, folder)]
