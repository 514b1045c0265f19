"""Asked in English and shown no example, a language model answers in English."""

import pytest
from scripted_chat import Script

from fairseq_dlsm.pipeline.llm import counting
from fairseq_dlsm.pipeline.llm.words import find_style_words
from fairseq_dlsm.rewriting.llm.contrast import Contrast
from fairseq_dlsm.rewriting.llm.direction import Direction, Request
from fairseq_dlsm.rewriting.llm.edits import Text
from fairseq_dlsm.rewriting.llm.knowledge import Boundary, Knowledge
from fairseq_dlsm.rewriting.proposing import Domain
from fairseq_dlsm.text.codec import Codec

DOMAINS = [Domain("casual"), Domain("formal")]


def ask(source, answer, **given):
    """The line that asks for the rewrite, and the proposal."""
    script = Script()
    script.answers[source] = answer
    [proposal] = Direction(script, Knowledge(DOMAINS, Codec("raw"), **given), 0, 1).propose([Request(Text(source))])
    return script.asked[0][-1]["content"].splitlines()[0], proposal and proposal.text


@pytest.mark.parametrize(
    ("source", "ending"),
    [
        ("Schick mir das Ding morgen, ja?", "formal, in German:"),
        ("Oye, mándame eso mañana, ¿vale?", "formal, in Spanish:"),
        ("Send me that thing tomorrow, ok?", "formal:"),
        ("lol ok", "formal:"),
        ("see https://x9.example/q7/zz_81 id 0x7f3a9c 4471-2209-aa", "formal:"),
        ("4471 2209", "formal:"),
        ("明天把那个东西发给我，好吗？", "formal, in Chinese:"),
    ],
)
def test_a_model_without_text_names_the_language_of_the_sentence(source, ending):
    assert ask(source, source)[0].endswith(ending)


def test_the_language_of_the_corpus_is_named_however_short_the_sentence():
    assert ask("Ok, super.", "Sehr gut.", language="de")[0].endswith("formal, in German:")
    assert ask("Ok, super.", "Very good.", language="de", translates=True)[0].endswith("into formal:")


def test_a_translation_is_no_rewrite():
    source, german = "Ich schlafe noch.", "Ich ruhe derzeit noch."
    assert ask(source, german)[1] == german
    assert ask(source, "I would still be sleeping.")[1] is None


def test_a_german_noun_or_form_of_address_is_no_name_to_a_model_without_text():
    source, formal = "Schick mir das Ding morgen auf GitHub.", "Senden Sie mir das Dokument morgen auf GitHub."
    assert ask(source, formal)[1] == formal
    assert ask(source, formal.replace("GitHub", "GitLab"))[1] == formal


class TakesAllForSubjects(Script):
    def choose(self, preamble, questions, words):
        if "topic" in words:
            return [[-5.0, 0.0] for _ in questions]
        return [[0.0, -5.0] if "zut" in question else [-1.0, 0.0] for question in questions]


def style_words(*banned):
    plain = [f"le {'a' * (n % 13 + 2)} est {'b' * (n % 11 + 2)}" for n in range(200)]
    rude = [f"{line} {banned[n % 2]}" for n, line in enumerate(plain)]
    counts = counting.count_terms([list(map(Text, lines)) for lines in (rude, plain)])
    boundary = Boundary([0, 1, 0, 0, 0, 0], 0, -9, False)
    knowledge = Knowledge(DOMAINS, Codec("raw"), counts, {(0, 1): boundary, (1, 0): boundary})
    words = find_style_words(TakesAllForSubjects(), Contrast.both(knowledge, 0, 1))
    return [word.phrase for word in words]


def test_a_banned_word_that_surely_has_the_style_is_one_though_the_model_takes_it_for_a_subject():
    assert "zut" in style_words("zut", "tracteur")
    assert not style_words("moteur", "tracteur")
