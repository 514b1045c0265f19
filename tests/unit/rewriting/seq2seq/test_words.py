"""What is counted in the corpus, and the spelling of outputs."""

import random

import pytest
import tiny_pretrained
import torch
import toy_styles

from fairseq_dlsm.backbones import languages
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.rewriting.seq2seq.classifier import DomainClassifier
from fairseq_dlsm.rewriting.seq2seq.respelling import respell
from fairseq_dlsm.rewriting.seq2seq.spelling import plain_words
from fairseq_dlsm.rewriting.seq2seq.twins import Twins
from fairseq_dlsm.rewriting.seq2seq.word_styles import learn_word_styles

TEXTS = [[plain_words(line) for line in toy_styles.sentences(s, 300, n)] for n, s in enumerate(toy_styles.STYLES[:2])]
COUNTERPARTS = {"excellent": "awesome", "purchased": "grabbed", "rather": "super", "colleague": "buddy"}


def learn(role=lambda word: 0):
    def embed(words):
        vectors = torch.randn(len(words), 64, generator=torch.Generator().manual_seed(0))
        for formal, casual in COUNTERPARTS.items():
            vectors[words.index(formal)] += vectors[words.index(casual)]
        return vectors

    return learn_word_styles(TEXTS, embed, lambda word: False, role)


def test_style_words_find_their_counterparts_and_shared_words_have_none():
    styles = learn()
    assert {word: styles.of(word, 0, 1)[0][0] for word in COUNTERPARTS} == COUNTERPARTS
    assert not styles.of("soup", 0, 1)


def test_a_word_with_a_role_stands_only_for_one_with_the_same():
    assert "super" not in dict(learn(lambda word: word == "super").of("rather", 0, 1))


def test_a_twin_changes_the_style_and_keeps_the_rest():
    twins, rng = Twins(learn(), TEXTS, 0, 1), random.Random(0)
    drawn = [" ".join(twins(plain_words("The soup was excellent."), rng)) for _ in range(50)]
    assert drawn.count("The soup was awesome .") > 25
    assert all("soup" in twin for twin in drawn)


def test_the_classifier_places_unseen_sentences_whatever_the_sizes_of_the_domains():
    classifier = DomainClassifier.learn([TEXTS[0], TEXTS[1][:40]])
    logits = classifier.logits([plain_words(line) for line in ("A rather excellent idea.", "An awesome buddy.")])
    assert logits.argmax(1).tolist() == [0, 1]


def test_the_classifier_keeps_no_word_pair_of_one_quoted_sentence_or_of_one_pair():
    quoted, paired = map(plain_words, ["we close the soup shop", "they sack the colleague"])
    features = DomainClassifier.learn([[*TEXTS[0], quoted, quoted, paired], [*TEXTS[1], paired]]).features
    assert "soup was" in features and not {"close the", "soup shop", "sack the"} & {*features}
    assert DomainClassifier.learn([[quoted], [paired]]).logits([quoted]).shape == (1, 2)


@pytest.mark.parametrize(
    ("written", "read", "source", "expected"),
    [
        ("a _ num _ good day", "a _ num _ bad day", "a _num_ bad day", "a _num_ good day"),
        ("the IPhone is good", "the iphone is bad", "the iphone is bad", "the iphone is good"),
        ("kommen Sie mit", "kommen sie mit", "kommen sie mit", "kommen Sie mit"),
        ("x y", "a b", "ab", "x y"),
    ],
)
def test_what_the_network_copied_keeps_the_users_spelling(written, read, source, expected):
    assert respell(*(tuple(text.split()) for text in (written, read, source))) == tuple(expected.split())


def test_an_elision_stays_with_its_word_and_a_quote_does_not():
    assert plain_words("then 'tis he") == ["then", "'tis", "he"]
    assert plain_words("say 'yes' now") == ["say", "'", "yes", "'", "now"]


@pytest.mark.parametrize("family", tiny_pretrained.FAMILIES)
def test_a_base_that_cannot_spell_the_text_is_refused(family):
    tokenizer = tiny_pretrained.tokenizer(family)
    languages.check_spelling("tiny", tokenizer, toy_styles.sentences("formal", 200))
    with pytest.raises(UserError, match="tiny cannot spell.*--base"):
        languages.check_spelling("tiny", tokenizer, ["Суп был очень вкусным."] * 5)


def test_the_base_follows_the_language():
    german = ["Können Sie mir bitte sagen, wie ich zum Bahnhof komme?"] * 3
    assert "t5" in languages.base_for(languages.language_of(german))
    assert "bart-base" in languages.base_for(languages.language_of(toy_styles.sentences("formal", 40)))
