import random
from collections import Counter
from itertools import pairwise

import pytest
import sentencepiece

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text import bpe
from fairseq_dlsm.text.codec import Codec
from fairseq_dlsm.text.corpus import Corpus
from fairseq_dlsm.text.learning import learn_codec
from fairseq_dlsm.text.subwords import SUBWORDS, FastBPE, SentencePiece


def random_words(seed, count, alphabet="aabcdé我"):
    rng = random.Random(seed)
    return ["".join(rng.choices(alphabet, k=rng.randint(1, 8))) for _ in range(count)]


def test_learned_merges_are_those_of_counting_afresh():
    counts = Counter(random_words(1, 300))
    words = {word: " " + "  ".join(word) + "</w> " for word in counts}
    expected = []
    for _ in range(60):
        pairs = Counter()
        for word, spelt in words.items():
            for pair in pairwise(spelt.split()):
                pairs[pair] += counts[word]
        left, right = min(pairs, key=lambda pair: (-pairs[pair], pair))
        expected.append((left, right, pairs[left, right]))
        words = {word: spelt.replace(f" {left}  {right} ", f" {left}{right} ") for word, spelt in words.items()}
    assert list(bpe.learn_merges(counts, 60)) == expected


def test_codes_apply_as_in_the_fastbpe_module(tmp_path):
    module = pytest.importorskip("fastBPE")
    ours = FastBPE.learn(Counter(random_words(2, 1000)), 300)
    (tmp_path / "codes").write_text(ours.model, encoding="utf-8")
    words = random_words(3, 500, "aabcdé我x")
    expected = module.fastBPE(str(tmp_path / "codes")).apply(words)
    assert [" ".join(FastBPE.load(tmp_path / "codes").split(word)) for word in words] == expected


def test_a_piece_that_the_vocabulary_lacks_is_split_back_as_in_the_fastbpe_module(tmp_path):
    module = pytest.importorskip("fastBPE")
    free, words = FastBPE.learn(Counter(random_words(2, 1000)), 300), random_words(3, 500)
    vocabulary = sorted({piece for word in words for piece in free.split(word)})[::2]
    (tmp_path / "codes").write_text(free.model, encoding="utf-8")
    (tmp_path / "vocabulary").write_text("".join(f"{piece} 1\n" for piece in vocabulary), encoding="utf-8")
    stored = Codec.from_state(Codec(subwords=FastBPE(free.model, vocabulary)).to_state())
    expected = module.fastBPE(str(tmp_path / "codes"), str(tmp_path / "vocabulary")).apply(words)
    assert [" ".join(stored.encode(word)) for word in words] == expected != [" ".join(free.split(w)) for w in words]


@pytest.mark.parametrize("name", SUBWORDS)
def test_subwords_lose_nothing_and_mark_word_boundaries(name):
    codec = Codec(subwords=SUBWORDS[name].learn(Counter(random_words(4, 500, "aabc@")), 40))
    words = random_words(5, 300, "aabc@@▁ﬁ😀\u200b") + ["<a>", "x" * 500]
    symbols = codec.encode(" ".join(words))
    assert len(symbols) > len(words)
    assert codec.decode(symbols).split() == words
    starts, ends = codec.word_starts(symbols), codec.word_ends(symbols)
    assert 1 + sum(end and start for end, start in zip(ends, starts[1:], strict=False)) == len(words)


def test_marks_of_text_that_came_split_are_honoured():
    assert Codec().word_ends(["un@@", "do"]) == [False, True]
    assert Codec().word_starts(["<unk>", "▁un", "do"]) == [True, True, False]
    assert Codec().word_starts(["un", "do"]) == [True, True]


@pytest.mark.parametrize("name", SUBWORDS)
def test_numbers_and_addresses_stay_whole_and_out_of_the_vocabulary(name):
    corpus = Corpus.from_texts(dict.fromkeys("ab", ["It costs $12.50, see www.x.org."] * 3))
    codec = learn_codec(corpus, subwords=name, vocab_size=30)
    copied = [codec.decode([token]) for token in codec.encode("It costs $12.50 at www.x.org") if codec.is_copied(token)]
    assert copied == ["$12.50", "www.x.org"]
    with pytest.raises(UserError, match="--vocab-size 3 is too small"):
        learn_codec(corpus, subwords=name, vocab_size=3)


def test_a_given_model_that_normalises_and_falls_back_to_bytes(tmp_path):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["the fine food was good ."] * 5),
        model_prefix=str(tmp_path / "given"),
        vocab_size=280,
        hard_vocab_limit=False,
        byte_fallback=True,
        minloglevel=2,
    )
    codec = Codec("raw", subwords=SentencePiece.load(tmp_path / "given.model"))
    line = "the ﬁne food… was bad"
    assert (
        codec.restore(line, codec.split(line), [codec.encode("the fine food... was 😀")], "a") == "the ﬁne food… was 😀"
    )


@pytest.mark.parametrize("name", SUBWORDS)
@pytest.mark.parametrize("text", ["", "this is no subword model\n"])
def test_a_file_that_is_no_model_is_refused(tmp_path, name, text):
    (tmp_path / "wrong").write_text(text)
    with pytest.raises(UserError, match="wrong"):
        SUBWORDS[name].load(tmp_path / "wrong")
