"""Carry a marked span of one sentence to its translation."""

import operator
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.words import Word

Span = Sequence[Any]
"""`(start, end)` in characters, or `(start, end, label)`."""

LEAST = 0.15
"""A word with no likelier link to the span is no part of its translation, unless it stands between two that are."""
_FREE_COST, _TAKEN_COST = 0.05, 0.4


class Projected(NamedTuple):
    """A span's place in the other sentence, its label, its text there, and the probability of its best link."""

    start: int
    end: int
    label: Any
    text: str
    probability: float


def check_span(span: Span, line: str) -> tuple[int, int, Any]:
    try:
        start, end = map(operator.index, span[:2])
        if 0 <= start < end <= len(line) and len(span) <= 3:
            return start, end, span[2] if len(span) == 3 else None
    except (TypeError, ValueError, KeyError):
        pass
    raise UserError(
        f"{span!r} is no span of {line[:40]!r}; give (start, end) or (start, end, label) within 0 to {len(line)}"
    )


def _punctuation(words: Sequence[Word]) -> np.ndarray:
    return np.array([all(unicodedata.category(letter)[0] == "P" for letter in word.token) for word in words], bool)


def project(
    span: Span, words: Sequence[Word], others: Sequence[Word], line: str, links: np.ndarray
) -> Projected | None:
    """The stretch of `line` that gains most: from words linked to the span, less a cost for each word between them.

    `links` has the probabilities from `words` to `others`, the words of `line`.
    """
    start, end, label = span
    marked = np.array([word.start < end and start < word.end for word in words], bool)
    alike = _punctuation(words)[:, None] == _punctuation(others)  # A name does not grow over its quotation marks.
    inside, outside = (links * alike)[marked].max(0, initial=0), links[~marked].max(0, initial=0)
    gains = np.where(inside >= np.maximum(LEAST, outside / 2), inside, -_FREE_COST - _TAKEN_COST * outside)
    sums = np.concatenate([[0], gains.cumsum()])
    stop = int(np.argmax(sums - np.minimum.accumulate(sums)))
    if not stop:
        return None
    first = int(np.argmin(sums[:stop]))
    start, end = others[first].start, others[stop - 1].end
    return Projected(start, end, label, line[start:end], float(inside[first:stop].max()))
