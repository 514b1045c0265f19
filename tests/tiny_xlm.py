"""A small random XLM, saved as XLM's own `train.py` saves one."""

import argparse
import itertools
from collections import Counter

import numpy as np
import torch

from fairseq_dlsm.text.subwords import FastBPE

WIDTH, LAYERS, HEADS, POSITIONS = 16, 2, 2, 64
LANGUAGES = {"de": 0, "en": 1, "fr": 2}
SPECIALS = ["<s>", "</s>", "<pad>", "<unk>", *(f"<special{index}>" for index in range(10))]
_PHRASES = {
    "en": (["The dog", "A woman", "The child"], ["sees", "hears", "paints"], ["a house.", "the garden."]),
    "de": (["Der Hund", "Eine Frau", "Das Kind"], ["sieht", "hört", "malt"], ["ein Haus.", "den Garten."]),
}
TEXT = {language: [" ".join(parts) for parts in itertools.product(*lists)] for language, lists in _PHRASES.items()}


def subwords():
    """fastBPE codes for `TEXT`, and a vocabulary that also has words outside it."""
    words = Counter(" ".join(TEXT["en"] + TEXT["de"]).replace(".", " .").split())
    words.update([word.lower() for word in words])
    codes = FastBPE.learn(words, 70)
    return codes, [*SPECIALS, "zebra", *sorted({piece for word in words for piece in codes.split(word)}), "qu@@"]


def random_weights(words, decoder=False):
    """A state with XLM's names."""
    weights = {
        f"{name}embeddings.weight": torch.randn(rows, WIDTH) / 4
        for name, rows in (("", words), ("position_", POSITIONS), ("lang_", len(LANGUAGES)))
    }
    weights.update({"pred_layer.proj.weight": weights["embeddings.weight"], "pred_layer.proj.bias": torch.randn(words)})
    shapes = {"layer_norm_emb": (WIDTH,)}
    for layer in range(LAYERS):
        for block in ["attentions", "encoder_attn"][: 1 + decoder]:
            shapes.update({f"{block}.{layer}.{name}_lin": (WIDTH, WIDTH) for name in ("q", "k", "v", "out")})
        shapes.update({f"layer_norm{name}.{layer}": (WIDTH,) for name in [1, 2, 15][: 2 + decoder]})
        shapes.update({f"ffns.{layer}.lin1": (4 * WIDTH, WIDTH), f"ffns.{layer}.lin2": (WIDTH, 4 * WIDTH)})
    for name, shape in shapes.items():
        weights[f"{name}.weight"] = torch.randn(shape) / 4 + (len(shape) == 1)
        weights[f"{name}.bias"] = torch.randn(shape[0]) / 4
    return weights


def save(folder, parts=("model",), **params):
    """Write `xlm.pth` and `codes`, in the file format of torch 1.0. Returns the checkpoint's content."""
    torch.manual_seed(0)
    codes, symbols = subwords()
    state = {
        part: {f"module.{name}": tensor for name, tensor in random_weights(len(symbols), part == "decoder").items()}
        for part in parts
    }
    state["params"] = {"n_heads": HEADS, "gelu_activation": True, "lang2id": LANGUAGES, "asm": False, **params}
    state["params"].update(mask_scores=np.ones(3), best=np.float64(1.5), command=argparse.Namespace(seed=1))
    state["dico_id2word"] = dict(enumerate(symbols))
    state["dico_word2id"] = {symbol: row for row, symbol in enumerate(symbols)}
    state["dico_counts"] = {symbol: np.int64(1) for symbol in symbols}
    torch.save(state, folder / "xlm.pth", _use_new_zipfile_serialization=False)
    (folder / "codes").write_text(codes.model, encoding="utf-8")
    return state


def write_corpus(folder):
    """`TEXT` as a corpus whose test set has references."""
    folder.mkdir(exist_ok=True)
    for language, other in (("en", "de"), ("de", "en")):
        lines = TEXT[language]
        files = {f"train.{language}": lines, f"valid.{language}": lines[::6]}
        files.update({f"test.{language}": lines[:12], f"test.{other}-{language}.ref0": lines[:12]})
        for name, part in files.items():
            (folder / name).write_text("".join(f"{line}\n" for line in part), encoding="utf-8")
    return folder
