"""The measures behind a pretrained model's confidence, against plain computations."""

import math
from types import SimpleNamespace

import pytest
import tiny_pretrained
import torch

from fairseq_dlsm.backbones.language_model import LanguageModel
from fairseq_dlsm.rewriting.scoring import Choice
from fairseq_dlsm.rewriting.seq2seq import scorers


def choice(*sentences, source=0):
    candidates = [tuple(sentence.split()) for sentence in sentences]
    return Choice(candidates[0], candidates, source, 1 - source)


@torch.no_grad()
def test_the_jolt_is_the_largest_loss_of_a_piece_after_the_edit():
    tokenizer = tiny_pretrained.tokenizer("llama")
    model, end = tiny_pretrained.network("llama", len(tokenizer)), " was excellent today.\n"
    model.lm_head.weight *= 50

    def scores_of_the_end(start):
        ids = tokenizer(f"\n{start}{end}", add_special_tokens=False, return_tensors="pt")["input_ids"]
        scores = model(ids).logits[0, :-1].log_softmax(1).gather(1, ids[0, 1:, None])[:, 0]
        return scores[-len(tokenizer.tokenize(end)) :]

    asked = choice("The soup was excellent today .", "The 12 345 was excellent today .")
    unchanged, edited = scorers.fluency(LanguageModel(model, tokenizer), [asked])[0]
    expected = (scores_of_the_end("The soup") - scores_of_the_end("The 12 345")).max().item()
    assert expected > 0.01 and (unchanged["jolt"], edited["jolt"]) == (0, pytest.approx(expected, abs=1e-3))


def test_the_round_trip_asks_for_the_source_from_each_rewrite_in_the_other_direction():
    known = {
        ("a", "a", 0, 1): -1,
        ("b", "a", 1, 0): -2,
        ("c", "a", 1, 0): -3,
        ("d", "d", 1, 0): -4,
        ("e", "d", 0, 1): -5,
    }
    searcher = SimpleNamespace(
        parts=SimpleNamespace(speller=SimpleNamespace(ids=list)),
        log_q=lambda rows: [known[(*query.ids, *output, *query.domains)] for query, output in rows],
    )
    found = scorers.round_trip(searcher, [choice("a", "b", "c"), choice("d", "e", source=1)])
    nats = [[(round(math.expm1(each["urge"])), round(math.expm1(each["doubt_back"]))) for each in row] for row in found]
    assert nats == [[(0, 0), (1, 2), (1, 3)], [(0, 0), (4, 5)]]


def test_the_drift_grows_with_the_angle_between_the_sums_of_the_words():
    vectors = {"a": [1.0, 0.0], "b": [0.0, 1.0]}
    parts = SimpleNamespace(
        embedder=SimpleNamespace(in_context=lambda rows: [torch.tensor([vectors[w] for w in row]) for row in rows]),
        styles=SimpleNamespace(rarity=lambda word: 1, mark=lambda *_: 0),
    )
    (found,) = scorers.meaning(parts, [choice("a a", "a", "a b", "b b")])
    apart = [scorers.NEAR * math.expm1(each["drift"]) for each in found]
    assert apart == pytest.approx([0, 0, 1 - math.sqrt(0.5), 1], abs=1e-5)
