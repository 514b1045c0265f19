"""From the two directions' chains to links."""

import numpy as np

from fairseq_dlsm.alignment.bitext import Batch
from fairseq_dlsm.alignment.chain import FIRST, forward_backward, viterbi
from fairseq_dlsm.alignment.clues import Opinions, candidates, describe, first_beliefs
from fairseq_dlsm.alignment.emissions import Emissions
from fairseq_dlsm.alignment.inference import directions, evidence_of, persuade, posterior
from fairseq_dlsm.alignment.native import kernel
from fairseq_dlsm.alignment.network import OUTPUT_BIAS, PASSES, judge
from fairseq_dlsm.alignment.settings import METHODS

_POSTERIOR, _FORWARD, _REVERSE, _INTERSECTION, _UNION, _GROW = range(len(METHODS))
_NEIGHBOURS = ((-1, 0), (0, -1), (1, 0), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1))


@kernel
def symmetrise(forward: np.ndarray, reverse: np.ndarray, method: int) -> np.ndarray:
    """Join two Viterbi paths into a matrix of links `(I, J)`, by the method with this number in METHODS."""
    width, height = len(reverse), len(forward)
    links = np.zeros((width, height), np.bool_)
    source_linked, target_linked = np.zeros(width, np.bool_), np.zeros(height, np.bool_)
    for j, i in enumerate(forward):
        if i >= 0 and (method in (_FORWARD, _UNION) or reverse[i] == j):
            links[i, j] = source_linked[i] = target_linked[j] = True
    for i, j in enumerate(reverse):
        if j >= 0 and method in (_REVERSE, _UNION):
            links[i, j] = True
    if method != _GROW:
        return links
    grown = True
    while grown:  # Add links of the union that touch a link and cover a new word.
        grown = False
        for i in range(width):
            for j in range(height):
                if not links[i, j]:
                    continue
                for down, across in _NEIGHBOURS:
                    s, t = i + down, j + across
                    in_union = 0 <= s < width and 0 <= t < height and (forward[t] == s or reverse[s] == t)
                    if in_union and not (source_linked[s] and target_linked[t]):
                        links[s, t] = source_linked[s] = target_linked[t] = grown = True
    for k in range(height + width):  # Then those between two words that have none.
        s, t = (forward[k], k) if k < height else (k - height, reverse[k - height])
        if s >= 0 and t >= 0 and not source_linked[s] and not target_linked[t]:
            links[s, t] = source_linked[s] = target_linked[t] = True
    return links


@kernel
def consult(
    batch: Batch, pair: int, words: np.ndarray, emissions: Emissions, factors: np.ndarray, agreement: bool
) -> tuple[Opinions, float, float]:
    """Run the two chains on a pair. Also returns the log of each joint chain's sum over paths."""
    no = np.bool_(False)
    forward, reverse, _ = directions(batch, pair, words, emissions, factors)
    ahead, back = posterior(forward, no), posterior(reverse, no)
    own = persuaded = ahead.node, back.node
    if agreement:
        persuade(forward, back)
        persuade(reverse, ahead)
        persuaded = posterior(forward, no).node, posterior(reverse, no).node
    return Opinions(own, persuaded, (forward, reverse), evidence_of(batch, pair)), ahead.log_sum, back.log_sum


@kernel
def _probabilities(
    opinions: Opinions, weights: np.ndarray, traits: np.ndarray, offsets: np.ndarray, start: int, end: int
) -> np.ndarray:
    """`(I, J)`, by the link network. Where that has no weights, the geometric mean of the two posteriors."""
    beliefs, read = first_beliefs(opinions), int(len(opinions.evidence) > 0)
    if weights[read, 0, OUTPUT_BIAS, 0] == 0:
        ahead, back = opinions.persuaded
        for i in range(beliefs.shape[0]):
            for j in range(beliefs.shape[1]):
                beliefs[i, j] = min(np.sqrt(np.float64(ahead[j, FIRST + i]) * back[i, FIRST + j]), 1.0)
        return beliefs
    cells = candidates(opinions, beliefs)
    for turn in range(PASSES):
        if weights[read, turn, OUTPUT_BIAS, 0] != 0:
            clues = describe(opinions, traits, beliefs, cells)
            judge(clues, cells, weights[read, turn], offsets[read, turn][start:end], beliefs)
    return beliefs


@kernel
def decode(
    batch: Batch,
    words: np.ndarray,
    emissions: Emissions,
    factors: np.ndarray,
    agreement: bool,
    network: tuple[np.ndarray, np.ndarray, np.ndarray],
    method: int,
    threshold: float,
    with_gains: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Choose the links of a batch. `network` is the link network's weights, traits and offsets.

    Returns:
        where each pair's links start; the links `(N, 3)` as source position, target position and probability; and,
        if asked, each direction's gain in log-likelihood over word frequency `(pairs, 2)`.
    """
    pairs, no = len(batch.starts) // 2, np.bool_(False)
    starts, gains = np.zeros(pairs + 1, np.int64), np.zeros((pairs, 2))
    found = [(0, 0, 0.0) for _ in range(0)]
    for pair in range(pairs):
        start, end = batch.starts[2 * pair], batch.starts[2 * pair + 2]
        starts[pair + 1] = len(found)
        if start == end:
            continue
        opinions, ahead, back = consult(batch, pair, words, emissions, factors, agreement)
        forward, reverse = opinions.directions
        if with_gains:
            gains[pair, 0] = ahead - forward_backward(forward.prior, forward.sources, no).log_sum
            gains[pair, 1] = back - forward_backward(reverse.prior, reverse.sources, no).log_sum
        chosen = np.empty((0, 0), np.bool_)
        if method != _POSTERIOR:
            chosen = symmetrise(
                viterbi(forward.joint, forward.sources), viterbi(reverse.joint, reverse.sources), method
            )
        beliefs = _probabilities(opinions, network[0], network[1], network[2], start, end)
        for i in range(forward.sources):
            for j in range(reverse.sources):
                if beliefs[i, j] >= threshold if method == _POSTERIOR else chosen[i, j]:
                    found.append((i, j, np.float64(beliefs[i, j])))
        starts[pair + 1] = len(found)
    links = np.empty((len(found), 3), np.float32)
    for k, (i, j, probability) in enumerate(found):
        links[k, 0], links[k, 1], links[k, 2] = i, j, probability
    return starts, links, gains
