"""Exact inference in a first-order chain over alignments: forward-backward and Viterbi.

Each of the J target words takes one of I source positions or NULL, which remembers the last position taken. A path
starts just before the source sentence and, in one last step, jumps to just after it. Its score is the product of

    node[j, FIRST + i]                  target word j takes source position i
    null[j]                             target word j takes NULL
    step[j, b] * leave[b, FIRST + i]    word j jumps away from position i, by a distance in bucket b

Jumps of up to BAND positions have a bucket each, and longer ones share one to the left and one to the right. That
makes a sweep O(I * J) where a full transition matrix needs O(I * I * J). Rows are rescaled as they are computed, so
float32 serves at any length.
"""

from typing import NamedTuple

import numpy as np

from fairseq_dlsm.alignment.native import LANES, kernel, load, spread, store, total

BAND = 7
BUCKETS = 2 * BAND + 3
START = LANES
"""The column before the first source word. The zeros left of it let the band slide off the sentence's edge."""
FIRST = START + 1


class Chain(NamedTuple):
    """The potentials of one sentence pair in one direction. W is the padded width."""

    node: np.ndarray  # (J + 1, W)
    null: np.ndarray  # (J + 1,)
    step: np.ndarray  # (J + 1, BUCKETS)
    leave: np.ndarray  # (BUCKETS, W)


class Marginals(NamedTuple):
    """The log of the sum over paths, and how often each potential is used. `step` and `leave` only on request."""

    log_sum: float
    node: np.ndarray
    null: np.ndarray
    step: np.ndarray
    leave: np.ndarray


@kernel
def new_chain(sources: int, targets: int) -> Chain:
    """A chain whose potentials are all zero, but for the last step's landing place."""
    width = (sources + 2 + LANES - 1) // LANES * LANES + 2 * LANES
    node = np.zeros((targets + 1, width), np.float32)
    node[targets, FIRST + sources] = 1
    null = np.zeros(targets + 1, np.float32)
    return Chain(node, null, np.zeros((targets + 1, BUCKETS), np.float32), np.zeros((BUCKETS, width), np.float32))


@kernel
def bucket(jump: int) -> int:
    """The bucket of a jump, from 0 (far left) to BUCKETS - 1 (far right)."""
    return min(max(jump + BAND + 1, 0), BUCKETS - 1)


@kernel
def _forward(chain: Chain, last: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`standing[j]`: mass by last position before word j; `landing[j]`: the part that word j puts on a position."""
    node, null, step, leave = chain
    rows, width = node.shape
    standing = np.zeros((rows + 1, width), np.float32)
    landing = np.zeros((rows, width), np.float32)
    scales = np.empty(rows, np.float32)
    far = np.zeros((2, width), np.float32)
    standing[0, START] = 1
    for j in range(rows):
        rightward = leftward = np.float32(0)
        for k in range(last - START - BAND):
            low, high = np.uintp(START + k), np.uintp(last - k)
            rightward += standing[j, low] * leave[BUCKETS - 1, low]
            leftward += standing[j, high] * leave[0, high]
            far[1, np.uintp(START + k + BAND + 1)] = rightward
            far[0, np.uintp(last - k - BAND - 1)] = leftward
        mass = spread(0)
        for c in range(START, width - LANES, LANES):
            arriving = load(far, 0, c) * spread(step[j, 0]) + load(far, 1, c) * spread(step[j, BUCKETS - 1])
            for b in range(1, BUCKETS - 1):
                origin = c - (b - BAND - 1)
                arriving += load(standing, j, origin) * load(leave, b, origin) * spread(step[j, b])
            landed = arriving * load(node, j, c)
            stood = landed + load(standing, j, c) * spread(null[j])
            store(landing, j, c, landed)
            store(standing, j + 1, c, stood)
            mass += stood
        scales[j] = total(mass)
        shrink = spread(np.float32(1) / scales[j])
        for c in range(START, width - LANES, LANES):
            store(standing, j + 1, c, load(standing, j + 1, c) * shrink)
    return standing, landing, scales


@kernel
def forward_backward(chain: Chain, sources: int, with_jumps: bool) -> Marginals:
    """Sum over all paths, and find the marginal of every link, of NULL and, if asked, of every jump."""
    node, null, step, leave = chain
    rows, width = node.shape
    last = FIRST + sources
    standing, links, scales = _forward(chain, last)
    nulls = np.zeros(rows, np.float32)
    steps = np.zeros((rows if with_jumps else 0, BUCKETS), np.float32)
    leaves = np.zeros((BUCKETS if with_jumps else 0, width), np.float32)
    # Rows: the mass of all ways to finish; the same after landing here; its sums over far left and far right.
    work = np.zeros((4, width), np.float32)
    work[0, last] = 1
    log_sum = 0.0
    for j in range(rows - 1, -1, -1):
        log_sum += np.log(np.float64(scales[j]))
        shrink = spread(np.float32(1) / scales[j])
        skipped = spread(0)
        for c in range(START, width - LANES, LANES):
            ahead = load(work, 0, c) * shrink
            store(links, j, c, load(links, j, c) * ahead)
            store(work, 1, c, load(node, j, c) * ahead)
            store(work, 0, c, ahead * spread(null[j]))
            skipped += ahead * load(standing, j, c)
        nulls[j] = total(skipped) * null[j]
        rightward = leftward = np.float32(0)
        for k in range(last - START - BAND):
            leftward += work[1, np.uintp(START + k)]
            rightward += work[1, np.uintp(last - k)]
            work[2, np.uintp(START + k + BAND + 1)] = leftward
            work[3, np.uintp(last - k - BAND - 1)] = rightward
        for c in range(START, width - LANES, LANES):
            ahead = load(work, 0, c) + load(work, 2, c) * load(leave, 0, c) * spread(step[j, 0])
            ahead += load(work, 3, c) * load(leave, BUCKETS - 1, c) * spread(step[j, BUCKETS - 1])
            for b in range(1, BUCKETS - 1):
                ahead += load(work, 1, c + b - BAND - 1) * load(leave, b, c) * spread(step[j, b])
            store(work, 0, c, ahead)
        for b in range(BUCKETS if with_jumps else 0):
            row, shift = (2, 0) if b == 0 else (3, 0) if b == BUCKETS - 1 else (1, b - BAND - 1)
            jumped = spread(0)
            for c in range(START, width - LANES, LANES):
                share = load(standing, j, c) * load(leave, b, c) * load(work, row, c + shift) * spread(step[j, b])
                store(leaves, b, c, load(leaves, b, c) + share)
                jumped += share
            steps[j, b] = total(jumped)
    return Marginals(log_sum, links, nulls, steps, leaves)


@kernel
def viterbi(chain: Chain, sources: int) -> np.ndarray:
    """The best path: for each target word its source position, or -1 for NULL."""
    node, null, step, leave = chain
    rows, width = node.shape
    last = FIRST + sources
    best = np.zeros(width)
    best[START] = 1
    origins = np.full((rows, width), -1, np.int32)
    for j in range(rows):
        scores = best * null[j]
        for c in range(FIRST, last + 1):
            for origin in range(max(c - BAND, START), min(c + BAND, last) + 1):
                b = bucket(c - origin)
                score = best[origin] * leave[b, origin] * step[j, b] * node[j, c]
                if score > scores[c]:
                    scores[c], origins[j, c] = score, origin
        for b, edge, way in ((BUCKETS - 1, START, 1), (0, last, -1)):
            origin = edge
            for k in range(last - START - BAND):
                candidate, c = edge + way * k, edge + way * (k + BAND + 1)
                if best[candidate] * leave[b, candidate] > best[origin] * leave[b, origin]:
                    origin = candidate
                score = best[origin] * leave[b, origin] * step[j, b] * node[j, c]
                if score > scores[c]:
                    scores[c], origins[j, c] = score, origin
        best = scores / scores.max()
    path = np.full(rows, -1, np.int32)
    c = last
    for j in range(rows - 1, -1, -1):
        if origins[j, c] >= 0:
            path[j], c = c - FIRST, origins[j, c]
    return path[:-1]
