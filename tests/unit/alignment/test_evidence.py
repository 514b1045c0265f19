"""An encoder's evidence, other scripts, and the files that other aligners use."""

import numpy as np
import pytest
import tiny_pretrained
from toy_bitext import toy_bitext

from fairseq_dlsm.alignment import Aligner, Settings, compiling, evidence
from fairseq_dlsm.alignment.bitext import Bitext
from fairseq_dlsm.alignment.encoder import Encoder
from fairseq_dlsm.alignment.features import EVIDENCE
from fairseq_dlsm.alignment.links import read_links
from fairseq_dlsm.alignment.reading import read_pairs
from fairseq_dlsm.alignment.workers import Workers
from fairseq_dlsm.errors import UserError

TRANSLATION = str.maketrans("abcdefghij", "klmnopqrst")


class KnowingEncoder:
    """It knows the toy language, but not which of two equal words is meant."""

    read = 0

    def cosines(self, pairs):
        self.read += len(pairs)
        return [np.array([[0.4 + 0.4 * (a.translate(TRANSLATION) == b) for b in t] for a in s]) for s, t in pairs]


@pytest.fixture
def knowing(monkeypatch):
    monkeypatch.setattr(evidence.Evidence, "encoder", encoder := KnowingEncoder())
    return encoder


@pytest.mark.parametrize("size", [1, 4])
def test_an_encoder_aligns_what_is_too_little_to_learn_from(knowing, size, tmp_path):
    toy = toy_bitext(size, seed=3, lengths=(7, 12))
    aligner = Aligner.train(toy.pairs, Settings(encoder="knowing"))
    links = [alignment.links for alignment in aligner.align_all(toy.pairs)]
    plain = toy.aer(found.links for found in Aligner.train(toy.pairs).align_all(toy.pairs))
    assert toy.aer(links) < min(4, plain)
    assert knowing.read == size
    aligner.save(tmp_path / "model")
    assert [found.links for found in Aligner.load(tmp_path / "model").align_all(toy.pairs)] == links


def test_on_a_large_corpus_it_reads_only_a_sample(knowing):
    toy = toy_bitext(300)
    aligner = Aligner.train(toy.pairs, Settings(encoder="knowing", encoder_pairs=40))
    assert toy.aer(found.links for found in aligner.align_all(toy.pairs)) < 5 and knowing.read == 40


def test_the_gradient_of_its_weights_is_that_of_the_likelihood(knowing):
    bitext = Bitext(toy_bitext(6).pairs)
    model = Aligner.train(bitext, Settings(encoder="knowing", rounds=1)).model
    model.feature_weights[:, EVIDENCE:] = 0.2
    batch, words = model.evidence.attach(next(bitext.chunks()), bitext.words), model.word_tables(bitext.words)
    gradient = model.gradient(batch, words, Workers(1), True).weights
    for place in np.ndindex(2, 3):
        gains = []
        for step in (0.01, -0.01):
            model.feature_weights[:, EVIDENCE:][place] = 0.2 + step
            gains.append(model.gradient(batch, words, Workers(1), True).gain)
        model.feature_weights[:, EVIDENCE:][place] = 0.2
        assert gradient[:, EVIDENCE:][place] == pytest.approx((gains[0] - gains[1]) / 0.02, rel=0.02, abs=0.02)


def test_a_sentence_longer_than_the_window_is_read_whole(tmp_path):
    encoder = Encoder(str(tiny_pretrained.write(tmp_path, "bert", positions=20)), device="cpu")
    long, short = [f"soup{n}" for n in range(30)], ["tea", "\u200b"]
    same, mixed = encoder.cosines([(long, long), (long, short)])
    np.testing.assert_allclose(same.diagonal(), 1, atol=1e-4)
    np.testing.assert_allclose(mixed, encoder.cosines([(long, short)])[0], atol=0.02)


@pytest.mark.parametrize("letters", ["山川田中日本語学生人", "カキクケコサシスセソ"])
def test_chinese_and_japanese_letters_do_no_harm(letters):
    toy, spelling = toy_bitext(100), str.maketrans("klmnopqrst", letters)
    respelt = [(source, target.translate(spelling)) for source, target in toy.pairs]
    latin, other = (toy.aer(a.links for a in Aligner.train(pairs).align_all(pairs)) for pairs in (toy.pairs, respelt))
    assert respelt != list(toy.pairs) and other <= latin + 1


def test_names_are_matched_across_scripts():
    pairs = [("Anton Marina Boris", target) for target in ("Марина Антон Борис", "Μαρινα Αντον Μπορις")]
    for pair in pairs:
        assert Aligner.train([pair]).align(*pair).links == [(0, 1), (1, 0), (2, 2)]


@pytest.mark.parametrize("text", ["a b\tx\nc\ty z\n", "1\ta b\tx\n2\tc\ty z\n", "0\ta b|||x\n1\tc|||y z\n"])
def test_tabs_and_numbered_lines_are_read(tmp_path, text):
    (tmp_path / "pairs").write_text(text)
    assert list(read_pairs(tmp_path / "pairs", None)) == [("a b", "x"), ("c", "y z")]


def test_numbered_gold_is_read_and_a_third_column_is_named(tmp_path):
    (tmp_path / "gold").write_text("1\t0-0 1p1\n2\t0-1\n")
    assert [links.sure for links in read_links(tmp_path / "gold")] == [{(0, 0)}, {(0, 1)}]
    (tmp_path / "pairs").write_text("a\tx\nb\ty\tz\n")
    with pytest.raises(UserError, match="line 2"):
        list(read_pairs(tmp_path / "pairs", None))


def test_a_no_break_space_is_named_and_can_be_split(tmp_path, caplog):
    (tmp_path / "pairs").write_text("a ||| x\nb\u00a0c ||| y\n", encoding="utf-8")
    assert list(read_pairs(tmp_path / "pairs", None))[1][0] == "b\u00a0c " and "line 2" in caplog.text
    assert list(read_pairs(tmp_path / "pairs", None, split_whitespace=True))[1] == ("b c", "y")


def test_the_kernels_cache_follows_the_source_and_survives_an_emptied_file(tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "__file__", str(tmp_path / "compiling.py"))
    monkeypatch.setattr(compiling.numba.config, "CACHE_DIR", str(tmp_path))
    (tmp_path / "callee.py").write_text("1")
    (first := compiling.cache_folder.__wrapped__()).mkdir()
    (first / "kernel.nbi").touch()
    assert compiling.cache_folder.__wrapped__() == first and not list(first.iterdir())
    (tmp_path / "callee.py").write_text("2")
    assert compiling.cache_folder.__wrapped__() != first
