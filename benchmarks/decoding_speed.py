"""The cost of decoding: our hook against fairseq's `SequenceGenerator` on the same network."""

import functools
from collections.abc import Callable

import torch
from fairseq.sequence_generator import SequenceGenerator
from torch import Tensor
from update_speed import count
from workload import Batch, Workload, race, realistic_lengths

from fairseq_dlsm.models.latent.interfaces import Distribution, Memory, Stepper, Transducer
from fairseq_dlsm.models.latent.sentences import EOS, IMPOSSIBLE, UNK, Sentences
from fairseq_dlsm.rewriting.light.generator import Decoding, Hypothesis
from fairseq_dlsm.tasks.generation.hook import Hook
from fairseq_dlsm.tasks.generation.stock import as_fairseq_model

Search = Callable[[Batch], list[list[Hypothesis]]]

BATCH = 64
GUIDED_STRENGTH = 0.5


class Paced(Transducer):
    """An untrained network that ends its sentences where a trained one would."""

    def __init__(self, network: Transducer) -> None:
        super().__init__()
        self.network = network

    def encode(self, source: Sentences) -> Memory:
        return {**self.network.encode(source), "length": realistic_lengths(source.tokens)[:, None]}

    def start(self, memory: Memory, domain: Tensor, shortlist: bool = False) -> Stepper:
        return _PacedStepper(self.network.start(memory, domain, shortlist), memory["length"][:, 0])


class _PacedStepper:
    def __init__(self, stepper: Stepper, left: Tensor) -> None:
        self.stepper, self.left = stepper, left

    def step(self, word: Tensor | None, soft: Tensor | None = None) -> Distribution:
        distribution, self.left = self.stepper.step(word), self.left - 1
        distribution.log_probs[:, EOS] = torch.where(self.left > 0, IMPOSSIBLE, 0.0)
        return distribution

    def select(self, rows: Tensor) -> None:
        self.stepper.select(rows)
        self.left = self.left[rows]


def searches(workload: Workload, network: Transducer) -> dict[str, Search]:
    """Each way to decode a batch with `network`."""
    task = workload.task

    def directions(batch: Batch) -> tuple[Tensor, Tensor]:
        return batch["domain"], (batch["domain"] + 1) % len(task.domains)

    def ours(beam: int, strength: float = 0.0) -> Search:
        generator = task.generator(workload.model, Decoding(beam=beam, strength=strength))
        generator.network = network
        return functools.partial(Hook(generator, directions).generate, None)

    limits = {"max_len_a": Decoding.max_len_a, "max_len_b": Decoding.max_len_b}
    generator = SequenceGenerator([as_fairseq_model(network, task.dictionary)], task.dictionary, beam_size=1, **limits)

    def stock(batch: Batch) -> list[list[Hypothesis]]:
        source, target = directions(batch)
        unknowns = (batch["net_input"]["src_tokens"] == UNK).sum(1)
        inputs = {**batch["net_input"], "source": source, "target": target, "allowed": unknowns[:, None]}
        inputs["distinct"] = torch.ones_like(unknowns, dtype=torch.bool)
        return generator.generate(None, {"net_input": inputs})

    guided = {"guided greedy": ours(1, GUIDED_STRENGTH), "guided beam 5": ours(5, GUIDED_STRENGTH)}
    return {"stock": stock, "greedy": ours(1), "beam 5": ours(5), **guided}


def measure(workload: Workload, batch_count: int, paced: bool = False) -> dict[str, float]:
    """Sentences a second of each search, the share of greedy outputs that equal fairseq's, and their mean length."""
    network = workload.model.eval().network
    runners = searches(workload, Paced(network) if paced else network)
    guided = {name: runners.pop(name) for name in list(runners) if name.startswith("guided")}
    batches, few = workload.batches(batch_count, BATCH), workload.batches(2, BATCH)
    rates = {name: count(batches) / time for name, time in race(workload.device, runners, batches).items()}
    if not paced:  # Guidance reranks by whole sentences' probabilities, which pacing does not reach.
        rates |= {name: count(few) / time for name, time in race(workload.device, guided, few).items()}
    ours, theirs = (_outputs(runners[name], batches) for name in ("greedy", "stock"))
    same = sum(one == other for one, other in zip(ours, theirs, strict=True))
    return {**rates, "same": same / len(ours), "output_words": sum(map(len, ours)) / len(ours)}


def _outputs(search: Search, batches: list[Batch]) -> list[list[int]]:
    return [hypotheses[0]["tokens"].tolist() for batch in batches for hypotheses in search(batch)]
