"""The rate that a processor reaches in our int8 layers."""

import time

import torch

from fairseq_dlsm.backbones.integers import Int8Linear


def matrix_rate() -> float:
    """Operations a second of one large int8 product."""
    inputs = torch.randn(512, 2048)
    layer = Int8Linear(torch.randn(11008, 2048), None, inputs)
    seconds = []
    for _ in range(10):
        start = time.process_time()
        layer(inputs)
        seconds.append(time.process_time() - start)
    return 2 * 512 * 2048 * 11008 / min(seconds)
