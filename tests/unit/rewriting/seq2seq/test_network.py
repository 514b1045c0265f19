"""The wrapped network against the base's own forward pass, and its stepper against its teacher forcing."""

import pytest
import tiny_pretrained
import torch

from fairseq_dlsm.backbones import rounding
from fairseq_dlsm.backbones.language_model import LanguageModel
from fairseq_dlsm.models import pretrained_network
from fairseq_dlsm.models.latent.sentences import EOS, PAD, Sentences
from fairseq_dlsm.models.pretrained_network import PretrainedTransducer
from fairseq_dlsm.rewriting.seq2seq.masked_model import STRIDE, MaskedLanguageModel

SOURCE = torch.tensor([[40, 300, 7, 300, EOS], [9, 410, EOS, PAD, PAD]])
TARGET = torch.tensor([[300, 8, EOS, PAD], [410, 5, 6, EOS]])
DOMAINS = torch.tensor([0, 1])


def build(family, shortlist=0, trained=True):
    tokenizer = tiny_pretrained.tokenizer("t5" if "t5" in family else "bart")
    pieces = sorted(set(tokenizer.get_vocab()) - set(tokenizer.all_special_tokens))
    base = tiny_pretrained.network(family, len(tokenizer))
    network = PretrainedTransducer(base, tokenizer, ["<s>", "<pad>", "</s>", "<unk>", *pieces], 2, 2, shortlist).eval()
    for parameter in network.parameters():
        if trained and parameter.requires_grad:
            parameter.data.normal_(std=0.1)
    return network


def predictions(network, shortlist=False):
    return network.predict(network.encode(Sentences.of(SOURCE, DOMAINS)), Sentences.of(TARGET, 1 - DOMAINS), shortlist)


@pytest.mark.parametrize("family", ["bart", "t5", "mbart", "mt5"])
def test_an_untrained_network_is_its_base(family):
    network = build(family, trained=False)
    source = torch.tensor([network.source_start + network.rows[SOURCE[0]].tolist()])
    before = torch.tensor([network.target_start + network.rows[TARGET[0, :2]].tolist()])
    logits = network.base(input_ids=source, decoder_input_ids=before).logits[0, -3:, network.rows]
    expected = logits[:, ~network.banned].log_softmax(1)
    found = Sentences.of(TARGET, DOMAINS).unpack(predictions(network).log_probs)[0, :3, ~network.banned]
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", tiny_pretrained.FAMILIES)
@pytest.mark.parametrize("shortlist", [0, 50])
def test_steps_agree_with_teacher_forcing_while_rows_are_reordered(family, shortlist):
    network = build(family, shortlist)
    expected = Sentences.of(TARGET, DOMAINS).unpack(predictions(network, bool(shortlist)).log_probs)
    stepper = network.start(network.encode(Sentences.of(SOURCE, DOMAINS)), 1 - DOMAINS, bool(shortlist))
    rows, word = torch.arange(2), None
    for step, order in enumerate(torch.tensor(order) for order in ([1, 0, 0], [0, 2, 1], [2])):
        torch.testing.assert_close(stepper.step(word).log_probs, expected[rows, step], atol=1e-3, rtol=1e-5)
        stepper.select(order)
        rows = rows[order]
        word = TARGET[rows, step]


def test_a_piece_beyond_the_shortlist_has_the_same_chance_in_scoring_and_in_search():
    network, target = build("bart", 50), Sentences.of(TARGET, 1 - DOMAINS)
    found = predictions(network, shortlist=True)
    words = found.words(torch.arange(found.log_probs.size(1)).expand(len(found.log_probs), -1))
    expected = (found.log_probs.exp() * (words == target.pack(TARGET)[:, None])).sum(1).log()
    scored = network.log_likelihood(network.encode(Sentences.of(SOURCE, DOMAINS)), target)
    torch.testing.assert_close(scored, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", tiny_pretrained.FAMILIES)
def test_merged_adapters_change_no_prediction_and_a_checkpoint_holds_no_base(family):
    network = build(family)
    before = predictions(network).log_probs
    assert not torch.allclose(before, predictions(build(family, trained=False)).log_probs, atol=0.01)
    assert all(name.startswith(("adapters.", "domain")) for name in network.state_dict())
    network.merge_adapters()
    torch.testing.assert_close(predictions(network).log_probs, before, atol=1e-3, rtol=1e-5)


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_padded_texts_score_as_they_do_alone(family):
    tokenizer = tiny_pretrained.tokenizer(family)
    model, texts = tiny_pretrained.network(family, len(tokenizer)), ["The soup was awesome today.", "My soup", "Cheers"]
    for text, found in zip(texts, LanguageModel(model, tokenizer).totals(texts), strict=True):
        ids = tokenizer(f"\n{text}\n", add_special_tokens=False, return_tensors="pt")["input_ids"]
        expected = model(ids).logits[0, :-1].log_softmax(1).gather(1, ids[0, 1:, None]).sum()
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


def test_a_masked_model_scores_what_its_plain_forward_pass_does():
    tokenizer = tiny_pretrained.tokenizer("roberta")
    model = tiny_pretrained.network("roberta", len(tokenizer))

    def plain(text, places):
        ids = tokenizer(text, return_tensors="pt")["input_ids"]
        places = [at for at in places if at < ids.size(1)]
        masked = ids.index_fill(1, torch.tensor(places), tokenizer.mask_token_id)
        return model(masked).logits[0].log_softmax(1)[places, ids[0, places]].sum().item()

    scorer, texts = (
        MaskedLanguageModel(model, tokenizer),
        ["The soup was excellent", "The tea was excellent", "The soup"],
    )
    assert [len(tokenizer.tokenize(text)) for text in texts] == [4, 4, 2]
    totals = [sum(plain(text, range(1 + at, 99, STRIDE)) for at in range(STRIDE)) for text in texts]
    assert scorer.totals(texts).tolist() == pytest.approx(totals, abs=1e-3)


@pytest.mark.skipif(torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="needs x86")
@pytest.mark.parametrize("family", tiny_pretrained.FAMILIES)
@torch.no_grad()
def test_in_int8_a_network_predicts_nearly_the_same(family, monkeypatch, tmp_path):
    for module in (rounding, pretrained_network):
        monkeypatch.setattr(module, "NARROWEST", 1)
    network = build(family)
    network.base.save_pretrained(tmp_path)
    before = predictions(network).log_probs
    network.use_int8(Sentences.of(torch.arange(10, 70).view(2, -1), DOMAINS), tmp_path)
    distances = (predictions(network).log_probs.exp() - before.exp()).abs().sum(1)
    assert 1e-4 < distances.max() < 0.1
