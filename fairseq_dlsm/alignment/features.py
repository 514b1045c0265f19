"""The CRF's features. Each is an indicator, so a potential is a product of looked-up `exp(weight)` values.

One direction's weights are one vector, in the blocks below. Weights of both directions are `(2, SIZE)`. A model
with an encoder has a second such vector for the pairs that it has read, and then the weights of its own features.
Only gold links move the second vector: fitting it to other pairs raised the error on every corpus tried.
"""

from typing import NamedTuple

import numpy as np

from fairseq_dlsm.alignment.chain import BAND, BUCKETS, FIRST, Chain, Marginals, new_chain
from fairseq_dlsm.alignment.native import kernel
from fairseq_dlsm.alignment.words import COGNATE, EDGE, GROUP, GROUPS, KIND, KINDS, SPELLINGS, spelling_code

_DISTANCES = 16
DIAGONAL = 0  # a link's distance from the diagonal
SPELLING = DIAGONAL + _DISTANCES  # how alike its words are spelt
KIND_PAIR = SPELLING + SPELLINGS  # their kinds: punctuation against a word, frequent against rare
NULL = KIND_PAIR + KINDS * KINDS
JUMP = NULL + 1  # the jump's bucket, alone and then with the group of
JUMP_TO_WORD = JUMP + BUCKETS  # the target word,
JUMP_AFTER_WORD = JUMP_TO_WORD + GROUPS * BUCKETS  # the target word before it,
JUMP_FROM_WORD = JUMP_AFTER_WORD + GROUPS * BUCKETS  # and the source word that it leaves
SIZE = JUMP_FROM_WORD + GROUPS * BUCKETS
EVIDENCE = 2 * SIZE
EVIDENCE_FEATURES = 3

MAX_WEIGHT = 10.0
"""Keeps any product of potentials within float32."""
GRADIENT_UNIT = 2.0**-24
"""Gradients are summed as whole multiples of this."""

_TYPICAL_LENGTH = 20
_MAX_EVIDENCE = 20.0


class Features(NamedTuple):
    """The active features of one pair in one direction."""

    links: np.ndarray  # (J, I, 3) uint8, the weights that score each link
    sources: np.ndarray  # (I + 1,) groups, after the edge
    targets: np.ndarray  # (J + 2,) groups, between two edges


def initial_weights(encoder: bool = False) -> np.ndarray:
    """Prefer short steps forward, the diagonal, and words that look alike."""
    weights = np.zeros((2, SIZE), np.float32)
    overshoot = np.arange(BUCKETS) - BAND - 2
    weights[:, JUMP:JUMP_TO_WORD] = -1 - 1.3 * np.log1p(abs(overshoot)) - 0.5 * (overshoot < 0)
    weights[:, DIAGONAL:SPELLING] = 0.5 - 0.1 * np.arange(_DISTANCES)
    weights[:, SPELLING + COGNATE : KIND_PAIR] = 2.5
    weights[:, NULL] = -1.5
    if not encoder:
        return weights
    read = 0.3 * weights
    read[:, JUMP:JUMP_TO_WORD] = 0.7 * weights[:, JUMP:JUMP_TO_WORD]
    read[:, NULL] = -5
    return np.hstack([weights, read, [[1, 1, 0.5]] * 2], dtype=np.float32)


def potentials(weights: np.ndarray) -> np.ndarray:
    """`exp(weights)`, as the kernels take it."""
    return np.exp(weights.clip(-MAX_WEIGHT, MAX_WEIGHT), dtype=np.float32)


@kernel
def _groups(words: np.ndarray) -> np.ndarray:
    groups = np.full(len(words) + 2, EDGE)
    for k in range(len(words)):
        groups[k + 1] = words[k, GROUP]
    return groups


@kernel
def extract(sources: np.ndarray, targets: np.ndarray) -> tuple[Features, Features]:
    """The features of the forward and the reverse direction, from the word tables of two sentences."""
    width, height = len(sources), len(targets)
    forward = np.empty((height, width, 3), np.uint8)
    reverse = np.empty((width, height, 3), np.uint8)
    span = np.float32(2 * (width + height))
    stride = span / np.float32(width)
    for j in range(height):
        centre = span * np.float32((j + 0.5) / height - 0.5 / width)
        for i in range(width):
            distance = min(int(np.sqrt(abs(stride * np.float32(i) - centre))), _DISTANCES - 1)
            forward[j, i, 0] = reverse[i, j, 0] = DIAGONAL + distance
            forward[j, i, 1] = reverse[i, j, 1] = SPELLING + spelling_code(sources, i, targets, j)
            forward[j, i, 2] = reverse[i, j, 2] = KIND_PAIR + sources[i, KIND] * KINDS + targets[j, KIND]
    source_groups, target_groups = _groups(sources), _groups(targets)
    return Features(forward, source_groups[:-1], target_groups), Features(reverse, target_groups[:-1], source_groups)


@kernel
def prior_chain(features: Features, factors: np.ndarray) -> Chain:
    """The CRF `p(a | s, t)` before normalising, given one direction's `potentials`."""
    links, sources, targets = features
    height, width, _ = links.shape
    chain = new_chain(width, height)
    node, null, step, leave = chain
    for j in range(height):
        null[j] = factors[NULL]
        for i in range(width):
            node[j, FIRST + i] = factors[links[j, i, 0]] * factors[links[j, i, 1]] * factors[links[j, i, 2]]
    for j in range(height + 1):
        word, before = JUMP_TO_WORD + targets[j + 1] * BUCKETS, JUMP_AFTER_WORD + targets[j] * BUCKETS
        for b in range(BUCKETS):
            step[j, b] = factors[JUMP + b] * factors[word + b] * factors[before + b]
        for b in (0, BUCKETS - 1):  # A longer sentence has more far positions to share the same mass.
            step[j, b] *= _TYPICAL_LENGTH / (width + 1)
    for i in range(width + 1):
        for b in range(BUCKETS):
            leave[b, FIRST - 1 + i] = factors[JUMP_FROM_WORD + sources[i] * BUCKETS + b]
    return chain


@kernel
def weigh_evidence(chain: Chain, evidence: np.ndarray, factors: np.ndarray, reverse: bool) -> None:
    """Multiply each link's potential by `exp(weights . evidence)`. `evidence` is `(source, target, features)`."""
    weights = np.empty(len(factors), np.float32)
    for k in range(len(factors)):
        weights[k] = np.log(factors[k])
    for s in range(evidence.shape[0]):
        for t in range(evidence.shape[1]):
            score = np.float32(0)
            for k in range(len(weights)):
                score += weights[k] * evidence[s, t, k]
            j, i = (s, t) if reverse else (t, s)
            chain.node[j, FIRST + i] *= np.exp(min(max(float(score), -_MAX_EVIDENCE), _MAX_EVIDENCE))


@kernel
def add_evidence_gradient(
    gradient: np.ndarray, evidence: np.ndarray, posterior: Marginals, prior: Marginals, reverse: bool
) -> None:
    """Like `add_gradient`, for the weights of `weigh_evidence`."""
    for s in range(evidence.shape[0]):
        for t in range(evidence.shape[1]):
            j, i = (s, t) if reverse else (t, s)
            excess = (posterior.node[j, FIRST + i] - prior.node[j, FIRST + i]) / GRADIENT_UNIT
            for k in range(len(gradient)):
                gradient[k] += np.int64(excess * evidence[s, t, k])


@kernel
def add_gradient(gradient: np.ndarray, features: Features, posterior: Marginals, prior: Marginals) -> None:
    """Add the gradient of the log-likelihood: the features expected under the posterior, less those under the prior."""
    links, sources, targets = features
    height, width, _ = links.shape
    units = np.float32(1 / GRADIENT_UNIT)
    for j in range(height):
        gradient[NULL] += np.int64(units * (posterior.null[j] - prior.null[j]))
        for i in range(width):
            excess = np.int64(units * (posterior.node[j, FIRST + i] - prior.node[j, FIRST + i]))
            for k in range(3):
                gradient[links[j, i, k]] += excess
    for j in range(height + 1):
        for b in range(BUCKETS):
            excess = np.int64(units * (posterior.step[j, b] - prior.step[j, b]))
            gradient[JUMP + b] += excess
            gradient[JUMP_TO_WORD + targets[j + 1] * BUCKETS + b] += excess
            gradient[JUMP_AFTER_WORD + targets[j] * BUCKETS + b] += excess
    for i in range(width + 1):
        for b in range(BUCKETS):
            excess = np.int64(units * (posterior.leave[b, FIRST - 1 + i] - prior.leave[b, FIRST - 1 + i]))
            gradient[JUMP_FROM_WORD + sources[i] * BUCKETS + b] += excess
