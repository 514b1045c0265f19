"""From the flags of fairseq-generate and fairseq-interactive to a generator."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.batching import halving, in_batches
from fairseq_dlsm.models.latent.interfaces import Transducer
from fairseq_dlsm.models.latent.sentences import EOS, PAD, Sentences
from fairseq_dlsm.models.search import Candidates
from fairseq_dlsm.models.vocabulary import hide_rare
from fairseq_dlsm.rewriting.light.generator import Decoding, Generator, Hypothesis
from fairseq_dlsm.tasks.data.dataset import padded
from fairseq_dlsm.tasks.generation.stock import generate_with

WIDEST_BEAM = 1000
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
_DEPENDENT_DEFAULTS = {"sampling_topk": -1, "sampling_topp": -1, "diverse_beam_strength": 0.5, "lm_weight": 0}
_NEEDS = {
    "--sampling-topk": "--sampling",
    "--sampling-topp": "--sampling",
    "--diverse-beam-strength": "--diverse-beam-groups",
    "--lm-weight": "--lm-path",
    "--lm-path": "--lm-weight",
}
_SEARCHES = {"--sampling", "--diverse-beam-groups", "--match-source-len", "--diversity-rate", "--constraints"}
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
    if (width := max(decoding.beam, decoding.nbest)) > WIDEST_BEAM:
        raise UserError(f"--beam and --nbest must be at most {WIDEST_BEAM}, not {width}")
    if not decoding.max_len_a and decoding.min_len > decoding.max_len_b:
        raise UserError(f"--min-len {decoding.min_len} is above --max-len-b {decoding.max_len_b}; change one")
    _check_combinations(flags, width)
    return decoding


def _check_combinations(flags: Any, beam: int) -> None:
    """Of some flags fairseq would follow one and drop the other."""
    defaults = _STOCK_SEARCH_DEFAULTS | _UNGUIDED_DEFAULTS | _DEPENDENT_DEFAULTS
    given = {f"--{name.replace('_', '-')}" for name in defaults if _any_set(flags, {name: defaults[name]})}
    for flag, needed in _NEEDS.items():
        if flag in given and needed not in given:
            raise UserError(f"{flag} does nothing alone; add {needed}")
    searches = sorted(given & _SEARCHES)
    if "--score-reference" in given:
        searches = ["--score-reference", *sorted(given - {"--score-reference", "--lenpen", "--unnormalized"})]
    for clash in (searches, sorted(given & {"--lenpen", "--unnormalized"})):
        if len(clash) > 1:
            raise UserError(f"{clash[0]} and {clash[1]} exclude each other; choose one")
    if "--diverse-beam-groups" in given and (flags.diverse_beam_groups < 1 or beam % flags.diverse_beam_groups):
        raise UserError(f"--diverse-beam-groups {flags.diverse_beam_groups} must divide --beam {beam}")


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
    members: Sequence[tuple[Transducer, Sequence[int]]] = ()
    """The networks of an ensemble, each with its own number for each domain."""
    eos = EOS

    def generate(self, models: Any, sample: dict[str, Any], **options: Any) -> list[list[Hypothesis]]:
        """fairseq's `SequenceGenerator.generate`, in parts that fit in memory."""
        tokens, decoding = sample["net_input"]["src_tokens"], self.generator.decoding
        given = {name: value for name, value in options.items() if value is not None}
        source, target = self.directions(sample)

        def work(rows: list[int]) -> list[list[Hypothesis]]:
            batch = (_trimmed(tokens[rows]), source[rows], target[rows])
            if self.score_reference:
                return self._score(sample.get("target"), rows, *batch)
            if self.stock is not None:
                return generate_with(self.stock, self.generator, *batch, **{k: v[rows] for k, v in given.items()})
            found = self.generator.generate(*batch)
            return self._rescored(found, *batch) if decoding.strength else found

        if not decoding.strength:
            return halving(work, list(range(len(tokens))))
        sizes = 2 * max(decoding.beam, decoding.nbest) * (tokens != PAD).sum(1)  # A plain and a guided beam.
        return in_batches(work, range(len(tokens)), sizes.tolist(), tokens.device)

    @torch.no_grad()
    def _rescored(
        self, found: list[list[Hypothesis]], tokens: Tensor, source: Tensor, target: Tensor
    ) -> list[list[Hypothesis]]:
        """Guided search ranks by scores of its own. fairseq prints log-probabilities, and their mean."""
        hypotheses, network = [each for row in found for each in row], self.generator.network
        rows = tokens.new_tensor([at for at, row in enumerate(found) for _ in row])
        if hypotheses:
            y = Sentences.of(hide_rare(padded([each["tokens"] for each in hypotheses]).to(tokens.device)), target[rows])
            memory = network.encode(Sentences.of(hide_rare(tokens[rows]), source[rows]))
            for each, scores in zip(hypotheses, y.unpack(network.log_likelihood(memory, y)).float().cpu(), strict=True):
                own = scores[: len(each["tokens"])]
                each.update(score=float(own.mean()), positional_scores=own)
        return found

    @torch.no_grad()
    def _score(
        self, references: Tensor | None, rows: list[int], tokens: Tensor, source: Tensor, target: Tensor
    ) -> list[list[Hypothesis]]:
        """As in fairseq, an ensemble gives a word the mean of its members' probabilities."""
        if references is None:
            raise UserError("--score-reference needs references; binarise them into DATA/<from>-<to>/")
        request, references, each = self.generator.request(tokens, source, target), _trimmed(references[rows]), []
        for network, order in self.members or [(self.generator.network, ())]:
            old, new = (domain.new_tensor(order)[domain] if order else domain for domain in (source, target))
            y = Sentences.of(hide_rare(references), new)
            each.append(network.log_likelihood(network.encode(Sentences.of(request.source.tokens, old)), y))
        scores = y.unpack(torch.stack(each).logsumexp(0) - math.log(len(each)))
        found = Candidates(y.tokens[:, None], scores[:, None])
        results = self.generator.hypotheses(tokens, request, found, self.generator.decoding.lenpen)
        for reference, hypotheses in zip(references.cpu(), results, strict=True):
            if not hypotheses:
                raise UserError("a reference holds <s> or a filler word, which are never written; remove them")
            hypotheses[0]["tokens"] = reference[reference != PAD]  # Its rare words need not be the source's.
        return results


def _trimmed(tokens: Tensor) -> Tensor:
    return tokens[:, : int((tokens != PAD).sum(1).max())]
