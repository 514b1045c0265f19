"""From the flags of fairseq-generate and fairseq-interactive to a generator."""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from fairseq_dlsm.data.dictionary import hide_rare
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.generation.generator import Decoding, Generator, Hypothesis
from fairseq_dlsm.generation.search import Candidates
from fairseq_dlsm.generation.stock import generate_with
from fairseq_dlsm.latent.sentences import EOS, PAD, Sentences

_STOCK_SEARCH_DEFAULTS = {
    "prefix_size": 0,
    "constraints": None,
    "diverse_beam_groups": -1,
    "diversity_rate": -1,
    "no_repeat_ngram_size": 0,
    "match_source_len": False,
    "unkpen": 0,
    "lm_path": None,
}
_UNGUIDED_DEFAULTS = {"score_reference": False, "sampling": False, "lenpen": 1, "unnormalized": False, "temperature": 1}
_FAIRSEQ_DEFAULT_LENGTH = (0, 200)


def decoding_from_flags(flags: Any, strength: float) -> Decoding:
    """Our settings from fairseq's generation flags."""
    if getattr(flags, "replace_unk", None) is not None:
        raise UserError("--replace-unk is not needed: rare words are copied from the source; leave the flag out")
    if getattr(flags, "print_alignment", None) == "soft":
        raise UserError("--print-alignment soft needs attention for each word, which pooling hides; use hard")
    names = {field.name for field in dataclasses.fields(Decoding)}
    values = {name: getattr(flags, name) for name in names if getattr(flags, name, None) is not None}
    if (values.get("max_len_a"), values.get("max_len_b")) == _FAIRSEQ_DEFAULT_LENGTH:
        del values["max_len_a"], values["max_len_b"]
    if getattr(flags, "unnormalized", False):
        values["lenpen"] = 0
    decoding = Decoding(**{**values, "strength": strength, "print_alignment": bool(values.get("print_alignment"))})
    for name in ("beam", "nbest", "temperature"):
        if getattr(decoding, name) <= 0:
            raise UserError(f"--{name} must be above 0, not {getattr(decoding, name)}")
    if max(decoding.sampling_topk, decoding.sampling_topp) > 0 and not decoding.sampling:
        raise UserError("--sampling-topk and --sampling-topp narrow a sample; add --sampling")
    return decoding


def needs_stock_search(flags: Any) -> bool:
    """Whether a flag is set that only fairseq's own search knows."""
    return _any_set(flags, _STOCK_SEARCH_DEFAULTS)


def can_be_guided(flags: Any) -> bool:
    """Whether no flag is set that guided search, which has scores of its own, would ignore."""
    return not _any_set(flags, _STOCK_SEARCH_DEFAULTS | _UNGUIDED_DEFAULTS)


def _any_set(flags: Any, defaults: dict[str, Any]) -> bool:
    return any(getattr(flags, name, None) not in (None, default) for name, default in defaults.items())


@dataclasses.dataclass
class Hook:
    """What fairseq's commands hold as their generator."""

    generator: Generator
    directions: Callable[[dict[str, Any]], tuple[Tensor, Tensor]]
    """The source and target domains of a batch."""
    stock: Any = None
    """A `SequenceGenerator`, if it is to search."""
    score_reference: bool = False
    eos = EOS

    def generate(self, models: Any, sample: dict[str, Any], **options: Any) -> list[list[Hypothesis]]:
        """fairseq's `SequenceGenerator.generate`."""
        batch = (sample["net_input"]["src_tokens"], *self.directions(sample))
        if self.score_reference:
            return self._score(sample["target"], *batch)
        if self.stock is not None:
            known = {name: hide_rare(value) for name, value in options.items() if value is not None}
            return generate_with(self.stock, self.generator, *batch, **known)
        return self.generator.generate(*batch)

    @torch.no_grad()
    def _score(
        self, references: Tensor | None, tokens: Tensor, source: Tensor, target: Tensor
    ) -> list[list[Hypothesis]]:
        if references is None:
            raise UserError("--score-reference needs references; binarise them into DATA/<from>-<to>/")
        request = self.generator.request(tokens, source, target)
        y = Sentences.of(hide_rare(references), target)
        scores = y.unpack(self.generator.network.log_likelihood(request.memory, y))
        found = Candidates(y.tokens[:, None], scores[:, None])
        results = self.generator.hypotheses(tokens, request, found, self.generator.decoding.lenpen)
        for reference, hypotheses in zip(references.cpu(), results, strict=True):
            if not hypotheses:
                raise UserError("a reference holds <s> or a filler word, which are never written; remove them")
            hypotheses[0]["tokens"] = reference[reference != PAD]  # Its rare words need not be the source's.
        return results
