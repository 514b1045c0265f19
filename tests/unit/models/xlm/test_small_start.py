"""Whole words in place of subwords, and a decoder that starts by copying."""

import math

import pytest
import torch

from fairseq_dlsm.models.latent import rollout as draw
from fairseq_dlsm.models.latent.sentences import EOS, UNK, Sentences
from fairseq_dlsm.models.transformer import TransformerConfig, TransformerTransducer
from fairseq_dlsm.models.xlm import whole_words
from fairseq_dlsm.models.xlm.copying import start_copying
from fairseq_dlsm.models.xlm.source import Pretrained, Stack
from fairseq_dlsm.text.corpus import Corpus


def test_the_commonest_words_are_counted_by_domain_and_the_rest_as_unknown():
    corpus = Corpus.from_texts({"en": ["a dog .", "a cat in a hat ."], "de": ["ein hund .", "ein kater ."]})
    words, counts = whole_words.count_words(corpus, ["de", "en"], 3)
    assert list(words.items()) == [(".", 4), ("a", 3), ("ein", 2)]
    assert counts.tolist() == [[0, 0, 2, 2, 2, 0, 2], [0, 0, 2, 4, 2, 3, 0]]


def test_a_word_is_foreign_by_its_rate_and_not_by_the_size_of_a_domain():
    counts = torch.tensor([[0, 0, 10, 0, 10, 0, 80], [0, 0, 1000, 1000, 1000, 6900, 100]])
    for domain, (row, foreign) in enumerate(zip(counts.tolist(), (5, 6), strict=True)):
        expected = [math.log((count + 1) / sum(row)) - 30 * (word == foreign) for word, count in enumerate(row)]
        assert whole_words.domain_bias(counts)[domain].tolist() == pytest.approx(expected)


class Spelling:
    def split(self, word):
        return {"hund": ["h", "und"], "Hund": ["Hund"], "hunde": ["h", "und", "e"], "Hunde": ["Hund", "e"]}.get(
            word, [word]
        )


@pytest.mark.parametrize(("other", "nearest"), [("cat", "dog"), ("Cat", "and")])
def test_a_word_of_lower_cased_text_gets_the_vector_of_its_likeliest_spelling(other, nearest):
    torch.manual_seed(0)
    pieces = ["dog", "Hund", "and", "und", "h", "e", *map(str, range(40))]
    table = torch.randn(4 + len(pieces), 64)
    table[5], table[7] = table[4], table[6]  # `Hund` lies at `dog`, and `und` at `and`.
    stack, rows = Stack({"words": table}, {}), {piece: row for row, piece in enumerate(pieces, 4)}
    model = Pretrained(stack, stack, {"output_bias": table[:, 0]}, {}, rows, (0, 1, 2, 3), 0, {}, Spelling())
    words = ["hunde", "dog", "and", other, *pieces[6:]]
    result = whole_words.with_whole_words(model, words)
    vectors = result.encoder.embeddings["words"][[result.words[word] for word in words]] - table.mean(0)
    assert words[1 + (vectors[1:] @ vectors[0]).argmax()] == nearest
    assert vectors.norm(dim=1).std() < 1e-4 and not result.head


@pytest.mark.parametrize("layout", [{"layers": 1}, {"layers": 2, "separate_embeddings": True}])
@torch.no_grad()
def test_a_decoder_that_was_set_to_copy_writes_its_source(layout):
    torch.manual_seed(0)
    cfg = TransformerConfig(embed_dim=256, ffn_dim=32, heads=4, positions=48, **layout)
    network = TransformerTransducer(cfg, torch.arange(100) < EOS, 2).eval()
    for embeddings in network.embeddings:  # As in a pretrained model: faint positions, and one table of words.
        embeddings.positions *= 0.2
        embeddings.languages.zero_()
        embeddings.words.copy_(network.embeddings[0].words)
    for layer in network.decoder:
        layer.encoder_attn.out_proj.weight.zero_()
    tokens = torch.nn.functional.pad(torch.randint(UNK, 100, (8, 14)), (0, 1), value=EOS)
    x = Sentences.of(tokens, torch.arange(8) % 2)

    def written():
        stepper = network.start(network.encode(x), 1 - x.domain)
        return draw.rollout(stepper, 1 - x.domain, x.lengths + 5, draw.greedy).sentences.tokens.tolist()

    assert written() != tokens.tolist()
    start_copying(network)
    assert written() == tokens.tolist()
