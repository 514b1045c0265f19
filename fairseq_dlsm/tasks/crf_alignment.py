"""Word alignment for fairseq-train and fairseq-generate.

An epoch is a round of block-coordinate descent: EM on the emissions as it begins, shared among the workers, and then
fairseq's updates of the feature weights. No counts are ever pending, so any checkpoint resumes exactly.
L-BFGS needs a line search, which fairseq's trainer has no room for, so it too runs as the epoch begins,
and with gold links so does the fit of the link network.
"""

import logging
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Optional

import numpy as np
import torch
from fairseq.data import Dictionary, data_utils
from fairseq.dataclass import FairseqDataclass
from fairseq.tasks import FairseqTask, register_task
from omegaconf import II

from fairseq_dlsm.alignment.links import Links, read_links
from fairseq_dlsm.alignment.settings import MAX_LENGTH, Decoding, Settings
from fairseq_dlsm.alignment.workers import Workers
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.crf_autoencoder import CrfAutoencoder, shared_flag
from fairseq_dlsm.tasks.data.crf_bitext import BitextDataset, load_side
from fairseq_dlsm.tasks.generation.crf_links import LinkGenerator

if TYPE_CHECKING:
    from fairseq_dlsm.alignment.training import Trainer

logger = logging.getLogger(__name__)


@dataclass
class CrfAlignmentConfig(FairseqDataclass):
    """The task's flags."""

    data: str = field(default="", metadata={"help": "a folder from fairseq-preprocess"})
    source_lang: str = field(default="", metadata={"help": "source language", "argparse_alias": "-s"})
    target_lang: str = field(default="", metadata={"help": "target language", "argparse_alias": "-t"})
    train_gold: str = field(default="", metadata={"help": "gold links of the first training pairs, to learn from"})
    valid_gold: str = field(default="", metadata={"help": "gold links of the first pairs of the first valid subset"})
    model1_passes: int = shared_flag(Settings, "model1_passes")
    em_passes: int = field(default=1, metadata={"help": "passes of EM before each epoch but the first"})
    links: str = shared_flag(Decoding, "links")
    threshold: Optional[float] = shared_flag(Decoding, "threshold")  # noqa: UP045
    max_length: int = field(default=MAX_LENGTH, metadata={"help": "longer sentences get no links"})
    no_raw: bool = field(default=False, metadata={"help": "take the text as tokenised, even if it does not look so"})
    align_threads: int = field(default=1, metadata={"help": "threads of each worker"})
    train_subset: str = II("dataset.train_subset")
    valid_subset: str = II("dataset.valid_subset")
    em: str = shared_flag(Settings, "em")
    online_batch: int = shared_flag(Settings, "online_batch")
    online_power: float = shared_flag(Settings, "online_power")
    lbfgs_iterations: int = field(default=0, metadata={"help": "L-BFGS iterations before each epoch; use --lr 0"})
    weight_pairs: int = shared_flag(Settings, "weight_pairs")
    seed: int = II("common.seed")


@register_task("crf_alignment", dataclass=CrfAlignmentConfig)
class CrfAlignmentTask(FairseqTask):
    """Align the words of a bitext with a CRF autoencoder."""

    @staticmethod
    def check_flags(cfg: Any) -> None:
        """Called with all of fairseq-train's settings, before it builds anything."""
        if cfg.model._name != "crf_autoencoder" or cfg.criterion._name != "crf_alignment":
            raise UserError("--task crf_alignment needs --arch crf_autoencoder and --criterion crf_alignment; add them")
        if cfg.checkpoint.best_checkpoint_metric in ("aer", "precision", "recall") and not cfg.task.valid_gold:
            raise UserError(f"--best-checkpoint-metric {cfg.checkpoint.best_checkpoint_metric} needs --valid-gold FILE")
        if cfg.task.lbfgs_iterations and (any(cfg.optimization.lr) or cfg.common.fp16):
            raise UserError("--lbfgs-iterations takes the place of fairseq's updates; give --lr 0, and no --fp16")

    @classmethod
    def setup_task(cls, cfg: CrfAlignmentConfig, **_: Any) -> "CrfAlignmentTask":
        return cls(cfg)

    def __init__(self, cfg: CrfAlignmentConfig) -> None:
        super().__init__(cfg)
        if not os.path.isdir(cfg.data):
            raise UserError(f"the data folder {cfg.data} does not exist; make one with fairseq-preprocess")
        found = list(data_utils.infer_language_pair(cfg.data))
        found = found[::-1] if cfg.source_lang == found[1] or cfg.target_lang == found[0] else found
        self.languages = cfg.source_lang or found[0], cfg.target_lang or found[1]
        paths = [os.path.join(cfg.data, f"dict.{language}.txt") for language in self.languages]
        if not all(map(os.path.isfile, paths)):
            raise UserError(f"{cfg.data} holds no bitext in these languages; check fairseq-preprocess's -s and -t")
        self.dictionaries = [Dictionary.load(path) for path in paths]
        self.alignment_vocabulary = self.dictionaries[0].symbols + self.dictionaries[1].symbols
        self.decoding = Decoding(cfg.links, cfg.threshold)
        self.train_gold: list[Links] = []
        self._trainer: Trainer | None = None

    @property
    def source_dictionary(self) -> Dictionary:
        return self.dictionaries[0]

    @property
    def target_dictionary(self) -> Dictionary:
        return self.dictionaries[1]

    def state_dict(self) -> dict[str, Any]:
        return {"languages": list(self.languages)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """The model knows words by spelling, so any dictionary serves, but not the languages the other way round."""
        if state_dict.get("languages") == list(self.languages[::-1]):
            target, source = self.languages
            raise UserError(f"the checkpoint aligns {source} to {target}; give -s {source} -t {target}")

    def load_dataset(self, split: str, combine: bool = False, task_cfg: Any = None, **_: Any) -> None:
        source, target = (load_side(self.cfg.data, split, self.languages, k, self.dictionaries[k]) for k in (0, 1))
        self.datasets[split] = dataset = BitextDataset(source, target, self.dictionaries, self.cfg.max_length)
        if len(skipped := np.flatnonzero(~dataset.usable)):
            message = "%d pairs of %s get no links, first line %d: a side is empty or over --max-length"
            logger.warning(message, len(skipped), split, skipped[0] + 1)
        if self.cfg.valid_gold and split == self.cfg.valid_subset.split(",")[0]:
            dataset.gold = read_links(self.cfg.valid_gold, None, dataset.lengths.tolist())

    def begin_epoch(self, epoch: int, model: CrfAutoencoder) -> None:
        """Model 1 before the first epoch, and EM before the others, unless the checkpoint already holds that."""
        if self._trainer is None:
            self._trainer = self._build_trainer(model)
            self._trainer.read_sample()
            if model.em_epochs:
                self._trainer.continue_from(model.aligner())
                if model.online_state and self.cfg.em == "online":
                    self._trainer.online_state = model.online_state
            else:
                self._trainer.start_emissions()
            model.adopt(self._trainer.model)
        if model.em_epochs == epoch:
            return
        weights = model.aligner().feature_weights  # It hands the current weights to the trainer.
        if model.em_epochs:
            self._trainer.update_emissions()
        if self.cfg.lbfgs_iterations:
            self._trainer.update_weights(epoch - 1)
            model.feature_weights.data.copy_(torch.from_numpy(weights))
        self._trainer.tune_network()
        model.em_epochs, model.online_state = epoch, self._trainer.online_state if self.cfg.em == "online" else None

    def _build_trainer(self, model: CrfAutoencoder) -> "Trainer":
        from fairseq_dlsm.alignment.bitext import Bitext
        from fairseq_dlsm.alignment.training import Trainer
        from fairseq_dlsm.alignment.untokenised import check_tokenised

        settings = Settings(
            stem_length=model.cfg.stem_length,
            smoothing=model.cfg.smoothing,
            agreement=not model.cfg.no_agreement,
            model1_passes=self.cfg.model1_passes,
            em_passes=self.cfg.em_passes,
            em=self.cfg.em,
            online_batch=self.cfg.online_batch,
            online_power=self.cfg.online_power,
            optimizer="lbfgs",
            lbfgs_iterations=self.cfg.lbfgs_iterations or 1,
            weight_pairs=self.cfg.weight_pairs,
            seed=self.cfg.seed,
            encoder=model.cfg.encoder,
            encoder_layer=model.cfg.encoder_layer,
            encoder_pairs=model.cfg.encoder_pairs,
        )
        bitext = Bitext(self.dataset(self.cfg.train_subset).sentences(), self.cfg.max_length)
        if not self.cfg.no_raw:
            check_tokenised(bitext, "split it into words before fairseq-preprocess, or add --no-raw if it is")
        gold = read_links(self.cfg.train_gold, None, bitext.lengths) if self.cfg.train_gold else None
        trainer, self.train_gold = Trainer(bitext, settings, Workers(model.threads), gold), gold or []
        if trainer.model.evidence:
            trainer.model.evidence.device = model.feature_weights.device.type
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            trainer.rank, trainer.ranks = torch.distributed.get_rank(), torch.distributed.get_world_size()
            trainer.add_up = lambda tallies: _add_up(torch.from_numpy(tallies), model.feature_weights.device)
        return trainer

    def build_generator(self, models: list[Any], args: Any, *_: Any, **__: Any) -> LinkGenerator:
        args.print_alignment = "hard"  # The links are the only result.
        return LinkGenerator(self.target_dictionary, self.decoding)

    def build_dataset_for_inference(self, *_: Any, **__: Any) -> None:
        raise UserError("aligning needs both sides of each pair; use fairseq-generate, or dlsm align --model")


def _add_up(tallies: torch.Tensor, device: torch.device) -> None:
    shared = tallies.to(device)
    torch.distributed.all_reduce(shared)
    tallies.copy_(shared)
