"""What a checkpoint knows beside its weights, so that generating needs no flag from training. It needs no fairseq."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from torch import Tensor

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.latent.sentences import UNK
from fairseq_dlsm.models.vocabulary import Vocabulary
from fairseq_dlsm.models.word_tables import copy_table
from fairseq_dlsm.storage import Format, Record
from fairseq_dlsm.text.codec import Codec
from fairseq_dlsm.text.frequencies import WordRates

if TYPE_CHECKING:
    from fairseq_dlsm.lexicon import Lexicon


def _unguided_unless_asked(stored: Record) -> Record:
    """Version 2 stored a strength of 0.5 where neither a flag nor a fit had chosen one."""
    exported = stored.get("settings") or any(isinstance(prior, dict) for prior in stored["priors"] or ())
    return stored if exported or stored["strength"] != 0.5 else {**stored, "strength": 0.0}


def _from_version_2(stored: Record) -> Record:
    """A pretrained model had a `min_confidence` of 0.5, under a confidence that read two more networks."""
    if stored.get("pretrained") and stored.get("settings", {}).get("min_confidence") == 0.5:
        stored = {**stored, "settings": {**stored["settings"], "min_confidence": 0.6}}
    return _unguided_unless_asked(stored)


CHECKPOINT = Format((lambda stored: {**stored, "whole_word_rates": None, "settings": {}}, _from_version_2))
_ALWAYS_STORED = ("domains", "symbols", "codec_state", "lexicon_state", "priors", "strength", "word_rates")
"""A checkpoint that lacks one of these is damaged. Any later field takes its default."""

State = TypeVar("State", bound="StoredState")


@dataclass
class StoredState:
    """Plain values and tensors only, so that torch's safe loader opens them."""

    domains: list[str]
    symbols: list[str]
    codec_state: dict[str, Any] | None = None
    lexicon_state: dict[str, Any] | None = None
    priors: list[Any] | None = None
    """For each domain, the path of its prior or, in an exported model, the prior itself."""
    strength: float = 0.0
    word_rates: Tensor | None = None
    """(D, V) the log-frequency of each symbol in each domain's training text, for guided decoding."""
    whole_word_rates: dict[str, Any] | None = None
    """The state of `WordRates` for whole words, where the symbols are subwords."""
    settings: dict[str, Any] = field(default_factory=dict)
    """What a fit chose beside the strength: `min_confidence`, `negation` and the scorers' `weights`."""
    pretrained: dict[str, Any] | None = None
    """For data in a pretrained network's pieces: the models by role, and what was counted in the corpus."""

    @classmethod
    def from_checkpoint(cls: type[State], stored: dict[str, Any]) -> State:
        """The state that `to_checkpoint` stored, in this release or an earlier one."""
        if "symbols" not in stored or "format" not in stored:
            raise UserError("the checkpoint was not trained with --task latent_style_transfer; name one that was")
        stored = CHECKPOINT.upgrade(stored, "the checkpoint")
        if missing := [name for name in _ALWAYS_STORED if name not in stored]:
            raise UserError(f"the checkpoint is damaged: it lacks its {missing[0]}; copy it again, or train again")
        rates, shape = stored["word_rates"], (len(stored["domains"]), len(stored["symbols"]))
        if rates is not None and getattr(rates, "shape", None) != shape:
            raise UserError("the checkpoint is damaged: its word_rates do not fit its dictionary; copy it again")
        return cls(**{name: stored[name] for name in cls.__dataclass_fields__ if name in stored})

    def to_checkpoint(self) -> dict[str, Any]:
        """The checkpoint's `task_state`."""
        return CHECKPOINT.stamp({name: getattr(self, name) for name in self.__dataclass_fields__})

    def index(self, domain: str, flag: str) -> int:
        """The number of a domain that the user named with `flag`."""
        if domain not in self.domains:
            raise UserError(f"{flag}: there is no domain {domain!r}; choose from {', '.join(self.domains)}")
        return self.domains.index(domain)

    @cached_property
    def codec(self) -> Codec:
        return Codec() if self.codec_state is None else Codec.from_state(self.codec_state)

    @cached_property
    def lexicon(self) -> "Lexicon | None":
        if self.lexicon_state is None:
            return None
        from fairseq_dlsm.lexicon import Lexicon  # It brings scipy, which other models start without.

        return Lexicon.from_state(self.lexicon_state)

    @cached_property
    def copy_table(self) -> Tensor | None:
        return None if self.lexicon is None else copy_table(self.lexicon, Vocabulary(self.symbols), self.domains)

    @cached_property
    def rates(self) -> WordRates:
        """The frequencies of whole words, as far as they are known."""
        if self.whole_word_rates is not None:
            return WordRates.from_state(self.whole_word_rates)
        if self.word_rates is None:
            return WordRates([], np.zeros((len(self.domains), 0)))
        words = {symbol: index for index, symbol in enumerate(self.symbols) if index > UNK}
        if subwords := self.codec.subwords:
            spelt = ((word, symbol) for symbol in words for word in subwords.join([symbol]))
            words = {word: words[symbol] for word, symbol in spelt if subwords.whole(word) == symbol}
        return WordRates(list(words), self.word_rates[:, list(words.values())].cpu().numpy())
