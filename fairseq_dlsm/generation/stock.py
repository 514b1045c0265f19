"""A network in the shape that fairseq's own `SequenceGenerator` expects.

It serves what our search lacks: ensembles, prefixes, constraints, diverse beams and n-gram blocking.
"""

from typing import Any

import torch
from fairseq.models import FairseqEncoder, FairseqEncoderDecoderModel, FairseqIncrementalDecoder
from torch import Tensor

from fairseq_dlsm.data.dictionary import OpenDictionary
from fairseq_dlsm.generation.generator import Generator, Hypothesis
from fairseq_dlsm.generation.search import Candidates, Constrained
from fairseq_dlsm.latent.interfaces import Stepper, Transducer
from fairseq_dlsm.latent.sentences import IMPOSSIBLE, PAD, UNK, Sentences


class _Encoder(FairseqEncoder):
    """Its output is a stepper, which fairseq reorders as it would reorder encoder states."""

    def __init__(self, dictionary: OpenDictionary, network: Transducer) -> None:
        super().__init__(dictionary)
        self.network = network

    def forward(self, src_tokens: Tensor, source: Tensor, target: Tensor, unknowns: Tensor, **_: Any) -> Stepper:
        stepper = self.network.start(self.network.encode(Sentences.of(src_tokens, source)), target)
        return Constrained(stepper, unknowns, min_length=0)

    def reorder_encoder_out(self, stepper: Stepper, new_order: Tensor) -> Stepper:
        stepper.select(new_order)
        return stepper


class _Decoder(FairseqIncrementalDecoder):
    def forward(self, prefix: Tensor, encoder_out: Stepper, **_: Any) -> tuple[Tensor, None]:
        return encoder_out.step(prefix[:, -1] if prefix.size(1) > 1 else None).log_probs[:, None], None

    def get_normalized_probs(self, net_output: tuple[Tensor, None], log_probs: bool, sample: Any = None) -> Tensor:
        return net_output[0] if log_probs else net_output[0].exp()


def as_fairseq_model(network: Transducer, dictionary: OpenDictionary) -> FairseqEncoderDecoderModel:
    """`network` for a `SequenceGenerator`; `generate_with` feeds it."""
    return FairseqEncoderDecoderModel(_Encoder(dictionary, network), _Decoder(dictionary))


@torch.no_grad()
def generate_with(
    stock: Any, generator: Generator, tokens: Tensor, source: Tensor, target: Tensor, **options: Any
) -> list[list[Hypothesis]]:
    """As `generator.generate`, with the search done by `stock`, a `SequenceGenerator`."""
    request = generator.request(tokens, source, target)
    inputs = {"src_tokens": request.source.tokens, "src_lengths": request.source.lengths}
    inputs.update(source=source, target=target, unknowns=(request.copies == UNK).sum(1))
    results = stock.generate(None, {"net_input": inputs}, **options)
    # --match-source-len rules an output out by its total alone, and ours are summed anew from the words' scores.
    results = [[output for output in outputs if output["score"] > -torch.inf] or outputs for outputs in results]
    shape = (len(results), stock.beam_size, max(len(output["tokens"]) for outputs in results for output in outputs))
    found = Candidates(torch.full(shape, PAD), torch.zeros(shape))
    for row, outputs in enumerate(results):
        found.scores[row, len(outputs) :] = IMPOSSIBLE
        for place, output in enumerate(outputs):
            found.tokens[row, place, : len(output["tokens"])] = output["tokens"]
            found.scores[row, place, : len(output["tokens"])] = output["positional_scores"]
    return generator.hypotheses(tokens, request, found, generator.decoding.lenpen)
