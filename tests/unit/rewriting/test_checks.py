"""Whatever a network proposes, these rewrites never come out."""

import pytest

from fairseq_dlsm.pipeline import verdict
from fairseq_dlsm.pipeline.presets import PRESETS
from fairseq_dlsm.rewriting.choosing import Chooser
from fairseq_dlsm.rewriting.light.small_edits import deletable
from fairseq_dlsm.rewriting.options import Search
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Candidate, Domain, Source
from fairseq_dlsm.rewriting.rewriter import Rewriter
from fairseq_dlsm.rewriting.weights import NETWORK, Weights
from fairseq_dlsm.text.codec import Codec
from fairseq_dlsm.text.protecting import Terms

SHARED = ["the meeting is on Tuesday at noon", "we waited for the bus", "it was a day , you know"] * 30
OLD = [*SHARED, *["thou shalt pay", "the king hath a dirty garden", "I do not come"] * 30]
NEW = [*SHARED, *["you will pay", "the king has a clean garden", "I do not come", "ask Yahweh now"] * 30]
COMPLAINTS = [*SHARED, *["it was not good", "never again", "dirty , no"] * 30]


def profile(*domains):
    return Profile.learn([line.split() for line in lines] for lines in domains or (OLD, NEW))


def rewriter(propose, confidence=1.0, known=None):
    def proposer(sources, search):
        return [[Candidate(tuple(propose(" ".join(source.words)).split()), 0.0)] for source in sources]

    chooser = Chooser(proposer, [], Weights({NETWORK: 1}), lambda *_: confidence, known or profile())
    return Rewriter([Domain("old"), Domain("new")], Codec(), chooser)


def result(source, proposal, confidence=1.0, known=None, **search):
    model = rewriter(lambda _: proposal, confidence, known)
    return model([source], 0, 1, Search(**{"strength": 0.5, **search}), Terms())[0].result()


@pytest.mark.parametrize("strength", [0, 0.5, 1])
@pytest.mark.parametrize(
    ("source", "proposal", "reason"),
    [
        ("-", "you will pay", "no words"),
        ("12345", "no 12345", "no words"),
        ("https://example.org/thou", "you will pay", "no words"),
        ("the meeting is on Tuesday at 3", "the problem is on Tuesday at 3", "no word of it marks"),
        ("you will pay", "you will pay now", "no word of it marks"),
        ("thou shalt pay", "thou shalt pay", "found no sound edit"),
        ("thou shalt pay", "do not pay", "adds a negation"),
        ("thou shalt not pay", "you will pay", "drops a negation"),
        ("the Walmart on 2nd street was dirty", "the Place on 2nd street was clean", "drops the name 'Walmart'"),
        ("thou waited 55 minutes", "you love 55 spot", "changes what '55' counts"),
        ("thou waited 55 minutes", "you waited 5 minutes", "drops '55'"),
        ("the king hath given thee a garden", "the king has given yahweh a garden", "makes up the name"),
        ("thou shalt pay", "you will pay _num_", "makes up '_num_'"),
        ("thou shalt pay", "you will pay \ufffd", "broken character"),
        ("the king hath thy garden", "the king has my garden", "who is meant"),
        ("thou shalt pay", "I'll pay", "who is meant"),
        ("thou shalt pay {name}", "you will pay", "template field"),
    ],
)
def test_a_spoiled_rewrite_leaves_the_sentence_as_it_is(source, proposal, reason, strength):
    found = result(source, proposal, strength=strength)
    assert (found.text, found.changed) == (source, False)
    assert reason in found.reason


def test_a_sound_rewrite_passes_and_any_does_without_checks():
    assert result("thou shalt pay Anna 5 pounds", "you will pay Anna 5 pounds").changed
    assert result("thou shalt pay", "do not pay", 0.1, checks=False, min_confidence=0.9).text == "do not pay"


def test_negation_is_free_only_where_the_domains_differ_in_it():
    assert (profile().negation, profile(COMPLAINTS, NEW[:90]).negation) == ("keep", "free")
    assert result("it was not good", "it was good", known=profile(COMPLAINTS, NEW[:90])).changed


def test_a_few_lines_that_share_no_words_are_still_checked():
    assert not result("thou shalt pay", "do not go", known=profile(["thou shalt pay"] * 9, ["you will go"] * 9)).changed


def test_a_doubtful_rewrite_is_withheld_and_shown():
    found = result("thou shalt pay", "you will pay", 0.4, min_confidence=0.5)
    assert (found.text, found.withheld, found.confidence) == ("thou shalt pay", "you will pay", 0.4)


def test_a_doubtful_favourite_gives_way_to_a_sound_rewrite():
    found = [Candidate(tuple(text.split()), -rank) for rank, text in enumerate(["you will go", "you will pay"])]
    chooser = Chooser(lambda *_: [found], [], Weights({NETWORK: 1}), lambda own, _: 0.2 - own[NETWORK] / 2, profile())
    (decision,) = chooser([Source(("thou", "shalt", "pay"), 0, 1)], Search(0.5, min_confidence=0.5))
    assert (decision.outputs[0].words, decision.withheld) == (found[1].words, None)


def test_a_word_that_only_starts_sentences_is_no_name():
    known = profile([*OLD, *["Ay , thou art Romeo", "Romeo , thou art"] * 30], [*NEW, *["Yes , you are"] * 30])
    assert result("Ay , thou art", "Yes , you are", known=known).changed
    assert "drops the name" in result("Romeo , thou art", "Yes , you are", known=known).reason


def tried(propose, confidence, lines=OLD[-30:], known=None, preset="light"):
    sources = [Source(tuple(line.split()), 0, 1) for line in lines]
    return verdict.attempt(rewriter(propose, confidence, known), sources, 0.5, PRESETS[preset])


def test_a_fit_withholds_more_of_a_model_that_doubts_itself():
    sure, unsure = (tried(lambda text: text.replace("thou", "you").replace("hath", "has"), c) for c in (0.9, 0.45))
    assert (sure.min_confidence, len(sure.changes)) == (0.3, 20)
    assert unsure.min_confidence == 0.5 and not unsure.changes
    assert "rewrites 20" in verdict.summary(sure, ["old", "new"])[0]


@pytest.mark.parametrize(("preset", "changed"), [("light", 1), ("pretrained", 0)])
def test_a_pretrained_model_withholds_what_is_likelier_spoiled_than_sound_however_rare(preset, changed):
    found = tried(lambda _: "you are", 0.45, ["thou art", *["12345"] * 20], preset=preset)
    assert len(found.changes) == changed


@pytest.mark.parametrize(
    ("propose", "options", "warning"),
    [
        (str, {}, "copying"),
        (lambda text: f"{text} you know", {}, "gain 'you know'"),
        (str, {"lines": NEW[-30:]}, "hardly be told apart"),
    ],
)
def test_a_fit_warns(propose, options, warning):
    assert any(warning in text for text in verdict.warnings(tried(propose, 0.9, **options), ["old", "new"]))


def test_pairs_may_show_a_style_that_most_sentences_do_not():
    said = verdict.warnings(tried(str, 0.9, lines=NEW[-30:]), ["old", "new"], paired=True)
    assert not any("told apart" in text for text in said)


@pytest.mark.parametrize(("ending", "confidence"), [("not", 0.9), ("now", 0.1)])
def test_a_model_whose_rewrites_are_withheld_is_not_said_to_copy(ending, confidence):
    found = tried(lambda text: f"{text} {ending}", confidence, ["thou shalt pay"] * 30)
    (said,) = verdict.warnings(found, ["old", "new"])
    assert "rewrites of 30 of the 30 sentences tried were withheld" in said


@pytest.mark.parametrize(("old", "warned"), [("thou", False), ("nothing", True)])
def test_a_model_is_not_said_to_copy_if_what_it_leaves_needs_no_edit(old, warned):
    found = tried(lambda text: text.replace(old, "you"), 0.9, ["thou shalt pay"] * 12 + SHARED)
    assert any("cop" in text for text in verdict.warnings(found, ["old", "new"])) == warned


def test_a_corpus_too_small_to_show_a_style_is_called_small():
    often, seldom = "the river runs by a hill", "we like the music in town"
    found = tried(str, 0.9, [often] * 30, profile([often] * 12 + [seldom] * 2 + ["alas"], [often] * 2 + [seldom] * 12))
    said = " ".join(verdict.warnings(found, ["old", "new"]))
    assert "too small to show" in said and "differ in subject" not in said


def test_a_fit_with_pairs_is_not_told_that_its_domains_differ_in_subject():
    often, seldom = "the river runs by a hill", "we like the music in town"
    known = profile([often] * 600 + [seldom] * 100 + ["alas"], [often] * 100 + [seldom] * 600)
    found = tried(str, 0.9, [often] * 30, known)
    assert any("differ in subject" in text for text in verdict.warnings(found, ["old", "new"]))
    assert not any("differ in subject" in text for text in verdict.warnings(found, ["old", "new"], paired=True))


def test_a_direction_that_is_left_alone_does_not_hide_the_harm_in_the_other():
    sources = [Source(("thou", "art"), 0, 1)] * verdict.ENOUGH + [Source(("12345",), 1, 0)] * verdict.ENOUGH
    found = verdict.attempt(rewriter(lambda _: "you are", 0.7), sources, 0.5, PRESETS["light"])
    assert (found.spoiled, found.worst_spoiled, found.min_confidence) == pytest.approx((0.15, 0.3, 0.5))


@pytest.mark.parametrize(
    ("source", "left"),
    [
        ("the damn bus", "the bus"),
        ("damn , we waited", "we waited"),
        ("we waited , damn !", "we waited !"),
        ("we waited , damn , for the bus", "we waited , for the bus"),
        ("damn !", "damn !"),
    ],
)
def test_a_deleted_style_word_leaves_a_whole_sentence(source, left):
    known, words = profile([*SHARED, *["the damn day"] * 60], [*SHARED, *["the day"] * 60]), tuple(source.split())
    gone = deletable(Source(words, 0, 1), known)
    assert [word for at, word in enumerate(words) if at not in gone] == left.split()


def test_an_opinion_or_a_pronoun_is_never_just_deleted():
    assert not deletable(Source(("thou", "shalt", "pay"), 0, 1), profile())
    known = profile(COMPLAINTS, [*SHARED, *["it was good"] * 30])
    assert known.negation == "free" and not deletable(Source(("the", "dirty", "bus"), 0, 1), known)


def test_one_word_of_the_old_style_does_not_mark_an_output_whose_others_outweigh_it():
    known = profile(
        ["a good day"] * 80 + ["a bad day"] * 10, ["a good day"] * 10 + ["not a good day"] * 10 + ["a bad day"] * 70
    )
    assert known.lean("good", 0, 1) > 1
    assert result("good , good", "good", known=known, checks=False).off_style
    assert not result("good , good", "bad , not good", known=known, checks=False).off_style
