"""The cost of a training update: the plain baseline, the paper's configuration, and the light one."""

from typing import Any

import torch
from plain_baseline import PlainBaseline
from workload import STILL, Batch, Workload, race, realistic_lengths, seconds

from fairseq_dlsm.backbones.precision import has_bfloat16
from fairseq_dlsm.models.latent.sentences import PAD


def measure(paper: Workload, light: Workload, updates: int) -> dict[str, float]:
    """Sentences a second of each, and the matrix rates in GFLOP/s."""
    device, network = paper.device, paper.model.network
    baseline = PlainBaseline(network, paper.task.priors)
    adam = torch.optim.Adam(network.parameters(), lr=STILL)

    def plain_update(batch: Batch) -> None:
        x, domain = batch["net_input"]["src_tokens"], batch["domain"]
        other = (domain + 1) % len(baseline.priors)
        adam.zero_grad()
        (baseline.loss(x, domain, other, realistic_lengths(x), alpha=1.0, kl_weight=0.1) / len(x)).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
        adam.step()

    def bf16_update(batch: Batch) -> None:
        paper.model.bf16_products = True
        paper.update(batch)
        paper.model.bf16_products = False

    runners = {"plain": plain_update, "paper": paper.update}
    if has_bfloat16(device):
        runners["paper_bf16"] = bf16_update
    batches, light_batches = paper.batches(updates), light.batches(3 * updates)
    latent_words, peaks = [], [peak_rate(device)]
    times = race(device, runners, batches)
    peaks.append(peak_rate(device))
    times |= race(device, {"light": lambda b: latent_words.append(light.update(b)["latent_words"])}, light_batches)
    sentences = {**dict.fromkeys(runners, count(batches)), "light": count(light_batches)}
    return {
        **{name: sentences[name] / times[name] for name in times},
        "needed_rate": sum(needed_flops(paper, batch) for batch in batches) / times["paper"] / 1e9,
        "peak_rate": max(*peaks, peak_rate(device)),
        "source_words": count(batches, "ntokens") / count(batches),
        "paper_latent_words": sum(map(_latent_words, batches)) / count(batches),
        "light_latent_words": sum(map(float, latent_words[1:])) / len(light_batches),
    }


def count(batches: list[Batch], what: str = "nsentences") -> int:
    """The sentences, or the tokens, of all batches."""
    return sum(batch[what] for batch in batches)


def _latent_words(batch: Batch) -> int:
    return int(realistic_lengths(batch["net_input"]["src_tokens"]).sum())


def peak_rate(device: torch.device) -> float:
    """GFLOP/s of the best of a few products of large fp32 matrices."""
    size = 1536 if device.type == "cpu" else 8192
    matrix, result = torch.randn(2, size, size, device=device)
    return 2 * size**3 / min(seconds(device, lambda: torch.mm(matrix, matrix, out=result)) for _ in range(3)) / 1e9


def needed_flops(paper: Workload, batch: Batch) -> int:
    """The FLOPs of the matrix products that one update cannot do without: no padding, and nothing done twice.

    A trained matrix costs three products (forward, and the gradients of its input and of itself), a frozen one two.
    """
    network, x = paper.model.network, batch["net_input"]["src_tokens"]
    encoder, bridge = _weights(network.encoder), _weights(network.bridge)
    pooled = _weights(network.key, network.context_gates, network.context_readout)
    decoder = _weights(network.word_gates, network.hidden_gates, network.query, network.hidden_readout, network.output)
    prior = paper.task.priors.models[0].model.decoder
    source, latent = (x != PAD).sum(1), realistic_lengths(x)

    def encoding(lengths: torch.Tensor) -> torch.Tensor:
        return 3 * (encoder * lengths + pooled * -(-lengths // network.window) + bridge)

    reconstructions = 2 * 3 * decoder * source
    rollouts = (1 + 3) * decoder * latent
    scoring = 2 * _weights(prior.layers, prior.fc_out) * latent
    straight_through = _weights(network.words, prior.embed_tokens) * (latent - 1)
    return 2 * int(
        (encoding(source) + encoding(latent) + reconstructions + rollouts + scoring + straight_through).sum()
    )


def _weights(*modules: Any) -> int:
    return sum(weight.numel() for module in modules for weight in module.parameters() if weight.dim() == 2)
