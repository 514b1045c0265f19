"""The likelihood, its gradient, EM and the optimisers."""

import itertools
from collections import Counter

import numpy as np
import pytest
from toy_bitext import toy_bitext

from fairseq_dlsm.alignment import Aligner, Settings, features, pair_index
from fairseq_dlsm.alignment.bitext import Bitext
from fairseq_dlsm.alignment.chain import BAND, BUCKETS
from fairseq_dlsm.alignment.emissions import entries
from fairseq_dlsm.alignment.inference import sentence
from fairseq_dlsm.alignment.links import parse_links
from fairseq_dlsm.alignment.optimizers import learning_rate
from fairseq_dlsm.alignment.settings import OPTIMIZERS
from fairseq_dlsm.alignment.training import Trainer
from fairseq_dlsm.alignment.words import STEM
from fairseq_dlsm.alignment.workers import Workers
from fairseq_dlsm.errors import UserError

TOY = toy_bitext(300)
TINY = [("a b c", "x y"), ("a c", "y z x"), ("b", "z y"), ("c c a", "x w z")]
TINY_GOLD = parse_links(["0-0 1-0 2?0 2?1", "", "0-1"], "gold", 0, None)


def started(pairs=TOY.pairs, threads=1, gold=None, **settings):
    trainer = Trainer(Bitext(pairs), Settings(**settings), Workers(threads), gold)
    trainer.start_emissions()
    return trainer


@pytest.fixture(params=[None, TINY_GOLD], ids=["alone", "with gold"])
def tiny(request):
    trainer = started(TINY, gold=request.param, agreement=False, smoothing=0.5)
    trainer.model.feature_weights += np.random.default_rng(0).normal(0, 0.5, (2, features.SIZE)).astype(np.float32)
    return trainer


def crf_score(active, weights, path):
    """The poster's `exp(lambda . sum f)`, from the weights one by one."""
    width, last, total = active.links.shape[1], -1, 0.0
    for j, i in enumerate([*path, width]):
        if i == -1:
            total += weights[features.NULL]
            continue
        jump = int(np.clip(i - last, -BAND - 1, BAND + 1)) + BAND + 1
        total += weights[active.links[j, i]].sum() if i < width else 0
        total += weights[features.JUMP + jump]
        total += weights[features.JUMP_TO_WORD + active.targets[j + 1] * BUCKETS + jump]
        total += weights[features.JUMP_AFTER_WORD + active.targets[j] * BUCKETS + jump]
        total += weights[features.JUMP_FROM_WORD + active.sources[last + 1] * BUCKETS + jump]
        last = i
    return np.exp(total)


def keeps_to(gold, path, reverse):
    """A word with sure links takes one of them, and any other a possible link or NULL."""
    sure, possible = ({link[::-1] if reverse else link for link in links} for links in gold)
    linked = {j for _, j in sure}
    return all((i, j) in sure if j in linked else i < 0 or (i, j) in possible for j, i in enumerate(path))


def enumerate_model(trainer):
    """The log-likelihood of TINY, and the expected count of each (direction, given word, generated word)."""
    model, (batch,) = trainer.model, trainer.bitext.chunks()
    likelihood, counts = 0.0, Counter()
    for pair, texts in enumerate(TINY):
        both = features.extract(*(sentence(batch, trainer.words, pair, side) for side in (0, 1)))
        for d, active in enumerate(both):
            given, generated = texts[d].split(), texts[1 - d].split()
            rows = [model.emission_row(word, reverse=bool(d)) for word in [*given, "NULL is like an unseen word"]]
            paths = list(itertools.product(range(-1, len(given)), repeat=len(generated)))
            prior = np.array([crf_score(active, model.feature_weights[d].astype(float), path) for path in paths])
            joint = prior * [
                np.prod([rows[i][word] for i, word in zip(path, generated, strict=True)]) for path in paths
            ]
            if pair < len(trainer.gold) and trainer.gold[pair].possible:
                joint *= [keeps_to(trainer.gold[pair], path, d) for path in paths]
            likelihood += np.log(joint.sum() / prior.sum())
            for path, share in zip(paths, joint / joint.sum(), strict=True):
                for i, word in zip(path, generated, strict=True):
                    counts[d, given[i] if i >= 0 else None, word] += share
    return likelihood, counts


def test_likelihood_matches_enumeration(tiny):
    assert tiny.log_likelihood(tiny.bitext.chunks()) == pytest.approx(enumerate_model(tiny)[0], abs=1e-4)


def test_gradient_matches_finite_differences_of_the_enumeration(tiny):
    (batch,), weights = tiny.bitext.chunks(), tiny.model.feature_weights
    gradient = tiny.model.gradient(tiny.informed(batch), tiny.words, Workers(2), agreement=False).weights
    edges = [0, features.SPELLING, features.KIND_PAIR, features.NULL, features.JUMP, features.JUMP_TO_WORD]
    for start, end in itertools.pairwise([*edges, features.JUMP_AFTER_WORD, features.JUMP_FROM_WORD, features.SIZE]):
        direction, values, before = np.zeros_like(weights), [], weights.copy()
        direction[:, start:end] = np.random.default_rng(start).normal(size=(2, end - start))
        for sign in (1, -1):
            weights[:] = before + sign * 0.01 * direction
            values.append(enumerate_model(tiny)[0])
        weights[:] = before
        assert (gradient * direction).sum() == pytest.approx((values[0] - values[1]) / 0.02, abs=2e-3)


def test_an_em_step_gives_the_map_estimate_from_enumerated_counts(tiny):
    counts = enumerate_model(tiny)[1]
    tiny.update_emissions()
    for d, given in ((0, "a"), (0, "c"), (1, "y")):
        frequencies = Counter(" ".join(pair[1 - d] for pair in TINY).split())
        row = {word: counts[d, given, word] + 0.5 * n / frequencies.total() for word, n in frequencies.items()}
        expected = {word: value / sum(row.values()) for word, value in row.items()}
        assert tiny.model.emission_row(given, reverse=bool(d)) == pytest.approx(expected, abs=1e-5)


def test_batch_em_never_lowers_its_objective():
    trainer = started(agreement=False, model1_passes=0)
    gains = []
    for step in range(12):
        if step % 4 == 3:
            trainer.update_weights()
        before = trainer.objective()
        trainer.update_emissions()
        gains.append(trainer.objective() - before)
    assert min(gains) > -1e-3 and gains[0] > 100


@pytest.mark.parametrize("agreement", [False, True])
@pytest.mark.parametrize("em", ["batch", "online"])
def test_emission_rows_sum_to_one_and_the_links_are_learnt(em, agreement):
    model = Aligner.train(TOY.pairs, Settings(em=em, online_batch=70, agreement=agreement)).model
    for reverse, stems in enumerate(model.stems):
        for stem in [*stems.names, "unseen"]:
            assert sum(model.emission_row(stem, bool(reverse)).values()) == pytest.approx(1, abs=1e-5)
    assert TOY.aer(found.links for found in Aligner(model).align_all(TOY.pairs)) < 4


@pytest.mark.parametrize("power", [0.5, 1])
def test_online_em_interpolates_old_and_new_counts(power):
    batch, online = started(agreement=False), started(agreement=False, em="online", online_power=power)
    old, step = batch.model.emissions.counts.copy(), 2**-power
    batch.update_emissions()
    online.update_emissions()
    expected = (1 - step) * old + step * batch.model.emissions.counts
    np.testing.assert_allclose(online.model.emissions.counts, expected, rtol=1e-4, atol=1e-6)


def test_with_agreement_one_occurrence_is_no_evidence_for_itself():
    model = Aligner.train([*TOY.pairs, ("once", "solo"), ("twice", "duo"), ("twice", "duo")]).model
    assert model.emission_row("once") == model.emission_row("unseen")
    assert model.emission_row("twice")["duo"] > 20 * model.emission_row("unseen")["duo"]


@pytest.mark.parametrize(
    "settings",
    [*({"optimizer": name} for name in OPTIMIZERS), {"optimizer": "sgd-epoch", "asynchronous": True}],
    ids=str,
)
def test_every_optimiser_gets_most_of_the_way_to_the_optimum(settings):
    def gain(trainer, epochs):
        before = trainer.objective()
        for _ in range(epochs):
            trainer.update_weights()
        return trainer.objective() - before

    best = gain(started(agreement=False, optimizer="lbfgs", lbfgs_iterations=30), 1)
    assert gain(started(threads=2, agreement=False, batch_size=4, **settings), 5) > 0.6 * best > 100


def test_learning_rate_schedules():
    rates = {
        name: learning_rate(Settings(optimizer=f"sgd-{name}", learning_rate=2, rate_decay=0.5), epoch=3, step=2)
        for name in ("fixed", "epoch", "decay", "geometric")
    }
    assert rates == pytest.approx({"fixed": 2, "epoch": 2 / 4, "decay": 2 / 3, "geometric": 2 / 1.5**2})


@pytest.mark.parametrize("settings", [{}, {"em": "online", "online_batch": 50}, {"optimizer": "lbfgs"}], ids=str)
def test_threads_do_not_change_the_model(settings):
    one, *others = (Aligner.train(TOY.pairs, Settings(**settings), threads).model for threads in (1, 2, 3))
    for other in others:
        assert np.array_equal(one.feature_weights, other.feature_weights)
        assert np.array_equal(one.emissions.counts, other.emissions.counts)
    reseeded = Aligner.train(TOY.pairs, Settings(seed=2, weight_pairs=200, **settings)).model
    assert not np.array_equal(one.feature_weights, reseeded.feature_weights)


def test_a_huge_learning_rate_leaves_everything_finite():
    aligner = Aligner.train(TOY.pairs, Settings(optimizer="sgd-fixed", learning_rate=1e6))
    assert np.isfinite([found.score for found in aligner.align_all(TOY.pairs, scores=True)]).all()


def test_cooccurrences_are_merged_across_blocks(monkeypatch):
    monkeypatch.setattr(pair_index, "_BLOCK_WORDS", 20)
    trainer = started(TOY.pairs[:30], agreement=False)
    (whole,), words = trainer.bitext.chunks(), trainer.words
    rows = pair_index.cooccurrences(whole.split(2), words, (50, 50), Workers(2))
    found = sorted(zip(np.repeat(np.arange(50), np.diff(rows.starts)), rows.targets, strict=True))
    stems = ([sentence(whole, words, pair, side)[:, STEM] for side in (0, 1)] for pair in range(30))
    assert found == sorted({both for sides in stems for both in itertools.product(*sides)})
    assert found == sorted(zip(*entries(trainer.model.emissions)[:2], strict=True))


@pytest.mark.parametrize(("size", "sample"), [(7, 0), (3000, 0), (7, 500)])
def test_shuffling_gives_each_pair_at_most_once(size, sample):
    bitext = Bitext((f"s{number}", "t") for number in range(10_500))
    batches = list(bitext.shuffled(size, [1], sample))
    numbers = [int(bitext.words[word][1:]) for batch in batches for word in batch.words[::2]]
    assert len(numbers) == len(set(numbers)) == (sample or 10_500) and numbers != sorted(numbers)
    assert {batch.size for batch in batches[:-1]} == {size} and max(numbers) > 10_000


@pytest.mark.parametrize("settings", [{"rounds": -1}, {"smoothing": float("nan")}, {"em": "hard"}, {"batch_size": 0}])
def test_bad_settings_name_their_flag(settings):
    with pytest.raises(UserError, match="--" + next(iter(settings)).replace("_", "-")):
        Settings(**settings)
