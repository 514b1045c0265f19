"""Run the product's commands in processes of their own, without paying for the import of fairseq each time.

Each is forked from a server that has imported the libraries but not this package, so --user-dir does real work.
"""

import atexit
import contextlib
import copy
import functools
import importlib
import json
import logging
import multiprocessing
import multiprocessing.forkserver
import os
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from unittest import mock

ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONDONTWRITEBYTECODE": "",
}
ENVIRONMENT |= {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
STREAMS = ("out", "err")
Key = TypeVar("Key")
PATIENCE = 600
"""Seconds after which a command counts as hung."""
_LASTING = contextlib.ExitStack()


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def ok(self) -> "Result":
        assert self.status == 0, f"{self.out[-1500:]}\n{self.err[-4000:]}"
        return self

    def refusal(self) -> str:
        """The one line in which the command names a user's mistake."""
        assert self.status == 1 and "Traceback" not in self.out + self.err, f"{self.status}: {self.err[-4000:]}"
        (line,) = [line for line in self.err.splitlines() if "error: " in line]
        assert line == self.err.splitlines()[-1]
        return line

    def records(self, tag: str) -> list[dict[str, float]]:
        """The metrics that fairseq logged as JSON under `train_inner` or `valid`."""
        found = [json.loads(line.split(" | ")[-1]) for line in self.out.splitlines() if f"| {tag} | {{" in line]
        return [{name.removeprefix(f"{tag}_"): float(value) for name, value in row.items()} for row in found]

    def rows(self, letter: str) -> list[list[str]]:
        """For each sentence in order, the last column of fairseq's lines of one kind, such as `H`."""
        found: dict[int, list[str]] = {}
        for head, *columns in (line.split("\t") for line in self.out.split("\n") if line.startswith(f"{letter}-")):
            found.setdefault(int(head[2:]), []).append(columns[-1])
        return [found[number] for number in sorted(found)]

    def best(self, letter: str = "H") -> list[str]:
        return [row[0] for row in self.rows(letter)]


@functools.cache
def _server() -> multiprocessing.context.ForkServerContext:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["warm"])
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parent)]))
    with mock.patch.dict(os.environ, ENVIRONMENT | NO_GPU, PYTHONPATH=path):
        multiprocessing.forkserver.ensure_running()
    return context


@functools.cache
def has_gpu() -> bool:
    """Whether this machine has a real one."""
    import torch

    return torch.cuda.is_available()


def _on_pretend_gpu(before: Callable[[], None] | None) -> None:
    import probes
    from pretend_gpu import pretend_gpu

    _LASTING.enter_context(pretend_gpu())
    if sys.argv[:2] == ["dlsm", "fit"]:
        probes.fork_trainers()  # A new Python would see no GPU.
    if before:
        before()


def words(*parts: object) -> list[str]:
    """A command line. Strings are split at spaces; paths, numbers and the items of a list are not."""
    lists = (part.split() if isinstance(part, str) else part if isinstance(part, list) else [part] for part in parts)
    return [str(word) for part in lists for word in part]


def enter(argv: list[str], before: Callable[[], None] | None = None) -> int:
    """Do what the script `argv[0]` does, and give its exit status. `python` takes the code to run."""
    sys.argv = argv
    vars(getattr(sys.modules.get("fairseq.checkpoint_utils"), "save_checkpoint", enter)).pop("best", None)
    try:
        if before:
            before()
        logging.root.handlers.clear()  # Importing fairseq sets up a log, which a script does first.
        logging.root.setLevel(logging.WARNING)
        if argv[0] == "python":
            exec(compile(argv[1], "example", "exec"), {"__name__": "__main__"})
        elif argv[0] == "dlsm":
            return importlib.import_module("fairseq_dlsm.cli.main").main()
        else:
            name = argv[0].replace("fairseq-", "fairseq_cli.").replace("-", "_")
            sys.modules.pop(name, None)  # Importing it sets up the log.
            importlib.import_module(name).cli_main()
        return 0
    except SystemExit as stop:
        return stop.code or 0
    except BaseException:
        sys.excepthook(*sys.exc_info())
        return 1
    finally:
        for writer in getattr(sys.modules.get("fairseq.logging.progress_bar"), "_tensorboard_writers", {}).values():
            writer.close()
        sys.stdout.flush()
        sys.stderr.flush()


def _compose_once() -> None:
    """hydra takes most of a tiny command's time. Commands with the same set of flags share one of its results."""
    from fairseq.dataclass import utils

    original, composed = utils.convert_namespace_to_omegaconf, {}

    def convert(args):
        flags = dict(vars(args))
        kind = (*sorted(flags), *(flags.get(name) for name in ("task", "arch", "criterion", "optimizer")))
        if kind not in composed:
            composed[kind] = flags, original(args)
        first, cfg = composed[kind][0], copy.deepcopy(composed[kind][1])
        utils.overwrite_args_by_name(cfg, {name: value for name, value in flags.items() if value != first[name]})
        return cfg

    utils.convert_namespace_to_omegaconf = convert


def _child(commands: list[list[str]], streams: Path, cwd: Path, before: Callable[[], None] | None) -> None:
    os.chdir(cwd)
    multiprocessing.set_start_method("fork", force=True)  # Linux's default, which data loaders get.
    if len(commands) > 1:
        _compose_once()
    for number, argv in enumerate(commands):
        os.dup2(os.open(streams / "in", os.O_RDONLY), 0)
        for descriptor, name in ((1, "out"), (2, "err")):
            os.dup2(os.open(streams / f"{number}.{name}", os.O_WRONLY | os.O_CREAT), descriptor)
        sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
        (streams / f"{number}.status").write_text(str(enter(argv, None if number else before)))


class Job:
    """A process that runs `commands` in turn, in an empty folder unless `cwd` names one. `before` runs in it first.

    With `gpu` it has the pretend GPU or, where there is a real one, starts afresh: CUDA does not survive a fork.
    """

    def __init__(
        self,
        *commands: list[str],
        stdin: str | bytes = "",
        cwd: Path | None = None,
        before: Callable[[], None] | None = None,
        gpu: bool = False,
    ) -> None:
        self.folder, self.count = tempfile.TemporaryDirectory(), len(commands)
        self.streams = Path(self.folder.name)
        (self.streams / "in").write_bytes(stdin.encode() if isinstance(stdin, str) else stdin)
        context = multiprocessing.get_context("spawn") if gpu and has_gpu() else _server()
        if gpu and not has_gpu():
            before = functools.partial(_on_pretend_gpu, before)
        self.process = context.Process(target=_child, args=(list(commands), self.streams, cwd or self.streams, before))
        with mock.patch.dict(os.environ, ENVIRONMENT):
            self.process.start()
        atexit.register(self.process.kill)

    def wait(self) -> list[Result]:
        """A command that the process did not finish has its exit code, which is negative after a signal."""
        self.process.join(PATIENCE)
        self.process.kill()
        self.process.join()
        with self.folder:
            texts = {path.name: path.read_bytes().decode() for path in self.streams.glob("[0-9]*.*")}
        return [
            Result(int(texts.get(f"{n}.status", self.process.exitcode)), *(texts.get(f"{n}.{s}", "") for s in STREAMS))
            for n in range(self.count)
        ]


def run(*parts: object, **options: Any) -> Result:
    """Run a command to its end."""
    return Job(words(*parts), **options).wait()[0]


def run_each(commands: Mapping[Key, list[str]], **options: Any) -> dict[Key, Result]:
    """Run many commands in one process, which is several times cheaper."""
    return dict(zip(commands, Job(*commands.values(), **options).wait(), strict=True))


def script(*parts: object) -> list[str]:
    """The command line of an installed script."""
    name, *arguments = words(*parts)
    return [sys.executable if name == "python" else str(Path(sysconfig.get_path("scripts"), name)), *arguments]


def run_script(*parts: object, cwd: Path, stdin: str = "", gpu: bool = False) -> Result:
    """Run an installed script just as a shell would. That takes seconds, so few tests do."""
    environment = os.environ | ENVIRONMENT | ({} if gpu else NO_GPU)
    done = subprocess.run(
        script(*parts), input=stdin, cwd=cwd, env=environment, capture_output=True, encoding="utf-8", timeout=PATIENCE
    )
    return Result(done.returncode, done.stdout, done.stderr)
