"""The link network, and learning from gold links."""

import numpy as np
import pytest
from scipy.special import expit
from toy_bitext import toy_bitext

from fairseq_dlsm.alignment import Aligner, network
from fairseq_dlsm.alignment.bitext import Bitext
from fairseq_dlsm.alignment.links import Links, format_links, parse_links
from fairseq_dlsm.alignment.network import BIAS, HIDDEN, OUTPUT, OUTPUT_BIAS
from fairseq_dlsm.alignment.tuning import Examples, Problem, _ones, choose_threshold
from fairseq_dlsm.errors import UserError

TOY, NEW = (toy_bitext(size, seed).with_particles() for size, seed in ((300, 0), (100, 1)))


def test_gold_teaches_its_own_scheme_and_a_saved_model_keeps_it(tmp_path):
    plain, taught = Aligner.train(TOY.pairs), Aligner.train(TOY.pairs, gold=TOY.links[:40])
    taught.save(tmp_path / "model")
    before, after, loaded = (list(a.align_all(NEW.pairs)) for a in (plain, taught, Aligner.load(tmp_path / "model")))
    assert NEW.aer(found.links for found in after) < 0.5 * NEW.aer(found.links for found in before)
    assert loaded == after


@pytest.mark.parametrize(
    ("line", "weight"), [("0-0", 0.15), ("0-0 1-1 2-2 0?1", 0.15), ("0-0 0?1 1?0", 0.05), ("0?0", 0.02)]
)
def test_many_possible_links_weigh_less_each(line, weight):
    bitext = Bitext(TOY.pairs[:20])
    model, gold = Aligner.train(bitext).model, parse_links([line] * 20, "gold", 0, None)
    examples = Examples(model, next(bitext.chunks()), gold, model.word_tables(bitext.words))
    assert examples.possible_weight == pytest.approx(weight)


def test_every_form_of_gold_gives_one_model(tmp_path):
    links, lines = TOY.links[2], ["", "", format_links(TOY.links[2])]
    (tmp_path / "gold").write_text("\n".join(lines))
    forms = [tmp_path / "gold", lines, [None, [], np.array(links)], [None, None, Links(set(links), set(links))]]
    first, *others = (Aligner.train(TOY.pairs[:20], gold=form).posteriors(*NEW.pairs[0]) for form in forms)
    assert all(np.array_equal(first, other) for other in others) and np.isfinite(first).all()


@pytest.mark.parametrize(
    ("gold", "message"),
    [
        (["0-0", "0-9"], "line 2: link 0-9 is out of range"),
        (["0-0"] * 3, "covers 3 pairs but the text has 2"),
        ([[0, 0]], "pair 1: give a list of"),
        (["", ""], "no links"),
    ],
)
def test_bad_gold_is_named(gold, message):
    with pytest.raises(UserError, match=message):
        Aligner.train([("a", "x"), ("a b", "x y")], gold=gold)


def test_the_kernels_give_the_probabilities_that_the_fit_sees():
    bitext = Bitext(TOY.pairs[:30])
    aligner = Aligner.train(bitext)
    batch, words = next(bitext.chunks()), aligner.model.word_tables(bitext.words)
    examples, probabilities = Examples(aligner.model, batch, [Links(set(), set())] * 30, words), None
    for weights in aligner.model.network.weights[0]:
        hidden = np.maximum(examples.clues(probabilities) @ weights[:BIAS] + weights[BIAS], 0)
        probabilities = expit(hidden @ weights[OUTPUT] + weights[OUTPUT_BIAS, 0])
    found = [probability for alignment in aligner.align_all(bitext) for probability in alignment.probabilities]
    np.testing.assert_allclose(found, probabilities[probabilities >= aligner.model.threshold], atol=1e-4)


def test_the_gradient_of_the_fit_matches_finite_differences():
    random = np.random.default_rng(0)
    start, clues = (random.normal(0, 0.3, shape).astype(np.float32) for shape in (network.SHAPE[2:], (40, BIAS)))
    problem = Problem(start, clues, clues[0], random.integers(3, size=40), _ones(random.integers(9, size=(40, 2)), 9))
    problem = problem._replace(possible_weight=0.05)
    steps = random.normal(0, 0.1, problem.size)
    for first, last in ((0, BIAS), (BIAS, OUTPUT), (OUTPUT, OUTPUT_BIAS + 1), (-9, None)):
        direction = np.zeros((problem.size // HIDDEN, HIDDEN))
        direction[first:last] = random.normal(size=direction[first:last].shape)
        ahead, back = (problem.loss(steps + step * direction.ravel())[0] for step in (1e-3, -1e-3))
        assert problem.loss(steps)[1] @ direction.ravel() == pytest.approx((ahead - back) / 2e-3, rel=0.02, abs=0.05)


@pytest.mark.parametrize(("copies", "expected"), [(1, 0.45), (100, 0.25)])
def test_the_threshold_moves_only_on_enough_evidence(copies, expected):
    examples = object.__new__(Examples)
    examples.marks, examples.sure = np.repeat([0, 2, 2], copies), 2 * copies
    assert choose_threshold(examples, np.repeat([0.1, 0.25, 0.9], copies)) == expected
