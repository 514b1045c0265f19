"""Converted models against transformers' implementations of XLM and XLM-R."""

import json
from types import SimpleNamespace

import pytest
import tiny_xlm
import torch
from tiny_xlm_roberta import learn_pieces, save_xlm_roberta, xlm_roberta

from fairseq_dlsm.models.checkpoints import read_checkpoint
from fairseq_dlsm.models.dictionary import OpenDictionary, read_symbols
from fairseq_dlsm.models.latent.sentences import BLANK, EOS, PAD, Sentences
from fairseq_dlsm.models.transformer import TransformerConfig, TransformerModel
from fairseq_dlsm.pipeline.convert import convert
from fairseq_dlsm.text.corpus import Corpus
from fairseq_dlsm.text.subwords import SentencePiece

transformers = pytest.importorskip("transformers")

DOMAINS = {"en": "en", "de": "de"}
LINES = [tiny_xlm.TEXT["en"][0], tiny_xlm.TEXT["de"][7][:8]]
CORPUS = Corpus.from_texts({"en": tiny_xlm.TEXT["en"][:6], "de": tiny_xlm.TEXT["de"][6:12]})


def load(converted):
    state, dictionary = read_checkpoint(converted.checkpoint), OpenDictionary(read_symbols(converted.dictionary))
    task = SimpleNamespace(source_dictionary=dictionary, domains=state["task_state"]["domains"])
    model = TransformerModel.build_model(TransformerConfig(**state["cfg"]["model"]), task)
    model.load_state_dict(state["model"])
    return model.eval().network, dictionary


def padded(rows, pad):
    return torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], True, pad)


@torch.no_grad()
def assert_same(converted, sentences, rows, opening, mask, run):
    """`run(ids, visible, causal)` gives transformers' hidden states and logits; `rows` are its ids of the symbols."""
    network, dictionary = load(converted)
    tokens = padded([[BLANK, *map(dictionary.indices.__getitem__, row), EOS] for row in sentences], PAD)
    ids = padded([[rows[s] for s in (opening, mask, *row, "</s>")] for row in sentences], rows["<pad>"])
    x, visible = Sentences.of(tokens, torch.tensor([0, 1])), ids != rows["<pad>"]
    memory = network.encode(x)
    assert not visible.all() and torch.equal(memory["visible"], visible)
    torch.testing.assert_close(memory["states"][visible], run(ids, visible, False)[0][visible], atol=1e-4, rtol=0)

    # The new attention to the source changes nothing yet, so the decoder is the model with a causal mask.
    writable = (~dictionary.banned()).nonzero().squeeze(1)
    logits = x.pack(run(ids, visible, True)[1][:, :-1])[:, [rows[dictionary[word]] for word in writable]]
    ours = network.predict(memory, x).log_probs[:, writable]
    torch.testing.assert_close(ours, logits.log_softmax(1), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("form", "gelu", "corpus"), [("checkpoint", True, None), ("checkpoint", False, CORPUS), ("folder", True, None)]
)
def test_xlm(tmp_path, form, gelu, corpus):
    state = tiny_xlm.save(tmp_path, gelu_activation=gelu)
    rows, (codes, _) = state["dico_word2id"], tiny_xlm.subwords()
    weights = {
        name.replace("module.", "" if "pred_layer" in name else "transformer."): tensor
        for name, tensor in state["model"].items()
    }

    def build(causal):
        shape = {"emb_dim": tiny_xlm.WIDTH, "n_layers": tiny_xlm.LAYERS, "n_heads": tiny_xlm.HEADS, "n_langs": 3}
        shape.update(vocab_size=len(rows), max_position_embeddings=tiny_xlm.POSITIONS, lang2id=tiny_xlm.LANGUAGES)
        model = transformers.XLMWithLMHeadModel(transformers.XLMConfig(gelu_activation=gelu, causal=causal, **shape))
        model.load_state_dict(weights)
        return model.eval()

    def run(ids, visible, causal):
        languages = torch.tensor([[tiny_xlm.LANGUAGES[name]] for name in DOMAINS]).expand_as(ids)
        result = build(causal)(ids, attention_mask=visible.long(), langs=languages, output_hidden_states=True)
        return result.hidden_states[-1], result.logits

    if form == "folder":
        build(False).save_pretrained(tmp_path / "model")
        vocabulary = {
            symbol if symbol in tiny_xlm.SPECIALS else f"{symbol}</w>".removesuffix("@@</w>"): row
            for symbol, row in rows.items()
        }
        (tmp_path / "model" / "vocab.json").write_text(json.dumps(vocabulary))
        (tmp_path / "codes").rename(tmp_path / "model" / "merges.txt")
        converted = convert(str(tmp_path / "model"), tmp_path / "out", DOMAINS, corpus)
    else:
        converted = convert(str(tmp_path / "xlm.pth"), tmp_path / "out", DOMAINS, corpus, tmp_path / "codes")
    sentences = [[piece for word in line.strip(".").split()[1:] for piece in codes.split(word)] for line in LINES]
    assert_same(converted, sentences, rows, "</s>", "<special1>", run)
    assert ("zebra" in read_symbols(converted.dictionary)) == (corpus is None)


@pytest.fixture(scope="module")
def pieces():
    return learn_pieces()


@pytest.mark.parametrize(("form", "corpus"), [("safetensors", CORPUS), ("shards", None), ("pickle", None)])
def test_xlm_roberta(tmp_path, pieces, form, corpus):
    converted = convert(save_xlm_roberta(pieces, tmp_path / "model", form), tmp_path / "out", DOMAINS, corpus)
    symbols = ["<s>", "<pad>", "</s>", "<unk>", *map(pieces.id_to_piece, range(3, len(pieces))), "<mask>"]

    def run(ids, visible, causal):
        result = xlm_roberta(pieces, causal)(ids, attention_mask=visible.long(), output_hidden_states=True)
        return result.hidden_states[-1], result.logits

    rows = {symbol: row for row, symbol in enumerate(symbols)}
    assert_same(converted, pieces.encode(LINES, out_type=str), rows, "<s>", "<mask>", run)


def test_a_trimmed_model_splits_the_corpus_as_before_and_spells_new_words(tmp_path, pieces):
    text = " ".join(tiny_xlm.TEXT["en"] + tiny_xlm.TEXT["de"])
    corpus = Corpus.from_texts({"en": tiny_xlm.TEXT["en"][:2], "de": sorted(set(text))})
    converted = convert(save_xlm_roberta(pieces, tmp_path / "model"), tmp_path / "out", DOMAINS, corpus)
    trimmed, symbols = SentencePiece.load(converted.subword_model), set(read_symbols(converted.dictionary))
    for word in " ".join(line for domain in DOMAINS for line in corpus.lines("train", domain)).split():
        assert trimmed.split(word) == pieces.encode(word, out_type=str)
    assert not set(pieces.encode(text, out_type=str)) <= symbols
    assert all(set(trimmed.split(word)) <= symbols for word in text.split())


@torch.no_grad()
def test_the_first_layers_give_the_states_that_transformers_has_there(tmp_path, pieces):
    converted = convert(save_xlm_roberta(pieces, tmp_path / "model"), tmp_path / "out", DOMAINS, layers=1)
    network, dictionary = load(converted)
    x = Sentences.of(dictionary.open_ids(pieces.encode(LINES[0], out_type=str))[None], torch.tensor([0]))
    ids = torch.tensor([[0, *(index + 1 for index in pieces.encode(LINES[0])), 2]])
    expected = xlm_roberta(pieces)(ids, output_hidden_states=True).hidden_states[1]
    torch.testing.assert_close(network.encode(x)["states"], expected, atol=1e-4, rtol=0)
    assert len(network.decoder) == 1 and not network.transform and not network.output_bias.any()
