"""Byte-pair encoding (Sennrich et al. 2016) with fastBPE's codes: `left right count`, one merge a line.

The fastBPE module cannot learn codes, and ends the process on a bad codes file, so both halves are here.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import pairwise

from fairseq_dlsm.errors import UserError

END = "</w>"
Pair = tuple[str, str]


def parse_codes(lines: Iterable[str], origin: str) -> dict[Pair, int]:
    """The rank of each merge. subword-nmt's codes, with a version line and no counts, are read too."""
    ranks: dict[Pair, int] = {}
    for number, line in enumerate(lines, 1):
        fields = line.rstrip(" ").split(" ")
        if not line.strip() or (number == 1 and line.startswith("#version")):
            continue
        if len(fields) < 2 or len(fields) > 3 or not all(count.isdigit() for count in fields[2:]):
            raise UserError(f"{origin}, line {number}: not `left right count`; give a file of fastBPE codes")
        ranks.setdefault((fields[0], fields[1]), len(ranks))
    return ranks


def characters(word: str) -> list[str]:
    """The symbols of a word before any merge."""
    return [*word[:-1], word[-1] + END]


def apply_merges(word: str, ranks: Mapping[Pair, int]) -> list[str]:
    """The pieces of a word, without marks."""
    symbols = characters(word)
    while known := [pair for pair in pairwise(symbols) if pair in ranks]:
        symbols = _merge(symbols, min(known, key=ranks.__getitem__))
    return [*symbols[:-1], symbols[-1].removesuffix(END)]


def split_back(symbol: str, parents: Mapping[str, Pair], known: Callable[[str], bool]) -> list[str]:
    """The symbol with its merges undone until each part is `known` or a single character."""
    if known(symbol) or symbol not in parents:
        return [symbol]
    return [part for half in parents[symbol] for part in split_back(half, parents, known)]


def learn_merges(counts: Mapping[str, int], limit: int) -> Iterator[tuple[str, str, int]]:
    """Merge the most frequent pair, the first in sorted order on a tie, `limit` times or until none occurs twice."""
    words, weights = [characters(word) for word in counts], list(counts.values())
    frequency: Counter[Pair] = Counter()
    holders: defaultdict[Pair, set[int]] = defaultdict(set)
    for index, symbols in enumerate(words):
        for pair in pairwise(symbols):
            frequency[pair] += weights[index]
            holders[pair].add(index)
    heap = [(-count, pair) for pair, count in frequency.items()]
    heapq.heapify(heap)
    learned: set[Pair] = set()
    while heap and len(learned) < limit:
        negated, best = heapq.heappop(heap)
        if -negated != frequency[best] or -negated < 2:  # An entry is stale once its pair's count has changed.
            continue
        if best not in learned:  # fastBPE refuses a merge that is listed twice.
            learned.add(best)
            yield *best, -negated
        changes: Counter[Pair] = Counter()
        for index in holders.pop(best):
            for pair in pairwise(words[index]):
                changes[pair] -= weights[index]
            words[index] = _merge(words[index], best)
            for pair in pairwise(words[index]):
                changes[pair] += weights[index]
                holders[pair].add(index)
        for pair, change in changes.items():
            if change:
                frequency[pair] += change
                heapq.heappush(heap, (-frequency[pair], pair))


def _merge(symbols: list[str], pair: Pair) -> list[str]:
    merged: list[str] = []
    for symbol in symbols:
        if merged and symbol == pair[1] and merged[-1] == pair[0]:
            merged[-1] += symbol
        else:
            merged.append(symbol)
    return merged
