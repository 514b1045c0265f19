"""What all transfer architectures share: the fairseq model around a `Transducer`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.models import BaseFairseqModel
from torch import Tensor, nn

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.latent.interfaces import Transducer
from fairseq_dlsm.models.latent.sentences import IMPOSSIBLE
from fairseq_dlsm.models.untied import Untied

Result = TypeVar("Result")


@dataclass
class TransferModelConfig(FairseqDataclass):
    untie_directions: bool = field(
        default=False, metadata={"help": "a separate encoder-decoder for each target domain (section 5.3)"}
    )


class TransferModel(BaseFairseqModel):
    """A subclass supplies `build_network`."""

    def __init__(self, network: Transducer) -> None:
        super().__init__()
        self.network = network
        self.domains: list[str] = []
        """The names of the domains, in the order of the network's embeddings."""
        self.kind = "light"
        """How it is decoded: a key of `rewriting.kinds.KINDS`."""

    @classmethod
    def build_network(cls, cfg: Any, task: Any) -> Transducer:
        """A new encoder-decoder for the task's vocabulary and domains."""
        raise NotImplementedError

    @classmethod
    def build_model(cls, cfg: Any, task: Any) -> "TransferModel":
        if cfg.untie_directions:
            return cls(Untied([cls.build_network(cfg, task) for _ in task.domains]))
        return cls(cls.build_network(cfg, task))

    def forward(self, compute: Callable[[Transducer], Result]) -> Result:
        """Run `compute` on the network.

        A loss takes several passes through it. They must all lie within one call of the model:
        c10d does not see any others, and the ranks would diverge in silence.
        """
        return compute(self.network)

    def load_state_dict(self, state_dict: Any, strict: bool = True, model_cfg: Any = None, args: Any = None) -> Any:
        try:
            return super().load_state_dict(state_dict, strict, model_cfg, args)
        except RuntimeError as error:
            if model_cfg is None:  # fairseq's commands give it. Other callers have their own words for this.
                raise
            cause = str(error).splitlines()[-1].strip()
            raise UserError(
                f"the checkpoint's weights do not fit the network ({cause:.200}); repeat the flags that it was "
                "trained with, and change no width with --model-overrides"
            ) from error

    def make_generation_fast_(self, retain_dropout: bool = False, **kwargs: Any) -> None:
        """fairseq's --retain-dropout reaches only its own dropout modules, and its search turns all others off."""
        super().make_generation_fast_(**kwargs)
        if retain_dropout:
            vars(self.network.train())["train"] = lambda mode=True: self.network


class WordMask(nn.Module):
    """Turns logits into fp32 log-probabilities in which the `banned` (V,) words are impossible."""

    banned: Tensor

    def __init__(self, banned: Tensor) -> None:
        super().__init__()
        self.register_buffer("banned", banned.nonzero().squeeze(1), persistent=False)

    def forward(self, logits: Tensor) -> Tensor:
        """`logits` (N, V) must be a fresh tensor: it is edited in place."""
        logits = logits.float()
        with torch.no_grad():  # A word without probability gets no gradient, so autograd need not see the edit.
            logits.index_fill_(1, self.banned, IMPOSSIBLE)
        return logits.log_softmax(1)
