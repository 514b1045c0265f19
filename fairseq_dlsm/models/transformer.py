"""A Transformer in XLM's layout (Conneau and Lample 2019), which the paper uses for translation."""

from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import torch
from fairseq.models import register_model
from fairseq.modules.transformer_layer import TransformerDecoderLayerBase
from torch import Tensor, nn

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.base import TransferModel, TransferModelConfig, WordMask
from fairseq_dlsm.models.incremental import IncrementalLayer, SharedTable
from fairseq_dlsm.models.latent.interfaces import Distribution, Memory, Transducer
from fairseq_dlsm.models.latent.sentences import PAD, Sentences, straight_through
from fairseq_dlsm.models.recurrent import SharedWeight

ARCH = "dlsm_transformer"
ACTIVATIONS = ("gelu", "relu")


@dataclass
class TransformerConfig(TransferModelConfig):
    embed_dim: int = field(default=256, metadata={"help": "width of the embeddings and of every layer"})
    ffn_dim: int = field(default=1024, metadata={"help": "inner width of the feed-forward blocks"})
    layers: int = field(default=3, metadata={"help": "layers of the encoder, and of the decoder"})
    heads: int = field(default=4, metadata={"help": "attention heads"})
    positions: int = field(default=512, metadata={"help": "learned positions; a sentence may have two words fewer"})
    activation_fn: str = field(default="gelu", metadata={"help": "gelu or relu"})
    layer_norm_eps: float = field(default=1e-5, metadata={"help": "the epsilon of layer normalisation"})
    separate_embeddings: bool = field(
        default=False, metadata={"help": "the decoder has embeddings of its own, as in XLM"}
    )
    output_transform: bool = field(
        default=False, metadata={"help": "a dense layer before the output embeddings, as in XLM-R"}
    )
    domain_bias: bool = field(default=False, metadata={"help": "each domain has an output bias of its own"})
    dropout: float = field(default=0.1, metadata={"help": "dropout on the embeddings and on each block's output"})
    attention_dropout: float = field(default=0.0, metadata={"help": "dropout on the attention weights"})


def _check(cfg: TransformerConfig) -> None:
    for name, least in {"embed_dim": 1, "ffn_dim": 1, "layers": 1, "heads": 1, "positions": 3}.items():
        if getattr(cfg, name) < least:
            raise UserError(f"--{name.replace('_', '-')} must be at least {least}, not {getattr(cfg, name)}")
    if cfg.embed_dim % cfg.heads:
        raise UserError(f"--embed-dim {cfg.embed_dim} must be a multiple of --heads {cfg.heads}")
    if cfg.activation_fn not in ACTIVATIONS:
        raise UserError(f"--activation-fn must be one of {', '.join(ACTIVATIONS)}, not {cfg.activation_fn!r}")


def _build_layer(cfg: TransformerConfig, decoder: bool) -> nn.Module:
    """One of fairseq's layers. Without a causal mask and a source to attend to, its decoder layer is an encoder layer.

    The settings are a plain namespace, because fairseq-fixed shares the nested parts of its config between instances.
    """
    side = SimpleNamespace(
        embed_dim=cfg.embed_dim,
        ffn_embed_dim=cfg.ffn_dim,
        attention_heads=cfg.heads,
        normalize_before=False,
        xformers_att_config=None,
    )
    settings = SimpleNamespace(
        encoder=side,
        decoder=side,
        dropout=cfg.dropout,
        attention_dropout=cfg.attention_dropout,
        activation_fn=cfg.activation_fn,
        activation_dropout=0.0,
        relu_dropout=0.0,
        quant_noise=SimpleNamespace(pq=0.0, pq_block_size=8),
        cross_self_attention=False,
        export=True,  # torch's LayerNorm, also where apex is installed.
    )
    layer = TransformerDecoderLayerBase(settings, no_encoder_attn=not decoder)
    layer.need_attn = False
    return layer


class Embeddings(nn.Module):
    """Word + position + language, normalised."""

    def __init__(self, cfg: TransformerConfig, words: int, domains: int) -> None:
        super().__init__()
        self.words, self.positions, self.languages = (
            _table(rows, cfg.embed_dim) for rows in (words, cfg.positions, domains)
        )
        self.norm = nn.LayerNorm(cfg.embed_dim)
        self.dropout = nn.Dropout(cfg.dropout)

    def forward(self, words: Tensor, domain: Tensor, first: int = 0) -> Tensor:
        """The input of the first layer, from word vectors (B, T, E) that begin at the position `first`."""
        positions = self.positions[first : first + words.size(1)]
        languages = nn.functional.embedding(domain, self.languages)[:, None]
        return self.dropout(self.norm(words + positions + languages))


def _table(rows: int, width: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(rows, width).mul_(width**-0.5))


class TransformerTransducer(Transducer):
    """Post-norm layers, and an output tied to the decoder's word embeddings.

    Where XLM opens a sentence with `</s>`, the encoder reads `opening` and the decoder the target's domain token.
    """

    def __init__(self, cfg: TransformerConfig, banned: Tensor, domains: int) -> None:
        super().__init__()
        _check(cfg)
        width = cfg.embed_dim
        self.max_length = cfg.positions - 1
        self.embeddings: Any = nn.ModuleList(
            Embeddings(cfg, len(banned), domains) for _ in range(1 + cfg.separate_embeddings)
        )
        """The encoder's first, the decoder's last."""
        self.opening, self.domains = _table(1, width), _table(domains, width)
        self.encoder = nn.ModuleList(_build_layer(cfg, decoder=False) for _ in range(cfg.layers))
        self.decoder = nn.ModuleList(_build_layer(cfg, decoder=True) for _ in range(cfg.layers))
        self.transform = nn.Sequential()
        if cfg.output_transform:
            self.transform.extend([nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width)])
        self.output_bias = nn.Parameter(torch.zeros((domains, len(banned)) if cfg.domain_bias else (len(banned),)))
        self.normalise = WordMask(banned)
        for module in self.modules():
            if hasattr(module, "eps"):
                vars(module)["eps"] = cfg.layer_norm_eps

    def _check_length(self, sentences: Sentences) -> None:
        if (length := sentences.tokens.size(1)) > self.max_length:
            raise UserError(f"a sentence has {length - 1} tokens and the model reads {self.max_length - 1}; split it")

    def encode(self, source: Sentences) -> Memory:
        self._check_length(source)
        embeddings = self.embeddings[0]
        words = torch.cat([self.opening.expand(len(source.tokens), 1, -1), source.embed(embeddings.words)], 1)
        visible = nn.functional.pad(source.tokens != PAD, (1, 0), value=True)
        x, padding = embeddings(words, source.domain).transpose(0, 1), ~visible
        for layer in self.encoder:
            x = layer(x, self_attn_padding_mask=padding)[0]
        return {"states": x.transpose(0, 1).masked_fill(padding[:, :, None], 0), "visible": visible}

    def start(self, memory: Memory, domain: Tensor, shortlist: bool = False) -> "TransformerStepper":
        return TransformerStepper(self, memory, domain)

    def predict(self, memory: Memory, target: Sentences, shortlist: bool = False) -> Distribution:
        self._check_length(target)
        embeddings = self.embeddings[-1]
        first = nn.functional.embedding(target.domain, self.domains)[:, None]
        x = embeddings(torch.cat([first, target.embed(embeddings.words)[:, :-1]], 1), target.domain).transpose(0, 1)
        states, padding = memory["states"].transpose(0, 1).contiguous(), ~memory["visible"]
        future = padding.new_ones(len(x), len(x)).triu(1)
        for layer in self.decoder:
            x = layer(x, states, padding, self_attn_mask=future)[0]
        features = self.transform(target.pack(x.transpose(0, 1)))
        logits = nn.functional.linear(features, embeddings.words) + self.bias_of(target.domain[target.row])
        return Distribution(self.normalise(logits))

    def bias_of(self, domain: Tensor) -> Tensor:
        """The output bias for words in `domain` (N,): (N, V), or (V,) if the domains share it."""
        return self.output_bias if self.output_bias.dim() == 1 else nn.functional.embedding(domain, self.output_bias)


class TransformerStepper:
    """Decodes word by word, with gradient if that is enabled."""

    def __init__(self, network: TransformerTransducer, memory: Memory, domain: Tensor) -> None:
        self.network, self.domain, self.position = network, domain, 0
        self.embeddings = network.embeddings[-1]
        self.words, self.output = SharedTable(self.embeddings.words), SharedWeight(self.embeddings.words)
        self.layers = [IncrementalLayer(layer, memory["states"]) for layer in network.decoder]
        self.visible = memory["visible"][:, None, None]

    def step(self, word: Tensor | None, soft: Tensor | None = None) -> Distribution:
        network = self.network
        x = nn.functional.embedding(self.domain, network.domains) if word is None else self.words(word)
        if soft is not None:
            x = x + straight_through(soft, self.embeddings.words)
        x = self.embeddings(x[:, None], self.domain, self.position)[:, 0]
        self.position = min(self.position + 1, network.max_length)  # fairseq's own search may run past the table.
        for layer in self.layers:
            x = layer.advance(x, self.visible)
        return Distribution(network.normalise(self.output.linear(network.transform(x)) + network.bias_of(self.domain)))

    def select(self, rows: Tensor) -> None:
        self.domain, self.visible = self.domain[rows], self.visible[rows]
        for layer in self.layers:
            layer.select(rows)


@register_model(ARCH, dataclass=TransformerConfig)
class TransformerModel(TransferModel):
    """`--arch dlsm_transformer`: from scratch, or from what `dlsm convert` wrote."""

    @classmethod
    def build_network(cls, cfg: TransformerConfig, task: Any) -> Transducer:
        return TransformerTransducer(cfg, task.source_dictionary.banned(), len(task.domains))

    def _networks(self) -> dict[str, TransformerTransducer]:
        return {name: module for name, module in self.named_modules() if isinstance(module, TransformerTransducer)}

    def max_positions(self) -> int:
        """The longest sentence, with EOS."""
        return next(iter(self._networks().values())).max_length

    def upgrade_state_dict_named(self, state_dict: dict[str, Tensor], name: str) -> None:
        """With --untie-directions, each direction starts as a copy of a tied checkpoint."""
        networks = self._networks()
        if "network" not in networks and "network.opening" in state_dict:
            for key in list(state_dict):
                tensor = state_dict.pop(key)
                state_dict.update({prefix + key.removeprefix("network"): tensor for prefix in networks})
