"""`--arch dlsm_pretrained` as fairseq sees it. The network itself, in `pretrained_network.py`, needs no fairseq."""

from dataclasses import dataclass, field
from typing import Any

from fairseq.models import register_model

from fairseq_dlsm.backbones.sources import BASE
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.base import TransferModel, TransferModelConfig
from fairseq_dlsm.models.latent.interfaces import Transducer
from fairseq_dlsm.models.pretrained_network import PretrainedTransducer


@dataclass
class PretrainedConfig(TransferModelConfig):
    adapter_rank: int = field(default=16, metadata={"help": "the rank of the change that each layer learns"})
    softmax_pieces: int = field(
        default=8192, metadata={"help": "the commonest pieces that can be written without being in the source; 0: all"}
    )
    base_dropout: bool = field(
        default=False, metadata={"help": "train with the base's own dropout, against learning pairs by heart"}
    )


@register_model("dlsm_pretrained", dataclass=PretrainedConfig)
class PretrainedModel(TransferModel):
    """`--arch dlsm_pretrained`: a frozen Hugging Face encoder-decoder with adapters."""

    network: PretrainedTransducer

    @classmethod
    def build_network(cls, cfg: PretrainedConfig, task: Any) -> Transducer:
        if task.parts is None:
            raise UserError(
                "--arch dlsm_pretrained reads its base's own pieces; make the data with dlsm prepare --base"
            )
        if cfg.untie_directions:
            raise UserError("--arch dlsm_pretrained shares one base between the directions; drop --untie-directions")
        if cfg.adapter_rank < 1 or cfg.softmax_pieces < 0:
            raise UserError("--adapter-rank must be at least 1, and --softmax-pieces at least 0")
        sizes = len(task.domains), cfg.adapter_rank, cfg.softmax_pieces
        base, tokenizer = task.parts.open(BASE)
        network = PretrainedTransducer(base, tokenizer, task.stored.symbols, *sizes)
        network.base_dropout = cfg.base_dropout
        if task.cfg.bfloat16:
            network.use_bfloat16()
        return network

    def half(self) -> "PretrainedModel":
        if "t5" in self.network.base.config.model_type:
            raise UserError("the activations of T5 overflow in fp16; use --bfloat16 in its place")
        return super().half()  # type: ignore[no-any-return]

    def max_positions(self) -> int:
        return int(getattr(self.network.base.config, "max_position_embeddings", 1024)) - 4
