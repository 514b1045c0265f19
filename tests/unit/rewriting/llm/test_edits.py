"""Properties of edits, on random sentences."""

import random

import pytest

from fairseq_dlsm.rewriting.llm.edits import Text, apply_edits, find_edits

WORDS = ["the", "tea", "was", "good", "we", "I", "Anna", "GitHub", "don't", "café", "12", "3.5", "{name}", "well-made"]
WORDS += ["so,", "(really)", '"yes"', "end.", "why?", "привет"]


def changed(draw):
    """A sentence, and a rewrite of it."""
    old = draw.choices(WORDS, k=draw.randint(1, 12))
    new = list(old)
    for _ in range(draw.randint(0, 3)):
        at = draw.randint(0, len(new))
        new[at : at + draw.randint(0, 2)] = draw.choices(WORDS, k=draw.randint(0, 2))
    end = draw.choice([".", "!", "", " ."])
    return Text(draw.choice([" ", " ", "  "]).join(old) + end), Text(" ".join(new or ["tea"]) + end.strip())


def letters(text):
    return "".join(text.split()).lower()


@pytest.mark.parametrize("seed", range(3))
def test_no_edit_gives_the_source_and_all_give_the_rewrite(seed):
    draw = random.Random(seed)
    for source, rewrite in (changed(draw) for _ in range(150)):
        assert apply_edits(source, rewrite, []) == source.written
        assert letters(apply_edits(source, rewrite, find_edits(source, rewrite))) == letters(rewrite.written)
        assert not find_edits(source, Text(source.written.upper().replace("{NAME}", "{name}")))


@pytest.mark.parametrize("seed", range(3))
def test_some_edits_change_their_own_words_and_no_others(seed):
    draw = random.Random(seed)
    for source, rewrite in (changed(draw) for _ in range(150)):
        edits, expected = [edit for edit in find_edits(source, rewrite) if draw.random() < 0.5], list(source.keys)
        for old, new in reversed(edits):
            expected[old.start : old.stop] = rewrite.keys[new.start : new.stop]
        assert letters(apply_edits(source, rewrite, edits)) == letters("".join(expected))


@pytest.mark.parametrize(
    "source, rewrite, expected",
    [
        ("We  purchase TEA, too.", "We buy tea, too.", "We buy TEA, too."),
        ("We purchase  TEA  too.", "We buy tea too.", "We buy TEA  too."),
        ("we purchase tea , too .", "We buy tea, too.", "we buy tea , too ."),
        ("Kindly send it.", "send it.", "Send it."),
        ("He said, Know ye Laban?", "He said, Do you know Laban?", "He said, Do you know Laban?"),
        ("If so, Partner pays.", "If so, the partner pays.", "If so, the Partner pays."),
    ],
)
def test_what_is_kept_keeps_its_case_and_spacing(source, rewrite, expected):
    source, rewrite = Text(source), Text(rewrite)
    assert apply_edits(source, rewrite, find_edits(source, rewrite)) == expected
