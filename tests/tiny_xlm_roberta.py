"""A small random XLM-R, saved as transformers saves one."""

import io

import pytest
import sentencepiece
import tiny_xlm
import torch

transformers = pytest.importorskip("transformers")


def learn_pieces():
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(tiny_xlm.TEXT["en"] + tiny_xlm.TEXT["de"]),
        model_writer=model,
        vocab_size=60,
        hard_vocab_limit=False,
        num_threads=1,
        minloglevel=2,
    )
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


def xlm_roberta(pieces, causal=False):
    torch.manual_seed(0)
    shape = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
    config = transformers.XLMRobertaConfig(vocab_size=len(pieces) + 2, layer_norm_eps=1e-5, is_decoder=causal, **shape)
    model = (transformers.XLMRobertaForCausalLM if causal else transformers.XLMRobertaForMaskedLM)(config)
    generator = torch.Generator().manual_seed(0)
    for name, parameter in sorted(model.named_parameters()):
        parameter.data = torch.randn(parameter.shape, generator=generator) / 4 + name.lower().endswith("norm.weight")
    return model.eval()


def save_xlm_roberta(pieces, folder, form="safetensors"):
    model = xlm_roberta(pieces)
    model.save_pretrained(folder, **({"max_shard_size": "20KB"} if form == "shards" else {}))
    if form == "pickle":
        (folder / "model.safetensors").unlink()
        torch.save(model.state_dict(), folder / "pytorch_model.bin")
    (folder / "sentencepiece.bpe.model").write_bytes(pieces.serialized_model_proto())
    return str(folder)
