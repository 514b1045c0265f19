"""Which strings count as secrets, and which words of a corpus a model may not list."""

import pytest

from fairseq_dlsm.text.corpus import Corpus
from fairseq_dlsm.text.privacy import find_private_words, holds_secret

SECRETS = r"""anna.berg@example.org | @anna_b | https://example.org/a | db1.corp.internal | /home/anna/notes | ~/notes
| C:\Users\anna | 10.0.0.1 | fe80::1 | 00:1b:44:11:3a:b7 | 221B Baker Street | 555-0142 | +44 (0)20 7946 0958
| 4111 1111 1111 1111 | 482913 | hunter2 | Tr0ub4dor&3 | xK9#mP2$vL | Summer_24 | AB12-CD34-EF56 | wJalrXUtnFEMI
| sk_live_abcdefghij | 550e8400-e29b-41d4 | The password is swordfish"""
PLAIN = """The soup was great. | It cost $12.50, or 10% more, at 3:30pm in 1999. | e.g. the U.S. and/or a Ph.D.
| McDonald's iPhone | covid-19 | mp3 | the 21st | _num_ | __disappointing__ | <unk> | co@@ | 10,000 | Wait...what
| Donaudampfschifffahrt | 我有3个苹果和香蕉 | Change your password now. | 3 - 2"""


@pytest.mark.parametrize(("texts", "expected"), [(SECRETS, True), (PLAIN, False)])
def test_addresses_keys_and_long_numbers_are_told_from_prose(texts, expected):
    for text in map(str.strip, texts.split("|")):
        assert holds_secret(text) == holds_secret(f"See ({text}), please.") == expected, text


def private(lines, pairs=()):
    corpus = Corpus.from_texts({"a": ["We like the soup.", "We like the tea.", *lines], "b": ["Soup, or tea?"] * 5})
    return find_private_words(corpus.with_pairs(pairs) if pairs else corpus)


def test_a_word_is_private_until_two_sentences_have_it_or_it_is_common():
    words = private(["We like quince, quince.", "We like Zorblax's tea."] + ["Quux is here. We like it."] * 2)
    assert all(word in words for word in ("quince", "Zorblax", "Zorblax's", "quux"))
    assert not any(word in words for word in ("We", "soup", "or", "?", "never-seen"))


def test_a_secret_and_its_parts_are_private_however_often_they_occur():
    words = private([f"We like xK9#mP2$vL and 555 0142 99, said {name}@example.org ." for name in "aaaaaabcd"])
    assert {"xk9", "mp2", "vl", "0142", "a@example.org"} <= words.secret and "said" not in words


def test_the_sides_of_a_pair_and_the_rewrites_of_a_source_count_as_one_sentence():
    pairs = [{"a": "We like quince.", "b": f"Quince, or {word}?"} for word in "uvwxyz"]
    assert "quince" in private([], pairs)
    assert "quince" not in private([], [*pairs, {"a": "The quince.", "b": "Tea."}])


def test_the_numbers_of_a_cipher_are_its_words():
    assert "104233" not in private([f"104233 {200000 + number} 730021" for number in range(30)])
