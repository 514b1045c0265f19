"""From the two directions' chains to links."""

import numpy as np

from fairseq_dlsm.alignment.bitext import Batch
from fairseq_dlsm.alignment.chain import FIRST, forward_backward, viterbi
from fairseq_dlsm.alignment.emissions import Emissions
from fairseq_dlsm.alignment.inference import directions, evidence_of, persuade, posterior
from fairseq_dlsm.alignment.native import kernel
from fairseq_dlsm.alignment.settings import METHODS

_POSTERIOR, _FORWARD, _REVERSE, _INTERSECTION, _UNION, _GROW = range(len(METHODS))
_NEIGHBOURS = ((-1, 0), (0, -1), (1, 0), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1))
_BIAS, _CHAINS, _ENCODER, _ATTACHED, _DIAGONAL = -5.7, 4.0, 6.0, 1.6, 0.5
"""A link's log-odds with an encoder. They were chosen on the valid gold of Czech-English and English-French."""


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
def _with_encoder(ahead: np.ndarray, back: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """`(I, J)` the probability of each link, from the two chains, the encoder's softmaxes and the links around it.

    A chain gives a word one link at most. So a link also gains where it attaches a free word to its neighbour's link.
    """
    width, height = evidence.shape[0], evidence.shape[1]
    odds, mean = np.empty((width, height)), np.zeros((width + 2, height + 2))
    row_best, column_best = np.zeros(width), np.zeros(height)
    for i in range(width):
        for j in range(height):
            first, second = np.float64(ahead[j, FIRST + i]), np.float64(back[i, FIRST + j])
            encoder = (np.exp(evidence[i, j, 0]) + np.exp(evidence[i, j, 1])) / 2
            odds[i, j] = _BIAS + _CHAINS * np.sqrt(first * second) + _ENCODER * encoder
            mean[i + 1, j + 1] = here = (first + second) / 4 + encoder / 2
            row_best[i], column_best[j] = max(row_best[i], here), max(column_best[j], here)
    for i in range(width):
        for j in range(height):
            here = mean[i + 1, j + 1]
            attached = max(mean[i, j + 1], mean[i + 2, j + 1]) * (1 - row_best[i] * (here < row_best[i]))
            attached += max(mean[i + 1, j], mean[i + 1, j + 2]) * (1 - column_best[j] * (here < column_best[j]))
            total = odds[i, j] + _ATTACHED * attached + _DIAGONAL * (mean[i, j] + mean[i + 2, j + 2])
            odds[i, j] = 1 / (1 + np.exp(-total))
    return odds


@kernel
def decode(
    batch: Batch,
    words: np.ndarray,
    emissions: Emissions,
    factors: np.ndarray,
    agreement: bool,
    method: int,
    threshold: float,
    with_gains: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Choose the links of a batch.

    Returns:
        where each pair's links start; the links `(N, 3)` as source position, target position and the geometric mean
        of the two posteriors; and, if asked, each direction's gain in log-likelihood over word frequency `(pairs, 2)`.
    """
    pairs, no = len(batch.starts) // 2, np.bool_(False)
    starts, gains = np.zeros(pairs + 1, np.int64), np.zeros((pairs, 2))
    found = [(0, 0, 0.0) for _ in range(0)]
    for pair in range(pairs):
        forward, reverse, _ = directions(batch, pair, words, emissions, factors)
        ahead, back = posterior(forward, no), posterior(reverse, no)
        if with_gains:
            gains[pair, 0] = ahead.log_sum - forward_backward(forward.prior, forward.sources, no).log_sum
            gains[pair, 1] = back.log_sum - forward_backward(reverse.prior, reverse.sources, no).log_sum
        if agreement:
            persuade(forward, back)
            persuade(reverse, ahead)
            ahead, back = posterior(forward, no), posterior(reverse, no)
        chosen, evidence = np.empty((0, 0), np.bool_), evidence_of(batch, pair)
        if method != _POSTERIOR:
            chosen = symmetrise(
                viterbi(forward.joint, forward.sources), viterbi(reverse.joint, reverse.sources), method
            )
        weighed = _with_encoder(ahead.node, back.node, evidence) if len(evidence) else np.empty((0, 0))
        for i in range(forward.sources):
            for j in range(reverse.sources):
                product = np.float64(ahead.node[j, FIRST + i]) * back.node[i, FIRST + j]
                if len(evidence):
                    product = weighed[i, j] ** 2
                if product >= threshold * threshold if method == _POSTERIOR else chosen[i, j]:
                    found.append((i, j, min(np.sqrt(product), 1.0)))
        starts[pair + 1] = len(found)
    links = np.empty((len(found), 3), np.float32)
    for k, (i, j, probability) in enumerate(found):
        links[k, 0], links[k, 1], links[k, 2] = i, j, probability
    return starts, links, gains
