"""Run one fairseq-train command, show its progress, and read its log."""

import argparse
import ctypes
import json
import logging
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from fairseq import options
from tqdm import tqdm

from fairseq_dlsm.backbones.allocator import KEEP_MEMORY
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.pipeline.commands import Training

logger = logging.getLogger(__name__)

LOG, DONE = "train.log", "done"
_RECORD = re.compile(r"\| (train_inner|valid|test) \| (\{.*\})$")
_SAMPLE = re.compile(r"\| fairseq_dlsm\.tasks\.(?:transfer|fixes\.memory) \| (.*)")
"""A sample transfer, or a notice about memory."""
_MISTAKE = "error: "
_SHOWN = ("ppl", "elbo", "accuracy", "self_bleu", "bleu")
_PR_SET_PDEATHSIG = 1


def check_arguments(training: Training) -> None:
    """Refuse a misspelt flag now, and not once the priors have been trained."""

    def refuse(message: str) -> None:
        raise UserError(f"--train-flags: {message:.200}; see fairseq-train --help")

    parser = options.get_training_parser()
    parser.error = refuse
    options.parse_args_and_arch(parser, training.arguments)


def is_done(training: Training) -> bool:
    """Whether the run has come to its end."""
    return (training.folder / DONE).exists()


def run(training: Training) -> None:
    """Train, unless that is done. fairseq itself goes on from the last checkpoint."""
    log = training.folder / LOG
    if is_done(training):
        logger.info("%s: done already", training.name)
        return
    training.folder.mkdir(parents=True, exist_ok=True)
    arguments = [*training.arguments, *_meeting_point(training.arguments)]
    logger.info("\n$ %s", shlex.join(["fairseq-train", *arguments]))
    script = shutil.which("fairseq-train", path=sysconfig.get_path("scripts"))
    program = [script] if script else [sys.executable, "-m", "fairseq_cli.train"]
    last, mistake = "it printed nothing", None
    with (
        log.open("a", encoding="utf-8", buffering=1) as file,
        tqdm(total=training.updates, desc=training.name, unit="update", disable=None) as bar,
        subprocess.Popen(
            program + arguments,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env={**KEEP_MEMORY, **os.environ},
            preexec_fn=_die_with_parent if sys.platform == "linux" else None,
        ) as process,
    ):
        try:
            for line in process.stdout or ():
                file.write(line)
                _show(line.rstrip(), training, bar)
                last = line.strip() or last
                if line.startswith(_MISTAKE):
                    mistake = last.removeprefix(_MISTAKE)
        except BaseException:
            process.kill()
            raise
    if process.returncode and mistake:
        raise UserError(f"training the {training.name}: {mistake}")
    if process.returncode:
        cause = f"it was killed by signal {-process.returncode}" if process.returncode < 0 else last[-300:]
        raise UserError(f"training the {training.name} failed ({cause}); see {log}, and run the command again to go on")
    (training.folder / DONE).touch()


def _meeting_point(arguments: list[str]) -> list[str]:
    """Flags for where several workers meet. Without them fairseq would, inside a Slurm job, wait for all its nodes."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--distributed-world-size", type=int, default=1)
    parser.add_argument("--distributed-init-method")
    flags = parser.parse_known_args(arguments)[0]
    if flags.distributed_world_size == 1 or flags.distributed_init_method:
        return []
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return ["--distributed-init-method", f"tcp://127.0.0.1:{free.getsockname()[1]}"]


def _die_with_parent() -> None:
    """Else a killed `dlsm fit` would leave its trainer writing into the folder that the next one resumes."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _show(line: str, training: Training, bar: Any) -> None:
    if sample := _SAMPLE.search(line):
        bar.write(f"  {sample[1]}", file=sys.stderr)
    elif record := parse_record(line):
        bar.update(record["update"] - bar.n)
        if record["split"] == "valid":
            scores = ", ".join(f"{name} {record[name]:g}" for name in _SHOWN if name in record)
            bar.write(f"{training.name}, update {record['update']} of {training.updates}: {scores}", file=sys.stderr)


def parse_record(line: str) -> dict[str, Any] | None:
    """The metrics in a line of fairseq's JSON log, with `split` and `update`."""
    match = _RECORD.search(line)
    if not match:
        return None
    try:
        logged = json.loads(match[2])
        values = {name.removeprefix(f"{match[1]}_"): float(value) for name, value in logged.items() if value}
    except ValueError:  # A line that a kill cut short.
        return None
    update = int(values.pop("num_updates"))
    kept = {name: value for name, value in values.items() if not name.startswith("best_")}
    return {**kept, "split": match[1].removesuffix("_inner"), "update": update}


def read_records(log: Path) -> list[dict[str, Any]]:
    """The metrics of a run in order. Of updates that were repeated after a resume, the last counts."""
    with log.open(encoding="utf-8", errors="replace") as file:
        records = {(r["update"], r["split"]): r for r in (parse_record(line.rstrip()) for line in file) if r}
    return [records[key] for key in sorted(records)]
