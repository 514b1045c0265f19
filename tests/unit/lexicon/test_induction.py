import random

import pytest
from toy_languages import greek, sentences, vocabulary

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.lexicon import contexts, induce, needs_lexicon, overlap, spelling
from fairseq_dlsm.lexicon.counts import sample

WORDS = vocabulary(150)
CODES = [f"#{chr(0x4E00 + index)}" for index in range(len(WORDS))]


def accuracy(lexicon, source, target, words, truth):
    return sum(lexicon.translate(a, source, target) == b for a, b in zip(words, truth, strict=True)) / len(words)


def reordered(text):
    """Another grammar: the first word goes last, and a particle of its own follows the commonest word."""
    lines = [line[1:] + line[:1] for line in text]
    return [[new for word in line for new in ([word, "#zu"] if word in CODES[:3] else [word])] for line in lines]


def test_a_cipher_is_solved_both_ways_without_spelling(caplog):
    caplog.set_level("INFO")
    lexicon = induce({"plain": sentences(WORDS, 3000, 1), "code": sentences(CODES, 3000, 2)}, spelling=False)
    assert "word for word" in caplog.text
    assert accuracy(lexicon, "code", "plain", CODES, WORDS) > 0.97
    assert accuracy(lexicon, "plain", "code", WORDS, CODES) > 0.97
    assert lexicon.translate("unseen", "plain", "code") == "unseen"
    assert lexicon.candidates(WORDS[0].upper(), "plain", "code") == []


def test_languages_with_different_grammars_are_matched(caplog):
    caplog.set_level("INFO")
    lexicon = induce({"a": sentences(WORDS, 3000, 1), "b": reordered(sentences(CODES, 3000, 2))})
    assert "different languages" in caplog.text
    assert accuracy(lexicon, "b", "a", CODES, WORDS) > 0.85
    assert accuracy(lexicon, "a", "b", WORDS, CODES) > 0.85
    for word in WORDS:
        probabilities = [p for _, p in lexicon.candidates(word, "a", "b")]
        assert 1 <= len(probabilities) <= 5
        assert probabilities == sorted(probabilities, reverse=True)
        assert sum(probabilities) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("grammar", [list, reordered])
def test_without_spelling_renaming_the_words_only_renames_the_table(grammar):
    """So little text leaves many ties, and the new names differ in order, length, case and digits."""
    texts = {"a": sentences(WORDS, 150, 1), "b": grammar(sentences(CODES, 150, 2))}
    pool = [new for word in vocabulary(200, 5) for new in (word, word.upper(), f"{word}7")]
    names = {}
    for seed, (domain, text) in enumerate(texts.items()):
        old = sorted({word for line in text for word in line})
        names[domain] = dict(zip(old, random.Random(seed).sample(pool, len(old)), strict=True))
    renamed = {domain: [[names[domain][word] for word in line] for line in text] for domain, text in texts.items()}
    before, after = induce(texts, spelling=False), induce(renamed, spelling=False)
    for source, target in ("ab", "ba"):
        assert len(before.direction(source, target).words) > 100
        for old, new in names[source].items():
            expected = [(names[target][word], p) for word, p in before.candidates(old, source, target)]
            assert after.candidates(new, source, target) == expected


@pytest.fixture(scope="module")
def two_scripts():
    """The Greek side has another word for words[5], and "ie" for "e" after "m"."""
    words = vocabulary(1200)
    others = [greek(word.replace("me", "mie")) for word in words]
    others[5] = "βυβυδι"
    return words, induce({"latin": sentences(words, 3000, 1), "greek": sentences(others, 3000, 2)})


def test_letters_of_another_script_carry_over_to_unseen_words(two_scripts):
    _, lexicon = two_scripts
    for latin, other in [("kushot", "κυψοτ"), ("Shalun", "Ψαλυν"), ("TUSHK", "ΤΥΨΚ"), ("42-ak", "42-ακ")]:
        assert lexicon.candidates(latin, "latin", "greek") == []
        assert lexicon.translate(latin, "latin", "greek") == other
        assert lexicon.translate(other, "greek", "latin") == latin


def test_related_languages_differ_in_words_and_by_regular_changes(two_scripts):
    words, lexicon = two_scripts
    assert lexicon.translate(words[5], "latin", "greek") == "βυβυδι"
    assert lexicon.translate("Βυβυδι", "greek", "latin") == words[5].title()
    assert lexicon.translate("lumekot", "latin", "greek") == "λυμιεκοτ"
    assert accuracy(lexicon, "latin", "greek", words, [greek(w.replace("me", "mie")) for w in words]) > 0.97


def test_a_script_that_spells_other_words_gets_no_letter_rules():
    others = [greek(word[::-1] + "k") for word in vocabulary(150, 9)]
    lexicon = induce({"a": sentences(WORDS, 1000, 1), "b": sentences(others, 1000, 2)})
    assert lexicon.translate("Kushot", "a", "b") == "Kushot"
    assert accuracy(lexicon, "a", "b", WORDS[:50], others[:50]) > 0.9


def test_capitals_that_belong_to_one_language_stay_there():
    nouns = [word.title() for word in vocabulary(150, 9)]
    lexicon = induce({"a": sentences(WORDS, 1000, 1), "b": sentences([f"Z{n}x".title() for n in nouns], 1000, 2)})
    noun = f"Z{nouns[1]}x".title()
    assert lexicon.translate(WORDS[1], "a", "b") == noun
    assert lexicon.translate(noun, "b", "a") == WORDS[1]
    assert lexicon.translate(noun.upper(), "b", "a") == WORDS[1].upper()


def test_three_domains_are_read_once_and_matched_in_every_direction():
    spellings = {"c": CODES, "a": WORDS, "b": [word.upper() for word in WORDS]}
    texts = {name: iter(sentences(words, 1000, seed)) for seed, (name, words) in enumerate(spellings.items())}
    lexicon = induce(texts, spelling=False)
    assert lexicon.domains == ("c", "a", "b")
    for source in spellings:
        for target in spellings:
            assert accuracy(lexicon, source, target, spellings[source][:50], spellings[target][:50]) > 0.9


@pytest.mark.parametrize("kind", ["cipher", "distant", "related"])
def test_a_vocabulary_beyond_the_limits_keeps_its_frequent_words(monkeypatch, kind):
    monkeypatch.setattr(contexts, "MAX_WORDS", 100)
    monkeypatch.setattr(spelling, "MAX_WORDS", 120)
    truth = WORDS if kind == "related" else CODES
    text = sentences(truth, 2000, 2)
    lexicon = induce({"a": sentences(WORDS, 2000, 1), "b": reordered(text) if kind == "distant" else text})
    assert accuracy(lexicon, "a", "b", WORDS[:40], truth[:40]) > 0.85


@pytest.mark.parametrize("use_spelling", [True, False])
@pytest.mark.parametrize(
    "a, b",
    [
        ([["x"]], [["y"]]),
        ([["x"]], [["x"]]),
        ([["7", "!"], []], [["?"], [""]]),
        ([["дa" * 500, "İ", "ß", "\ud800", "<unk>", "²"]] * 3, [["好", "好"], ["a b"]]),
    ],
)
def test_tiny_and_odd_texts_give_a_usable_lexicon(a, b, use_spelling):
    lexicon = induce({"a": a, "b": b}, spelling=use_spelling)
    for word in a[0]:
        assert lexicon.translate(word, "a", "b") in {word, *(other for line in b for other in line if other)}


def test_missing_text_is_named():
    with pytest.raises(UserError, match="'b' has no words"):
        induce({"a": [["x"]], "b": [[]]})
    with pytest.raises(UserError, match="two or more"):
        induce({"a": [["x"]]})


def test_overlap_ignores_case_punctuation_and_stray_words():
    a, b = sentences(WORDS, 300, 1), sentences(WORDS, 300, 2)
    assert overlap(a, [[word.upper() for word in line] for line in b]) > 0.95
    assert not needs_lexicon(iter(a), iter(b))
    foreign = [[*map(greek, line), ",", ".", "1"] for line in b] + [WORDS[:5]]
    assert overlap([[*line, ",", ".", "1"] for line in a], foreign) < 0.05
    assert needs_lexicon(a, foreign)
    assert overlap([], a) == 0


def test_a_sample_is_bounded_even_and_seeded():
    text = [[str(number)] * 4 for number in range(5000)]
    kept = sample(text, 1, max_tokens=2000)
    numbers = [int(line[0]) for line in kept]
    assert len(kept) == 500 and numbers == sorted(numbers)
    assert 200 < sum(number < 2500 for number in numbers) < 300
    assert kept == sample(iter(text), 1, max_tokens=2000) != sample(text, 2, max_tokens=2000)
