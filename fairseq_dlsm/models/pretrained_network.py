"""A Hugging Face encoder-decoder as the transducer: frozen, with adapters and a vector for each domain."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from fairseq_dlsm.backbones.integers import NARROWEST, Int8Linear
from fairseq_dlsm.backbones.precision import release_file, with_bfloat16_products
from fairseq_dlsm.backbones.rounding import round_layers
from fairseq_dlsm.backbones.sources import cache_keyword
from fairseq_dlsm.models.adapters import Adapter
from fairseq_dlsm.models.latent.interfaces import Distribution, Memory, Transducer
from fairseq_dlsm.models.latent.sentences import BLANK, EOS, IMPOSSIBLE, PAD, UNK, Sentences, straight_through


class PretrainedTransducer(Transducer):
    """It speaks the ids of our dictionary, whose commonest pieces come first, and `rows` gives the base's id for each.

    A softmax over all pieces would cost half as much as the network. With a `shortlist` it takes in only so many first
    pieces and those of the sentence at hand, which is also how any rare word of the source can be written.
    """

    rows: Tensor
    banned: Tensor
    base_dropout = False
    """Adapters that see each sentence about once have no need of it."""

    def __init__(self, base: Any, tokenizer: Any, symbols: Sequence[str], domains: int, rank: int, shortlist: int):
        super().__init__()
        self.base: Any = base.requires_grad_(False).eval()
        vocabulary, config = tokenizer.get_vocab(), base.config
        rows = torch.tensor([vocabulary.get(symbol, -1) for symbol in symbols])
        self.register_buffer("banned", (rows < 0) | torch.isin(rows, torch.tensor(tokenizer.all_special_ids)), False)
        self.banned[[BLANK, PAD, EOS, UNK]] = torch.tensor([True, True, False, False])
        unknown = tokenizer.unk_token_id
        blank = tokenizer.mask_token_id or vocabulary.get("<extra_id_0>", vocabulary.get("▁<extra_id_0>", unknown))
        rows[[BLANK, PAD, EOS, UNK]] = torch.tensor([blank, tokenizer.pad_token_id, tokenizer.eos_token_id, unknown])
        self.register_buffer("rows", rows.masked_fill(rows < 0, unknown), persistent=False)
        empty = tokenizer("")["input_ids"]
        self.source_start = empty[: empty.index(tokenizer.eos_token_id)]
        first = getattr(config, "decoder_start_token_id", None)
        self.target_start = [tokenizer.eos_token_id if first is None else first, *self.source_start]
        self.cache_keyword = cache_keyword(base.get_decoder())
        self.head = min(shortlist or len(symbols), len(symbols))
        self.output_scale = config.d_model**-0.5 if getattr(config, "scale_decoder_outputs", False) else 1.0
        self.embedding_size = float(base.get_input_embeddings()(self.rows[:1000]).float().std())
        self.domain = nn.Parameter(torch.zeros(2, domains, config.d_model))
        """Added to the decoder's inputs, and to the encoding that it attends to."""
        self._adapted = self._adapted_layers()
        self.adapters = nn.ModuleList(Adapter(layer, rank) for layer in self._adapted)
        self._first: dict[Any, tuple[Tensor, Tensor]] = {}
        self._rounded_head: Int8Linear | None = None
        self._register_state_dict_hook(_without_base)
        self.register_load_state_dict_post_hook(_base_is_not_missing)

    def _adapted_layers(self) -> list[nn.Linear]:
        """Those of the decoder and of the encoder's upper half. No gradient need go further down."""
        encoder, decoder = (
            [module for module in part.modules() if isinstance(module, nn.Linear)]
            for part in (self.base.get_encoder(), self.base.get_decoder())
        )
        return encoder[len(encoder) // 2 :] + decoder

    def merge_adapters(self) -> None:
        """For decoding only: training can no longer change the network."""
        for adapter, layer in zip(self.adapters, self._adapted, strict=True):
            layer.weight.copy_(cast(Adapter, adapter).merged(layer.weight))

    def use_bfloat16(self) -> None:
        """Round the weights of the base's encoder and decoder."""
        for part in (self.base.get_encoder(), self.base.get_decoder()):
            with_bfloat16_products(part)
        release_file(self.base)

    @torch.no_grad()
    def use_int8(self, sample: Sentences, folder: Path) -> None:
        """For decoding only, in the place of `merge_adapters`. `sample` is any text, and `folder` the base's."""
        adapters = dict[nn.Module, Any](zip(self._adapted, self.adapters, strict=True))

        def merged(layer: nn.Module, weight: Tensor) -> Tensor:
            return cast(Tensor, adapters[layer].merged(weight.float())) if layer in adapters else weight

        def run() -> None:
            if (states := self._states(self.encode(sample), sample)[0]).size(1) >= NARROWEST:
                self._rounded_head = Int8Linear(*self.output_layer(torch.arange(self.head)), states)

        round_layers(self.base, [self.base.get_encoder(), self.base.get_decoder()], folder, run, merged)

    def train(self, mode: bool = True) -> "PretrainedTransducer":
        super().train(mode)
        self.base.train(mode and self.base_dropout)
        return self

    def embed(self, tokens: Tensor, start: Sequence[int] = ()) -> Tensor:
        """(B, len(start) + T, E) for our `tokens` (B, T) after the base's own ids `start`."""
        first = tokens.new_tensor(start).expand(len(tokens), -1)
        return self.base.get_encoder().embed_tokens(torch.cat([first, self.rows[tokens]], 1))

    def relaxed(self, soft: Tensor) -> Tensor:
        """Zeros (N, E) that pass the gradient of embeddings on to `soft` (N, V)."""
        return straight_through(soft, self.base.get_encoder().embed_tokens(self.rows))

    def encode(self, source: Sentences) -> Memory:
        before = len(self.source_start)
        embedded, mask = (
            self.embed(source.tokens, self.source_start),
            pad(source.tokens != PAD, (before, 0), value=True),
        )
        if source.soft is not None:
            embedded = embedded + pad(source.unpack(self.relaxed(source.soft)), (0, 0, before, 0))
        states = self.base.get_encoder()(inputs_embeds=embedded, attention_mask=mask).last_hidden_state
        return {"states": states * mask[:, :, None], "mask": mask, "words": source.tokens * (source.tokens != PAD)}

    def context(self, memory: Memory, domain: Tensor) -> Tensor:
        """(B, S, E) what the decoder attends to."""
        states = memory["states"]
        size = states[:, :1].detach().std(2, keepdim=True)
        return states + 4 * size * self.domain[1, domain, None]

    def decode(self, embedded: Tensor, domain: Tensor, context: Tensor, mask: Tensor, **cache: Any) -> Any:
        """The base's decoder on `embedded` (B, T, E)."""
        embedded = embedded + 4 * self.embedding_size * self.domain[0, domain, None]
        return self.base.get_decoder()(
            inputs_embeds=embedded, encoder_hidden_states=context, encoder_attention_mask=mask, **cache
        )

    def output_layer(self, words: Tensor) -> tuple[Tensor, Tensor]:
        """The weights (..., E) and fp32 biases (...) of `words`."""
        rows, bias = self.rows[words], getattr(self.base, "final_logits_bias", None)
        weight = self.base.get_output_embeddings().weight[rows] * self.output_scale
        return weight, self.banned[words] * IMPOSSIBLE + (0 if bias is None else bias[0, rows].float())

    def first_logits(self, states: Tensor, count: int) -> Tensor:
        """(N, count) in fp32, for the first pieces. Their weights are gathered once, in the decoder's precision."""
        if self._rounded_head is not None and count == self.head:
            return cast(Tensor, self._rounded_head(states))
        like = self._adapted[-1].weight
        if (key := (count, like.dtype, like.device)) not in self._first:
            with torch.inference_mode(False):
                weight, bias = self.output_layer(torch.arange(count, device=like.device))
                self._first[key] = weight.to(like.dtype), bias
        weight, bias = self._first[key]
        return linear(states.to(weight.dtype), weight) + bias

    def beyond_head(self, words: Tensor) -> Tensor:
        """`words` (B, S) with PAD for those that are on the shortlist, or that came earlier in their row."""
        repeated = (words[:, :, None] == words[:, None]).tril(-1).any(2)
        return words.masked_fill((words < self.head) | repeated, PAD)

    def start(self, memory: Memory, domain: Tensor, shortlist: bool = False) -> "PretrainedStepper":
        return PretrainedStepper(self, memory, domain, shortlist)

    def _states(self, memory: Memory, target: Sentences) -> Tensor:
        embedded, before = self.embed(target.tokens[:, :-1], self.target_start), len(self.target_start)
        if target.soft is not None:
            embedded = embedded + pad(target.unpack(self.relaxed(target.soft))[:, :-1], (0, 0, before, 0))
        context = self.context(memory, target.domain)
        return self.decode(embedded, target.domain, context, memory["mask"], use_cache=False)[0][:, before - 1 :]

    def _log_probs(self, states: Tensor, target: Sentences, extra: Tensor | None) -> Tensor:
        logits = self.first_logits(target.pack(states), len(self.rows) if extra is None else self.head)
        if extra is not None:
            weight, bias = self.output_layer(extra)
            logits = torch.cat([logits, target.pack((states @ weight.mT).float() + bias[:, None])], 1)
        return logits.log_softmax(1)

    def predict(self, memory: Memory, target: Sentences, shortlist: bool = False) -> Distribution:
        extra = self.beyond_head(memory["words"]) if shortlist else None
        log_probs = self._log_probs(self._states(memory, target), target, extra)
        return Distribution(log_probs, None if extra is None else extra[target.row])

    def log_likelihood(self, memory: Memory, target: Sentences) -> Tensor:
        if target.soft is not None:
            return super().log_likelihood(memory, target)
        extra = self.beyond_head(torch.cat([memory["words"], target.tokens], 1))
        log_probs = self._log_probs(self._states(memory, target), target, extra)
        return Distribution(log_probs, extra[target.row]).of(target.pack(target.tokens))


class PretrainedStepper:
    """Writes piece by piece, with the base's own cache of keys and values."""

    def __init__(self, network: PretrainedTransducer, memory: Memory, domain: Tensor, shortlist: bool) -> None:
        self.network, self.domain, self.mask = network, domain, memory["mask"]
        self.context = network.context(memory, domain)
        self.extra = network.beyond_head(memory["words"]) if shortlist else None
        self.size = network.head if shortlist else len(network.rows)
        self.cache: Any = None
        self.origin = torch.arange(len(domain), device=domain.device)

    def step(self, word: Tensor | None, soft: Tensor | None = None) -> Distribution:
        network = self.network
        if word is None:
            embedded = network.embed(self.domain.new_empty(len(self.domain), 0), network.target_start)
        else:
            embedded = network.embed(word[:, None])
            embedded = embedded if soft is None else embedded + network.relaxed(soft)[:, None]
        cache = {network.cache_keyword: self.cache, "use_cache": True}
        output = network.decode(embedded, self.domain, self.context, self.mask, **cache)
        self.cache, state = output.past_key_values, output.last_hidden_state[:, -1]
        logits = network.first_logits(state, self.size)
        if self.extra is not None:
            weight, bias = network.output_layer(self.extra)
            logits = torch.cat([logits, (weight @ state[:, :, None]).squeeze(2).float() + bias], 1)
        return Distribution(logits.log_softmax(1), self.extra)

    def select(self, rows: Tensor) -> None:
        if self.cache is not None:
            self.cache.self_attention_cache.reorder_cache(rows)
        origin = self.origin[rows]
        if origin.shape == self.origin.shape and origin.equal(self.origin):  # A beam's rows share their source.
            return
        if self.cache is not None:
            self.cache.cross_attention_cache.reorder_cache(rows)
        self.origin, self.domain, self.mask, self.context = (
            origin,
            self.domain[rows],
            self.mask[rows],
            self.context[rows],
        )
        self.extra = None if self.extra is None else self.extra[rows]


def _without_base(_: nn.Module, state: dict[str, Any], prefix: str, __: Any) -> None:
    """A checkpoint holds only what training changes."""
    for name in [name for name in state if name.startswith(f"{prefix}base.")]:
        del state[name]


def _base_is_not_missing(_: nn.Module, keys: Any) -> None:
    keys.missing_keys[:] = [name for name in keys.missing_keys if ".base." not in f".{name}"]
