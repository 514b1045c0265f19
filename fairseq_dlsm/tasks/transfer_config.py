"""The flags of the task, and the check of fairseq's flags against it."""

import os
from dataclasses import dataclass, field
from typing import Any, List, Optional  # noqa: UP035

import torch
from fairseq.dataclass import FairseqDataclass
from omegaconf import II

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.latent.objective import Terms

TASK = "latent_style_transfer"
HIGHER_IS_BETTER = ("elbo", "bleu", "self_bleu", "round_trip_bleu", "accuracy", "joint")


def flag(default: Any, text: str, **metadata: Any) -> Any:
    """A dataclass field that fairseq turns into a flag."""
    return field(default=default, metadata={"help": text, **metadata})


# fairseq reads `Optional[...]` by its spelling, and fails on `... | None`.
# ruff: noqa: UP045
@dataclass
class TransferConfig(FairseqDataclass):
    data: Optional[str] = flag(None, "a folder of binarised data; for fairseq-interactive a model folder will do")
    domains: Optional[str] = flag(None, "the domains, separated by commas (default: all in the data)")
    priors: Optional[str] = flag(None, "language model checkpoints, as DOMAIN=FILE,DOMAIN=FILE or a path with {domain}")
    lexicon: Optional[str] = flag(None, "a file from dlsm lexicon --out, for domains that share few words")
    source_domain: Optional[str] = flag(None, "the domain to transfer from (default: the other of two)")
    target_domain: Optional[str] = flag(None, "the domain to transfer to")
    strength: Optional[float] = flag(
        None,
        "from 0 (no guidance by the priors) to 1 (change the style at any cost); "
        "above 0, rewrites are checked; training stores it (default: 0, or what dlsm fit chose)",
    )
    valid_sentences: int = flag(1000, "validate on at most so many sentences of each domain")
    valid_samples: int = flag(3, "the number of sample transfers that validation logs")
    valid_round_trip: bool = flag(False, "validation also transfers each output back, and logs round_trip_bleu")
    seed: int = II("common.seed")
    rebuild_batches: bool = flag(True, "make new batches each epoch")
    reuse_dataloader: bool = flag(False, "keep the data loader from epoch to epoch")
    base: Optional[str] = flag(
        None,
        "a Hugging Face encoder-decoder, by name or folder, for --arch dlsm_pretrained "
        "(default: the one that the data was prepared for)",
    )
    sentence_prior: Optional[str] = flag(
        None, "likewise the language model that is adapted to each domain as its prior, in place of --priors"
    )
    embedder: Optional[str] = flag(None, "likewise the sentence encoder that finds counterparts and compares meanings")
    no_checks: bool = flag(False, "decode without the checks that keep names, numbers, negation and the subject")
    min_confidence: Optional[float] = flag(None, "leave a sentence unchanged if its rewrite has a lower confidence")
    bfloat16: bool = flag(False, "compute in bf16; training keeps its weights in fp32, and needs no loss scaling")
    fixed_validation_seed: Optional[int] = flag(None, "another seed for the latents that validation samples")
    pair_views: float = flag(30.0, "show each pair about so many times in each direction over the run; 0 ignores pairs")
    pair_share: float = flag(0.5, "the most that those repeats may fill of the rows")
    run_updates: int = II("optimization.max_update")
    run_epochs: int = II("optimization.max_epoch")
    run_update_freq: List[int] = II("optimization.update_freq")  # noqa: UP006
    run_batch_size: Optional[int] = II("dataset.batch_size")
    run_max_tokens: Optional[int] = II("dataset.max_tokens")
    run_workers: int = II("distributed_training.distributed_world_size")


def check_training_flags(cfg: Any) -> None:
    """Refuse the flags of fairseq-train that cannot work, with the reason."""
    common, distributed = cfg.common, cfg.distributed_training
    on_cpu = common.cpu or not torch.cuda.is_available()
    flattens = common.fp16 and not (common.memory_efficient_fp16 or common.fp16_no_flatten_grads)
    spawns = distributed.distributed_world_size > 1 and not distributed.distributed_no_spawn
    metric = cfg.checkpoint.best_checkpoint_metric
    refusals = [
        (not cfg.task.data, "name the folder of binarised data, as in fairseq-train DATA ..."),
        (
            cfg.optimizer is None,
            "fairseq has no default optimizer; add --optimizer adam, and a rate such as --lr 0.001",
        ),
        (not (cfg.dataset.batch_size or cfg.dataset.max_tokens), "size the batches with --batch-size or --max-tokens"),
        (cfg.task.valid_sentences < 1, "--valid-sentences must be at least 1; to skip them use --disable-validation"),
        (
            metric in HIGHER_IS_BETTER and not cfg.checkpoint.maximize_best_checkpoint_metric,
            f"a higher {metric} is better, and fairseq would keep the lowest; add --maximize-best-checkpoint-metric",
        ),
        (
            metric == "elbo" and not cfg.task.priors,
            "the ELBO needs --priors; choose another --best-checkpoint-metric",
        ),
        (
            metric not in (*HIGHER_IS_BETTER, "unchanged", *Terms._fields) or metric == "self_reconstruction",
            f"validation does not log {metric}; choose another --best-checkpoint-metric",
        ),
        (
            common.amp + common.fp16 + cfg.task.bfloat16 > 1,
            "--amp, --fp16 and --bfloat16 are different ways to half precision; choose one",
        ),
        (
            spawns and not torch.cuda.device_count(),
            "fairseq starts one worker for each GPU, and there is none; start each worker yourself, with "
            "--distributed-no-spawn --distributed-backend gloo --distributed-rank and --distributed-init-method",
        ),
        (
            on_cpu and distributed.distributed_world_size > 1 and distributed.distributed_backend == "nccl",
            "NCCL connects only GPUs; on a CPU use --distributed-backend gloo, or --distributed-world-size 1",
        ),
        (
            common.bf16 or common.tpu,
            "--bf16 and --tpu switch fairseq to TPU mode, which is not supported; use --bfloat16",
        ),
        (common.amp and on_cpu, "--amp does nothing without a GPU; leave it out, or use --memory-efficient-fp16"),
        (flattens and on_cpu, "--fp16 keeps its flat weights on a GPU; on a CPU add --fp16-no-flatten-grads"),
        (
            common.memory_efficient_fp16 and getattr(cfg.optimizer, "_name", None) == "dlsm_adam",
            "--memory-efficient-fp16 needs an optimizer that updates half weights; use --optimizer adam",
        ),
        (
            distributed.ddp_backend == "fully_sharded",
            "--ddp-backend fully_sharded hides the weights that decoding reads; use c10d or legacy_ddp",
        ),
        (
            getattr(cfg.criterion, "_name", None) != "elbo",
            "--task latent_style_transfer has no parallel data for this criterion; use --criterion elbo",
        ),
    ]
    for refused, reason in refusals:
        if refused:
            raise UserError(reason)


def shard_paths(data: str) -> list[str]:
    """The folders of DATA1:DATA2, which take turns by epoch. The first also holds the data for validation."""
    return [data] if os.path.isdir(data) else data.split(os.pathsep)


def check_strength(strength: float) -> float:
    """`strength`, if it is in range."""
    if not 0 <= strength <= 1:
        raise UserError(f"--strength must be from 0 to 1, not {strength}")
    return strength


def prior_paths(value: str, domains: list[str]) -> list[str]:
    """The checkpoint of each domain, from the value of --priors."""
    if "{domain}" in value:
        return [value.replace("{domain}", domain) for domain in domains]
    paths = dict(item.partition("=")[::2] for item in value.split(","))
    if missing := [domain for domain in domains if not paths.get(domain)]:
        raise UserError(f"--priors names no checkpoint for {missing[0]!r}; give DOMAIN=FILE for {', '.join(domains)}")
    return [paths[domain] for domain in domains]


def absolute_priors(value: str) -> str:
    """The value of --priors as it reads from any folder. A list stays as it is where a comma would split a path."""
    if "{domain}" in value:
        return os.path.abspath(value)
    items = [item.partition("=") for item in value.split(",")]
    return (
        value if "," in os.getcwd() else ",".join(f"{name}={os.path.abspath(path)}" for name, _, path in items if path)
    )
