"""Untokenised text, and spans carried across a pair."""

import numpy as np
import pytest
from toy_bitext import toy_bitext

from fairseq_dlsm.alignment import Aligner
from fairseq_dlsm.alignment.bitext import Bitext
from fairseq_dlsm.alignment.projection import project
from fairseq_dlsm.alignment.untokenised import check_tokenised
from fairseq_dlsm.errors import UserError


@pytest.fixture(scope="module")
def aligner():
    return Aligner.train([(f"{source}.", f"{target}.") for source, target in toy_bitext(300).pairs], raw=True)


@pytest.mark.parametrize(
    "words",
    [
        "Anna|'s| |soup|,| |(|e.g.| |$4.50|)| |is|n't| |hot|!",
        "😀|我们|喜欢|音乐|。",
        "𠮷|と|東京|の|ホテル|で|Python|を|勉強|する|。",
        "ฉัน|ชอบ|แมว|\u00a0|cafe\u0301",
    ],
)
def test_raw_text_is_split_into_words_with_offsets(words):
    line = words.replace("|", "")
    found = [line[word.start : word.end] for word in Aligner.words(line)]
    assert found == [word for word in words.split("|") if word.strip()]


@pytest.mark.parametrize(
    "pair",
    [
        ("The soup is hot !", "汤很热！"),
        ("the soup is hot", "汤很热"),
        ("门 开着 。", "ドアが開いている。"),
        ("the soup is very hot today", "วันนี้ซุปร้อนมาก"),
        ("汤 很 热 。", "スープは 熱い。"),
        ("这 碗 汤 很 热", "このスープは今日とても熱い"),
        ("it is hot .", "ｽｰﾌﾟﾊ ｱﾂｲ｡"),
        ("the tea is very hot", "ཇ་འདི་ཧ་ཅང་ཚ་པོ་འདུག"),
        ("the tea is very hot", "ሻዩ፡በጣም፡ትኩስ፡ነው።"),
        ("the tea is very hot", "le\u00a0thé\u00a0est\u00a0chaud"),
        ("the tea is very hot today", "der,Tee,ist,heute,sehr,heiss"),
    ],
)
def test_text_that_plainly_is_raw_is_refused(pair):
    with pytest.raises(UserError, match="target is not tokenised: line 2 .* raw=True"):
        Aligner.train([("", ""), pair])


def test_a_trained_aligner_refuses_a_raw_sentence_but_not_a_short_translation(aligner):
    pair = "The soup is hot!", "汤很热！"
    for call in (aligner.align, aligner.posteriors, lambda *pair: aligner.lexicon([pair])):
        with pytest.raises(UserError, match="target is not tokenised: line 1 .* raw=True"):
            call(*pair)
    assert [aligner.posteriors(*pair, raw=raw).shape for raw in (False, True)] == [(4, 1), (5, 4)]
    assert aligner.posteriors("thank you very much", "谢谢").shape == (4, 1)


def test_invisible_marks_are_no_words():
    line = "\u200fשלום\u200f ฉัน\u200bชอบ"
    assert [line[word.start : word.end] for word in Aligner.words(line)] == ["שלום", "ฉัน", "ชอบ"]


def test_tokenised_text_passes_and_stray_lines_or_prose_get_a_warning(caplog):
    tokenised = [("Mr. Li 's computer is new .", "李 先生 的 电脑 是 新 的 。"), ("a computer", "コンピューター")] * 20
    check_tokenised(Bitext([("an international school", "ある インターナショナルスクール")]))
    check_tokenised(Bitext([("I do not know it", "bilmiyorum")]))
    check_tokenised(Bitext(tokenised))
    assert not caplog.text
    check_tokenised(Bitext([*tokenised, ("It is hot .", "很热。")]))
    check_tokenised(Bitext([("It is hot.", "Es ist heiß .")]))
    assert "target is not all tokenised: line 41" in caplog.text and "source does not look tokenised" in caplog.text


def test_spans_follow_their_words_in_both_directions(aligner):
    source, target = "ab, Anna  Berg ad bb!", "kl, «Anna Berg» ll kn zu!"
    name, swapped, part = aligner.project(source, target, [(4, 14, "PER"), (15, 17), [19, 20]])
    assert name[:4] == (5, 14, "PER", "Anna Berg") and name.probability > 0.5
    assert (swapped.text, swapped.label, part.text) == ("kn", None, "ll")
    assert aligner.project(source, target, [name[:3]], reverse=True)[0][:3] == (4, 14, "PER")
    marked = [(source, target, [(0, 2), (3, 4)]), (source, "", [(0, 2)]), ("", "", [])]
    assert [[span and span.text for span in spans] for spans in aligner.project_all(marked)] == [
        ["kl", None],
        [None],
        [],
    ]
    assert aligner.align(source, target, raw=True).links[:2] == [(0, 0), (1, 1)]


def test_a_span_crosses_free_words_but_not_a_clause_for_one_stray_link():
    source, target = Aligner.words("a b c"), Aligner.words(line := "t u v w x y z")
    links = np.zeros((3, 7))
    links[0, 0] = links[1, 2] = links[2, 3:6] = 0.9
    links[1, 6] = 0.5
    assert project((0, 3, None), source, target, line, links).text == "t u v"


@pytest.mark.parametrize("span", [(2, 2), (-1, 1), (0, 99), (0.5, 1), "ab", (1,), 3])
def test_a_bad_span_is_named(aligner, span):
    with pytest.raises(UserError, match="is no span of 'ab cd'"):
        aligner.project("ab cd", "kl mn", [span])
