"""What each of fairseq's own flags means for the task. None is ignored in silence."""

import functools
import importlib.util
import logging
from collections.abc import Mapping
from typing import Any

import torch
from fairseq.dataclass.configs import GenerationConfig

from fairseq_dlsm.errors import UserError

logger = logging.getLogger(__name__)

TRAIN, VALIDATE, GENERATE, INTERACTIVE = (
    f"fairseq-{name}" for name in ("train", "validate", "generate", "interactive")
)

REFUSED = {
    "tpu bf16 memory_efficient_bf16": "switches fairseq to TPU mode, which is not supported; for bf16 use --bfloat16",
    "model_parallel_size checkpoint_shard_count": "is for models that are split across devices, and these are not",
    "quantization_config_path": "is for fairseq's own Transformer, and cannot quantise these networks",
    "use_plasma_view plasma_path": "is for the token blocks of language models",
    "reset_logging suppress_crashes": "is read only by fairseq-hydra-train",
    "required_seq_len_multiple": "is not supported: the networks skip padding, so more of it gains nothing",
    "combine_valid_subsets": "is not supported; name each subset, as in --valid-subset valid,valid1",
    "beam_mt max_len_a_mt max_len_b_mt lenpen_mt": "is for decoders that make two passes, and these make one",
    "iter_decode_eos_penalty iter_decode_max_iter iter_decode_force_max_iter iter_decode_with_beam "
    "iter_decode_with_external_reranker retain_iter_history print_step decoding_format": (
        "is for decoders that refine a whole sentence in steps, and these write word by word"
    ),
    "no_early_stop no_beamable_mm": "names a feature that neither this search nor fairseq's still has",
    "replace_unk": "is not needed: rare words are copied from the source",
    "retain_dropout_modules": "names modules of fairseq's own networks; --retain-dropout alone keeps all dropout",
    "no_seed_provided": "is overwritten by fairseq itself; for other samples give another --seed",
    "eos_token": "is not supported: every sentence ends with the dictionary's own symbol",
}
"""Flags that no command can honour, with the reason."""

CHANGE_OUTPUT = {
    "amp": (TRAIN,),
    "num_shards shard_id results_path quiet prefix_size score_reference lm_path lm_weight sacrebleu": (GENERATE,),
    "constraints": (INTERACTIVE,),
    "post_process": (GENERATE, INTERACTIVE),
}
"""Flags that only some commands read. The others refuse them, since their output would not be what was asked for."""

HARMLESS = {
    "no_progress_bar log_interval log_format num_workers required_batch_size_multiple data_buffer_size dataset_impl": (
        TRAIN,
        VALIDATE,
        GENERATE,
    ),
    "valid_subset fixed_validation_seed all_gather_list_size": (TRAIN, VALIDATE),
    "gen_subset": (GENERATE,),
    "checkpoint_suffix": (TRAIN, GENERATE, INTERACTIVE),
    "log_file aim_repo aim_run_hash tensorboard_logdir wandb_project azureml_logging fp16_no_flatten_grads "
    "fp16_init_scale fp16_scale_window fp16_scale_tolerance on_cpu_convert_precision min_loss_scale "
    "threshold_loss_scale amp_batch_retries amp_init_scale amp_scale_window empty_cache_freq profile train_subset "
    "ignore_unused_valid_subsets validate_interval validate_interval_updates validate_after_updates disable_validation "
    "max_tokens_valid batch_size_valid max_valid_steps curriculum grouped_shuffling update_epoch_batch_itr "
    "update_ordered_indices_seed save_dir restore_file continue_once finetune_from_model reset_dataloader "
    "reset_lr_scheduler reset_meters reset_optimizer optimizer_overrides save_interval save_interval_updates "
    "keep_interval_updates keep_interval_updates_pattern keep_last_epochs keep_best_checkpoints no_save "
    "no_epoch_checkpoints no_last_checkpoints no_save_optimizer_state best_checkpoint_metric "
    "maximize_best_checkpoint_metric patience load_checkpoint_on_all_dp_ranks write_checkpoints_asynchronously": (
        TRAIN,
    ),
}
"""Likewise, but the others only warn: as in stock fairseq, one list of flags may serve several commands."""

UNTRAINED = "an llm model has no weights to train or validate; make one with dlsm fit --preset llm"
NOT_FOR_LLM = {
    "fp16 memory_efficient_fp16": "which chooses its own arithmetic",
    "tokenizer bpe post_process": "which reads whole text; binarise that with dlsm prepare",
    "model_overrides checkpoint_suffix": "whose settings are the files of its folder",
}
"""Beside the flags of fairseq's search."""

PACKAGES = {
    "aim_repo": "aim",
    "aim_run_hash": "aim",
    "wandb_project": "wandb",
    "azureml_logging": "azureml",
    "write_checkpoints_asynchronously": "iopath",
}
"""Flags that need a package, without which fairseq would go on without them, or stop with status 0."""


def spelled(name: str) -> str:
    """A flag as it is typed."""
    return "--" + name.replace("_", "-")


def _entry(table: Mapping[str, Any], name: str) -> Any:
    return next((value for names, value in table.items() if name in names.split()), None)


@functools.cache
def _warn(message: str) -> None:
    """Once, though fairseq-validate reads its flags twice."""
    logger.warning(message)


def check_given(command: str, given: Mapping[str, Any]) -> None:
    """Refuse, or warn of, each flag that `command` would not honour. `given` holds those not at their default."""
    for name in given:
        if reason := _entry(REFUSED, name):
            raise UserError(f"{spelled(name)} {reason}")
        if command not in (readers := _entry(CHANGE_OUTPUT, name) or (command,)):
            raise UserError(f"{spelled(name)} is for {' and '.join(readers)}; {command} would ignore it")
        if command not in (readers := _entry(HARMLESS, name) or (command,)):
            _warn(f"{spelled(name)} has no effect on {command}; it is for {', '.join(readers)}")
        elif name in PACKAGES and importlib.util.find_spec(PACKAGES[name]) is None:
            raise UserError(f"{spelled(name)} needs the package {PACKAGES[name]}; install it, or leave the flag out")


def check_alignment(command: str, given: Mapping[str, Any]) -> None:
    """As `check_given`, for the task that aligns words, which has no search to steer."""
    check_given(command, given)
    for name in sorted(given.keys() & GenerationConfig.__dataclass_fields__.keys() - {"print_alignment"}):
        _warn(f"{spelled(name)} has no effect on --task crf_alignment, whose inference is exact")


def check_llm(command: str, given: Mapping[str, Any]) -> None:
    """As `check_given`, for a language model that writes one greedy answer to each line."""
    if command in (TRAIN, VALIDATE):
        raise UserError(UNTRAINED)
    check_given(command, given)
    searching = GenerationConfig.__dataclass_fields__.keys() - {"sacrebleu"}
    for name, value in given.items():
        greedy = name in searching and (name, value) != ("beam", 1)
        if reason := "which writes one greedy answer to each line" if greedy else _entry(NOT_FOR_LLM, name):
            raise UserError(f"{spelled(name)} does not apply to an llm model, {reason}; leave the flag out")


def check_values(command: str, args: Any) -> None:
    """Refuse the values and combinations that would end in one of fairseq's assertions."""
    decoding, training = command in (GENERATE, INTERACTIVE), command == TRAIN
    resets = [spelled(name) for name, value in vars(args).items() if name.startswith("reset_") and value]
    refusals = [
        (not (training or args.path), "name the checkpoint with --path FILE"),
        (not (command == VALIDATE or args.data), f"name the folder of binarised data, as in {command} DATA ..."),
        (
            str(args.dataset_impl) not in ("None", "mmap", "lazy", "cached"),
            f"--dataset-impl {args.dataset_impl} cannot be read; binarise the text as mmap, lazy or cached",
        ),
        (args.batch_size is not None and args.batch_size < 1, "--batch-size must be at least 1"),
        (args.max_tokens is not None and args.max_tokens < 1, "--max-tokens must be at least 1"),
        (
            not 0 <= args.shard_id < args.num_shards,
            f"--shard-id must be from 0 to {args.num_shards - 1}; see --num-shards",
        ),
        (args.fp16 and args.bfloat16, "--fp16 and --bfloat16 are two ways to half precision; choose one"),
        (training and args.profile and (args.cpu or not torch.cuda.is_available()), "--profile needs a GPU"),
        (
            training and args.finetune_from_model and (resets or args.restore_file != "checkpoint_last.pt"),
            f"--finetune-from-model starts afresh by itself; leave out {', '.join(resets) or '--restore-file'}",
        ),
        (
            command == INTERACTIVE and (args.batch_size or 1) > max(1, args.buffer_size),
            f"--batch-size {args.batch_size} needs as many lines at once; add --buffer-size {args.batch_size}",
        ),
        (
            decoding and args.sampling and args.nbest != args.beam,
            "--sampling draws --beam samples; give --nbest the same",
        ),
    ]
    for refused, reason in refusals:
        if refused:
            raise UserError(reason)
