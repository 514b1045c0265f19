"""Opening, timing, rounding and storing pretrained models."""

import itertools
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import tiny_pretrained
import torch
from huggingface_hub import constants

from fairseq_dlsm.backbones import sources, timing
from fairseq_dlsm.backbones.language_model import LanguageModel
from fairseq_dlsm.backbones.precision import release_file, with_bfloat16_products

COMMIT = "0123456789abcdef" * 2 + "01234567"


def test_a_stored_model_names_the_commit_that_it_came_from(tmp_path, monkeypatch):
    cached = tmp_path / "cache" / "models--tiny--bart"
    tiny_pretrained.write(cached / "snapshots" / COMMIT, "bart")
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(COMMIT)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert sources.store("tiny/bart", sources.BASE, tmp_path / "model")["revision"] == COMMIT
    assert sources.store(str(tmp_path / "model" / "base"), sources.BASE, tmp_path / "again")["revision"] is None


@torch.no_grad()
def test_a_tied_table_is_rounded_once_and_the_outputs_stay_close():
    model, ids = tiny_pretrained.network("roberta", 50), torch.arange(3, 20)[None]
    expected = model(ids).logits
    with_bfloat16_products(model)
    assert model.get_input_embeddings().weight is model.get_output_embeddings().weight
    assert model.get_input_embeddings().weight.dtype == torch.bfloat16
    torch.testing.assert_close(model(ids).logits, expected, atol=0.01, rtol=0.02)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@torch.no_grad()
def test_a_rounded_model_lets_go_of_its_file(tmp_path):
    folder, ids = tiny_pretrained.write(tmp_path / "roberta", "roberta"), torch.arange(3, 20)[None]
    model = with_bfloat16_products(sources.load_model(str(folder), sources.LANGUAGE_MODEL))
    expected = model(ids).logits
    assert str(folder) in Path("/proc/self/maps").read_text()
    release_file(model)
    assert str(folder) not in Path("/proc/self/maps").read_text()
    assert model(ids).logits.equal(expected)


def test_a_rounded_language_model_scores_as_it_did():
    tokenizer, texts = tiny_pretrained.tokenizer("llama"), ["the food was good", "the food was not good at all"]
    model = tiny_pretrained.network("llama", len(tokenizer))
    model.lm_head.weight = model.get_input_embeddings().weight
    expected = LanguageModel(model, tokenizer).totals(texts)
    found = LanguageModel(with_bfloat16_products(model), tokenizer).totals(texts)
    torch.testing.assert_close(found, expected, atol=0, rtol=0.005)


@pytest.mark.parametrize("family", ["bart", "mbart", "t5", "mt5"])
def test_a_base_is_timed_by_the_piece_and_draws_no_random_number(tmp_path, monkeypatch, family):
    folder = tiny_pretrained.write(tmp_path, family)
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=itertools.count(0, 3).__next__))
    state = torch.get_rng_state()
    with torch.inference_mode():  # As in a notebook that has turned gradients off.
        assert timing.seconds_a_piece(str(folder)) == 3 / (timing.ROWS * timing.LENGTH)
    assert torch.get_rng_state().equal(state)
