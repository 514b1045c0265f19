"""`--arch dlsm_light` as fairseq sees it. The network itself, in `light_network.py`, needs no fairseq."""

from dataclasses import dataclass, field
from typing import Any

from fairseq.models import register_model

from fairseq_dlsm.models.base import TransferModel, TransferModelConfig
from fairseq_dlsm.models.latent.interfaces import Transducer
from fairseq_dlsm.models.light_network import LightTransducer


@dataclass
class LightConfig(TransferModelConfig):
    embed_dim: int = field(default=128, metadata={"help": "width of the word embeddings"})
    hidden_dim: int = field(default=192, metadata={"help": "width of the decoder and of the encoder"})
    shortlist: int = field(
        default=1500, metadata={"help": "the commonest words that are generated one by one; others are copied"}
    )
    dropout: float = field(default=0.1, metadata={"help": "dropout on the embeddings and the readout"})


@register_model("dlsm_light", dataclass=LightConfig)
class LightModel(TransferModel):
    """`--arch dlsm_light`: the default of `dlsm fit`."""

    @classmethod
    def build_network(cls, cfg: LightConfig, task: Any) -> Transducer:
        return LightTransducer(cfg, task.source_dictionary.banned(), len(task.domains), task.copy_table())
