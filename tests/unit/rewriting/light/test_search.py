"""Search against enumeration."""

import math

import pytest
import tiny_networks as tiny
import torch

from fairseq_dlsm.models import search
from fairseq_dlsm.models.latent import rollout as draw
from fairseq_dlsm.models.latent.sentences import EOS, IMPOSSIBLE, PAD, UNK, Sentences
from fairseq_dlsm.models.word_tables import word_rates
from fairseq_dlsm.rewriting.light.guidance import MOST_EVIDENCE, Guidance, Guided, read

SMALL = tiny.vocabulary(2)
SOURCE = tiny.sentences([[4, 5, EOS], [5, EOS], [UNK, 4, 4, EOS]], [0, 1, 0])

pytestmark = pytest.mark.usefixtures("no_gradient")


def found(candidates, row):
    """The words and total score of each candidate that is not missing."""
    pairs = zip(candidates.tokens[row].tolist(), candidates.scores[row].sum(1).tolist(), strict=True)
    return {tuple(word for word in words if word != PAD): total for words, total in pairs if total > IMPOSSIBLE / 2}


def plain_beam(scores, beam):
    """Beam search over a table of every sentence's word scores."""
    totals = {words[:n]: sum(row[:n]) for words, row in scores.items() for n in range(1, len(words) + 1)}
    kept = [()]
    while not all(words[-1:] == (EOS,) for words in kept):
        options = [words for words in totals if words[:-1] in kept or (words in kept and words[-1] == EOS)]
        kept = sorted(options, key=totals.get, reverse=True)[:beam]
    return {words: totals[words] for words in kept}


@pytest.mark.parametrize("name", tiny.NETWORKS)
def test_beam_search_against_enumeration(name):
    """A beam of 45 is wider than the number of sentences, so it must find each of them once."""
    network, limits, tables = tiny.network(name, SMALL), torch.tensor([4, 2, 3]), []
    for row, limit in enumerate(limits.tolist()):
        every = tiny.every_sentence(SMALL, limit)
        scores = tiny.word_scores(network, tiny.alone(SOURCE, row), tiny.sentences(every, 1 - int(SOURCE.domain[row])))
        scores[:, limit - 1] = 0
        tables.append(dict(zip(map(tuple, every), scores.tolist(), strict=True)))

    for beam in (1, 2, 5, 45):
        candidates = search.beam_search(network.start(network.encode(SOURCE), 1 - SOURCE.domain), limits, beam)
        for row, table in enumerate(tables):
            assert found(candidates, row) == pytest.approx(plain_beam(table, beam), abs=1e-4)
    assert [len(found(candidates, row)) for row in range(3)] == [40, 4, 13]


@pytest.mark.parametrize("name", tiny.ARCHITECTURES)
def test_a_beam_of_one_is_greedy_search(name):
    network, x = tiny.network(name, tiny.vocabulary(8)), tiny.mixed_batch()
    steppers = [network.start(network.encode(x), 1 - x.domain, shortlist=True) for _ in range(2)]
    beam = search.beam_search(steppers[0], x.lengths + 3, 1)
    torch.testing.assert_close(beam, search.independent_search(steppers[1], x.lengths + 3, draw.greedy))


@pytest.mark.parametrize(
    ("top_k", "top_p", "expected"),
    [(2, -1, [0, 5 / 8, 0, 3 / 8]), (-1, 0.85, [0, 10 / 19, 3 / 19, 6 / 19]), (3, 0.5, [0, 1, 0, 0])],
)
def test_truncated_sampling_renormalises_the_likeliest_words(top_k, top_p, expected):
    torch.manual_seed(0)
    columns = search.truncated_sample(top_k, top_p)(torch.tensor([0.05, 0.5, 0.15, 0.3]).log().expand(10000, -1))[0]
    assert (torch.bincount(columns, minlength=4) / 10000).tolist() == pytest.approx(expected, abs=0.015)


def test_evidence_is_the_mean_of_the_priors_ratio_and_that_of_the_counts():
    dictionary, x = tiny.vocabulary(8), tiny.sentences([[4, 5, EOS]], [1])
    rates = word_rates([torch.tensor([4] + [6] * 999), torch.tensor([4] * 3 + [5] * 997)], dictionary.size)
    alone, both = (read(tiny.priors(dictionary), x, 1 - x.domain, table).evidence[0] for table in (None, rates))
    torch.testing.assert_close(2 * both - alone, torch.tensor([math.log(4 / 2), MOST_EVIDENCE, 0]))


@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize("name", tiny.ARCHITECTURES)
def test_guided_scores_sum_to_the_objective(name, counted):
    """log q + fluency * (log prior + bonus a word) + style * (the source's shortfall - the output's)."""
    dictionary, x = tiny.vocabulary(8), tiny.mixed_batch()
    network, priors, target = tiny.network(name, dictionary), tiny.priors(dictionary), 1 - x.domain
    guidance = Guidance(margin=2.0, style=1.5, fluency=0.4)
    rates = 3 * torch.randn(2, dictionary.size, generator=torch.Generator().manual_seed(0)) if counted else None
    if counted:
        rates[:, : UNK + 1] = 0
    ahead = read(priors, Sentences(x.tokens, target, x.where), x.domain, rates).evidence.flip(1).cumsum(1).flip(1)
    rows = {"ahead": ahead, "word_bonus": torch.linspace(1, 2, 5), "style": torch.linspace(0, 3, 5)}
    if counted:
        rows["counted"] = rates[target] - rates[x.domain]
    steppers = network.start(network.encode(x), target), (priors.start(target), priors.start(x.domain))
    guided = Guided(*steppers, guidance, rows)
    y = tiny.sentences([[4, 9, 6, 6, 5, EOS], [7, 10, EOS], [EOS], [5, UNK, 6, 5, EOS], [8, 4, EOS]], target.tolist())
    order, word, total = torch.arange(5), None, torch.zeros(5)
    for words in y.tokens.unbind(1):
        total[order] += guided.step(word).log_probs[range(5), words[order]] * (words[order] != PAD)
        guided.select(torch.arange(5).roll(1))  # As a beam would reorder them.
        order = order.roll(1)
        word = words[order]

    reading = read(priors, y, x.domain, rates)
    fluency = reading.own.sum(1) + rows["word_bonus"] * y.lengths
    progress = guidance.shortfall(ahead[:, 0]) - guidance.shortfall(reading.evidence.sum(1))
    expected = tiny.word_scores(network, x, y).sum(1) + guidance.fluency * fluency + rows["style"] * progress
    torch.testing.assert_close(total, expected, atol=1e-4, rtol=1e-4)
