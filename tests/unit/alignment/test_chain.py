"""The chain kernels against a sum over every path."""

import itertools

import numpy as np
import pytest

from fairseq_dlsm.alignment.chain import BAND, BUCKETS, FIRST, forward_backward, new_chain, viterbi


def random_chain(sources, targets, seed):
    random, chain = np.random.default_rng(seed), new_chain(sources, targets)
    for part in (chain.node[:-1, FIRST : FIRST + sources], chain.null[:-1], chain.step):
        part[:] = random.lognormal(size=part.shape)
    chain.leave[:, FIRST - 1 : FIRST + sources] = random.lognormal(size=(BUCKETS, sources + 1))
    return chain


def factors_of(path, sources):
    """The potentials that a path multiplies, as (field, index)."""
    last = -1
    for j, i in enumerate([*path, sources]):
        if i == -1:
            yield "null", j
            continue
        bucket = int(np.clip(i - last, -BAND - 1, BAND + 1)) + BAND + 1
        yield from (("node", (j, FIRST + i)), ("step", (j, bucket)), ("leave", (bucket, FIRST + last)))
        last = i


@pytest.mark.parametrize(("sources", "targets"), [(1, 1), (1, 4), (3, 4), (6, 3), (7, 2), (8, 3), (15, 3), (23, 2)])
def test_sums_marginals_and_best_path_match_enumeration(sources, targets):
    chain = random_chain(sources, targets, seed=sources)
    used = {name: np.zeros(part.shape) for name, part in chain._asdict().items()}
    scores = {}
    for path in itertools.product(range(-1, sources), repeat=targets):
        factors = list(factors_of(path, sources))
        scores[path] = np.prod([float(getattr(chain, name)[index]) for name, index in factors])
        for name, index in factors:
            used[name][index] += scores[path]
    total, marginals = sum(scores.values()), forward_backward(chain, sources, True)
    assert marginals.log_sum == pytest.approx(np.log(total), abs=1e-5)
    for name, expected in used.items():
        np.testing.assert_allclose(getattr(marginals, name), expected / total, atol=1e-5, err_msg=name)
    assert tuple(viterbi(chain, sources)) == max(scores, key=scores.get)


@pytest.mark.parametrize("bucket", [0, BUCKETS - 1])
def test_best_path_takes_far_jumps(bucket):
    chain = random_chain(20, 2, seed=1)
    chain.step[1, bucket] = 1e6
    paths = list(itertools.product(range(-1, 20), repeat=2))
    best = max(paths, key=lambda path: np.prod([getattr(chain, name)[at] for name, at in factors_of(path, 20)]))
    assert abs(best[1] - best[0]) > BAND and tuple(viterbi(chain, 20)) == best


def test_a_long_chain_neither_overflows_nor_loses_mass():
    chain = random_chain(700, 800, seed=0)
    marginals = forward_backward(chain, 700, False)
    assert 1000 < marginals.log_sum < np.inf
    np.testing.assert_allclose(marginals.node.sum(1) + marginals.null, 1, atol=1e-3)
