"""An encoder's evidence, other scripts, and the files that other aligners use."""

import json

import numpy as np
import pytest
import tiny_pretrained
from scipy.special import expit
from toy_bitext import toy_bitext

from fairseq_dlsm.alignment import Aligner, Decoding, Settings, compiling, evidence
from fairseq_dlsm.alignment.bitext import Bitext
from fairseq_dlsm.alignment.chain import FIRST
from fairseq_dlsm.alignment.decoding import consult
from fairseq_dlsm.alignment.encoder import Encoder
from fairseq_dlsm.alignment.features import EVIDENCE, potentials
from fairseq_dlsm.alignment.links import read_links
from fairseq_dlsm.alignment.reading import read_pairs
from fairseq_dlsm.alignment.storage import from_arrays, to_arrays
from fairseq_dlsm.alignment.words import COGNATE, Spellings, is_cognate, spelling_code
from fairseq_dlsm.alignment.workers import Workers
from fairseq_dlsm.errors import UserError

TRANSLATION = str.maketrans("abcdefghij", "klmnopqrst")


class KnowingEncoder:
    """It knows the toy language, but not which of two equal words is meant."""

    read = 0
    distance_cost = 0.0
    """Above 0, it prefers the nearer of two equal words, as an encoder does that sees positions."""

    def cosines(self, pairs):
        self.read += len(pairs)
        return [np.array([[self._cosine(*a, *b) for b in enumerate(t)] for a in enumerate(s)]) for s, t in pairs]

    def _cosine(self, i, source, j, target):
        return 0.8 - self.distance_cost * min(abs(i - j), 5) if source.translate(TRANSLATION) == target else 0.4


@pytest.fixture
def knowing(monkeypatch):
    monkeypatch.setattr(evidence.Evidence, "encoder", encoder := KnowingEncoder())
    return encoder


@pytest.mark.parametrize("size", [1, 4])
def test_an_encoder_aligns_what_is_too_little_to_learn_from(knowing, size, tmp_path):
    toy, knowing.distance_cost = toy_bitext(size, seed=3, lengths=(7, 12)), 0.02
    aligner = Aligner.train(toy.pairs, Settings(encoder="knowing"))
    links = [alignment.links for alignment in aligner.align_all(toy.pairs)]
    plain = toy.aer(found.links for found in Aligner.train(toy.pairs).align_all(toy.pairs))
    assert toy.aer(links) < min(4, plain)
    assert knowing.read == size
    aligner.save(tmp_path / "model")
    assert [found.links for found in Aligner.load(tmp_path / "model").align_all(toy.pairs)] == links


@pytest.mark.parametrize("size", [1, 4])
def test_where_cosines_tie_the_paths_decide_and_the_network_leaves_out_only_tied_links(knowing, size):
    toy = toy_bitext(size, seed=3, lengths=(7, 12))
    aligner = Aligner.train(toy.pairs, Settings(encoder="knowing"))
    assert toy.aer(found.links for found in aligner.align_all(toy.pairs, Decoding("grow-diag-final-and"))) < 4
    for (source, _), true, found in zip(toy.pairs, toy.links, aligner.align_all(toy.pairs), strict=True):
        words = source.split()
        assert {(i, j) for i, j in true if words.count(words[i]) == 1} <= set(found.links) <= set(true)


def test_on_a_large_corpus_it_reads_only_a_sample(knowing):
    toy = toy_bitext(300)
    aligner = Aligner.train(toy.pairs, Settings(encoder="knowing", encoder_pairs=40))
    assert toy.aer(found.links for found in aligner.align_all(toy.pairs)) < 5 and knowing.read == 40


def test_with_gold_it_learns_the_scheme_and_a_saved_model_keeps_it(knowing, tmp_path):
    toy, settings = toy_bitext(120).with_particles(), Settings(encoder="knowing")
    plain, taught = (Aligner.train(toy.pairs, settings, gold=gold) for gold in (None, toy.links[:40]))
    taught.save(tmp_path / "model")
    rest = toy._make(part[40:] for part in toy)
    before, after, loaded = (list(a.align_all(rest.pairs)) for a in (plain, taught, Aligner.load(tmp_path / "model")))
    assert rest.aer(found.links for found in after) < 0.5 * rest.aer(found.links for found in before)
    assert loaded == after


def test_a_model_of_version_2_keeps_its_logistic_function(knowing):
    (pair,) = toy_bitext(1, seed=3, lengths=(9, 9)).pairs
    model = Aligner.train([pair], Settings(encoder="knowing")).model
    arrays = {name: array for name, array in to_arrays(model).items() if name not in ("network", "pauses")}
    header = json.loads(arrays["header"].tobytes()) | {"version": 2, "threshold": 0.35}
    old = Aligner(from_arrays(arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}, "old"))

    bitext = Bitext([pair])
    batch, words = model.evidence.attach(next(bitext.chunks()), bitext.words), model.word_tables(bitext.words)
    opinions = consult(batch, 0, words, model.emissions, potentials(model.feature_weights), True)[0]
    width, height, _ = opinions.evidence.shape
    ahead, back = opinions.persuaded[0][:height, FIRST:][:, :width].T, opinions.persuaded[1][:width, FIRST:][:, :height]
    encoder = np.exp(opinions.evidence[..., :2]).mean(2)
    mean = np.pad(here := (ahead + back) / 4 + encoder / 2, 1)
    rows, columns = here.max(1, keepdims=True), here.max(0, keepdims=True)
    attached = np.maximum(mean[:-2, 1:-1], mean[2:, 1:-1]) * (1 - rows * (here < rows))
    attached += np.maximum(mean[1:-1, :-2], mean[1:-1, 2:]) * (1 - columns * (here < columns))
    odds = -5.7 + 4 * np.sqrt(ahead * back) + 6 * encoder + 1.6 * attached + 0.5 * (mean[:-2, :-2] + mean[2:, 2:])
    found, expected = old.align(*pair), expit(odds)
    assert found.links == [tuple(link) for link in np.argwhere(expected >= 0.35)] != []
    np.testing.assert_allclose(found.probabilities, expected[expected >= 0.35], atol=1e-4)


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


def test_the_quick_test_for_cognates_agrees_with_the_spelling_code():
    table = Spellings(
        ["", "a", "A", "an", "ant", "anti", "antic", "antics", "antio", "ante", "1999", "19990", "."]
    ).table
    for i, j in np.ndindex(len(table), len(table)):
        assert is_cognate(table, i, table, j) == (spelling_code(table, i, table, j) >= COGNATE)


def test_a_no_break_space_is_named(tmp_path, caplog):
    (tmp_path / "pairs").write_text("a ||| x\nb\u00a0c ||| y\n", encoding="utf-8")
    assert list(read_pairs(tmp_path / "pairs", None))[1][0] == "b\u00a0c" and "line 2" in caplog.text


def test_the_kernels_cache_follows_the_source_and_survives_an_emptied_file(tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "__file__", str(tmp_path / "compiling.py"))
    monkeypatch.setattr(compiling.numba.config, "CACHE_DIR", str(tmp_path))
    (tmp_path / "callee.py").write_text("1")
    (first := compiling.cache_folder.__wrapped__()).mkdir()
    (first / "kernel.nbi").touch()
    assert compiling.cache_folder.__wrapped__() == first and not list(first.iterdir())
    (tmp_path / "callee.py").write_text("2")
    assert compiling.cache_folder.__wrapped__() != first
