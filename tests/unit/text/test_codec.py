import json
import random
import unicodedata
from dataclasses import replace

import pytest

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.codec import Codec
from fairseq_dlsm.text.corpus import Corpus
from fairseq_dlsm.text.learning import learn_codec

PROSE = [
    "The food in Paris was good, and the staff were nice.",
    "Well, I don't think it's a good day. We know that we ate well!",
]
TOKENIZED = ["the food was good , mr. x said .", "i do n't think it 's awful .", "i like the food , mr. x ."] * 2
PIECES = [
    *["The", "the", "food", "GOOD", "Paris", "I", "don’t", "it's", "e\u0301", "Mr.", "U.S.", "$12.50", "3", "ǅ", "İ"],
    *[
        "https://a.b/c?d=1",
        "a@b.co",
        "😀",
        "👩‍💻",
        "🇵🇱",
        "我",
        "很好",
        "。",
        "コーヒー",
        "<unk>",
        "</s>",
        "▁",
        "@@",
        ":)",
    ],
    *"\"'“”.,!?()-—…/\u200b\u0301",
]
GAPS = ["", "", " ", " ", " ", " ", "  ", "\t", "\u00a0", "\r", "\u2028", "\u3000"]


def learn(a, b=None, **options):
    return learn_codec(Corpus.from_texts({"a": a, "b": b or a}), **options)


CODECS = {
    "identity": Codec(),
    "raw": learn(PROSE),
    "habits": learn(PROSE, [line.lower() for line in PROSE]),
    "tokenized": learn(TOKENIZED),
    "sentencepiece": learn(PROSE, subwords="sentencepiece", vocab_size=60),
    "fastbpe": learn(PROSE, subwords="fastbpe", vocab_size=60),
}
RAW = CODECS["raw"]


def rewrite(codec, line, *outputs, domain="a"):
    return codec.restore(line, codec.split(line), [output.split() for output in outputs], domain)


def random_lines(seed, count=150):
    rng = random.Random(seed)
    for _ in range(count):
        yield rng, "".join(rng.choice(GAPS) + rng.choice(PIECES) for _ in range(rng.randrange(25))) + rng.choice(GAPS)


@pytest.mark.parametrize("name", CODECS)
def test_any_line_is_split_without_loss_and_restored_exactly(name):
    codec = Codec.from_state(json.loads(json.dumps(replace(CODECS[name], max_tokens=12).to_state())))
    for _, line in random_lines(1):
        sentences = codec.split(line)
        assert sentences == replace(CODECS[name], max_tokens=12).split(line)
        assert all(0 < len(s.tokens) <= 12 and " ".join(s.tokens).split() == s.tokens for s in sentences)
        assert "".join(line[w.start : w.end] for s in sentences for w in s.words) == "".join(line.split())
        assert codec.restore(line, sentences, [s.tokens for s in sentences], "b") == line


@pytest.mark.parametrize("name", [name for name in CODECS if name != "habits"])
def test_text_before_a_change_is_untouched(name):
    codec = replace(CODECS[name], max_tokens=12)
    for _, start in random_lines(2):
        line = f"So {start} food"
        sentences = codec.split(line)
        outputs = [s.tokens for s in sentences]
        outputs[-1] = outputs[-1] + codec.encode("staff")
        assert codec.restore(line, sentences, outputs, "a") in (f"{line} staff", f"{line} STAFF")


@pytest.mark.parametrize("name", CODECS)
def test_any_output_is_written_with_all_its_words_and_no_others(name):
    codec = replace(CODECS[name], max_tokens=12)

    def letters(text):
        return [c for c in unicodedata.normalize("NFD", text).lower() if c.isascii() and c.isalnum()]

    for rng, line in random_lines(3):
        sentences = codec.split(line)
        pool = codec.encode(line + " \"We don't,\" the 'staff' said.")
        outputs = [
            [rng.choice(pool) if rng.random() < 0.3 else t for t in s.tokens if rng.random() < 0.8] for s in sentences
        ]
        expected = "".join(codec.decode(output) for output in outputs)
        assert letters(codec.restore(line, sentences, outputs, "b")) == letters(expected)


@pytest.mark.parametrize(
    ("line", "tokens"),
    [
        ("Zbigniew's pierogi cost $12.50 😀 and were awful.", "Zbigniew 's pierogi cost $12.50 😀 and were awful ."),
        ("The site (https://x.org/A_(b)), a.b+c@x.co.uk!", "the site ( https://x.org/A_(b) ) , a.b+c@x.co.uk !"),
        ("A 19-year-old, 3:30pm, -5%, 1,000.5€", "a 19-year-old , 3:30pm , -5% , 1,000.5€"),
        ("👨‍👩‍👧🇵🇱🇫🇷👍🏽1️⃣ :)", "👨‍👩‍👧 🇵🇱 🇫🇷 👍🏽 1️⃣ :)"),
        ("“Don’t,” cafe\u0301", '" don\'t , " café'),
        ("Paris is GOOD", "Paris is GOOD"),
        ("A GOOD DAY", "A GOOD DAY"),
        ("I ate <unk></s>", "I ate <unk> </s>"),
        ("这家iPhone店¥35。コーヒーです", "这 家 iPhone 店 ¥35 。 コーヒー で す"),
    ],
)
def test_raw_tokens(line, tokens):
    assert RAW.encode(line) == tokens.split()


@pytest.mark.parametrize(
    "text",
    [
        "It was good. | We left! | Why?",
        "Mr. J. Smith met Dr. Lee at 5 p.m. on Jan. 3, e.g. at No. 10.",
        '"Stop!" he said. | "Go." | We went... and ate.',
        "Good! 😀 | Bad.",
        "hey. | whats up? | lol",
        "1. Wash the rice.",
        "Er kam am 3. Mai. | Gut.",
        "很好。|「不好！」|「おいしい。」と言った。",
    ],
)
def test_sentence_ends(text):
    line = text.replace(" | ", " ").replace("|", "")
    found = [line[s.words[0].start : s.words[-1].end] for s in RAW.split(line)]
    assert found == [part.strip() for part in text.split("|")]


@pytest.mark.parametrize(
    ("line", "outputs", "expected"),
    [
        (
            "Zbigniew's pierogi cost $12.50 😀 and were awful.",
            ["Zbigniew 's pierogi cost $12.50 😀 and were great !"],
            "Zbigniew's pierogi cost $12.50 😀 and were great!",
        ),
        ("  The  food\twas (bad) .  ", ["the food was ( very good ) ."], "  The  food\twas (very good) .  "),
        ("The food was bad.", ["well , the food was good ."], "Well, the food was good."),
        ("the food was bad", ["well , the food was good"], "well, the food was good"),
        ("Paris was bad.", ["we love Paris ."], "We love Paris."),
        ("Don’t go.", ["please don't go , it 's \" bad \" ."], 'Please don’t go, it’s "bad".'),
        ("He said “bad” twice.", ['he said " good " and " fine " .'], "He said “good” and “fine”."),
        ("„Schlecht“, sagte er.", ['" gut " , sagte er .'], "„Gut“, sagte er."),
        ("C'est mauvais\u00a0!", ["C' est bon !"], "C'est bon\u00a0!"),
        ("We ate, we left.", ["we ate . we left ."], "We ate. We left."),
        ("We ate. We left.  The end.", ["we ate .", "", "the start ."], "We ate.  The start."),
        ("See www.x.org now.", ["www.x.org is good ."], "www.x.org is good."),
        ("**Bad** food/drink", ["** good ** food / wine"], "**Good** food/wine"),
        ("菜很差。用 iPhone 付款！", ["菜 非 常 好 。", "用 iPhone 买 单 ！"], "菜非常好。用 iPhone 买单！"),
    ],
)
def test_restoring_a_rewrite(line, outputs, expected):
    assert rewrite(RAW, line, *outputs) == expected


def test_first_capital_follows_the_target_where_domains_differ():
    codec = CODECS["habits"]
    assert rewrite(codec, "The food. We ate.", "the food !", "we ate .", domain="b") == "the food! we ate."
    assert rewrite(codec, "the food. we ate.", "the food !", "we ate .", domain="a") == "The food! We ate."
    assert rewrite(codec, "GOOD food.", "GOOD food !", domain="b") == "GOOD food!"
    assert codec.encode("I ate") == ["I", "ate"]


def test_decoding_without_the_source():
    line = "The staff (nice) said, \"Paris isn't bad.\" We know it's $5!"
    assert RAW.decode(RAW.encode(line)) == line


@pytest.mark.parametrize(
    ("lines", "mode"),
    [
        (PROSE, "raw"),
        (TOKENIZED, "tokenized"),
        (["Thou art translated , coz .", "I'm not ."], "tokenized"),
        (["__good__ __.__", "12 7 9"], "tokenized"),
        (["hey, whats up", "not much"], "raw"),
        (["Great food", "Nice staff"], "raw"),
        (["Pourquoi ? Je sais, merci."], "raw"),
        (["这家店很好。"], "raw"),
        (["这家店的菜非常好吃"], "raw"),
        (["这家 店 很 好 。"], "tokenized"),
    ],
)
def test_detecting_tokenized_text(lines, mode):
    assert learn(lines).mode == mode


def test_detection_can_be_overridden():
    assert learn(PROSE, tokenize="none").encode("The food. Good.") == ["The", "food.", "Good."]
    assert learn(TOKENIZED, tokenize="raw").encode("good,food") == ["good", ",", "food"]


def test_tokenized_text_stays_as_it_is():
    for codec in (Codec(), learn(["The Food , good ."] * 2)):
        assert [" ".join(s.tokens) for s in codec.split("The U.S. isn't . No ,x !")] == ["The U.S. isn't . No ,x !"]
        assert rewrite(codec, "The  food was bad .", "The food is n't bad !") == "The  food is n't bad !"
    assert CODECS["tokenized"].encode("ask mr. x") == ["ask", "mr.", "x"]
    assert Codec().split(" \t") == []


def test_a_lowercase_tokenized_model_takes_a_raw_line():
    codec = CODECS["tokenized"]
    line = "Zbigniew's food wasn't GOOD. The end, https://X.org/A"
    assert " ".join(codec.encode(line)) == "zbigniew 's food was n't good . the end , https://x.org/a"
    outputs = "zbigniew 's food was great !", "i like the end , https://x.org/a"
    assert rewrite(codec, line, *outputs) == "Zbigniew's food was GREAT! I like the end, https://X.org/A"
    assert rewrite(codec, "I hate it.", "yes , i do n't hate it .") == "Yes, I don't hate it."
    assert rewrite(codec, "An old bar in New York.", "a new bar in new york .") == "A new bar in New York."
    assert rewrite(codec, "FOOD WAS BAD", "food was so good") == "FOOD WAS SO GOOD"


@pytest.mark.parametrize("name", ["identity", "raw"])
def test_a_long_line_is_cut_at_punctuation_and_joined_again(name):
    line = " ".join(["we ate the good food and then left ,"] * 130)
    sentences = CODECS[name].split(line)
    assert all(s.cut and len(s.tokens) <= 100 and s.tokens[-1] == "," for s in sentences)
    outputs = [" ".join(s.tokens).replace("good", "bad") for s in sentences]
    assert rewrite(CODECS[name], line, *outputs) == line.replace("good", "bad")
    assert not CODECS[name].split("short")[0].cut


def test_newer_or_damaged_state_is_one_line():
    with pytest.raises(UserError, match="upgrade"):
        Codec.from_state(RAW.to_state() | {"format": 99})
    for change in ({"mode": "?"}, {"habits": 1}, {"subwords": {"name": "sentencepiece", "model": "AAAA"}}):
        with pytest.raises(UserError, match="damaged"):
            Codec.from_state(RAW.to_state() | change)


@pytest.mark.parametrize(
    "literal",
    ["config.yaml", "foo.ai", "example.de", "v1.2.3", "my-file.tar.gz", "2024.pdf", "example.com.au/a", "1.5%"]
    + ["/etc/hosts", "~/.config/a.B", "../run.sh"],
)
def test_dotted_names_and_paths_are_copied_whole(literal):
    assert RAW.encode(f"see {literal}, or ({literal}) in {literal}.") == (
        f"see {literal} , or ( {literal} ) in {literal} .".split()
    )
    assert RAW.is_copied(literal)


def test_abbreviations_slashes_and_missing_spaces_are_not_literal():
    tokens = RAW.encode("so e.g. and/or at a.m. wait...what / bad.Then")
    assert " ".join(tokens) == "so e.g. and / or at a.m. wait ... what / bad . Then"
    assert not any(map(RAW.is_copied, tokens))


def test_an_overlong_run_of_uncapitalised_sentences_is_rewritten_sentence_by_sentence():
    codec, line = Codec("raw", max_tokens=8), "Well. it was bad. we left early. they did not mind."
    chunks = [(len(chunk.tokens), chunk.cut, chunk.continues) for chunk in codec.split_protecting(line)]
    assert chunks == [(2, True, False), (4, True, True), (4, True, True), (5, True, True)]
    assert len(Codec("raw").split_protecting(line)) == 1
