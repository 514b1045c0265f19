"""The task `llm_transfer`: fairseq-generate and fairseq-interactive on the folder of an `llm` model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn, Optional

import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.models import BaseFairseqModel, register_model
from fairseq.tasks import register_task
from omegaconf import II
from torch import Tensor

from fairseq_dlsm.backbones.chat.bases import Serving
from fairseq_dlsm.documents.terms import read_lists
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.dictionary import OpenDictionary
from fairseq_dlsm.models.latent.sentences import EOS, PAD
from fairseq_dlsm.rewriting.kinds import open_folder
from fairseq_dlsm.rewriting.llm.checkpoint import ARCH, FILE, STATE, TASK
from fairseq_dlsm.rewriting.options import Search, check_glossary, check_share, check_terms
from fairseq_dlsm.rewriting.result import Result
from fairseq_dlsm.tasks.data.dataset import DomainDataset, Part
from fairseq_dlsm.tasks.data.folder import DataFolder
from fairseq_dlsm.tasks.generation.checked import Tally
from fairseq_dlsm.tasks.one_dictionary import OneDictionaryTask
from fairseq_dlsm.tasks.transfer_batches import check_lengths
from fairseq_dlsm.tasks.transfer_config import flag
from fairseq_dlsm.tasks.transfer_data import generation_dataset
from fairseq_dlsm.tasks.transfer_decoding import direction_of
from fairseq_dlsm.tasks.transfer_flags import UNTRAINED
from fairseq_dlsm.text.codec import Codec

LEAST_CONFIDENCE = 0.001
"""A refused rewrite has a confidence of 0, which has no logarithm."""


# fairseq reads `Optional[...]` by its spelling, and fails on `... | None`.
# ruff: noqa: UP045
@dataclass
class LlmConfig(FairseqDataclass):
    data: Optional[str] = flag(None, "a folder of binarised data; for fairseq-interactive the model's folder will do")
    source_domain: Optional[str] = flag(None, "the domain to transfer from (default: the other of two)")
    target_domain: Optional[str] = flag(None, "the domain to transfer to")
    strength: Optional[float] = flag(None, "from 0 (only style words change) to 1 (all edits stay)")
    no_checks: bool = flag(False, "rewrite every line, and withhold none")
    min_confidence: Optional[float] = flag(None, "leave a sentence unchanged if its rewrite has a lower confidence")
    endpoint: Optional[str] = flag(None, "an OpenAI-compatible server to ask in place of the local language model")
    base: Optional[str] = flag(None, "another language model, or the name by which the server knows it")
    run_path: Optional[str] = II("common_eval.path")
    run_cpu: bool = II("common.cpu")


@register_model(ARCH, dataclass=FairseqDataclass)
class Weightless(BaseFairseqModel):
    """What fairseq loads from `model.pt`. The language model belongs to the task."""

    @classmethod
    def build_model(cls, cfg: Any, task: Any) -> "Weightless":
        if not isinstance(task, LlmTask):
            raise UserError(UNTRAINED)
        return cls()


class _Spelling:
    """A fairseq tokenizer. Without a codec the tokens are whatever lies between spaces, so a line stays as it is."""

    codec: Codec | None = None

    def tokens(self, text: str) -> list[str]:
        return self.codec.encode(text) if self.codec else text.split(" ")

    def encode(self, text: str) -> str:
        return " ".join(self.tokens(text))

    def decode(self, line: str) -> str:
        return self.codec.decode(line.split(" ")) if self.codec else line


@register_task(TASK, dataclass=LlmConfig)
class LlmTask(OneDictionaryTask):
    """Rewrite text with a frozen language model. The task is its own generator."""

    eos = EOS

    def __init__(self, cfg: LlmConfig) -> None:
        super().__init__(cfg)
        model = Path(cfg.run_path or FILE).parent
        rewriter, _ = open_folder(model, "cpu" if cfg.run_cpu else None, serving=Serving(cfg.endpoint, cfg.base))
        self.rewriter, self.lists, self.domains = rewriter, read_lists(model), rewriter.names
        self.direction = direction_of(cfg.source_domain, cfg.target_domain, self.domains, rewriter.index)
        self.folder = DataFolder(cfg.data or "")
        found = self.folder.dictionary()
        self.dictionary, self.spelling = OpenDictionary(found[0] if found else ()), _Spelling()
        self.tally = Tally(unchecked="--no-checks")
        self.first_line, self.lines_read = 1, 0

    @staticmethod
    def check_flags(cfg: Any) -> NoReturn:
        """Called by a trainer."""
        raise UserError(UNTRAINED)

    @classmethod
    def setup_task(cls, cfg: LlmConfig, from_checkpoint: bool = False, **_: Any) -> "LlmTask":
        if from_checkpoint:
            raise UserError(f"the {FILE} of an llm model holds no network; open its folder with fairseq_dlsm.load")
        return cls(cfg)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        STATE.upgrade(state_dict, self.cfg.run_path)

    def load_dataset(self, split: str, **_: Any) -> None:
        """Binarised text is read and written in the data's own tokens, as its references are."""
        self.datasets[split] = generation_dataset(self, split, *self.direction)
        stored = self.folder.prepared.get("codec")
        self.spelling.codec = Codec.from_state(stored) if stored else None

    def get_interactive_tokens_and_lengths(
        self, lines: list[str], encode_fn: Callable[[str], str]
    ) -> tuple[list[Tensor], list[int]]:
        self.first_line, self.lines_read = self.lines_read + 1, self.lines_read + len(lines)
        tokens = [self.dictionary.open_ids(self.spelling.tokens(line)) for line in lines]
        return tokens, [len(line) for line in tokens]

    def build_dataset_for_inference(self, src_tokens: list[Tensor], src_lengths: list[int], **_: Any) -> DomainDataset:
        return DomainDataset([Part(0, src_tokens)])

    def get_batch_iterator(
        self, dataset: Any, max_tokens: int | None = None, ignore_invalid_inputs: bool = False, **options: Any
    ) -> Any:
        limit = check_lengths(dataset, self.dictionary, max_tokens, None, ignore_invalid_inputs, self.first_line)
        options |= {"max_positions": limit, "ignore_invalid_inputs": ignore_invalid_inputs}
        batches = super().get_batch_iterator(dataset, max_tokens, **options)
        self.tally.due += sum(map(len, batches.frozen_batches[batches.shard_id :: batches.num_shards]))
        return batches

    def build_tokenizer(self, args: Any) -> _Spelling:
        return self.spelling

    def build_generator(self, models: list[Any], args: Any, **_: Any) -> "LlmTask":
        self.rewrite([])  # It refuses bad flags before anything is typed.
        return self

    def generate(self, models: Any, sample: dict[str, Any], **_: Any) -> list[list[dict[str, Any]]]:
        """One hypothesis a line, whose score is the logarithm of its confidence."""
        rows = [row[row != PAD] for row in sample["net_input"]["src_tokens"].cpu()]
        lines = [self.spelling.decode(" ".join(self.dictionary[token] for token in row[:-1].tolist())) for row in rows]
        hypotheses = []
        for row, result in zip(rows, self.rewrite(lines), strict=True):
            tokens = self.dictionary.open_ids(self.spelling.tokens(result.text)) if result.changed else row
            score = math.log(max(result.confidence, LEAST_CONFIDENCE))
            scores = {"score": score, "positional_scores": torch.full((len(tokens),), score)}
            hypotheses.append([{"tokens": tokens, "alignment": None, "attention": None, **scores}])
            if not self.cfg.no_checks:
                self.tally.count(result.outcome)
        return hypotheses

    def rewrite(self, lines: Sequence[str]) -> list[Result]:
        """As `dlsm transfer` does, with the folder's lists of terms."""
        keep = check_terms((), "--keep", self.lists.keep)
        return [draft.result() for draft in self.rewriter(lines, *self.direction, self.search, keep, self.first_line)]

    @cached_property
    def search(self) -> Search:
        cfg, rewriter = self.cfg, self.rewriter
        if cfg.min_confidence and cfg.no_checks:
            raise UserError("--min-confidence needs the checks; leave it out, or --no-checks")
        least = rewriter.min_confidence if cfg.min_confidence is None else cfg.min_confidence
        return Search(
            rewriter.strength if cfg.strength is None else check_share(cfg.strength, "--strength"),
            checks=not cfg.no_checks,
            avoid=check_terms((), "--avoid", self.lists.avoid),
            min_confidence=check_share(least, "--min-confidence"),
            replace=check_glossary(None, rewriter.chooser.profile.language_code, self.lists.replace),
        )
