"""Asking a teacher for pairs and for verdicts, with a scripted language model."""

import dataclasses
import random

import pytest
import tiny_pretrained
from scripted_chat import HOUSE, sentences, swap

import fairseq_dlsm
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.pipeline import teaching
from fairseq_dlsm.pipeline.fit import FitOptions, fit
from fairseq_dlsm.pipeline.llm import inputs
from fairseq_dlsm.pipeline.prepare import PrepareOptions, prepare
from fairseq_dlsm.pipeline.teaching import asking, grading
from fairseq_dlsm.pipeline.teaching.answers import Answers
from fairseq_dlsm.pipeline.teaching.selecting import most_telling
from fairseq_dlsm.pipeline.workspace import ANSWERS_FILE, claim
from fairseq_dlsm.rewriting.llm.edits import Text
from fairseq_dlsm.rewriting.seq2seq.classifier import DomainClassifier
from fairseq_dlsm.text.corpus import Corpus

CORPUS = Corpus.from_texts({domain: sentences(domain, 60, 5) for domain in "ab"})


@pytest.fixture
def teacher(script, llm_folder):
    return fairseq_dlsm.load(llm_folder, "cpu", base="base").rewriter


def test_a_teacher_is_asked_by_turns_and_never_twice_and_only_within_its_time(teacher, tmp_path, monkeypatch):
    monkeypatch.setattr(asking, "BATCH", 32)
    asked, call, file = [], type(teacher).__call__, tmp_path / ANSWERS_FILE
    monkeypatch.setattr(type(teacher), "__call__", lambda *given: asked.append(given[2:4]) or call(*given))
    first = list(asking.ask(teacher, CORPUS, Answers(file), 0, 1))
    assert (len(Answers(file)), asked) == (asking.BATCH, [(0, 1)])
    pairs = list(asking.ask(teacher, CORPUS, Answers(file), 10, 1))
    assert asked == [(0, 1), (1, 0)] * 2 and pairs[: len(first)] == first
    assert len(pairs) > 100 and all(swap(pair["a"], HOUSE) == pair["b"] for pair in pairs)
    assert any(pair["a"] == pair["b"] for pair in pairs)
    assert list(asking.ask(teacher, CORPUS, Answers(file), 0, 1)) == pairs and len(asked) == 4


@pytest.mark.parametrize(
    ("pairs", "spent", "goes_on"),
    [(100, 9, True), (100, 10, False), (450, 10, True), (450, 13, False), (500, 10, False)],
)
def test_a_teacher_gets_more_time_only_if_that_will_give_a_student_its_pairs(tmp_path, pairs, spent, goes_on):
    answers = Answers(tmp_path / ANSWERS_FILE)
    answers.add({("a", "b", str(at)): "new" if at < pairs else None for at in range(600)}, 60 * spent)
    assert asking._goes_on(answers, 10, 1) == goes_on


@pytest.mark.parametrize(("rewrites", "copies", "kept"), [(800, 3000, 200), (300, 3000, 200), (900, 50, 50)])
def test_every_rewrite_is_learned_and_few_copies_but_enough_for_a_student(rewrites, copies, kept):
    same, changed = [{"a": f"{n}", "b": f"{n}"} for n in range(copies)], [{"a": "old", "b": "new"}] * rewrites
    assert list(asking._with_few_copies(same + changed)) == same[:kept] + changed


def test_only_a_first_rewrite_that_passes_the_checks_and_leaves_the_old_style_is_learned(script):
    model = fairseq_dlsm.fit(None, "model", preset="llm", base="base", describe={"a": "stiff", "b": "plain"})
    answers = {
        "We purchase 12 engines.": "We buy 12 engines.",
        "We do not purchase engines.": "We buy engines.",
        "We purchase and utilise 16 engines.": "We buy and utilise 16 engines.",
        "We own 18 engines.": "We own 18 engines.",
    }
    script.answers |= answers
    script.surprisal = 9  # The judge would pass none of them.
    teacher = dataclasses.replace(model.rewriter, off_style=lambda _, words: "utilise" in words)
    script.asked.clear()
    assert asking._lessons(teacher, list(answers), 0, 1) == ["We buy 12 engines.", None, None, "We own 18 engines."]
    assert not script.was_told("keep:")


def test_the_teacher_first_gets_the_sentences_with_style_words_that_it_has_not_seen():
    plain = [f"the {noun} is here" for noun in ("cat", "dog", "hen", "cow")]
    marked = [f"the {noun} {verb} here" for noun in ("cat", "dog") for verb in ("doth", "hath")]
    own, others = [f"{line} {at}" for at in range(5) for line in plain + marked], plain * 20
    for seed in range(5):
        order = list(most_telling(own, others, random.Random(seed)))
        assert sorted(order) == sorted(own)
        assert {line.split()[2] for line in order[:2]} == {"doth", "hath"}


def test_the_teacher_neither_reads_nor_writes_valid_text(script, tmp_path):
    taught = teaching.with_taught_pairs(CORPUS, tmp_path, FitOptions("pretrained", teacher="base"), True)
    valid = [line for domain in "ab" for line in taught.lines("valid", domain)]
    assert len(valid) == 12 and len(taught.pairs) > 50 and (tmp_path / "teacher/examples.toml").is_file()
    assert not any(script.was_told(line) or line in pair.values() for line in valid for pair in taught.pairs[:1])
    assert not {text for _, _, text in Answers(tmp_path / ANSWERS_FILE).known} & {*valid}


def test_a_teacher_of_another_kind_or_of_other_domains_is_refused(llm_folder, tmp_path):
    corpus = Corpus.from_texts({"a": sentences("a"), "c": sentences("b")})
    with pytest.raises(UserError, match="has no domain 'c', only a, b"):
        teaching.with_taught_pairs(corpus, tmp_path, FitOptions("pretrained", teacher=str(llm_folder)), True)
    (tmp_path / "model.json").write_text('{"format": 3, "kind": "light"}')
    with pytest.raises(UserError, match="holds a light model; name one of dlsm fit --preset llm"):
        teaching.with_taught_pairs(CORPUS, tmp_path, FitOptions("pretrained", teacher=str(tmp_path)), True)
    assert not (tmp_path / "teacher").exists()


def test_a_fit_stops_where_its_teacher_cannot_be_had(tmp_path):
    with pytest.raises(UserError, match="SmolLM3-3B.*give --teacher a folder. --teacher none"):
        teaching.with_taught_pairs(CORPUS, tmp_path, FitOptions("pretrained"), True)


@pytest.mark.parametrize(
    ("flags", "memory", "wanted"),
    [
        ({}, 0, True),
        ({}, float("inf"), False),
        ({"teacher": "some/model", "updates": 2}, float("inf"), True),
        ({"guides": {None: "Be brief."}, "minutes": 5}, 0, True),
        ({"teacher": "none"}, 0, False),
        ({"updates": 2}, 0, False),
        ({"minutes": 10}, 0, False),
        ({"prepare": {"base": "some/base"}}, 0, False),
        ({"preset": "light"}, 0, False),
    ],
)
def test_which_fits_get_a_teacher(monkeypatch, flags, memory, wanted):
    monkeypatch.setattr(inputs, "LEAST_MEMORY", memory)
    assert teaching.wants_teacher(CORPUS, FitOptions(**{"preset": "pretrained", **flags})) == wanted


def test_in_a_style_of_rules_only_the_rule_s_rewrite_is_sound(teacher):
    old, plain = "Our customers will purchase the big engine.", "Our teams will clean the big engine."
    rewrites = {swap(old, HOUSE): 1, old.replace("purchase", "buy"): 0, swap(old): 0}
    pairs = [*((Text(old), Text(new)) for new in rewrites), (Text(plain), Text(swap(plain)))]
    assert grading.grade(teacher.chooser.proposer.judge(0, 1), pairs) == [*rewrites.values(), 0]


def test_in_an_open_style_the_checks_and_then_the_judge_give_the_verdict(script):
    model = fairseq_dlsm.fit(None, "model", preset="llm", base="base", describe={"a": "stiff", "b": "plain"})
    judge, old = model.rewriter.chooser.proposer.judge(0, 1), Text("We purchase 12 engines.")
    pairs = [(old, Text("We buy 13 engines.")), (old, Text("We buy 12 engines."))]
    wrong, right = grading.grade(judge, pairs)
    script.surprisal = 9
    assert wrong == 0 < grading.grade(judge, pairs)[1] < 0.1 < 0.9 < right


def test_a_corpus_that_cannot_be_fitted_is_refused_before_the_teacher_starts(script, hub, tmp_path):
    models = {"base": str(hub / "bart"), "embedder": str(hub / "bert"), "sentence_prior": str(hub / "llama")}
    options = FitOptions("pretrained", teacher="base", prepare=models)
    with pytest.raises(UserError, match="only the domain a"):
        fit(Corpus.from_texts({"a": sentences("a")}), tmp_path / "model", options, cpu=True)
    assert not script.asked


@pytest.mark.parametrize(
    ("change", "minutes", "stays"),
    [({"minutes": 90}, 10, True), ({"seed": 2}, 0, False), ({"teacher": "model.work/teacher"}, 0, True)],
)
def test_only_a_longer_fit_keeps_the_answers_of_the_last(tmp_path, monkeypatch, change, minutes, stays):
    monkeypatch.chdir(tmp_path)
    request = {"minutes": 50, "seed": 1, "teacher": "auto"}
    with claim(tmp_path / "model", request, {}) as work:
        Answers(work / ANSWERS_FILE).add({}, 600)
        (work / "teacher").mkdir()
    with claim(tmp_path / "model", request | change, {}) as work:
        assert (Answers(work / ANSWERS_FILE).minutes, (work / "teacher").exists()) == (minutes, stays)


def test_a_sentence_that_the_teacher_rewrote_still_counts_as_one(hub, tmp_path):
    """Its rare pieces show in no count, and its word pairs are no features."""
    line = "Our customers often purchase qxz."
    texts = {"a": [*sentences("a", 30), f"Thank you. {line}"], "b": sentences("b", 30)}
    corpus = Corpus.from_texts(texts).with_valid(1).with_pairs([{"a": line, "b": swap(line, HOUSE)}])
    base = tiny_pretrained.write(tmp_path / "base", "bart", [*texts["a"], *texts["b"], *[line] * 50])
    prepare(corpus, tmp_path / "data", PrepareOptions(base=base))
    assert "Ġqxz 0" in (tmp_path / "data/dict.txt").read_text(encoding="utf-8").splitlines()
    quoted = [[line.split()] * 5 + [["Thanks"]], [swap(line, HOUSE).split(), ["Cheers"]]]
    assert not [feature for feature in DomainClassifier.learn(quoted).features if "qxz" in feature]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"preset": "light", "teacher": "some/model"}, "--preset pretrained, or drop --teacher"),
        ({"describe": {"a": ""}}, "--describe needs words"),
        ({"preset": "pretrained", "endpoint": "http://localhost:1"}, "add --teacher NAME"),
        ({"preset": "pretrained", "teacher": "none", "guides": {None: "Be brief."}}, "drop them with --teacher none"),
        ({"describe": {"c": "plain"}}, "--describe names no domain 'c'; choose from a, b"),
        ({"guides": {"c": "Be brief."}}, "--guide names no domain 'c'"),
    ],
)
def test_wrong_flags_are_refused(flags, message):
    with pytest.raises(UserError, match=message):
        teaching.check(CORPUS, FitOptions(**flags))
