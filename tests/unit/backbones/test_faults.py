"""Pretrained models that are damaged, unusual or half downloaded, and devices that fail."""

import os
import shutil
from pathlib import Path

import pytest
import tiny_pretrained
import torch
import transformers

from fairseq_dlsm import UserError, load
from fairseq_dlsm.alignment.encoder import Encoder
from fairseq_dlsm.backbones import devices, languages, sources
from fairseq_dlsm.backbones.embedder import Embedder
from fairseq_dlsm.backbones.language_model import LanguageModel
from fairseq_dlsm.evaluation.panel import judges
from fairseq_dlsm.evaluation.panel.readings import Readings

STORED = Path(__file__).parents[2] / "release/ef87082"
FAULTS = {
    "CUDA out of memory. Tried to allocate 20.00 MiB": "the GPU has too little free memory .* add --cpu",
    "CUDA error: no kernel image is available for execution on the device": "the GPU cannot be used .*kernel.* --cpu",
}


def raising(message):
    def fail(*_, **__):
        raise RuntimeError(message)

    return fail


@pytest.mark.gpu
@pytest.mark.parametrize("message", FAULTS)
def test_every_route_finds_a_gpu_that_cannot_compute(cuda, hub, monkeypatch, message):
    add = torch.Tensor.add
    monkeypatch.setattr(torch.Tensor, "add", lambda a, *b: raising(message)() if a.is_cuda else add(a, *b))
    for route in (devices.usable_gpus, lambda: load(STORED / "model"), lambda: Encoder(str(hub / "bert"))):
        with pytest.raises(UserError, match=FAULTS[message]):
            route()


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["model", "pretrained"])
def test_a_model_that_does_not_fit_on_the_gpu_is_not_called_damaged(cuda, monkeypatch, name):
    message = next(iter(FAULTS))
    monkeypatch.setattr(torch.nn.Module, "to", raising(message))
    with pytest.raises(UserError, match=FAULTS[message]):
        load(STORED / name)


def test_cut_weights_in_a_model_folder_are_called_damaged(tmp_path):
    weights = shutil.copytree(STORED / "pretrained", tmp_path / "model") / "base/model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(UserError, match=r"is damaged: base/ does not open \(.*\); copy it again"):
        load(tmp_path / "model", "cpu")


def test_stored_weights_have_the_mode_of_any_new_file(hub, tmp_path):
    before = os.umask(0o027)
    try:
        sources.store(str(hub / "bert"), sources.EMBEDDER, tmp_path)
    finally:
        os.umask(before)
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "embedder").iterdir()} == {0o640}


def test_a_judge_without_its_tokeniser_is_refused_and_what_it_read_is_not_used(hub, tmp_path):
    folder, readings = shutil.copytree(hub / "bert", tmp_path / "judge"), Readings(tmp_path)
    whole = judges.Embedding(judges.Embedding.source, folder, readings)
    assert whole(["The soup."]).shape == (1, 16)
    for path in folder.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(UserError, match="it has no tokeniser's files"):
        judges.Embedding(judges.Embedding.source, folder, readings)(["The soup."])


def test_a_cached_model_without_safetensors_does_not_ask_the_hub_to_convert_it(hub, tmp_path, monkeypatch):
    from huggingface_hub import constants

    snapshot = shutil.copytree(hub / "bert", tmp_path / "models--tiny--bert/snapshots" / ("a" * 40))
    torch.save(sources.load_model(str(snapshot), sources.EMBEDDER).state_dict(), snapshot / "pytorch_model.bin")
    (snapshot / "model.safetensors").unlink()
    (snapshot.parents[1] / "refs").mkdir()
    (snapshot.parents[1] / "refs/main").write_text(snapshot.name)
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("transformers.modeling_utils.is_offline_mode", lambda: False)  # The hub's client stays offline.
    for name in ("auto_conversion", "Thread"):
        monkeypatch.setattr(f"transformers.modeling_utils.{name}", raising("it called the hub"))
    assert sources.load_model("tiny/bert", sources.EMBEDDER).config.hidden_size == 16


def language_model(family, **settings):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 500}
    config = transformers.AutoConfig.for_model(family, initializer_range=0.5, **sizes, **settings)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


SMALL = {"intermediate_size": 16, "num_key_value_heads": 2, "pad_token_id": 1, "eos_token_id": 2, "bos_token_id": 0}


@torch.no_grad()
@pytest.mark.parametrize(
    ("family", "settings"),
    [("granite", {"logits_scaling": 8.0}), ("cohere", {}), ("gemma2", {"final_logit_softcapping": 2.0, "head_dim": 8})],
)
def test_a_prior_with_scaled_logits_scores_as_its_own_forward_pass_does(family, settings):
    model = language_model(family, **SMALL, **settings)
    prior = LanguageModel(model, tiny_pretrained.tokenizer("llama"))
    ids = prior.tokenizer("\nThe soup was excellent.\n", add_special_tokens=False, return_tensors="pt")["input_ids"]
    expected = -model(ids, labels=ids).loss * (ids.size(1) - 1)
    torch.testing.assert_close(prior.totals(["Tea.", "The soup was excellent."])[1], expected)


def test_a_prior_without_an_output_layer_is_refused(hub):
    with pytest.raises(UserError, match="as a language model .it has no weights for cls"):
        sources.load_model(str(hub / "bert"), sources.LANGUAGE_MODEL)


@pytest.mark.parametrize("family", ["roberta", "t5"])
def test_an_embedder_reads_each_word_in_the_pieces_that_it_has_in_a_sentence(family):
    tokenizer = tiny_pretrained.tokenizer(family)
    embedder = Embedder(tiny_pretrained.network("bert", len(tokenizer)), tokenizer)
    ((_, batch),) = embedder._batches([["soup", "was", "excellent"]])
    assert batch["input_ids"].tolist() == tokenizer([" soup was excellent"])["input_ids"]


@pytest.mark.parametrize("family", tiny_pretrained.FAMILIES)
def test_a_literal_unk_is_text(family):
    languages.check_spelling(family, tiny_pretrained.tokenizer(family), ["The soup was <unk>.", "The tea was awesome."])


@pytest.mark.parametrize(
    ("named", "room", "chosen"), [(None, 11e9, "mps"), (None, 5.7e9, None), ("cpu", 11e9, "cpu"), (None, None, None)]
)
def test_a_chat_model_takes_apple_s_gpu_if_it_has_room_and_no_device_is_named(monkeypatch, named, room, chosen):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: room is not None)
    monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda: room)
    monkeypatch.setattr(devices, "choose_device", lambda device: device)
    assert devices.device_for_chat(named, 6_200_000_000) == chosen
