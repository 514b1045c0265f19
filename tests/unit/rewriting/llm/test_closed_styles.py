"""Styles that lie in a list of words and phrases, or in a point of grammar."""

import dataclasses
import random
from collections import Counter

import pytest
from scripted_chat import Script, sentences

from fairseq_dlsm.pipeline.llm import counterparts, counting
from fairseq_dlsm.rewriting.llm.checks import refusal
from fairseq_dlsm.rewriting.llm.contrast import Contrast
from fairseq_dlsm.rewriting.llm.direction import Direction, Request
from fairseq_dlsm.rewriting.llm.edits import Text
from fairseq_dlsm.rewriting.llm.knowledge import Example, Knowledge, StyleWord
from fairseq_dlsm.rewriting.proposing import Domain
from fairseq_dlsm.text.codec import Codec


def counted(*domains, **given):
    texts = [list(map(Text, lines)) for lines in domains]
    known = Knowledge([Domain("a"), Domain("b")], Codec("raw"), counting.count_terms(texts), **given)
    return counting.with_triples(counting.with_boundaries(known, texts, 0), texts)


def house(*endings):
    """Each of `endings` is what the two domains write after a sentence, and how often."""
    sides = [[text for *both, count in endings for text in [both[side]] * count] for side in (0, 1)]
    plain = (sentences("a", 600, seed) for seed in (0, 1))
    return [
        [f"{s[:-1]} {e}." for s, e in zip(lines, side, strict=False)] + lines[len(side) :]
        for lines, side in zip(plain, sides, strict=True)
    ]


def found(known, *suggested):
    contrasts = Contrast.both(known, 0, 1)
    words = [StyleWord(c.domain, c.target, term) for c in contrasts for term in counting.marked_terms(c)]
    words = counterparts.with_counterparts(words, contrasts, Counter((0, *pair) for pair in suggested))
    return {word.phrase: word.counterpart for word in words if word.domain == 0}


def rewrite(known, source, *answers):
    """The proposal, and each question that the model was asked."""
    script = Script()
    script.answers[source[-5:]] = list(answers)
    [proposal] = Direction(script, known, 0, 1).propose([Request(Text(source))])
    return proposal.text, [messages[-1]["content"] for messages in script.asked]


def test_a_phrase_of_three_words_takes_the_place_of_its_parts():
    common = [(word, word, 60) for word in ("no", "time")]
    known = counted(*house(("never", "at no time", 60), *common))
    assert {"at no time", "at no", "no time"}.intersection(counting.marked_terms(Contrast(known, 1, 0))) == {
        "at no time"
    }
    assert found(known, ("never", "no")) == found(known, ("never", "at no time")) == {"never": "at no time"}


def test_part_of_a_longer_phrase_gets_no_counterpart():
    common = [(words, words, 50) for words in ("that event", "event", "that")]
    known = counted(*house(("in the event that", "if", 40), *common))
    assert not any(found(known, ("in the event", "if"), ("the event that", "if"), ("the event", "if")).values())


def test_no_long_number_is_counted_as_a_phrase():
    known = counted(*house(("12 34 56", "soon", 60), *((number, number, 60) for number in ("12", "34", "56"))))
    assert "12 34" in known.counts and "12 34 56" not in known.counts


def test_a_counterpart_that_both_domains_use_often_is_borne_out_by_its_neighbours():
    known = counted(
        *house(("because it rains", "as it rains", 25), ("as usual", "as usual", 300), ("so far", "so far", 200))
    )
    assert Contrast(known, 1, 0).significance("as") < counting.AGREEING
    assert found(known, ("because", "so"), ("because", "as")) == {"because": "as"}
    assert found(known, ("because", "so")) == {"because": ""}


@pytest.mark.parametrize(("written", "shared"), [("server", "server"), ("hostess", "")])
def test_words_share_a_counterpart_only_if_its_surplus_has_room_for_both(written, shared):
    known = counted(*house(("waiter", "server", 50), ("waitress", written, 40)))
    assert found(known, ("waiter", "server"), ("waitress", "server")) == {"waiter": "server", "waitress": shared}


@pytest.fixture(scope="module")
def ruled():
    endings = [("user", "member", 200), ("user interface", "user interface", 8), ("users", "users", 20)]
    known = counted(*house(*endings, ("really", "then", 40)), language="en")
    words = [StyleWord(0, 1, "user", "member", always=True), StyleWord(0, 1, "really")]
    return dataclasses.replace(known, style_words=words, examples=[Example({0: "A user.", 1: "A member."}, 0)])


def test_a_rule_spares_the_phrases_and_forms_that_the_target_uses_too(ruled):
    source = "One user showed the user interface to other users."
    assert rewrite(ruled, source) == ("One member showed the user interface to other users.", [])


def test_the_rules_go_first_and_the_model_changes_only_the_words_that_they_leave(ruled):
    text, asked = rewrite(ruled, "The user really needs a boat.", "Then, the user truly needs a boats.")
    assert text == "The member truly needs a boat."
    assert asked == ["The member really needs a boat.\n[change: really]"]


@pytest.mark.parametrize(
    ("rule", "source", "answer", "expected"),
    [
        (("log in", "sign in"), "We log in after he logs in.", "", "We sign in after he signs in."),
        (("user", "end user"), "The user and an end user agree.", "", "The end user and an end user agree."),
        (
            ("user", "member"),
            "A user really needs it ?",
            "A member, in truth, needs it?",
            "A member, in truth, needs it ?",
        ),
        (("user", "member"), "Please activate it today.", "Please turn it on today.", "Please turn it on today."),
    ],
)
def test_a_rule_of_the_user_s_own_leaves_the_sentence_whole(ruled, rule, source, answer, expected):
    words = [StyleWord(0, 1, *rule, always=True), StyleWord(0, 1, "really"), StyleWord(0, 1, "activate")]
    script, known = Script(), dataclasses.replace(ruled, style_words=words)
    script.answers[""] = answer
    [proposal] = Direction(script, known, 0, 1).propose([Request(Text(source, raw=True))])
    assert proposal.text == expected and not Contrast(known, 0, 1).is_off_style(Text(expected))


def addressed(pronoun, ending, seed):
    """Half of the sentences show the form of address by a verb alone, and no verb is common."""
    rng = random.Random(seed)
    verbs = ("".join(rng.choices("bdgklmnprt", k=4)) + ending for _ in range(300))
    return [
        f"{pronoun * (at % 2)}{verb} {rest.lower()}"
        for at, (verb, rest) in enumerate(zip(verbs, sentences("a", 300, seed), strict=True))
    ]


@pytest.fixture(scope="module")
def inflected():
    known = counted(addressed("Vous ", "ez", 0), addressed("Tu ", "es", 1), language="fr")
    words = [StyleWord(0, 1, "vous", "tu"), StyleWord(1, 0, "tu", "vous")]
    return dataclasses.replace(known, style_words=words, examples=[Example({0: "Vous aimez.", 1: "Tu aimes."}, 0)])


def test_a_style_is_inflected_only_if_the_endings_of_its_other_words_differ(inflected):
    assert Contrast(inflected, 0, 1).inflected and Contrast(inflected, 1, 0).inflected
    alike = Contrast(counted(addressed("Vous ", "es", 0), addressed("Tu ", "es", 1)), 0, 1)
    assert alike.closed and not alike.inflected
    spelt = (
        [*addressed("", ending, 2)[:20], *addressed(word, "es", 3)]
        for word, ending in (("Vous ", "ise"), ("Tu ", "ize"))
    )
    assert not Contrast(counted(*spelt), 0, 1).inflected


def test_a_rule_of_the_user_s_own_does_not_end_the_inflecting(inflected):
    known = dataclasses.replace(
        inflected, style_words=[*inflected.style_words, StyleWord(0, 1, "courriel", "mail", True)]
    )
    assert rewrite(known, "Envoyez un courriel ici.", "Envoie un mail ici.")[0] == "Envoie un mail ici."


def test_a_word_that_both_domains_use_is_not_taken_for_a_verb_and_its_pronoun(inflected):
    known = dataclasses.replace(inflected, counts={**inflected.counts, "rendez-vous": [4, 3]})
    assert not Contrast(known, 0, 1).is_off_style(Text("Tu as un rendez-vous demain."))


def test_an_inflected_style_is_rewritten_where_no_style_word_shows_it(inflected):
    assert Contrast(inflected, 0, 1).needs_rewriting(Text("Prenez un magazine."))
    assert rewrite(inflected, "Prenez un magazine.", "Prends un journal.") == (
        "Prends un magazine.",
        ["Prenez un magazine.\n[all forms as with tu]"],
    )


@pytest.mark.parametrize(("old", "new"), [("Vous savez tout.", "Tu sais tout."), ("Allez au marché.", "Va au marché.")])
def test_an_irregular_form_is_not_taken_for_an_idle_swap(inflected, old, new):
    assert rewrite(inflected, old, new)[0] == new


@pytest.mark.parametrize(
    "answer", ["Tu aimes Marseille ici.", "Tu aimes Madrid vraiment ici.", "Tu aimes Madrid, ici."]
)
def test_what_is_no_form_of_a_word_is_undone(inflected, answer):
    assert rewrite(inflected, "Vous aimez Madrid ici.", answer)[0] == "Tu aimes Madrid ici."


def test_a_pronoun_that_is_joined_to_its_verb_is_found_and_asked_about_again(inflected):
    text, asked = rewrite(inflected, "Voulez-vous du thé?", "Voulez-vous du thé?", "Veux-tu du thé?")
    assert text == "Veux-tu du thé?" and asked[1].endswith("change: vous → tu]")


@pytest.mark.parametrize(
    ("old", "new", "refused"),
    [
        ("Then he paid her for the boat.", "Then she paid him for the boat.", True),
        ("Then he paid for the boat.", "Then she paid for the boat.", True),
        ("He left behind him a boat and a pump.", "He left behind a boat and my pump.", False),
        ("I saw him there.", "He was seen there by me.", False),
    ],
)
def test_a_pronoun_may_move_but_not_give_way_to_another_person(ruled, old, new, refused):
    assert (refusal(Request(Text(old)), Text(new), Contrast(ruled, 0, 1)) == "it changes who is meant") == refused
