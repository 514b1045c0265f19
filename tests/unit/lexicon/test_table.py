import json

import pytest

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.lexicon import Lexicon
from fairseq_dlsm.lexicon.letters import LetterRules, copy_case
from fairseq_dlsm.lexicon.table import Direction


@pytest.fixture
def lexicon():
    rules = LetterRules({("", "l", "j"): "", ("l", "j", ""): "љ", ("", "a", ""): "а", ("", "ß", ""): "ss"})
    words = {"dog": [("Hund", 0.75), ("Köter", 0.25)], "I": [("ich", 1.0)], "\ud800": [("\\", 1.0)]}
    return Lexicon(["a", "b"], {("a", "b"): Direction(words, rules), ("b", "a"): Direction({}, LetterRules())})


@pytest.mark.parametrize(
    "word, expected",
    [("dog", "Hund"), ("DOG", "HUND"), ("I", "ich"), ("Lja", "Ља"), ("LJA", "ЉА"), ("İxß😀", "İxss😀"), ("", "")],
)
def test_the_table_comes_first_then_letters_then_the_word(lexicon, word, expected):
    assert lexicon.translate(word, "a", "b") == expected
    assert lexicon.translate(word, "b", "a") == lexicon.translate(word, "a", "a") == word


@pytest.mark.parametrize(
    "model, word, expected",
    [("Ab", "xyz", "Xyz"), ("AB", "xyz", "XYZ"), ("A", "xy", "Xy"), ("AbC", "xyz", "XyZ"), ("▁Ab", "▁xyz", "▁Xyz")],
)
def test_copy_case(model, word, expected):
    assert copy_case(model, word) == expected


def test_a_rule_needs_two_examples_to_look_at_its_neighbours():
    plain = [(word, 1, "x") for word in ("ka", "ta", "pa", "sa")]
    assert LetterRules.learn([*plain, ("ma", 1, "y")]).respell("mama") == "mxmx"
    assert LetterRules.learn([*plain, ("ma", 1, "y"), ("mat", 1, "y")]).respell("mata") == "mytx"


def test_saving_loses_nothing(lexicon, tmp_path):
    lexicon.save(tmp_path / "saved.json")
    loaded = Lexicon.load(tmp_path / "saved.json")
    assert loaded.to_state() == lexicon.to_state() == json.loads(json.dumps(lexicon.to_state()))
    assert loaded.candidates("dog", "a", "b") == [("Hund", 0.75), ("Köter", 0.25)]
    assert [path.name for path in tmp_path.iterdir()] == ["saved.json"]


@pytest.mark.parametrize(
    "change, message",
    [({"format": 2}, "upgrade"), ({"directions": []}, "damaged"), ({"domains": 3}, "damaged"), (None, "not valid")],
)
def test_a_bad_file_is_named(lexicon, tmp_path, change, message):
    (tmp_path / "bad.json").write_text(json.dumps(lexicon.to_state() | change) if change else '{"format": 1')
    with pytest.raises(UserError, match=f"bad.json.*{message}"):
        Lexicon.load(tmp_path / "bad.json")


def test_an_unknown_domain_is_named(lexicon):
    with pytest.raises(UserError, match="no domain 'c'; choose from a, b"):
        lexicon.translate("dog", "a", "c")
