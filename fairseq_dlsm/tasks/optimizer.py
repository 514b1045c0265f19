"""Adam in one fused pass over the weights; fairseq's own makes about ten, which shows on a CPU."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.optim import FairseqOptimizer, register_optimizer
from omegaconf import II


@dataclass
class FusedAdamConfig(FairseqDataclass):
    adam_betas: str = field(default="(0.9, 0.999)", metadata={"help": "decay rates of the two moments"})
    weight_decay: float = field(default=0.0, metadata={"help": "decoupled weight decay"})
    lr: list[float] = II("optimization.lr")


@register_optimizer("dlsm_adam", dataclass=FusedAdamConfig)
class FusedAdam(FairseqOptimizer):
    """`--optimizer dlsm_adam`: torch's fused AdamW."""

    def __init__(self, cfg: FusedAdamConfig, params: Iterable[torch.Tensor]) -> None:
        super().__init__(cfg)
        self._optimizer = torch.optim.AdamW(params, fused=True, **self.optimizer_config)

    @property
    def optimizer_config(self) -> dict[str, Any]:
        betas = ast.literal_eval(str(self.cfg.adam_betas))
        return {"lr": self.cfg.lr[0], "betas": tuple(betas), "weight_decay": self.cfg.weight_decay}

    @property
    def supports_flat_params(self) -> bool:
        return True
