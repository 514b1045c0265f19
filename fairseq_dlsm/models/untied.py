"""The ablation of section 5.3: no parameter is shared between the directions."""

import torch
from torch import Tensor, nn

from fairseq_dlsm.models.latent.interfaces import (
    Distribution,
    Memory,
    Stepper,
    StepperByDomain,
    Transducer,
    merge,
    rows_by_domain,
    select_rows,
)
from fairseq_dlsm.models.latent.sentences import PAD, Sentences


class Untied(Transducer):
    """One encoder-decoder for each target domain. The memory is the source itself, encoded once that is known."""

    def __init__(self, networks: list[Transducer]) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)

    def encode(self, source: Sentences) -> Memory:
        memory = {"tokens": source.tokens, "visible": source.tokens != PAD, "domain": source.domain[:, None]}
        if source.soft is not None:
            memory["soft"] = source.unpack(source.soft)
        return memory

    def _direction(self, memory: Memory, domain: int, rows: Tensor) -> tuple[Transducer, Memory]:
        memory = select_rows(memory, rows)
        source = Sentences.of(memory["tokens"].masked_fill(~memory["visible"], PAD), memory["domain"][:, 0])
        if "soft" in memory:
            source = Sentences(source.tokens, source.domain, source.where, source.pack(memory["soft"]))
        network = self.networks[domain]
        assert isinstance(network, Transducer)
        return network, network.encode(source)

    def start(self, memory: Memory, domain: Tensor, shortlist: bool = False) -> Stepper:
        def start_one(value: int, rows: Tensor) -> Stepper:
            network, encoded = self._direction(memory, value, rows)
            return network.start(encoded, torch.full_like(rows, value))

        return StepperByDomain(domain, start_one)

    def predict(self, memory: Memory, target: Sentences, shortlist: bool = False) -> Distribution:
        parts, places = [], []
        for value, rows in rows_by_domain(target.domain).items():
            network, encoded = self._direction(memory, value, rows)
            part, place = target.select(rows)
            parts.append(network.predict(encoded, part).log_probs)
            places.append(place)
        return Distribution(merge(parts, places))
