"""Functions for `forked.Job(before=...)`, which watch or disturb a command from within its process."""

import functools
import gc
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

import forked


def watch_training() -> None:
    """Leave what each worker ended with, and what it met on the way, in rank<N>.pt beside the checkpoints."""
    import torch
    from fairseq.trainer import Trainer

    from fairseq_dlsm.models.latent.interfaces import Distribution

    step, construct, dtypes = Trainer.train_step, Distribution.__new__, set()

    def distribution(cls: type, log_probs: Any, extra: Any = None) -> Any:
        dtypes.add(str(log_probs.dtype))
        return construct(cls, log_probs, extra)

    def train_step(trainer: Any, samples: list[Any], *retry: Any, **options: Any) -> Any:
        if retry:  # After an overflow, --amp calls itself again.
            return step(trainer, samples, *retry)
        seen = vars(trainer).setdefault("seen", {"domains": [], "skipped": 0, "logs": []})
        seen["domains"] += [sorted(set(sample["domain"].tolist())) if sample else [] for sample in samples]
        dtypes.clear()
        if (log := step(trainer, samples, **options)) is None:
            seen["skipped"] += 1
        else:
            seen["logs"].append({name: float(value) for name, value in log.items()})
        seen["idle"] = [name for name, weight in trainer.get_model().named_parameters() if weight.grad is None]
        weights = [next(prior.model.parameters()) for prior in trainer.task.priors.models]
        seen["priors"] = sorted({f"{weight.device.type} {weight.dtype}" for weight in weights})
        seen["scale"] = trainer.optimizer.scaler.get_scale() if trainer.cfg.common.amp else None
        state = {**seen, "model": trainer.get_model().state_dict(), "log_probs": sorted(dtypes)}
        torch.save(state, Path(trainer.cfg.checkpoint.save_dir, f"rank{trainer.data_parallel_rank}.pt"))
        return log

    Distribution.__new__, Trainer.train_step = distribution, train_step


def print_batches() -> None:
    """Print a line `B-0` for each batch that is decoded: its rows, and the precision and device of the weights."""
    from fairseq.tasks import FairseqTask

    step = FairseqTask.inference_step

    def inference_step(task: Any, generator: Any, models: list[Any], sample: Any, *args: Any, **options: Any) -> Any:
        weight = next(models[0].parameters())
        print(f"B-0\t{len(sample['net_input']['src_tokens'])} {weight.dtype} {weight.device.type}")
        return step(task, generator, models, sample, *args, **options)

    FairseqTask.inference_step = inference_step


def _die_at(update: int, victim: int | None = None) -> None:
    from fairseq.trainer import Trainer

    step = Trainer.train_step

    def train_step(trainer: Any, *args: Any) -> Any:
        if trainer.get_num_updates() == update:
            os.kill(victim or os.getpid(), signal.SIGKILL)
        return step(trainer, *args)

    Trainer.train_step = train_step


def die_at(update: int) -> Any:
    """The trainer is killed after so many updates."""
    return functools.partial(_die_at, update)


def pretend_two_gpus(start_method: str = "spawn") -> None:
    """Let fairseq start a worker for each of two GPUs, as it does by default. With --cpu they do not touch them."""
    import torch

    torch.cuda.device_count = lambda: 2
    torch.multiprocessing.spawn = functools.partial(torch.multiprocessing.start_processes, start_method=start_method)


class _ForkedTrainer:
    """Stands in for the `Popen` of `dlsm fit`, and runs the same command line in a fork."""

    def __init__(self, disturb: Any, argv: list[str], preexec_fn: Any = None, **_: Any) -> None:
        reading, writing = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            gc.freeze()
            os.dup2(writing, 1)
            os.dup2(writing, 2)
            if preexec_fn:
                preexec_fn()
            os._exit(forked.enter(["fairseq-train", *argv[1:]], disturb if "--criterion" in argv else None))
        os.close(writing)
        self.stdout = open(reading, encoding="utf-8")  # noqa: SIM115

    def kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)

    def __enter__(self) -> "_ForkedTrainer":
        return self

    def __exit__(self, *_: object) -> None:
        self.stdout.close()
        self.returncode = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def fork_trainers(disturb: Any = None) -> None:
    """Spare `dlsm fit` the start of a new Python for each stage. `disturb` runs in the trainer of the model."""
    import types

    from fairseq_dlsm.pipeline import running

    sys.stdout.flush()
    running.subprocess = types.SimpleNamespace(
        **{**vars(subprocess), "Popen": functools.partial(_ForkedTrainer, disturb)}
    )


def use_hub_cache(folder: Path) -> None:
    """As `fork_trainers`, with Hugging Face's cache in `folder`."""
    from huggingface_hub import constants

    constants.HF_HUB_CACHE = str(folder)
    fork_trainers()


def ask_for_few_pairs() -> None:
    """As `fork_trainers`, and a teacher writes just enough pairs for a student."""
    from fairseq_dlsm.pipeline.teaching import asking

    fork_trainers()
    asking.MOST_QUESTIONS = 576


def keep_private_text() -> None:
    """As `fork_trainers`, and the model keeps every word and path, as in version 0.1."""
    from fairseq_dlsm.models.stored_state import StoredState
    from fairseq_dlsm.pipeline import export, prepare, training
    from fairseq_dlsm.text.privacy import PrivateWords

    fork_trainers()
    prepare.private_words = training.private_words = lambda *_: PrivateWords()
    export.clean_checkpoint = lambda checkpoint, *_: StoredState.from_checkpoint(checkpoint["task_state"])
    export.public_name = str


def kill_fit_at(update: int) -> None:
    """`dlsm fit` itself is killed, once its model has had so many updates."""
    fork_trainers(functools.partial(_die_at, update, os.getpid()))


def limit_files(size: int) -> None:
    """No file can grow past so many bytes, as on a disk that is nearly full."""
    sys.dont_write_bytecode = True  # Python would keep a cut-off .pyc, and fail on it from then on.
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def shorten_fits() -> None:
    """As `fork_trainers`, and every fit makes only a few updates."""
    fork_trainers()
    from fairseq_dlsm.pipeline import training
    from fairseq_dlsm.pipeline.schedule import Schedule

    training._schedule = lambda *_: Schedule(updates=10, prior_updates=10, gpus=0)


def have_little_memory() -> None:
    """The machine has no room for the language model of the llm preset."""
    from fairseq_dlsm.pipeline.llm import inputs

    inputs.LEAST_MEMORY = float("inf")


def shorten_default_training() -> None:
    """A fairseq-train that names no length makes only a few updates."""
    from fairseq_dlsm.tasks import transfer_command

    transfer_command.UPDATES = 2


def _run_out_of_memory(most: int) -> None:
    import torch
    from fairseq.tasks import FairseqTask

    step = FairseqTask.train_step

    def train_step(task: Any, sample: Any, *args: Any, **options: Any) -> Any:
        result = step(task, sample, *args, **options)
        if sample["nsentences"] > most:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return result

    FairseqTask.train_step = train_step


def room_for(sentences: int) -> Any:
    """An update of more sentences runs out of memory, once it has left its gradients."""
    return functools.partial(_run_out_of_memory, sentences)


def fit_with_room_for(sentences: int) -> None:
    """Likewise for the model of a `dlsm fit`."""
    fork_trainers(room_for(sentences))


def busy_gpu() -> None:
    """As `fork_trainers`, with a GPU that torch counts but cannot start."""
    import torch

    def fail() -> None:
        raise RuntimeError("CUDA error: all devices are busy\nCompile with TORCH_USE_CUDA_DSA")

    fork_trainers()
    torch.cuda.device_count, torch.cuda.is_available, torch.cuda._lazy_init = lambda: 1, lambda: True, fail


def run_training(training: Any, environment: dict[str, str]) -> None:
    """Run one stage of `dlsm fit` as on a machine with two GPUs."""
    from fairseq_dlsm.pipeline import running

    os.environ.update(environment)
    fork_trainers(functools.partial(pretend_two_gpus, "fork"))
    running.run(training)
