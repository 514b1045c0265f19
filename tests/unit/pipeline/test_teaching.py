"""Asking a teacher and sifting its answers, with stand-ins for the networks."""

import random

import pytest
import torch

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.pipeline import teaching
from fairseq_dlsm.pipeline.fit import FitOptions, fit
from fairseq_dlsm.pipeline.prepare import PrepareOptions
from fairseq_dlsm.pipeline.teaching import asking
from fairseq_dlsm.pipeline.teaching.sifting import sift
from fairseq_dlsm.pipeline.workspace import ANSWERS_FILE, claim, write_json
from fairseq_dlsm.rewriting.proposing import Source
from fairseq_dlsm.text.corpus import Corpus
from fairseq_dlsm.text.learning import learn_codec

ALIKE = {"purchased": "bought", "n't": "not"}


def corpus_of(pattern, verbs=("purchased", "bought"), more=()):
    texts = {name: [pattern.format(verb, n) for n in range(2, 42)] for name, verb in zip("ab", verbs, strict=True)}
    return Corpus.from_texts({**texts, "a": [*texts["a"], *more]})


def room_of(corpus, **descriptions):
    return asking.Classroom(corpus, learn_codec(corpus), descriptions, 1)


class Embedder:
    def in_context(self, sentences):
        return [torch.stack([self.vector(ALIKE.get(word, word)) for word in words]) for words in sentences]

    def vector(self, word):
        generator = torch.Generator().manual_seed(random.Random(word).getrandbits(31))
        return torch.nn.functional.normalize(torch.randn(2000, generator=generator), dim=0)


@pytest.fixture
def asked(monkeypatch):
    calls = []

    def answer(texts, source, target):
        calls.append((source, target, texts))
        return [text.replace("purchased", "bought") for text in texts]

    monkeypatch.setattr(asking.Teacher, "open", lambda name, device: answer)
    return calls


def test_a_teacher_is_asked_in_prose_and_by_turns_and_never_twice(asked, tmp_path):
    room, file = room_of(corpus_of("we {} {} of the apples ."), a="stiff"), tmp_path / "teacher.json"
    answers = room.ask("t", "cpu", file, 1)
    assert [call[:2] for call in asked] == [("stiff", "b"), ("b", "stiff")] * 3
    assert len(answers) == 80 and all(text.startswith("We ") and text.endswith("apples.") for _, text in answers)
    assert room.ask("t", "cpu", file, 0) == answers and len(asked) == 6
    assert room.ask("another", "cpu", file, asking.minutes_taken(file) / 2) == []


@pytest.mark.parametrize(
    ("answer", "kept"),
    [
        ("We bought 7 apples for the ripe-fruit stall.", "we bought 7 apples for the ripe-fruit stall ."),
        ("We purchased 7 apples, for the ripe-fruit stall!", None),
        ("We bought 8 apples for the ripe-fruit stall.", None),
        ("We never bought 7 apples for the ripe-fruit stall.", None),
        ("We bought 7 apples.", None),
        ("We bought 7 apples for the ripe-fruit stall last Easter.", None),
        ("", None),
    ],
)
def test_only_a_faithful_rewrite_is_kept_and_it_is_spelled_as_the_corpus_is(answer, kept):
    line = "we purchased 7 apples for the ripe-fruit stall ."
    room = room_of(corpus_of("we {} {} apples for the shop .", more=[line]))
    pairs = list(sift(room, [(Source(tuple(line.split()), 0, 1), answer)], Embedder()))
    assert pairs == [{"a": line, "b": kept}] * bool(kept)


def test_an_answer_that_goes_the_wrong_way_is_dropped():
    room = room_of(corpus_of("We {} {} of the apples."))
    source = Source(next(iter(room.sentences[1])), 1, 0)
    answer = room.sentences[1][source.words].replace("bought", "purchased")
    assert list(sift(room, [(source, answer)], Embedder())) == [{"b": "We bought 2 of the apples.", "a": answer}]
    room.sentences[0][source.words] = room.sentences[1][source.words]
    assert not list(sift(room, [(Source(source.words, 0, 1), answer)], Embedder()))


def test_auto_asks_no_teacher_where_words_mark_the_style_and_goes_on_where_none_is_to_be_had(tmp_path, caplog):
    lesson = teaching.Lesson(teaching.AUTO, {}, 1, "cpu", tmp_path / "teacher.json")
    pattern = "We {} {} of the apples that they were selling in the morning."
    marked, unmarked = corpus_of(pattern), corpus_of(pattern, ("bought", "bought"))
    assert teaching.with_taught_pairs(marked, PrepareOptions(), lesson) is marked and "teacher" not in caplog.text
    assert teaching.with_taught_pairs(unmarked, PrepareOptions(), lesson) is unmarked
    assert "going on without a teacher" in caplog.text


def test_the_teacher_neither_reads_nor_writes_valid_text(asked, monkeypatch, tmp_path):
    monkeypatch.setattr(teaching, "Embedder", lambda *_: Embedder())
    for name in ("load_model", "load_tokenizer", "locate"):
        monkeypatch.setattr(teaching.sources, name, lambda name, *_: name)
    lesson = teaching.Lesson("t", {}, 1, "cpu", tmp_path / "teacher.json")
    corpus = corpus_of("We {0} {1} of the apples. They {0} {1} of the pears.")
    taught = teaching.with_taught_pairs(corpus, PrepareOptions(base="auto"), lesson)
    valid = " ".join(line for domain in "ab" for line in taught.lines("valid", domain))
    assert valid.count(".") == 16 and len(taught.pairs) == 72 and not corpus.has("valid", "a")
    assert not any(text in valid for *_, texts in asked for text in texts)


def test_the_fit_s_negation_decides_which_answers_pass():
    corpus = corpus_of("we {} {} apples for the shop .")
    source = Source(("we", "purchased", "7", "apples", "."), 0, 1)
    rooms = [asking.Classroom(corpus, learn_codec(corpus), {}, 1, negation) for negation in ("keep", "free")]
    assert [room.profile.negation for room in rooms] == ["keep", "free"]
    assert not list(sift(rooms[0], [(source, "We never bought 7 apples.")], Embedder()))


def test_a_corpus_that_cannot_be_fitted_is_refused_before_the_teacher_starts(asked, hub, tmp_path):
    corpus = Corpus.from_texts({"a": ["We bought some of the apples."] * 20})
    models = {"base": str(hub / "bart"), "embedder": str(hub / "bert"), "sentence_prior": str(hub / "llama")}
    options = FitOptions("pretrained", teacher=str(hub / "llama"), prepare=models)
    with pytest.raises(UserError, match="only the domain a"):
        fit(corpus, tmp_path, options, cpu=True)
    assert not asked


def test_another_command_starts_without_the_answers_and_minutes_of_the_last(tmp_path):
    with claim(tmp_path, {"minutes": 50}, {}) as work:
        write_json(work / ANSWERS_FILE, asking.ANSWERS.stamp({"seconds": 600, "answers": {}}))
    for minutes, taken in ((50, 10), (20, 0)):
        with claim(tmp_path, {"minutes": minutes}, {}) as work:
            assert asking.minutes_taken(work / ANSWERS_FILE) == taken


def test_wrong_flags_are_refused():
    with pytest.raises(UserError, match="--preset pretrained, or drop --teacher"):
        FitOptions(preset="light", teacher="some/model")
    with pytest.raises(UserError, match="--describe needs words"):
        FitOptions(describe={"a": ""})
    with pytest.raises(UserError, match="no domain 'c'; choose from a, b"):
        teaching.check_descriptions({"c": "plain"}, corpus_of("We {} {}."))
