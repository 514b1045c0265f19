"""What fairseq-generate, fairseq-interactive and `from_pretrained` ask of the task: a search and a tokeniser."""

import argparse
import dataclasses
import logging
from collections.abc import Callable
from typing import Any

from fairseq.sequence_generator import SequenceGenerator
from fairseq.tasks import FairseqTask
from torch import Tensor

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.tasks import transfer_generator
from fairseq_dlsm.tasks.devices import prepare_bfloat16
from fairseq_dlsm.tasks.generation.hook import Hook, can_be_guided, decoding_from_flags, needs_stock_search
from fairseq_dlsm.tasks.generation.stock import Rules, as_fairseq_model
from fairseq_dlsm.tasks.transfer_base import TransferBase
from fairseq_dlsm.tasks.transfer_config import TASK
from fairseq_dlsm.tasks.transfer_state import TransferState
from fairseq_dlsm.text.subwords import WORD_START, SentencePiece

logger = logging.getLogger(__name__)


def _setting(task: TransferBase, flags: Any, name: str) -> Any:
    """A flag of the task. A keyword of a hub's `translate` arrives among the generation flags, and wins."""
    value = getattr(flags, name, None)
    return getattr(task.cfg, name) if value is None else value


def named_direction(task: TransferBase, flags: Any = None) -> tuple[int | None, int]:
    """The domains that the flags name."""
    source, target = (_setting(task, flags, f"{side}_domain") for side in ("source", "target"))
    return direction_of(source, target, task.domains, task.stored.index)


def direction_of(
    old: str | None, new: str | None, domains: list[str], index: Callable[[str, str], int]
) -> tuple[int | None, int]:
    """The numbers of --source-domain and --target-domain. Of two domains, each implies the other."""
    names = {"--source-domain": old, "--target-domain": new}
    source, target = (None if name is None else index(name, flag) for flag, name in names.items())
    if len(domains) == 2 and source is not None and target is None:
        target = 1 - source
    if target is None:
        raise UserError(
            f"say which domain to write with --target-domain: {', '.join(domains)} (a flag of --task {TASK})"
        )
    if source == target:
        raise UserError(f"--source-domain and --target-domain are both {domains[target]!r}; name two domains")
    return 1 - target if len(domains) == 2 and source is None else source, target


def build_hook(task: TransferBase, models: list[Any], flags: Any, **options: Any) -> Hook:
    """The search that fairseq's generation `flags` ask for. The task's state is that of the last of the `models`."""
    source, target = named_direction(task, flags)
    for model in models if task.cfg.bfloat16 else ():
        prepare_bfloat16(next(model.parameters()).device.type)
        model.bfloat16()
    stock = len(models) > 1 or needs_stock_search(flags) or options.get("prefix_allowed_tokens_fn") is not None
    strength = _setting(task, flags, "strength")
    if stock or not can_be_guided(flags):
        if strength:
            raise UserError(
                "--strength guides only one model's search, with fairseq's default scores; leave it out, or use 0"
            )
        logger.info("these flags ask for a search that the priors do not guide, as with --strength 0")
        strength = 0.0
    decoding = decoding_from_flags(flags, task.stored.strength if strength is None else strength)
    if task.cfg.min_confidence and (task.cfg.no_checks or not decoding.strength):
        raise UserError("--min-confidence needs the checks, which are off here; leave it out, or give --strength 0.5")

    def directions(sample: dict[str, Any]) -> tuple[Tensor, Tensor]:
        return transfer_generator.directions(task, sample["net_input"]["src_tokens"], source, target, models[-1])

    members = [(model.network, _order(task, model)) for model in models]
    scoring = getattr(flags, "score_reference", False)
    search = _stock_search(task, members, flags, **options) if stock and not scoring else None
    return Hook(transfer_generator.build(task, models[-1], decoding), directions, search, scoring, members)


def _order(task: TransferBase, model: Any) -> list[int]:
    """The model's own number for each of the task's domains."""
    if set(model.domains) != set(task.domains):
        raise UserError(
            f"--path: one model has the domains {', '.join(model.domains)} and another {', '.join(task.domains)}; "
            "an ensemble needs the same ones, in any order"
        )
    return [model.domains.index(domain) for domain in task.domains]


def _stock_search(
    task: TransferBase, members: list[Any], flags: Any, extra_gen_cls_kwargs: Any = None, **options: Any
) -> SequenceGenerator:
    given = dict(flags.items()) if hasattr(flags, "items") else dict(vars(flags))
    own = {name: given.pop(name) for name in ("no_repeat_ngram_size", "temperature") if name in given}
    rules = Rules(**own, **(extra_gen_cls_kwargs or {}))
    given["beam"] = max(given.get("beam", 5), given.get("nbest", 1))
    adapted = [as_fairseq_model(network, task.dictionary, rules, order) for network, order in members]
    options["seq_gen_cls"] = SequenceGenerator
    return FairseqTask.build_generator(task, adapted, argparse.Namespace(**given), **options)


class CodecTokenizer:
    """The codec as a fairseq tokenizer."""

    def __init__(self, state: TransferState) -> None:
        self.state = state

    def encode(self, line: str) -> str:
        return " ".join(self.state.codec.encode(line))

    def decode(self, line: str) -> str:
        codec = self.state.codec
        if isinstance(codec.subwords, SentencePiece) and WORD_START not in line:  # --post-process has joined them.
            codec = dataclasses.replace(codec, subwords=None)
        return codec.decode([token for token in line.split(" ") if token])
