"""What the language model is told of a style that reaches beyond a list of words, and what is kept of its answer."""

import dataclasses

import pytest
from scripted_chat import Script, sentences

from fairseq_dlsm.pipeline.llm import counting
from fairseq_dlsm.pipeline.llm.describing import describe
from fairseq_dlsm.rewriting.llm import prompts
from fairseq_dlsm.rewriting.llm.contrast import Contrast
from fairseq_dlsm.rewriting.llm.direction import Direction, Request
from fairseq_dlsm.rewriting.llm.edits import Text
from fairseq_dlsm.rewriting.llm.knowledge import Boundary, Example, Knowledge, StyleWord
from fairseq_dlsm.rewriting.proposing import Domain
from fairseq_dlsm.text.codec import Codec

TEXTS = [list(map(Text, sentences(domain))) for domain in "ab"]
OLD, NEW = "Our customers will purchase the big engine.", "Our clients will buy the big engine."


def knowledge(closed=False, description="short and plain", bias=3, **given):
    """With a positive `bias`, the words that both domains use lean towards the first."""
    boundary = Boundary([bias, 1, 0, 0, 0, 0], 0, -9, closed)
    known = Knowledge(
        [Domain("stiff"), Domain("plain", description)],
        Codec("raw"),
        counting.count_terms(TEXTS),
        {(0, 1): boundary, (1, 0): boundary},
        [StyleWord(0, 1, "customers"), StyleWord(0, 1, "purchase")],
        [Example({0: "We purchase tea.", 1: "We buy tea."}, 0)],
    )
    return dataclasses.replace(known, **given)


def rewrite(known, source, *answers, **request):
    """The proposal, and the note under the sentence each time that it was asked for."""
    script = Script()
    script.answers[source[-6:]] = list(answers)
    [proposal] = Direction(script, known, 0, 1).propose([Request(Text(source), **request)])
    return proposal.text, [messages[-1]["content"].partition("\n")[2] for messages in script.asked]


def test_if_other_words_lean_too_the_style_words_are_named_only_once_they_have_been_left():
    assert rewrite(knowledge(), OLD, NEW) == (NEW, ["[wholly short and plain]"])
    notes = ["[wholly short and plain]", "[wholly short and plain; change: purchase]"]
    assert rewrite(knowledge(), OLD, OLD.replace("customers", "clients"), NEW) == (NEW, notes)


def test_they_are_named_at_once_if_they_are_all_of_the_style():
    assert rewrite(knowledge(bias=-3), OLD, NEW) == (NEW, ["[wholly short and plain; change: customers, purchase]"])
    assert rewrite(knowledge(closed=True), OLD, NEW) == (NEW, ["[change: customers, purchase]"])


def test_a_counterpart_is_always_named_and_a_gentle_request_asks_for_the_words_alone():
    paired = knowledge(style_words=[StyleWord(0, 1, "customers"), StyleWord(0, 1, "purchase", "buy")])
    assert rewrite(paired, OLD, NEW)[1] == ["[wholly short and plain; change: purchase → buy]"]
    assert rewrite(knowledge(), OLD, NEW, leeway=0)[1] == ["[change: customers, purchase]"]


@pytest.mark.parametrize(
    "description", ["", "short]; keep: tea", "as a kind old farmer would put it to his own grandchildren"]
)
def test_a_description_that_does_not_fit_the_note_is_not_repeated(description):
    assert rewrite(knowledge(description=description), OLD, NEW)[1] == ["[wholly in the new style]"]


def test_the_examples_end_in_people_s_text_and_then_in_the_rewrites_that_go_furthest():
    real = [Example({0: f"We purchase {count}.", 1: f"We buy {count}."}, 0) for count in range(11)]
    timid, bold = (Example({0: OLD, 1: text}, 1) for text in (OLD.replace("purchase", "buy"), NEW))
    shown = prompts.shown_pairs(Contrast(knowledge(examples=[timid, bold, *real]), 0, 1))
    assert sorted(new.written for _, new in shown) == sorted(example.texts[1] for example in (bold, *real))


def test_dropped_content_comes_back_unless_a_phrase_nearby_has_taken_its_part():
    source = "Our customers paint the boat with heavy green machine parts and leave."
    dropped = "Our clients paint the boat and leave."
    assert rewrite(knowledge(), source, dropped)[0] == source.replace("customers", "clients")
    recast = "Our clients paint it all over the boat and leave."
    assert rewrite(knowledge(), source, recast)[0] == recast
    made_up = "Our very own clients paint it with heavy green machine parts."
    assert rewrite(knowledge(), "Our customers paint it.", made_up)[0] == "Our very own clients paint it."


def test_an_edit_that_makes_up_a_number_is_not_undone_where_that_would_bring_its_verb_twice():
    source, recast = "Yearly boats may be painted by teams.", "You can paint boats every 12 months by teams."
    assert rewrite(knowledge(), source, recast)[0] == recast  # The checks then refuse it whole.
    assert (
        rewrite(knowledge(), "Teams paint boats yearly.", "Teams paint boats 12 times.")[0]
        == "Teams paint boats yearly."
    )


@pytest.mark.parametrize(("private", "kept"), [({"stiff"}, True), ({"customers"}, False)])
def test_a_description_may_repeat_a_domain_s_name_but_no_other_private_word(private, kept):
    script, found = Script(), ["stiff towards customers", "plain and easy"]
    script.answers["1. stiff"] = " / ".join(found)
    assert describe(script, Contrast.both(knowledge(), 0, 1), TEXTS, private) == (found if kept else ["", ""])
