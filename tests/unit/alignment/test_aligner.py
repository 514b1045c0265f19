"""The Python class, the choice of links, and the saved model."""

import json
import tracemalloc

import numpy as np
import pytest
from toy_bitext import toy_bitext

from fairseq_dlsm.alignment import Aligner, Decoding, Settings, pair_index
from fairseq_dlsm.alignment.decoding import symmetrise
from fairseq_dlsm.alignment.settings import METHODS
from fairseq_dlsm.alignment.words import fold
from fairseq_dlsm.errors import UserError

TOY, NEW = toy_bitext(300), toy_bitext(50, seed=1)


@pytest.fixture(scope="module")
def aligner():
    return Aligner.train(iter(TOY.pairs))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_aligns_new_text(aligner, method):
    assert NEW.aer(found.links for found in aligner.align_all(NEW.pairs, Decoding(method))) < 5


def test_methods_relate_as_sets(aligner):
    shuffled = [(source, other) for (source, _), (_, other) in zip(NEW.pairs, TOY.pairs, strict=False)]
    results = zip(*(aligner.align_all(shuffled, Decoding(method)) for method in METHODS[1:]), strict=True)
    differ = 0
    for forward, reverse, both, either, grown in ([set(found.links) for found in row] for row in results):
        assert len({j for _, j in forward}) == len(forward) and len({i for i, _ in reverse}) == len(reverse)
        assert forward & reverse == both <= grown <= either == forward | reverse
        differ += forward != reverse
    assert differ > 5


def test_grow_diag_final_and_by_hand():
    forward, reverse = np.array([0, 0, 2, -1, 0, 5], np.int32), np.array([0, 2, 2, -1, 0, -1], np.int32)
    links = symmetrise(forward, reverse, METHODS.index("grow-diag-final-and"))
    # 0-1 and 1-2 touch the intersection; 5-5 joins two free words; 0-4 and 4-0 do neither.
    assert np.argwhere(links).tolist() == [[0, 0], [0, 1], [1, 2], [2, 2], [5, 5]]


def test_a_threshold_cuts_the_posteriors(aligner):
    source, target = NEW.pairs[0][0], NEW.pairs[1][1]
    matrix = aligner.posteriors(source, target)
    for threshold in (0.001, 0.1, 0.6):
        found = aligner.align(source.split(), target.split(), Decoding(threshold=threshold))
        assert found.links == [tuple(link) for link in np.argwhere(matrix >= threshold)]
    assert matrix.shape == (len(source.split()), len(target.split())) and 0.001 < matrix.max() <= 1


def test_translations_score_above_mismatched_pairs(aligner):
    wrong = [(source, other) for (source, _), (_, other) in zip(NEW.pairs, TOY.pairs, strict=False)]
    good, bad = ([found.score for found in aligner.align_all(pairs, scores=True)] for pairs in (NEW.pairs, wrong))
    assert min(good) > max(bad)


def test_unseen_words_are_aligned_by_spelling_and_position(aligner):
    assert aligner.align("ab Novák 1984 cd", "kl 1984 novak mn").links == [(0, 0), (1, 2), (2, 1), (3, 3)]
    assert aligner.align("ab quux cd", "kl wibble mn").links == [(0, 0), (1, 1), (2, 2)]


def test_three_sentences_are_enough():
    pairs = [("the house", "das Haus"), ("the book", "das Buch"), ("a book", "ein Buch")]
    assert [str(found) for found in Aligner.train(pairs).align_all(pairs)] == ["0-0 1-1"] * 3


def test_lexicon_counts_links_of_whole_words(aligner):
    entries = aligner.lexicon([("ab cd", "kl mn"), ("ab", "kl"), ("ab", "KL"), ("", "kl")])
    assert entries == [("ab", "kl", 2, 2 / 3, 1), ("ab", "KL", 1, 1 / 3, 1), ("cd", "mn", 1, 1, 1)]


def test_folding():
    assert [fold(word) for word in ("Élysée", "E\u0301lyse\u0301e", "À", "대한민국")] == ["elysee"] * 2 + [
        "à",
        "대한민국",
    ]


def test_memory_follows_the_model_not_the_corpus(aligner, monkeypatch):
    def peak(copies):
        tracemalloc.start()
        Aligner.train((pair for _ in range(copies) for pair in TOY.pairs), Settings(rounds=1, weight_pairs=50), 1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    monkeypatch.setattr(pair_index, "_BLOCK_WORDS", 20_000)
    assert peak(42) < 1.25 * peak(7)


def test_a_saved_model_gives_the_same_results(aligner, tmp_path):
    aligner.save(tmp_path / "model")
    loaded = Aligner.load(tmp_path / "model")
    assert list(loaded.align_all(NEW.pairs, scores=True)) == list(aligner.align_all(NEW.pairs, scores=True))
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def newer(header):
    return np.frombuffer(json.dumps(json.loads(header.tobytes()) | {"version": 4}).encode(), np.uint8)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("header", newer, "newer format 4"),
        ("header", lambda _: np.array([{}]), "damaged"),
        ("pair_targets", lambda array: array + 1000, "damaged"),
        ("pair_counts", lambda array: array * np.nan, "damaged"),
        ("network", lambda array: array[:, :, :9], "damaged"),
        ("pauses", lambda array: array[:, :9], "damaged"),
        ("feature_weights", lambda array: array[:, :9], "damaged"),
    ],
)
def test_a_changed_model_is_refused(aligner, tmp_path, name, change, message):
    path = tmp_path / "model.npz"
    aligner.save(path)
    with np.load(path) as file:
        arrays = dict(file)
    np.savez(path, **arrays | {name: change(arrays[name])})
    with pytest.raises(UserError, match=message):
        Aligner.load(path)


def test_a_cut_off_model_is_refused(aligner, tmp_path):
    path = tmp_path / "model.npz"
    aligner.save(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(UserError, match="damaged"):
        Aligner.load(path)
