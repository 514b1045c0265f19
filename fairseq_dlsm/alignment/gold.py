"""Gold links for training: those of the first pairs of a corpus, as a file or as Python values."""

import operator
import os
from collections.abc import Iterable, Sequence

import numpy as np

from fairseq_dlsm.alignment.bitext import POSSIBLE, SURE, Batch, Bitext
from fairseq_dlsm.alignment.links import Link, Links, parse_links, read_links
from fairseq_dlsm.alignment.reading import FilePath
from fairseq_dlsm.errors import UserError

Gold = FilePath | Iterable[Links | str | Iterable[Link] | None]
"""A file; or for each pair its `(i, j)` links, a line such as `0-0 1?2`, or nothing if it is not annotated."""


def read_gold(gold: Gold, bitext: Bitext) -> list[Links]:
    """The links of each of the first pairs, checked against their lengths."""
    if isinstance(gold, str | os.PathLike):
        return read_links(gold, None, bitext.lengths)
    return parse_links((_line(links, number) for number, links in enumerate(gold, 1)), "gold", 0, bitext.lengths)


def _line(links: Links | str | Iterable[Link] | None, number: int) -> str:
    if links is None or isinstance(links, str):
        return links or ""
    try:
        sure, possible = links if isinstance(links, Links) else (links, ())
        signed = ((sign, link) for sign, part in (("-", sure), ("?", possible)) for link in part)
        return " ".join(f"{operator.index(i)}{sign}{operator.index(j)}" for sign, (i, j) in signed)
    except (TypeError, ValueError):
        raise UserError(f"gold, pair {number}: give a list of (source position, target position)") from None


def annotated(bitext: Bitext, gold: Sequence[Links]) -> Batch:
    """The pairs that have gold links, and that can be aligned."""
    parts = []
    for chunk in bitext.chunks():
        if chunk.numbers[0] >= len(gold):
            break
        linked = [number < len(gold) and bool(gold[number].possible) for number in chunk.numbers.tolist()]
        parts.append(chunk.select(np.flatnonzero(linked & (chunk.lengths[:, 0] > 0))))
    if not any(part.size for part in parts):
        raise UserError("the gold has no links of a pair that can be aligned; give those of the corpus's first pairs")
    return Batch.join(parts)


def with_gold(batch: Batch, gold: Sequence[Links]) -> Batch:
    """The batch with a mark for each link of its annotated pairs. `gold` goes by the pairs' numbers."""
    marks, sizes = [], np.zeros(batch.size + 1, np.int64)
    lengths = batch.lengths
    for pair in np.flatnonzero((batch.numbers < len(gold)) & (lengths[:, 0] > 0)) if gold else ():
        sure, possible = gold[batch.numbers[pair]]
        if possible:
            matrix = np.zeros(lengths[pair], np.int8)
            for link in possible:
                matrix[link] = SURE if link in sure else POSSIBLE
            marks.append(matrix.ravel())
            sizes[pair + 1] = matrix.size
    return batch._replace(marks=np.concatenate(marks), mark_starts=sizes.cumsum()) if marks else batch
