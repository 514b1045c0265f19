"""The stock fairseq-train commands that `dlsm fit` runs."""

import importlib.util
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from fairseq_dlsm.backbones.precision import has_bfloat16
from fairseq_dlsm.pipeline.presets import Preset
from fairseq_dlsm.pipeline.schedule import PRIOR_BATCH, Schedule
from fairseq_dlsm.tasks.data.layout import ALL_DOMAINS

SHARED_SHARE = 0.6
"""Of the priors' updates, those that go to the one they all start from."""
SMALL_CORPUS = 1_000_000
"""Priors of fewer tokens than this are regularised harder."""
VALIDATIONS = 5
LONGEST_INTERVAL = 2000
"""A kill loses at most so many updates."""


@dataclass(frozen=True)
class Training:
    """One run of fairseq-train."""

    name: str
    folder: Path
    """Its checkpoints and log."""
    arguments: list[str]
    updates: int


@dataclass(frozen=True)
class Commands:
    work: Path
    preset: Preset
    schedule: Schedule
    prepared: dict[str, Any]
    seed: int

    @property
    def prior_pattern(self) -> str:
        """The value of --priors."""
        return str(self.work / "priors" / "{domain}" / "checkpoint_best.pt")

    def priors(self) -> list[Training]:
        """The priors' runs, in order."""
        if "priors" not in self.preset.stages:
            return []
        domains, total = self.prepared["domains"], self.schedule.prior_updates
        small = sum(splits["train"] for splits in self.prepared["tokens"].values()) < SMALL_CORPUS
        regularising = "--dropout 0.25 --weight-decay 0.1" if small else "--dropout 0.1 --weight-decay 0.01"
        common = f"--task language_modeling --sample-break-mode eos --max-tokens {PRIOR_BATCH}"
        runs, start = [], []
        if self.preset.shared_prior:
            flags = f"{common} {regularising} --lr 0.008 --end-learning-rate 0.002 {self.preset.prior}"
            runs.append(self._prior(ALL_DOMAINS, round(SHARED_SHARE * total), flags.split()))
            common, total = f"{common} {regularising} --lr 0.003", total - runs[0].updates
            start = ["--finetune-from-model", str(runs[0].folder / "checkpoint_best.pt")]
        flags = f"{common} {self.preset.prior}"
        return runs + [self._prior(name, max(1, total // len(domains)), flags.split() + start) for name in domains]

    def _prior(self, name: str, updates: int, flags: list[str]) -> Training:
        folder = self.work / "priors" / name
        flags = [*flags, "--skip-invalid-size-inputs-valid-test", "--keep-interval-updates", "1"]
        arguments = self._arguments(self.work / "data" / name, folder, updates, 2 if self.preset.decay else 10)
        return Training(
            "shared prior" if name == ALL_DOMAINS else f"prior of {name}", folder, arguments + flags, updates
        )

    def model(self, lexicon: Path | None, extra: str) -> Training:
        """The run of the transfer model. The user's `extra` flags come last, and so win."""
        preset, updates, folder = self.preset, self.schedule.updates, self.work / "checkpoints"
        flags = (
            f"--task latent_style_transfer --criterion elbo --batch-size {preset.batch} "
            f"--start-updates {round(preset.start_share * updates)} "
            f"--anneal-updates {round(preset.anneal_share * updates)} "
            f"--valid-sentences {min(1000, max(100, updates // 6))} --keep-interval-updates 1 {preset.model}"
        ).split()
        if preset.select:
            flags += ["--best-checkpoint-metric", preset.select, "--maximize-best-checkpoint-metric"]
        if "priors" in preset.stages:
            flags += ["--priors", self.prior_pattern]
        flags += ["--tensorboard-logdir", str(self.work / "tensorboard")]
        flags += ["--lexicon", str(lexicon)] if lexicon else []
        if self.schedule.stop_minutes:
            flags += ["--stop-time-hours", f"{self.schedule.stop_minutes / 60:.3f}"]
        arguments = self._arguments(self.work / "data", folder, updates, VALIDATIONS)
        return Training("model", folder, arguments + flags + shlex.split(extra), updates)

    def _arguments(self, data: Path, folder: Path, updates: int, validations: int) -> list[str]:
        interval, gpus = min(LONGEST_INTERVAL, -(-updates // validations)), self.schedule.gpus
        flags = (
            f"--seed {self.seed} --max-update {updates} --save-interval-updates {interval} --save-interval 100000 "
            f"--validate-interval-updates {interval} --validate-interval 100000 --no-epoch-checkpoints "
            "--required-batch-size-multiple 1 --num-workers 0 "
            f"--log-format json --log-interval {min(50, max(1, updates // 20))}"
        )
        if self.preset.decay:
            warmup = min(30, updates // 10)
            flags += f" --lr-scheduler polynomial_decay --warmup-updates {warmup} --total-num-update {updates}"
        if gpus:
            half = " --fp16" if torch.cuda.get_device_capability() >= (7, 0) else ""
            half = "" if "pretrained" in self.prepared else half  # Some bases overflow in fp16.
            flags += f" --optimizer adam --distributed-world-size {gpus}{half}"
        else:
            flags += " --optimizer dlsm_adam --cpu --distributed-world-size 1"
        if "pretrained" in self.prepared and has_bfloat16("cuda" if gpus else "cpu"):
            flags += " --bfloat16"
        return [str(data), "--user-dir", _user_dir(), "--save-dir", str(folder), *flags.split()]


def _user_dir() -> str:
    """The package's bare name where fairseq finds it beside itself, else its path."""
    spec = importlib.util.find_spec("fairseq")
    beside = spec and spec.origin and (Path(spec.origin).parents[1] / "fairseq_dlsm").exists()
    return "fairseq_dlsm" if beside else str(Path(__file__).parents[1])
