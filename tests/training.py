"""Tiny runs of fairseq-train, and reading what they leave."""

import itertools
import socket
from pathlib import Path
from typing import Any, NamedTuple

import pytest
from forked import Result, run, words

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
PLUGIN = "--user-dir fairseq_dlsm"
TASK = f"{PLUGIN} --task latent_style_transfer"
ARCHITECTURES = {
    "light": "--arch dlsm_light --embed-dim 16 --hidden-dim 16 --shortlist 30",
    "lstm": "--arch dlsm_lstm --embed-dim 16 --hidden-dim 16 --pool-window 2",
    "transformer": "--arch dlsm_transformer --embed-dim 16 --ffn-dim 32 --layers 1 --heads 2",
}
ESTIMATORS = {
    "stop-gumbel": "--reconstruction-gradient stop --kl-estimator gumbel",
    "gumbel": "--reconstruction-gradient gumbel --kl-estimator gumbel",
    "reinforce": "--reconstruction-gradient reinforce --kl-estimator reinforce",
    "exact": "--latent sample --kl-estimator exact",
}
PRIORS = {
    "lstm_lm": "--arch lstm_lm --decoder-embed-dim 16 --decoder-hidden-size 32 --decoder-out-embed-dim 16",
    "transformer_lm": "--arch transformer_lm --decoder-layers 1 --decoder-embed-dim 16 --decoder-input-dim 16 "
    "--decoder-output-dim 16 --decoder-ffn-embed-dim 32 --decoder-attention-heads 2",
}
COMMON = "--optimizer adam --lr 0.01 --num-workers 0 --log-format json --log-interval 1 --no-epoch-checkpoints"
COMMON += " --distributed-world-size 1"


class World(NamedTuple):
    """Prepared text of three styles, and a prior for each. That of `casual` is a Transformer, the others LSTMs."""

    data: Path
    priors: Path
    """The value of --priors."""

    def command(self, out: Path, *flags: object, arch: str = "light") -> list[str]:
        """Train between two of the styles. Later `flags` win."""
        settings = f"{TASK} --criterion elbo {ARCHITECTURES[arch]} {COMMON} --domains formal,casual --batch-size 8"
        schedule = "--max-update 4 --anneal-updates 2 --valid-sentences 4"
        return words("fairseq-train", self.data, "--save-dir", out, "--priors", self.priors, settings, schedule, *flags)

    def train(self, out: Path, *flags: object, arch: str = "light", **options: Any) -> Result:
        return run(self.command(out, *flags, arch=arch), **options)


def on_device(device: str, *values: object) -> Any:
    """The parameters of a test whose first is the device."""
    return pytest.param(device, *values, marks=[pytest.mark.gpu] * (device == "cuda"))


def assert_pairwise(cases: list[tuple[str, ...]]) -> None:
    """Every value of each column meets every value of each other one."""
    for one, other in itertools.combinations(zip(*cases, strict=True), 2):
        assert set(zip(one, other, strict=True)) == set(itertools.product(one, other))


def prior_command(data: Path, out: Path, family: str = "lstm_lm", updates: int = 30) -> list[str]:
    task = f"{PLUGIN} --task language_modeling --sample-break-mode eos --batch-size 32 --disable-validation"
    schedule = f"--max-update {updates} --save-interval 999"
    return words("fairseq-train", data, "--save-dir", out, task, PRIORS[family], COMMON, schedule)


def train_prior(data: Path, out: Path, family: str = "lstm_lm", updates: int = 30) -> Path:
    """The checkpoint of a language model."""
    run(prior_command(data, out, family, updates)).ok()
    return out / "checkpoint_last.pt"


def read(path: Path) -> dict[str, Any]:
    """A checkpoint, or the last one of a folder."""
    from fairseq_dlsm.models.checkpoints import read_checkpoint

    return read_checkpoint(path / "checkpoint_last.pt" if path.is_dir() else path)


def assert_same_weights(first: dict[str, Any], second: dict[str, Any], tolerance: float = 0.0) -> None:
    import torch

    torch.testing.assert_close(first["model"], second["model"], rtol=0, atol=tolerance)


def worker_flags(device: str = "cpu") -> list[str]:
    """The flags of each of two workers. With one GPU they share it, which NCCL does not allow."""
    import torch

    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    separate = device == "cuda" and torch.cuda.device_count() > 1
    common = f"--distributed-world-size 2 --distributed-no-spawn --distributed-init-method tcp://127.0.0.1:{port}"
    backend = f"--distributed-backend {'nccl' if separate else 'gloo'}"
    return [f"{common} {backend} --distributed-rank {rank} --device-id {rank * separate}" for rank in (0, 1)]
