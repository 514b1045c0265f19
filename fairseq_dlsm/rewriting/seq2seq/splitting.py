"""Where a sentence could be cut in two, for a target domain whose sentences are shorter."""

from fairseq_dlsm.rewriting.proposing import Words

SHORTER = 0.85
"""Cuts are proposed if the target's sentences have at most this share of the length of the source's."""
SHORTEST_PART = 4
MOST_CUTS = 2
_BREAKS = frozenset(",;:")


def find_cuts(words: Words, own_length: float, target_length: float) -> list[int]:
    """The positions of the marks nearest to the middle, outside brackets and quotes, by the domains' mean lengths."""
    if target_length > SHORTER * own_length or len(words) <= target_length:
        return []
    marks = [at for at in range(SHORTEST_PART, len(words) - SHORTEST_PART) if words[at] in _BREAKS]
    free = [at for at in marks if words[:at].count("(") == words[:at].count(")") and words[:at].count('"') % 2 == 0]
    return sorted(free, key=lambda at: abs(2 * at - len(words)))[:MOST_CUTS]


def is_cut(source: Words, output: Words) -> bool:
    """Whether the output has a full stop inside it that the source lacks."""
    return output[:-1].count(".") > source[:-1].count(".")
