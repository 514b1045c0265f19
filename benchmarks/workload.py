"""What speed.py times: the two configurations on a user's corpus, under fairseq's own trainer."""

import argparse
import dataclasses
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from fairseq import options, tasks, utils
from fairseq.data import data_utils
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.trainer import Trainer
from torch import Tensor

import fairseq_dlsm.plugin  # noqa: F401
from fairseq_dlsm.models.dictionary import OpenDictionary
from fairseq_dlsm.models.domain_priors import Priors
from fairseq_dlsm.models.latent.objective import Objective
from fairseq_dlsm.models.latent.sentences import PAD, UNK, Sentences
from fairseq_dlsm.models.priors import LanguageModel
from fairseq_dlsm.pipeline.presets import PRESETS, Preset

Batch = dict[str, Any]

PAPER_WORDS = 9653
LIGHT_MIN_COUNT = 5
STILL = 1e-9
"""A learning rate that costs the same work but leaves the weights, and so the latents' lengths, as they are."""
LENGTH_CHANGES = (-2, -1, 0, 0, 0, 0, 0, 0, 1, 1, 2)
"""Most of the authors' Yelp outputs are as long as their source, and most others within two words of it."""


def realistic_lengths(tokens: Tensor) -> Tensor:
    """(B,) a length for the transfer of each sentence, with EOS."""
    real = tokens != PAD
    changes = tokens.new_tensor(LENGTH_CHANGES)[(tokens * real).sum(1) % len(LENGTH_CHANGES)]
    return (real.sum(1) + changes).clamp(min=2)


class PacedObjective(Objective):
    """An untrained LSTM hardly ever writes EOS, so its latents are ended where a trained one's would end."""

    def limits(self, x: Sentences) -> Tensor:
        return realistic_lengths(x.tokens)


class Workload:
    """A preset of `dlsm fit` as a task, an untrained model with untrained priors, and a trainer."""

    def __init__(self, data: Path, preset: Preset, device: torch.device, words: int | None = None) -> None:
        """The vocabulary is cut or filled up to `words`."""
        flags = f"--task latent_style_transfer --criterion elbo --optimizer dlsm_adam {preset.model} --lr {STILL}"
        cfg = convert_namespace_to_omegaconf(_parse(data, flags + " --cpu" * (device.type == "cpu")))
        torch.manual_seed(1)
        self.device, self.batch_size, self.task = device, preset.batch, tasks.setup_task(cfg.task)
        task = self.task
        if words:
            task.dictionary = OpenDictionary([*task.dictionary.symbols, *(f"word {n}" for n in range(words))][:words])
        prior = _parse(data, f"--task language_modeling {preset.prior}")
        task.priors = Priors([_untrained_prior(prior, task.dictionary) for _ in task.domains])
        self.model, self.criterion = task.build_model(cfg.model), task.build_criterion(cfg.criterion)
        self.trainer = Trainer(cfg, task, self.model, self.criterion)
        task.priors.follow(next(self.model.parameters()))
        task.load_dataset("train", epoch=1, data_selector=None)
        with data_utils.numpy_seed(1):
            self.by_length = task.dataset("train").ordered_indices()

    def batch(self, indices: Iterable[int]) -> Batch:
        """These training sentences, on the device."""
        dataset = self.task.dataset("train")
        batch = dataset.collater([dataset[index] for index in indices])
        tokens = batch["net_input"]["src_tokens"]
        tokens.masked_fill_(tokens >= self.task.dictionary.size, UNK)
        return utils.move_to_cuda(batch) if self.device.type == "cuda" else batch

    def batches(self, count: int, size: int | None = None) -> list[Batch]:
        """Batches as training makes them, of like length, from evenly spaced quantiles of the corpus's lengths."""
        size = size or self.batch_size
        starts = (max(0, len(self.by_length) - size) * (2 * number + 1) // (2 * count) for number in range(count))
        return [self.batch(self.by_length[start : start + size]) for start in starts]

    def update(self, batch: Batch) -> dict[str, Any]:
        """One whole update, and its metrics."""
        return self.trainer.train_step([batch])


def paper(data: Path, device: torch.device) -> Workload:
    """The paper's Yelp configuration."""
    workload = Workload(data, PRESETS["paper-yelp"], device, PAPER_WORDS)
    workload.criterion.objective = PacedObjective(**dataclasses.asdict(workload.criterion.objective))
    return workload


def light(data: Path, device: torch.device, updates: int = 60) -> Workload:
    """The default of `dlsm fit`, after enough self-reconstruction that it ends its sentences by itself."""
    preset = dataclasses.replace(PRESETS["light"], model=f"{PRESETS['light'].model} --start-updates {updates}")
    workload = Workload(data, preset, device)
    batches = workload.batches(updates, 32)
    for index in torch.randperm(updates).tolist():
        workload.trainer.optimizer.set_lr(0.003)
        workload.update(batches[index])
    workload.trainer.optimizer.set_lr(STILL)
    return workload


def _parse(data: Path, flags: str) -> argparse.Namespace:
    arguments = [str(data), *flags.split(), "--distributed-world-size", "1"]
    return options.parse_args_and_arch(options.get_training_parser(), arguments)


def _untrained_prior(args: argparse.Namespace, dictionary: OpenDictionary) -> LanguageModel:
    task = argparse.Namespace(dictionary=dictionary, source_dictionary=dictionary, target_dictionary=dictionary)
    weights = ARCH_MODEL_REGISTRY[args.arch].build_model(args, task).state_dict()
    return LanguageModel({"settings": vars(args), "weights": weights}, dictionary)


def seconds(device: torch.device, work: Callable[..., Any], *arguments: Any) -> float:
    """How long `work` takes: CPU time on a CPU, so that other processes count little, and wall time on a GPU."""

    def now() -> float:
        if device.type == "cpu":
            return time.process_time()
        torch.cuda.synchronize(device)
        return time.perf_counter()

    start = now()
    work(*arguments)
    return now() - start


def race(device: torch.device, runners: dict[str, Callable[[Batch], Any]], batches: list[Batch]) -> dict[str, float]:
    """Each runner's seconds for all batches, after one to warm up. They take turns, so that drift hits all alike."""
    totals = dict.fromkeys(runners, 0.0)
    for run in runners.values():
        run(batches[len(batches) // 2])
    for batch in batches:
        for name, run in runners.items():
            totals[name] += seconds(device, run, batch)
    return totals
