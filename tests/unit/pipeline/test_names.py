import pytest

from fairseq_dlsm.pipeline.prepare import PrepareOptions, prepare
from fairseq_dlsm.text.corpus import Corpus
from fairseq_dlsm.text.names import count_words, find_names

FILLER = ["The king said that God was good to us all ."] * 400
LINES = ["Henry told Richard so .", "We met Henry on Monday .", "Alas , we will ask Will . Hark , O king ."] * 3


def names(*domains):
    return find_names([count_words(map(str.split, lines)) for lines in domains])


def test_names_are_rare_and_capitalised_inside_sentences():
    assert names(FILLER + LINES, [*FILLER, "HENRY's !", "HENRY"]) == {"Henry", "HENRY's", "HENRY", "Richard", "Monday"}


def test_german_nouns_are_not_names():
    german = [f"Wir sehen das {a}{b}ing ." for a in "BDFGHK" for b in "aeiou"]
    assert names(FILLER * 2 + LINES, german) == set()


@pytest.mark.parametrize(
    ("raw", "options", "kept"),
    [
        (True, {}, False),
        (False, {}, False),
        (False, {"tokenize": "none"}, True),
        (False, {"subwords": "fastbpe"}, True),
    ],
)
def test_names_stay_out_of_the_dictionary(tmp_path, raw, options, kept):
    lines = [line.replace(" .", ".").replace(" ,", ",") if raw else line for line in FILLER + LINES * 3 + FILLER * 3]
    prepare(Corpus.from_texts({"a": lines, "b": lines}), tmp_path / "data", PrepareOptions(**options))
    symbols = (tmp_path / "data" / "dict.txt").read_text().split()
    assert "God" in symbols and ("Richard" in symbols) == kept
