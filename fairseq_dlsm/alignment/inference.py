"""The model on sentence pairs: posteriors, EM's expected counts, and the gradient of the marginal likelihood.

    p(a, t_hat | s, t) = p(a | s, t) * prod_j theta(t_hat_j | s[a_j])

The likelihood is the sum over paths of the `joint` chain divided by that of the `prior` chain. For a pair with
gold links, the first sum takes only the paths that keep to them.
"""

from typing import NamedTuple

import numpy as np

from fairseq_dlsm.alignment.bitext import SURE, Batch
from fairseq_dlsm.alignment.chain import FIRST, Chain, Marginals, forward_backward
from fairseq_dlsm.alignment.emissions import COUNT_UNIT, Emissions, look_up
from fairseq_dlsm.alignment.features import (
    EVIDENCE,
    SIZE,
    Features,
    add_evidence_gradient,
    add_gradient,
    extract,
    prior_chain,
    weigh_evidence,
)
from fairseq_dlsm.alignment.native import atomic_add, kernel, prefetch
from fairseq_dlsm.alignment.pair_index import EMPTY
from fairseq_dlsm.alignment.words import is_cognate

_DOUBT = 0.05  # What is left of a link's potential when the other direction rules it out.
_LEAST_COUNT = 1e-5
_MODEL1_COGNATE, _MODEL1_DIAGONAL = 5.0, 20.0


class Direction(NamedTuple):
    """One pair, read in one direction."""

    features: Features
    prior: Chain
    joint: Chain
    sources: int
    words: np.ndarray  # the word table of its source
    ratios: np.ndarray  # (J, I), of the emissions


@kernel
def sentence(batch: Batch, words: np.ndarray, pair: int, side: int) -> np.ndarray:
    """The word table of one side of a pair. The rows of the next sentence set out for the cache meanwhile."""
    start, end = batch.starts[2 * pair + side], batch.starts[2 * pair + side + 1]
    following = words[1 - side].reshape(-1)
    for k in range(end, batch.starts[min(2 * pair + side + 2, len(batch.starts) - 1)]):
        prefetch(following, batch.words[k] * words.shape[2])
        prefetch(following, (batch.words[k] + 1) * words.shape[2] - 1)
    table = np.empty((end - start, words.shape[2]), np.int64)
    for k in range(end - start):
        for column in range(words.shape[2]):
            table[k, column] = words[side, batch.words[start + k], column]
    return table


@kernel
def evidence_of(batch: Batch, pair: int) -> np.ndarray:
    """The encoder's features of a pair, `(source, target, features)`. It is empty if the pair was not read."""
    starts, features = batch.evidence_starts, batch.evidence.shape[1]
    if not len(starts) or starts[pair] == starts[pair + 1]:
        return batch.evidence[:0].reshape((0, 0, features))
    sources = batch.starts[2 * pair + 1] - batch.starts[2 * pair]
    targets = batch.starts[2 * pair + 2] - batch.starts[2 * pair + 1]
    return batch.evidence[starts[pair] : starts[pair + 1]].reshape((sources, targets, features))


@kernel
def _keep_to_gold(joint: Chain, marks: np.ndarray, sources: int, reverse: bool) -> None:
    """A word with sure links takes one of them. Any other takes one of its possible links, or NULL."""
    targets = len(joint.node) - 1
    along, across = (1, sources) if reverse else (targets, 1)
    for j in range(targets):
        sure = False
        for i in range(sources):
            sure |= marks[i * along + j * across] == SURE
        for i in range(sources):
            if marks[i * along + j * across] <= sure:
                joint.node[j, FIRST + i] = 0
        if sure:
            joint.null[j] = 0


@kernel
def has_gold(batch: Batch, pair: int) -> bool:
    return len(batch.mark_starts) > 0 and batch.mark_starts[pair] < batch.mark_starts[pair + 1]


@kernel
def _direction(
    features: Features, factors: np.ndarray, words: np.ndarray, ratios: np.ndarray, evidence: np.ndarray, reverse: bool
) -> Direction:
    prior = prior_chain(features, factors[SIZE if len(evidence) else 0 :])
    if len(evidence):
        weigh_evidence(prior, evidence, factors[EVIDENCE:], reverse)
    node = prior.node.copy()
    for j in range(ratios.shape[0]):
        for i in range(ratios.shape[1]):
            node[j, FIRST + i] *= ratios[j, i]
    return Direction(
        features, prior, Chain(node, prior.null.copy(), prior.step, prior.leave), len(words), words, ratios
    )


@kernel
def directions(
    batch: Batch, pair: int, words: np.ndarray, emissions: Emissions, factors: np.ndarray
) -> tuple[Direction, Direction, np.ndarray]:
    """The forward and reverse direction of a pair, and the emission slots of its links."""
    sources, targets = sentence(batch, words, pair, np.intp(0)), sentence(batch, words, pair, np.intp(1))
    slots, forward_ratios, reverse_ratios = look_up(emissions, sources, targets)
    forward, reverse = extract(sources, targets)
    evidence = evidence_of(batch, pair)
    ahead = _direction(forward, factors[0], sources, forward_ratios, evidence, np.bool_(False))
    back = _direction(reverse, factors[1], targets, reverse_ratios, evidence, np.bool_(True))
    if has_gold(batch, pair):
        marks = batch.marks[batch.mark_starts[pair] :]
        _keep_to_gold(ahead.joint, marks, len(sources), np.bool_(False))
        _keep_to_gold(back.joint, marks, len(targets), np.bool_(True))
    return ahead, back, slots


@kernel
def posterior(direction: Direction, with_jumps: bool) -> Marginals:
    """The marginals given the reconstruction."""
    return forward_backward(direction.joint, direction.sources, with_jumps)


@kernel
def persuade(direction: Direction, other: Marginals) -> None:
    """Agreement: scale each link of the joint chain by its posterior in the other direction."""
    node = direction.joint.node
    for j in range(len(node) - 1):
        for i in range(direction.sources):
            node[j, FIRST + i] *= np.float32(_DOUBT) + other.node[i, FIRST + j]


@kernel
def _model1(ratios: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """Posteriors when each word chooses on its own, laid out like a chain's."""
    links = np.empty((ratios.shape[0], FIRST + ratios.shape[1]), np.float32)
    for j in range(ratios.shape[0]):
        mass = np.float32(1)
        for i in range(ratios.shape[1]):
            mass += ratios[j, i] * biases[j, i]
        for i in range(ratios.shape[1]):
            links[j, FIRST + i] = ratios[j, i] * biases[j, i] / mass
    return links


@kernel
def _tally(
    tallies: np.ndarray, slots: np.ndarray, forward: np.ndarray, reverse: np.ndarray, agreement: bool, lenient: bool
) -> None:
    """Add a pair's expected counts, in the form that `emissions.maximise` describes."""
    for i in range(slots.shape[0]):
        for j in range(slots.shape[1]):
            first, second = np.float64(forward[j, FIRST + i]), np.float64(reverse[i, FIRST + j])
            if agreement:
                if first * second < _LEAST_COUNT**2 / 2:  # So are most links, and they need no square root.
                    continue
                # The product starves a link that only one direction can take, as when two words translate one.
                first = np.sqrt(first * second) * max(first, second) if lenient else first * second
                if first < _LEAST_COUNT:
                    continue
                second = first * first + COUNT_UNIT
            if slots[i, j] != EMPTY:
                atomic_add(tallies, 2 * slots[i, j], np.int64(first / COUNT_UNIT))
                atomic_add(tallies, 2 * slots[i, j] + 1, np.int64(second / COUNT_UNIT))


@kernel
def count_model1(
    cursor: np.ndarray, batch: Batch, words: np.ndarray, emissions: Emissions, agreement: bool, tallies: np.ndarray
) -> None:
    """The E step of IBM Model 1, leaning towards the diagonal and towards words that look alike."""
    while True:
        pair = atomic_add(cursor, 0, 1)
        if pair >= len(batch.starts) // 2:
            break
        sources, targets = sentence(batch, words, pair, np.intp(0)), sentence(batch, words, pair, np.intp(1))
        slots, forward, reverse = look_up(emissions, sources, targets)
        biases, transposed = np.empty_like(forward), np.empty_like(reverse)
        for j in range(len(targets)):
            for i in range(len(sources)):
                offset = (i + 0.5) * (1 / len(sources)) - (j + 0.5) / len(targets)
                bias = _MODEL1_COGNATE if is_cognate(sources, i, targets, j) else 1.0
                biases[j, i] = transposed[i, j] = bias / (1 + _MODEL1_DIAGONAL * offset * offset)
        _tally(tallies, slots, _model1(forward, biases), _model1(reverse, transposed), agreement, np.bool_(False))


@kernel
def count(
    cursor: np.ndarray,
    batch: Batch,
    words: np.ndarray,
    emissions: Emissions,
    factors: np.ndarray,
    agreement: bool,
    tallies: np.ndarray,
) -> None:
    """The E step."""
    no = np.bool_(False)
    while True:
        pair = atomic_add(cursor, 0, 1)
        if pair >= len(batch.starts) // 2:
            break
        forward, reverse, slots = directions(batch, pair, words, emissions, factors)
        _tally(tallies, slots, posterior(forward, no).node, posterior(reverse, no).node, agreement, not no)


@kernel
def gradient(
    cursor: np.ndarray,
    batch: Batch,
    order: np.ndarray,
    words: np.ndarray,
    emissions: Emissions,
    factors: np.ndarray,
    agreement: bool,
    gains: np.ndarray,
) -> np.ndarray:
    """The gradient `(2, SIZE)` in GRADIENT_UNITs. Sets each pair's `gains`: its log-likelihood less that under u.

    With agreement, the CRF is drawn towards the posteriors of the persuaded chains instead of its own. The weights of
    an encoder's features keep to the true gradient, since agreement would make them ever surer of themselves, and the
    pairs that it has read teach the weights that serve without it. Pairs with gold links need no persuading.
    """
    sums = np.zeros(factors.shape, np.int64)
    yes = np.bool_(True)
    while True:
        claimed = atomic_add(cursor, 0, 1)
        if claimed >= len(order):
            break
        pair = order[claimed]
        both = directions(batch, pair, words, emissions, factors)[:2]
        evidence = evidence_of(batch, pair)
        persuaded = agreement and not has_gold(batch, pair)
        with_jumps = len(evidence) > 0 or not persuaded
        own = posterior(both[0], with_jumps), posterior(both[1], with_jumps)
        for d in range(2):
            wanted = own[d]
            if persuaded:
                persuade(both[d], own[1 - d])
                wanted = posterior(both[d], yes)
            prior = forward_backward(both[d].prior, both[d].sources, yes)
            gains[pair] += own[d].log_sum - prior.log_sum
            if len(evidence):
                add_evidence_gradient(sums[d, EVIDENCE:], evidence, own[d], prior, d == 1)
                if has_gold(batch, pair):
                    add_gradient(sums[d, SIZE:], both[d].features, own[d], prior)
                if not agreement:
                    continue
                prior = forward_backward(prior_chain(both[d].features, factors[d]), both[d].sources, yes)
            add_gradient(sums[d], both[d].features, wanted, prior)
    return sums
