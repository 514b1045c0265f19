"""How fast this machine trains a base. No simple product foretells that: processors gain very differently from bf16."""

import statistics
import time

import torch

from fairseq_dlsm.backbones import sources
from fairseq_dlsm.backbones.precision import has_bfloat16, with_bfloat16_products

ROWS, LENGTH = 12, 14
PASSES = 5


@torch.inference_mode(False)
@torch.enable_grad()
def seconds_a_piece(name: str, rounded: bool = True) -> float:
    """The time on the CPU for a piece to pass forward and back through the frozen base, without its output layer.

    If `rounded`, the products are in bf16 where the processor has that.
    """
    with torch.random.fork_rng(devices=[]):
        base = sources.load_model(name, sources.BASE).requires_grad_(False)
        inputs = torch.randn(ROWS, LENGTH, base.config.hidden_size, requires_grad=True)
    bfloat16 = rounded and has_bfloat16("cpu")
    encoder, decoder = (with_bfloat16_products(part, bfloat16) for part in (base.get_encoder(), base.get_decoder()))
    seconds = []
    for _ in range(PASSES):
        start = time.perf_counter()
        states = encoder(inputs_embeds=inputs)[0]
        decoder(inputs_embeds=inputs, encoder_hidden_states=states, use_cache=False)[0].sum().backward()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds) / (ROWS * LENGTH)
