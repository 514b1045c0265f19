"""XLM (Conneau and Lample 2019): its own checkpoints, and transformers' copies, which keep its names."""

import argparse
import re
from pathlib import Path
from typing import Any

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.xlm.source import Pretrained, Stack, Weights, check_tied, read_pickle, renamed
from fairseq_dlsm.text.subwords import CONTINUES, FastBPE

_SPECIAL = re.compile(r"</?s>|<pad>|<unk>|<special\d>")
_MASK = "<special1>"
_EMBEDDINGS = {
    r"embeddings\.weight": "words",
    r"position_embeddings\.weight": "positions",
    r"lang_embeddings\.weight": "languages",
    r"layer_norm_emb": "norm",
}
_LAYERS = {
    r"attentions\.(\d+)\.(q|k|v|out)_lin": r"\1.self_attn.\2_proj",
    r"layer_norm1\.(\d+)": r"\1.self_attn_layer_norm",
    r"encoder_attn\.(\d+)\.(q|k|v|out)_lin": r"\1.encoder_attn.\2_proj",
    r"layer_norm15\.(\d+)": r"\1.encoder_attn_layer_norm",
    r"ffns\.(\d+)\.lin(\d)": r"\1.fc\2",
    r"layer_norm2\.(\d+)": r"\1.final_layer_norm",
}


def read_xlm_checkpoint(path: Path, codes: Path | None) -> Pretrained:
    """A language model or a translation model that XLM's `train.py` saved."""
    state = read_pickle(path)
    if not isinstance(state, dict) or not {"params", "dico_word2id"} <= state.keys():
        raise UserError(f"{path} is no XLM checkpoint; for a Hugging Face model name its folder")
    if codes is None:
        raise UserError(f"{path} does not hold its fastBPE codes; name their file with --codes")
    params = vars(state["params"]) if isinstance(state["params"], argparse.Namespace) else state["params"]
    encoder, decoder = (state["model"],) * 2 if "model" in state else (state["encoder"], state["decoder"])
    return from_xlm(encoder, decoder, params, state["dico_word2id"], FastBPE.load(codes), str(path))


def fastbpe_spelling(symbol: str) -> str:
    """transformers marks the piece that ends a word, and fastBPE the others."""
    if _SPECIAL.fullmatch(symbol):
        return symbol
    return symbol.removesuffix("</w>") if symbol.endswith("</w>") else symbol + CONTINUES


def from_xlm(
    encoder: Weights, decoder: Weights, params: dict[str, Any], rows: dict[str, int], codes: FastBPE, origin: str
) -> Pretrained:
    """A model from XLM's weights and settings."""
    if params.get("asm") or params.get("use_memory"):
        raise UserError(f"{origin} has an adaptive softmax or memory layers; convert a model without them")
    encoder, decoder = (renamed(weights, {r"(module\.|transformer\.)*": ""}) for weights in (encoder, decoder))
    stacks = [Stack(renamed(weights, _EMBEDDINGS), renamed(weights, _LAYERS)) for weights in (encoder, decoder)]
    check_tied(decoder.get("pred_layer.proj.weight"), decoder["embeddings.weight"], origin)
    languages: dict[str, int] = {}
    if "lang_embeddings.weight" in decoder and params.get("use_lang_emb", True):
        languages = params.get("lang2id") or {str(row): row for row in range(len(decoder["lang_embeddings.weight"]))}
    return Pretrained(
        encoder=stacks[0],
        decoder=stacks[1],
        head=renamed(decoder, {r"pred_layer\.proj\.bias": "output_bias"}),
        settings={
            "heads": params["n_heads"],
            "activation_fn": "gelu" if params.get("gelu_activation", True) else "relu",
            "layer_norm_eps": params.get("layer_norm_eps", 1e-12),
            "separate_embeddings": True,
        },
        words={symbol: row for symbol, row in rows.items() if not _SPECIAL.fullmatch(symbol)},
        specials=(rows.get(_MASK, rows["<s>"]), rows["<pad>"], rows["</s>"], rows["<unk>"]),
        opening=rows["</s>"],
        languages=languages,
        subwords=codes,
    )
