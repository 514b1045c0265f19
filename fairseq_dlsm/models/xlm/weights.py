"""Lay a pretrained model's weights out as a `TransformerTransducer`."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.transformer import TransformerConfig, TransformerTransducer
from fairseq_dlsm.models.xlm.source import Pretrained, Stack, Weights, renamed


def shape_of(source: Pretrained) -> TransformerConfig:
    """The settings of the network that holds `source`."""
    ffn_dim, embed_dim = source.encoder.layers["0.fc1.weight"].shape
    return TransformerConfig(
        embed_dim=embed_dim,
        ffn_dim=ffn_dim,
        layers=sum(name.endswith(".fc1.weight") for name in source.encoder.layers),
        positions=len(source.encoder.embeddings["positions"]),
        output_transform="transform.0.weight" in source.head,
        **source.settings,
    )


def first_layers(source: Pretrained, count: int) -> Pretrained:
    """`source` with only its first `count` layers, and without its head, which was fitted to the last."""
    layers = shape_of(source).layers
    if not 1 <= count <= layers:
        raise UserError(f"--layers must be from 1 to the model's {layers}, not {count}")

    def cut(stack: Stack) -> Stack:
        return replace(stack, layers={name: t for name, t in stack.layers.items() if int(name.split(".")[0]) < count})

    encoder = cut(source.encoder)
    decoder = encoder if source.decoder is source.encoder else cut(source.decoder)
    return source if count == layers else replace(source, encoder=encoder, decoder=decoder, head={})


def network_weights(source: Pretrained, cfg: TransformerConfig, rows: list[int], languages: list[str]) -> Weights:
    """The network's state, with the source's `rows` as its words and a domain for each of the `languages`."""
    encoder, decoder = source.encoder, source.decoder
    weights = {
        "opening": encoder.embeddings["words"][[source.opening]],
        "domains": decoder.embeddings["words"][[source.opening] * len(languages)],
        **source.head,
        **renamed(encoder.layers, {"": "encoder."}),
        **renamed(_with_cross_attention(decoder.layers, cfg), {"": "decoder."}),
    }
    weights["output_bias"] = weights["output_bias"][rows] if "output_bias" in weights else torch.zeros(len(rows))
    for index, stack in enumerate([encoder, decoder][: 1 + cfg.separate_embeddings]):
        tables = {**stack.embeddings, "words": stack.embeddings["words"][rows]}
        if source.languages:
            tables["languages"] = tables["languages"][[source.languages[name] for name in languages]]
        else:
            tables["languages"] = torch.zeros(len(languages), cfg.embed_dim)
        weights.update(renamed(tables, {"": f"embeddings.{index}."}))
    return weights


def _with_cross_attention(layers: Weights, cfg: TransformerConfig) -> Weights:
    """A language model's layers with an attention to the source that, until it is trained, changes nothing.

    Its queries, keys and values are random and its output is zero. It brings a second normalisation straight after
    the first, so the pretrained gain and bias move to that one.
    """
    if "0.encoder_attn.q_proj.weight" in layers:
        return layers
    layers, width, generator = dict(layers), cfg.embed_dim, torch.Generator().manual_seed(0)
    for index in range(cfg.layers):
        for name in ("q", "k", "v", "out"):
            weight = torch.zeros(width, width)
            if name != "out":
                nn.init.xavier_uniform_(weight, gain=0.5**0.5, generator=generator)
            layers[f"{index}.encoder_attn.{name}_proj.weight"] = weight
            layers[f"{index}.encoder_attn.{name}_proj.bias"] = torch.zeros(width)
        for name, neutral in (("weight", torch.ones(width)), ("bias", torch.zeros(width))):
            layers[f"{index}.encoder_attn_layer_norm.{name}"] = layers[f"{index}.self_attn_layer_norm.{name}"]
            layers[f"{index}.self_attn_layer_norm.{name}"] = neutral
    return layers


def check_fit(weights: Weights, cfg: TransformerConfig, banned: Tensor, origin: str) -> None:
    """Stop unless the `weights` are exactly those of the network."""
    with torch.device("meta"):
        expected = TransformerTransducer(cfg, banned, len(weights["domains"])).state_dict()
    for name in sorted(expected.keys() | weights.keys()):
        found, wanted = (tuple(state[name].shape) if name in state else "absent" for state in (weights, expected))
        if found != wanted:
            raise UserError(
                f"{origin} has an unusual layout: {name} is {found}, not {wanted}; convert a standard model"
            )
