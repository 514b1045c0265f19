"""The CRF autoencoder as a fairseq model. `fairseq_dlsm.alignment` does the computing, on the CPU and in float32.

That package loads numba, so it is imported only once a model is built.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Optional

import numpy as np
import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.models import BaseFairseqModel, register_model

from fairseq_dlsm.alignment.links import Links
from fairseq_dlsm.alignment.settings import Decoding, Settings
from fairseq_dlsm.alignment.workers import Workers
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.checkpoints import read_checkpoint

if TYPE_CHECKING:
    from fairseq_dlsm.alignment.aligner import Alignment
    from fairseq_dlsm.alignment.bitext import Batch
    from fairseq_dlsm.alignment.model import Model

_PREFIX = "aligner."


def shared_flag(record: Any, name: str) -> Any:
    """A flag with the default and the help that `dlsm align` has for it."""
    (original,) = (option for option in fields(record) if option.name == name)
    return field(default=original.default, metadata={"help": original.metadata["help"]})


@dataclass
class CrfAutoencoderConfig(FairseqDataclass):
    """The model's flags."""

    stem_length: Optional[int] = shared_flag(Settings, "stem_length")  # noqa: UP045
    smoothing: Optional[float] = shared_flag(Settings, "smoothing")  # noqa: UP045
    no_agreement: bool = field(default=False, metadata={"help": "train the two directions apart: the plain model"})
    encoder: Optional[str] = field(  # noqa: UP045
        default=None, metadata={"help": "add a multilingual encoder's evidence, by name or folder, or auto"}
    )
    encoder_layer: Optional[int] = shared_flag(Settings, "encoder_layer")  # noqa: UP045
    encoder_pairs: int = shared_flag(Settings, "encoder_pairs")


class _Likelihood(torch.autograd.Function):
    """Joins a value and a gradient from the kernels to autograd."""

    @staticmethod
    def forward(context: Any, weights: torch.Tensor, value: float, gradient: np.ndarray) -> torch.Tensor:
        context.gradient = torch.from_numpy(gradient).to(weights.device, torch.float32)
        return torch.tensor(value, dtype=torch.float32, device=weights.device)

    @staticmethod
    def backward(context: Any, *upstream: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return upstream[0] * context.gradient, None, None


@register_model("crf_autoencoder", dataclass=CrfAutoencoderConfig)
class CrfAutoencoder(BaseFairseqModel):
    """The feature weights are a parameter for fairseq's optimiser. The task sets the emissions by EM.

    Attributes:
        em_epochs: the number of epochs whose EM has been done.
        online_state: the steps and the running sums of online EM, if that is used.
    """

    def __init__(self, cfg: CrfAutoencoderConfig, vocabulary: list[str], threads: int) -> None:
        from fairseq_dlsm.alignment.features import initial_weights

        super().__init__()
        self.cfg, self.vocabulary, self.threads = cfg, vocabulary, threads
        self.feature_weights = torch.nn.Parameter(torch.from_numpy(initial_weights(bool(cfg.encoder))))
        self.em_epochs = 0
        self.online_state: tuple[int, np.ndarray] | None = None
        self._workers = Workers(threads)
        self._aligner: Model | None = None
        self._words = np.empty(0)

    @classmethod
    def build_model(cls, cfg: CrfAutoencoderConfig, task: Any) -> "CrfAutoencoder":
        if not hasattr(task, "alignment_vocabulary"):
            raise UserError("--arch crf_autoencoder needs --task crf_alignment; add it")
        return cls(cfg, task.alignment_vocabulary, task.cfg.align_threads)

    def adopt(self, aligner: "Model") -> None:
        """Use these stems and emissions from now on."""
        self._aligner, self._words = aligner, aligner.word_tables(self.vocabulary)

    def aligner(self) -> "Model":
        """The model as the kernels take it, with the current feature weights."""
        if self._aligner is None:
            raise RuntimeError("there are no emissions before the first epoch begins or a checkpoint is loaded")
        self._aligner.feature_weights[:] = self.feature_weights.detach().float().cpu().numpy()
        return self._aligner

    def forward(
        self, words: torch.Tensor, starts: torch.Tensor, numbers: torch.Tensor, gold: Sequence[Links] = (), **_: Any
    ) -> torch.Tensor:
        """The marginal log-likelihood of a batch's reconstructions, summed over both directions.

        For a pair that has links in `gold`, under its number, it is the likelihood of those as well.
        With agreement, what flows back is the agreement update, as in `dlsm align`, and not the value's own gradient.
        """
        from fairseq_dlsm.alignment.gold import with_gold

        aligner, batch = self.aligner(), with_gold(self._batch(words, starts, numbers), gold)
        gradient, gain = aligner.gradient(batch, self._words, self._workers, aligner.agreement)
        value = gain + aligner.frequency_log_likelihood(batch, self._words)
        return _Likelihood.apply(self.feature_weights, value, gradient)

    def align(self, net_input: dict[str, torch.Tensor], decoding: Decoding) -> list["Alignment"]:
        """The links and the score of each pair of a batch."""
        from fairseq_dlsm.alignment.aligner import unpack

        batch = self._batch(net_input["words"], net_input["starts"], net_input["numbers"])
        return list(unpack(batch, self.aligner().decode(batch, self._words, decoding, True), decoding, True))

    def _batch(self, words: torch.Tensor, starts: torch.Tensor, numbers: torch.Tensor) -> "Batch":
        """In training, an encoder has read its sample already. Any other pair it reads now."""
        from fairseq_dlsm.alignment.bitext import Batch

        batch = Batch(words.cpu().numpy(), starts.cpu().numpy(), numbers.cpu().numpy())
        if (evidence := self.aligner().evidence) is None:
            return batch
        if not self.training:
            evidence.device = self.feature_weights.device.type
            evidence.read(batch, self.vocabulary)
        return evidence.attach(batch, self.vocabulary)

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        """The emissions are no buffers: their size changes, and fairseq would broadcast and round them."""
        from fairseq_dlsm.alignment.storage import to_arrays

        super()._save_to_state_dict(destination, prefix, keep_vars)
        destination[f"{prefix}em_epochs"] = torch.tensor(self.em_epochs)
        if self.online_state is not None:
            destination[f"{prefix}online_steps"], destination[f"{prefix}online_counts"] = map(
                torch.tensor, self.online_state
            )
        if self._aligner is not None:
            for name, array in to_arrays(self.aligner()).items():
                destination[prefix + _PREFIX + name] = torch.tensor(array)

    def load_state_dict(self, state_dict: dict[str, Any], strict: bool = True, *args: Any, **kwargs: Any) -> Any:
        self.adopt(_read_aligner(state_dict, "the checkpoint"))
        self.em_epochs = int(state_dict["em_epochs"])
        if "online_steps" in state_dict:
            self.online_state = int(state_dict["online_steps"]), state_dict["online_counts"].numpy()
        return super().load_state_dict({"feature_weights": state_dict["feature_weights"]}, strict, *args, **kwargs)


def _read_aligner(state: dict[str, torch.Tensor], name: str) -> "Model":
    from fairseq_dlsm.alignment.storage import from_arrays

    arrays = {key.removeprefix(_PREFIX): value.cpu().numpy() for key, value in state.items() if key.startswith(_PREFIX)}
    return from_arrays(arrays, name)


def aligner_from_checkpoint(path: Path) -> "Model":
    """The aligner in a checkpoint of fairseq-train. It needs no data folder."""
    return _read_aligner(read_checkpoint(path)["model"], str(path))
