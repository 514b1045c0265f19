"""The task `latent_style_transfer`."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
from fairseq.models import ARCH_MODEL_NAME_REGISTRY, ARCH_MODEL_REGISTRY
from fairseq.tasks import register_task
from torch import Tensor

from fairseq_dlsm.backbones.allocator import keep_memory
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.base import TransferModel
from fairseq_dlsm.models.latent.sentences import PAD
from fairseq_dlsm.models.vocabulary import hide_rare
from fairseq_dlsm.rewriting.kinds import kind_of
from fairseq_dlsm.rewriting.light.generator import Decoding, Generator
from fairseq_dlsm.tasks import (
    devices,
    transfer_batches,
    transfer_data,
    transfer_decoding,
    transfer_generator,
)
from fairseq_dlsm.tasks.data.dataset import DomainDataset, Part, padded
from fairseq_dlsm.tasks.generation.hook import Hook
from fairseq_dlsm.tasks.transfer_base import TransferBase
from fairseq_dlsm.tasks.transfer_config import (
    TASK,
    TransferConfig,
    absolute_priors,
    check_training_flags,
)
from fairseq_dlsm.tasks.transfer_start import adopt_checkpoint
from fairseq_dlsm.tasks.transfer_state import check_pairs, check_references, check_start
from fairseq_dlsm.tasks.transfer_validation import WordJudge, bleu_counts, log_transfer_metrics, round_trip_counts

logger = logging.getLogger(__name__)


@contextmanager
def seeded(device: torch.device, *numbers: int) -> Iterator[None]:
    """Random numbers that depend on `numbers` alone: not on the worker, nor on what ran before."""
    seed = hash(numbers) % 2**63
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.manual_seed(seed)
        yield


@register_task(TASK, dataclass=TransferConfig)
class TransferTask(TransferBase):
    """Rewrite text from one domain into another, learning from text that is not parallel."""

    has_plain_batches = True

    @staticmethod
    def check_flags(cfg: Any) -> None:
        """Called with all of fairseq-train's settings, before it builds anything."""
        check_training_flags(cfg)
        adopt_checkpoint(cfg)
        check_start(cfg)
        check_pairs(cfg)
        check_references(cfg)
        if cfg.checkpoint.best_checkpoint_metric == "round_trip_bleu":
            cfg.task.valid_round_trip = True
        if cfg.task.priors:  # fairseq-validate builds its task from the saved flags.
            cfg.task.priors = absolute_priors(cfg.task.priors)

    @classmethod
    def setup_task(cls, cfg: TransferConfig, **_: Any) -> "TransferTask":
        """fairseq adds `from_checkpoint` when a checkpoint names the task."""
        return cls(cfg)

    @cached_property
    def judge(self) -> WordJudge | None:
        """None where the training data is not at hand."""
        if not all(self.folder.prefix("train", domain) for domain in self.domains):
            return None
        return WordJudge([self.folder.token_stream(domain) for domain in self.domains], self.dictionary.size)

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        """Only our architectures are built: some of fairseq's evaluate a checkpoint's settings as Python."""
        name = getattr(cfg, "_name", None) or getattr(cfg, "arch", None)
        if not issubclass(ARCH_MODEL_REGISTRY.get(name, object), TransferModel):
            ours = sorted(arch for arch, kind in ARCH_MODEL_REGISTRY.items() if issubclass(kind, TransferModel))
            raise UserError(f"the architecture {name} cannot transfer; use {', '.join(ours[:-1])} or {ours[-1]}")
        model = super().build_model(cfg, from_checkpoint)
        self.max_length, model.domains = model.max_positions(), list(self.domains)
        model.kind = kind_of(ARCH_MODEL_NAME_REGISTRY[name])
        return model

    def load_dataset(self, split: str, epoch: int | None = None, **kwargs: Any) -> None:
        """fairseq gives an `epoch` when it trains or validates, and none when it generates."""
        if epoch is None:
            direction, self.first_line = transfer_decoding.named_direction(self), 1
            self.datasets[split] = transfer_data.generation_dataset(self, split, *direction)
        elif "data_selector" in kwargs:  # Only the trainer passes it, for the training split.
            self.datasets[split] = transfer_data.training_dataset(
                self, split, self.shards[(epoch - 1) % len(self.shards)]
            )
        else:
            self.datasets[split] = transfer_data.validation_dataset(self, split)

    def has_sharded_data(self, split: str) -> bool:
        return len(self.shards) > 1

    def get_batch_iterator(
        self,
        dataset: Any,
        max_tokens: int | None = None,
        max_sentences: int | None = None,
        max_positions: int | None = None,
        ignore_invalid_inputs: bool = False,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        skip = ignore_invalid_inputs
        limit = transfer_batches.check_lengths(
            dataset, self.dictionary, max_tokens, max_positions, skip, self.first_line
        )
        batches = super().get_batch_iterator(dataset, max_tokens, max_sentences, limit, skip, *args, **kwargs)
        if self.first_line:
            self.tally.due += sum(map(len, batches.frozen_batches[batches.shard_id :: batches.num_shards]))
        return batches

    def train_step(
        self, sample: Any, model: Any, criterion: Any, optimizer: Any, update_num: int, ignore_grad: bool = False
    ) -> Any:
        keep_memory()
        criterion.update = update_num
        with seeded(sample["domain"].device, self.cfg.seed, update_num, sample["first_id"]):
            return super().train_step(sample, model, self._in_precision(criterion), optimizer, update_num, ignore_grad)

    def _in_precision(self, criterion: Any) -> Any:
        """The criterion under --bfloat16. fairseq's step would turn off an autocast that lay around it."""

        def compute(model: Any, sample: Any) -> Any:
            with devices.bfloat16(sample["domain"].device):
                return criterion(model, sample)

        return compute if self.cfg.bfloat16 else criterion

    def begin_valid_epoch(self, epoch: int, model: Any) -> None:
        self.samples_to_log = self.cfg.valid_samples

    def valid_step(self, sample: Any, model: Any, criterion: Any) -> Any:
        seed = () if self.cfg.fixed_validation_seed is None else (self.cfg.fixed_validation_seed,)
        with seeded(sample["domain"].device, sample["first_id"], *seed):
            loss, size, log = super().valid_step(sample, model, self._in_precision(criterion))
        tokens, source = sample["net_input"]["src_tokens"], sample["domain"]
        target = (source + 1) % len(self.domains)
        outputs = self._greedy(model, tokens, source, target)
        before, after = self._strings(tokens), self._strings(outputs)
        log.update(bleu_counts("self_bleu", after, before), transferred=size)
        log.update(unchanged=sum(old == new for old, new in zip(before, after, strict=True)))
        rows = [] if sample["target"] is None else (sample["target"][:, 0] != PAD).nonzero().flatten().tolist()
        references = self._strings(sample["target"][row] for row in rows)
        log.update(bleu_counts("bleu", [after[row] for row in rows], references))  # Workers must log the same keys.
        arrived = [True] * size
        if self.judge is not None:
            verdicts = [self.judge.domain_of(hide_rare(output)) for output in outputs]
            arrived = (torch.tensor(verdicts) == target.cpu()).tolist()
            log.update(judged=size, accurate=sum(arrived))
        if self.cfg.valid_round_trip:
            back = self._strings(self._greedy(model, padded(outputs).to(tokens.device), target, source))
            log.update(round_trip_counts(back, before, arrived))
        if self.samples_to_log > 0:
            self.samples_to_log -= 1
            logger.info("%s: %s => %s: %s", self.domains[source[-1]], before[-1], self.domains[target[-1]], after[-1])
        return loss, size, log

    def _greedy(self, model: Any, tokens: Tensor, source: Tensor, target: Tensor) -> list[Tensor]:
        results = self.generator(model, Decoding(beam=1)).generate(tokens, source, target)
        return [hypotheses[0]["tokens"] for hypotheses in results]

    def _strings(self, sentences: Any) -> list[str]:
        words = ([self.dictionary[word] for word in tokens.tolist() if word != PAD][:-1] for tokens in sentences)
        return [self.stored.codec.decode(sentence) for sentence in words]

    def reduce_metrics(self, logging_outputs: list[dict[str, Any]], criterion: Any) -> None:
        super().reduce_metrics(logging_outputs, criterion)
        log_transfer_metrics(logging_outputs)

    def generator(self, model: Any, decoding: Decoding) -> Generator:
        """A generator for `model`, with this task's priors and lexicon."""
        return transfer_generator.build(self, model, decoding)

    def build_generator(self, models: list[Any], args: Any, **options: Any) -> Hook:
        if getattr(args, "prefix_size", 0) and not all(data.parts[0].references for data in self.datasets.values()):
            raise UserError("--prefix-size takes its words from references; binarise them into DATA/<from>-<to>/")
        return transfer_decoding.build_hook(self, models, args, **options)

    def build_tokenizer(self, args: Any) -> Any:
        """The tokenising and subwords that `dlsm prepare` learned, unless --tokenizer or --bpe name others."""
        return super().build_tokenizer(args) or transfer_decoding.CodecTokenizer(self.stored)

    def build_bpe(self, args: Any) -> Any:
        bpe = super().build_bpe(args)
        if bpe is not None:
            self.stored.codec_state = None
        return bpe

    def adapt_hub(self, hub: Any) -> None:
        """Make the result of `from_pretrained` read text as the commands do."""
        hub.tokenizer, hub.bpe = self.build_tokenizer(hub.cfg.tokenizer), self.build_bpe(hub.cfg.bpe)
        hub.cfg.dataset.max_tokens, hub.cfg.dataset.batch_size = None, hub.cfg.dataset.batch_size or 64
        self.first_line = 1
        if self.cfg.strength == self.stored.strength:  # The flag of the training run, which is only a default.
            self.cfg.strength = None

    def get_interactive_tokens_and_lengths(
        self, lines: list[str], encode_fn: Callable[[str], str]
    ) -> tuple[list[Tensor], list[int]]:
        self.first_line, self.lines_read = self.lines_read + 1, self.lines_read + len(lines)
        tokens = [self.dictionary.open_ids(filter(None, encode_fn(line).split(" "))) for line in lines]
        return tokens, [len(sentence) for sentence in tokens]

    def build_dataset_for_inference(
        self, src_tokens: list[Tensor], src_lengths: list[int], constraints: Tensor | None = None
    ) -> DomainDataset:
        return DomainDataset([Part(0, src_tokens)], constraints=constraints)
