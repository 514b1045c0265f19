"""What the transfer task holds: its data, dictionary, stored state, priors and pretrained parts."""

from contextlib import suppress
from functools import cached_property
from typing import Any

from torch import Tensor

from fairseq_dlsm.backbones import sources
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.dictionary import OpenDictionary, check_same_symbols
from fairseq_dlsm.models.domain_priors import Priors
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.seq2seq.parts import Parts
from fairseq_dlsm.rewriting.seq2seq.spelling import Speller
from fairseq_dlsm.rewriting.seq2seq.word_styles import Text
from fairseq_dlsm.tasks.data.folder import DataFolder, evenly
from fairseq_dlsm.tasks.generation.checked import Tally
from fairseq_dlsm.tasks.one_dictionary import OneDictionaryTask
from fairseq_dlsm.tasks.transfer_config import (
    TransferConfig,
    prior_paths,
    shard_paths,
)
from fairseq_dlsm.tasks.transfer_state import COUNTED_SENTENCES, TransferState


def _joint_dictionary(shards: list[DataFolder]) -> tuple[list[str], str]:
    """The symbols that all shards share, and the first one's file."""
    found = []
    for shard in shards:
        if not shard.path.is_dir():
            raise UserError(f"the data folder {shard.path} does not exist; make one with dlsm prepare")
        if (dictionary := shard.dictionary()) is None:
            raise UserError(f"{shard.path} holds no dict.txt; name a folder from dlsm prepare or fairseq-preprocess")
        found.append((dictionary[0], str(dictionary[1])))
        check_same_symbols(*found[0], *found[-1], "prepare every shard with the first one's --dictionary")
    return found[0]


class TransferBase(OneDictionaryTask):
    """The task without its steps. The modules that load its datasets and build its generators need only this."""

    def __init__(self, cfg: TransferConfig) -> None:
        super().__init__(cfg)
        self.shards = [DataFolder(path) for path in shard_paths(cfg.data or "")]
        self.folder = self.shards[0]
        symbols, self.dictionary_name = _joint_dictionary(self.shards)
        self.dictionary = OpenDictionary(symbols)
        self.first_line = self.lines_read = 0
        """The number of the first of the lines that are being transferred, or 0 in training, and how many were read."""
        self.tally = Tally()
        self.samples_to_log = cfg.valid_samples
        self.max_length: int | None = None

    @cached_property
    def stored(self) -> TransferState:
        """From the flags, unless a checkpoint's state has been loaded."""
        return TransferState.from_flags(self.cfg, self.folder, self.dictionary.symbols[: self.dictionary.size])

    def state_dict(self) -> dict[str, Any]:
        if self.parts is not None:
            self.parts.learn()
        # A run that starts from a fitted model does not inherit the defaults that were chosen for other weights.
        inherited = 0.0 if self.stored.settings else self.stored.strength
        strength = inherited if self.cfg.strength is None else self.cfg.strength
        return {**self.stored.to_checkpoint(), "strength": strength, "settings": {}}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        state = TransferState.from_checkpoint(state_dict)
        remedy = "binarise the data with the model's dictionary"
        check_same_symbols(state.symbols, "the checkpoint", self.dictionary.symbols, self.dictionary_name, remedy)
        if self.cfg.priors:
            state.priors = list(prior_paths(self.cfg.priors, state.domains))
        self.stored = state
        with suppress(AttributeError):
            del self.parts

    @property
    def domains(self) -> list[str]:
        return self.stored.domains

    def copy_table(self) -> Tensor | None:
        """(D, D, V) what the lexicon makes of each word, if there is one."""
        return self.stored.copy_table

    @cached_property
    def priors(self) -> Priors | None:
        """Those that the flags or the checkpoint name, ready to run."""
        return self.stored.load_priors(self.dictionary_name)

    @cached_property
    def parts(self) -> Parts | None:
        """None unless the data is in a pretrained network's pieces. The flags may name other models than it does."""
        state, cfg = self.stored.pretrained, self.cfg
        named = {sources.BASE: cfg.base, sources.EMBEDDER: cfg.embedder, sources.LANGUAGE_MODEL: cfg.sentence_prior}
        if state is None:
            if any(named.values()):
                raise UserError("--base, --embedder and --sentence-prior are for data from dlsm prepare --base")
            return None
        state.update({role: sources.locate(name) for role, name in named.items() if name})
        for role in sources.ROLES:  # An exported checkpoint names no path, so the data says where a local model is.
            state[role] = state[role] or self.folder.prepared.get("pretrained", {}).get(role)
        speller = Speller.of(self.stored)

        def read_texts() -> list[Text]:
            datasets = (self.folder.sentences("train", domain) for domain in self.domains)
            return [[speller.words(ids[i].tolist()) for i in evenly(len(ids), COUNTED_SENTENCES)] for ids in datasets]

        return Parts(state, speller, Profile(self.stored.rates), self.folder.path, read_texts)
