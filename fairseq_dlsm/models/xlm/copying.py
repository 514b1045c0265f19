"""Set a converted network's attention to the source so that it copies, which denoising takes long to teach.

XLM-R's position vectors are too faint and too smooth to tell neighbours apart. So waves are added to them, in a few
directions that the words give up. The last layer's queries and keys read the waves, and its values carry the word.
"""

from typing import Any

import torch
from torch import Tensor

from fairseq_dlsm.models.latent.sentences import EOS, PAD, Sentences
from fairseq_dlsm.models.transformer import TransformerTransducer

WAVE_SIZE = 0.6
"""The length of a position's waves, beside that of a word's vector."""
SHARPNESS = 30.0
"""The attention's logit for the right position."""
LOUDNESS = 5.5
"""The length of the copied word, beside that of the decoder's own state."""
LENGTHS = (8, 12, 16, 20, 30) * 30
"""Those of the random sentences that queries and keys are fitted on."""


@torch.no_grad()
def start_copying(network: TransformerTransducer) -> None:
    """Make the decoder write, at each position, the word that is nearest to the source's word there."""
    generator = torch.Generator().manual_seed(0)
    layer: Any = network.decoder[-1]
    attention = layer.encoder_attn
    width, waves = attention.embed_dim, max(1, attention.head_dim // 4)
    directions = torch.randn(width, 2 * waves, generator=generator)
    for embeddings in network.embeddings:
        _add_waves(embeddings.words, embeddings.positions, directions)

    x = _random_sentences(network, generator)
    queries: list[Tensor] = []
    with layer.self_attn_layer_norm.register_forward_hook(lambda _, __, output: queries.append(output)):
        memory = network.eval().encode(x)
        network.predict(memory, x)
    asking, states = x.pack(queries[0].transpose(0, 1)), x.pack(memory["states"][:, 1:])
    openings = memory["states"][:, 0]

    code = _waves(x.where % x.tokens.size(1), waves)
    code = code.repeat(1, attention.head_dim // code.size(1) + 1)[:, : attention.head_dim]
    code *= (SHARPNESS * attention.head_dim**0.5) ** 0.5 / code.norm(dim=1, keepdim=True)
    _fit(attention.q_proj, asking, code)
    _fit(
        attention.k_proj, torch.cat([states, openings]), torch.cat([code, code.new_zeros(len(openings), len(code.t()))])
    )

    mean = states.mean(0)
    gain = (LOUDNESS * width**0.5 / (states - mean).norm(dim=1).mean()).sqrt()
    attention.v_proj.weight.copy_(gain * torch.eye(width))
    attention.v_proj.bias.copy_(-gain * mean)
    attention.out_proj.weight.copy_(gain * torch.eye(width))


def _waves(positions: Tensor, count: int) -> Tensor:
    """(N, 2 * count) unit vectors, nearly at right angles for different `positions` (N,)."""
    phases = positions[:, None] * torch.linspace(0.1, 2.2, count)
    return torch.cat([phases.sin(), phases.cos()], 1) / count**0.5


def _add_waves(words: Tensor, positions: Tensor, directions: Tensor) -> None:
    """Edit both tables. The words also give up the main directions of the pretrained positions."""
    count, early = directions.size(1), positions[1:41]
    pretrained = torch.linalg.svd(early - early.mean(0), full_matrices=False)[2][:count]
    basis = torch.linalg.qr(torch.cat([pretrained.t(), directions], 1))[0]
    centred = words - words.mean(0)
    sizes = centred.norm(dim=1, keepdim=True)
    words += sizes * torch.nn.functional.normalize(centred - centred @ basis @ basis.t()) - centred
    positions += WAVE_SIZE * sizes.median() * _waves(torch.arange(len(positions)), count // 2) @ basis[:, -count:].t()


def _random_sentences(network: TransformerTransducer, generator: torch.Generator) -> Sentences:
    """Of all domains. The dictionary goes by frequency, and its early words come more often."""
    chances = torch.arange(1, 1 + len(network.embeddings[0].words)).rsqrt()
    chances[: EOS + 1] = 0
    lengths = torch.tensor(LENGTHS).clamp(max=network.max_length - 1)[:, None]
    places = torch.arange(int(lengths.max()) + 1)
    tokens = torch.multinomial(chances, len(lengths) * len(places), True, generator=generator).view(len(lengths), -1)
    tokens = tokens.masked_fill(places == lengths, EOS).masked_fill(places > lengths, PAD)
    return Sentences.of(tokens, torch.arange(len(tokens)) % len(network.domains))


def _fit(projection: Any, inputs: Tensor, targets: Tensor) -> None:
    """Ridge regression for every head. Some of the random weights stay, so that the heads can come to differ."""
    mean = inputs.mean(0)
    inputs = inputs - mean
    gram = inputs.t() @ inputs
    weight = torch.linalg.solve(gram + 0.1 * gram.diag().mean() * torch.eye(len(gram)), inputs.t() @ targets).t()
    projection.weight.mul_(0.3).add_(weight.repeat(len(gram) // len(weight), 1))
    projection.bias.copy_(-projection.weight @ mean)
