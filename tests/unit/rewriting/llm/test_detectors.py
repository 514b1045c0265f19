"""What calls a sentence of an open style off-style, in `dlsm check` and in results."""

import dataclasses
import json
import random
import statistics

import pytest
from scripted_chat import Server, sentences

from fairseq_dlsm.hub import Model, fit
from fairseq_dlsm.pipeline.llm import counting, detecting
from fairseq_dlsm.pipeline.llm.fit import read_corpus
from fairseq_dlsm.pipeline.options import FitOptions
from fairseq_dlsm.rewriting.description import write_description
from fairseq_dlsm.rewriting.llm import files, loading
from fairseq_dlsm.rewriting.llm.knowledge import Boundary
from fairseq_dlsm.text.corpus import as_corpus

OPEN = Boundary([0] * 6, 0, 0, closed=False)
"""By it the counts flag nothing."""


def lines(ending, share, count, seed):
    """The `share` of them that show their style do so only by the `ending` of a word that no other has."""
    chance = random.Random(f"{ending} {seed}")
    stems = ("".join(chance.choices("bdfgklmnprsaiou", k=6)) for _ in range(count))
    words = (stem + (ending if chance.random() < share else "") for stem in stems)
    return [line.replace(" ", f" {word} ", 1) for line, word in zip(sentences("b", count, seed), words, strict=True)]


def fitted(folder, texts, pairs=None):
    knowledge, domains, private = read_corpus(as_corpus(texts, None, pairs), FitOptions())
    counts, boundaries = counting.count_terms(domains, private), {(0, 1): OPEN, (1, 0): OPEN}
    knowledge = detecting.with_detectors(dataclasses.replace(knowledge, counts=counts, boundaries=boundaries), domains)
    files.write_knowledge(folder, knowledge)
    write_description(folder, {"kind": "llm", "domains": [domain.name for domain in knowledge.domains]})
    return Model(loading.open_without_network(folder))


def corpus(share):
    common = ["She maketh it so.", "He maketh it so.", "She makez it so.", "He makez it so."]
    return {"old": lines("eth", share, 400, 1) + common[:2], "new": lines("ez", share, 400, 2) + common[2:]}


def flagged(model, texts, to, **terms):
    return statistics.mean(map(bool, model.check(texts, to, **terms)))


def test_a_style_is_found_in_unseen_words_and_a_plain_difference_gives_no_false_alarm(tmp_path):
    model, old, new = fitted(tmp_path, corpus(1)), lines("eth", 1, 100, 3), lines("ez", 1, 100, 4)
    assert flagged(model, old, "new") == flagged(model, new, "old") == 1
    assert flagged(model, new, "new") == flagged(model, old, "old") == 0
    assert flagged(model, old, "new", keep=["the"]) == 1
    assert flagged(model, old, "new", keep=[line.split()[1] for line in old]) < 1


def test_where_the_styles_overlap_the_wanted_share_is_flagged(tmp_path):
    model = fitted(tmp_path, corpus(0.5))
    for ending, own, other in (("eth", "old", "new"), ("ez", "new", "old")):
        unseen = lines(ending, 0.5, 400, 5)
        assert flagged(model, unseen, own) == pytest.approx(detecting.FLAGGED, abs=0.05)
        assert flagged(model, unseen, other) > 0.5


def test_the_weights_are_few_and_spell_no_private_word(tmp_path, monkeypatch):
    texts = corpus(1)
    texts["old"] += [f"{line} Ask zyxwv.quiq@example.org." for line in sentences("b", 30, 6)]
    pairs = [{"old": "Greet Xochitl now.", "new": f"Greet Xochitl {n} times."} for n in range(10)]
    for most in (20_000, 50):
        monkeypatch.setattr(detecting, "MOST_TRAITS", most)
        fitted(tmp_path, texts, pairs)
        ((_, _, weights, _, _),) = json.loads((tmp_path / files.COUNTS).read_text())["detectors"]
        assert 0 < len(weights) <= most and "leth " in weights
        assert not [trait for trait in weights for part in ("zyx", "uiq", "xoc", "itl") if part in trait]


def test_a_fit_stores_a_detector_which_also_reads_the_rewrites(tmp_path):
    first, second = lines("eth", 1, 2, 7)
    with Server() as server:
        model = fit(corpus(1), tmp_path / "model", endpoint=server.url, base="any")
        server.script.answers = {first: first.replace("eth ", "ez "), second: second.replace(".", " too.")}
        results = model.rewrite([first, second], "new", checks=False, strength=1)
    assert [(result.changed, result.off_style) for result in results] == [(True, False), (True, True)]
