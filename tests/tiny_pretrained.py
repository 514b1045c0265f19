"""Tiny random networks of the families that stand in for Hugging Face models, with tokenisers of the toy styles."""

from pathlib import Path

import toy_styles

FAMILIES = ("bart", "t5")


def tokenizer(family, lines=None):
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
    from transformers import PreTrainedTokenizerFast

    lines = lines or [line for style in toy_styles.STYLES for line in toy_styles.sentences(style, 200)]
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    backend, alphabet = Tokenizer(models.BPE(unk_token="<unk>")), []
    if family == "t5":
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    else:
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    options = {"special_tokens": specials, "initial_alphabet": alphabet, "show_progress": False}
    backend.train_from_iterator(lines, trainers.BpeTrainer(vocab_size=500, **options))
    template = "$A </s>" if family == "t5" else "<s> $A </s>"
    backend.post_processor = processors.TemplateProcessing(template, special_tokens=[("<s>", 0), ("</s>", 2)])
    names = ("bos_token", "pad_token", "eos_token", "unk_token", "mask_token")
    return PreTrainedTokenizerFast(tokenizer_object=backend, **dict(zip(names, specials, strict=True)))


def network(family, size, positions=128):
    import torch
    import transformers as hf

    torch.manual_seed(0)
    ids = {"vocab_size": size, "pad_token_id": 1, "eos_token_id": 2}
    if family in ("bart", "mbart"):
        sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 32}
        sizes = {f"{part}_{name}": value for part in ("encoder", "decoder") for name, value in sizes.items()}
        config = hf.AutoConfig.for_model(family, d_model=16, init_std=0.3, decoder_start_token_id=2, **sizes, **ids)
    elif family in ("t5", "mt5"):
        sizes = {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2}
        config = hf.AutoConfig.for_model(family, decoder_start_token_id=1, **sizes, **ids)
    else:
        sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
        config = hf.AutoConfig.for_model(family, max_position_embeddings=positions, **sizes, **ids)
        kind = {"bert": hf.AutoModel, "roberta": hf.AutoModelForMaskedLM}.get(family, hf.AutoModelForCausalLM)
        return kind.from_config(config).eval()
    return hf.AutoModelForSeq2SeqLM.from_config(config).eval()


def write(folder: Path, family, lines=None, **options) -> Path:
    pieces = tokenizer(family, lines)
    pieces.save_pretrained(folder)
    network(family, len(pieces), **options).save_pretrained(folder)
    return folder


def write_all(folder: Path) -> None:
    for family in (*FAMILIES, "bert", "llama", "roberta"):
        write(folder / family, family)


def flags(folder: Path, family="bart") -> list:
    """As with the defaults, BART gets a causal language model and T5 a masked one."""
    prior = "llama" if family == "bart" else "roberta"
    return ["--base", folder / family, "--embedder", folder / "bert", "--sentence-prior", folder / prior]
