"""XLM-R (Conneau et al. 2020), as transformers stores it."""

from pathlib import Path
from typing import Any

import sentencepiece

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.transformer import ACTIVATIONS
from fairseq_dlsm.models.xlm.source import Pretrained, Stack, Weights, check_tied, renamed
from fairseq_dlsm.text.subwords import SentencePiece

_BOS, _PAD, _EOS, _UNK = range(4)
_LAYER = r"encoder\.layer\.(\d+)\."
_LAYERS = {
    _LAYER + r"attention\.self\.(q|k|v)[a-z]+": r"\1.self_attn.\2_proj",
    _LAYER + r"attention\.output\.dense": r"\1.self_attn.out_proj",
    _LAYER + r"attention\.output\.LayerNorm": r"\1.self_attn_layer_norm",
    _LAYER + r"intermediate\.dense": r"\1.fc1",
    _LAYER + r"output\.dense": r"\1.fc2",
    _LAYER + r"output\.LayerNorm": r"\1.final_layer_norm",
}
_HEAD = {r"lm_head\.dense": "transform.0", r"lm_head\.layer_norm": "transform.2", r"lm_head\.bias": "output_bias"}


def from_xlm_roberta(weights: Weights, config: dict[str, Any], model_file: Path, origin: str) -> Pretrained:
    """A model from transformers' weights and config, and the SentencePiece model."""
    if config["hidden_act"] not in ACTIVATIONS or config.get("position_embedding_type", "absolute") != "absolute":
        raise UserError(f"{origin} has another activation or kind of positions than XLM-R; convert a standard model")
    weights = renamed(weights, {r"(roberta\.)?": ""})
    words, positions, types = (
        weights[f"embeddings.{kind}_embeddings.weight"] for kind in ("word", "position", "token_type")
    )
    check_tied(weights.get("lm_head.decoder.weight"), words, origin)
    # Positions count from just after the padding id, and all text is of the first token type.
    embeddings = {"words": words, "positions": positions[_PAD + 1 :].float() + types[0]}
    stack = Stack({**embeddings, **renamed(weights, {r"embeddings\.LayerNorm": "norm"})}, renamed(weights, _LAYERS))
    subwords = SentencePiece.load(model_file)
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(model_file))
    mask = len(pieces) + 1  # The rows are SentencePiece's ids, moved up by one for the padding, and then <mask>.
    if len(words) < mask:
        raise UserError(f"{model_file} has more pieces than {origin} has embeddings; use the model's own file")
    return Pretrained(
        encoder=stack,
        decoder=stack,
        head=renamed(weights, _HEAD),
        settings={
            "heads": config["num_attention_heads"],
            "activation_fn": config["hidden_act"],
            "layer_norm_eps": config["layer_norm_eps"],
            "separate_embeddings": False,
        },
        words={pieces.id_to_piece(index): index + 1 for index in range(_UNK, len(pieces))},
        specials=(mask if mask < len(words) else _BOS, _PAD, _EOS, _UNK),
        opening=_BOS,
        languages={},
        subwords=subwords,
    )
