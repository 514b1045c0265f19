"""Alignment error rate (Och and Ney 2003)."""

from collections.abc import Iterable
from typing import NamedTuple

from fairseq_dlsm.alignment.links import Link, Links


class AlignmentScore(NamedTuple):
    """The counts behind AER, precision and recall, which are percentages."""

    found: int
    sure: int
    found_sure: int
    found_possible: int

    @property
    def aer(self) -> float:
        """`1 - (|A & S| + |A & P|) / (|A| + |S|)`."""
        total = self.found + self.sure
        return 100 * (total - self.found_sure - self.found_possible) / max(total, 1)

    @property
    def precision(self) -> float:
        """The share of found links that are possible."""
        return 100 * self.found_possible / max(self.found, 1)

    @property
    def recall(self) -> float:
        """The share of sure links that are found."""
        return 100 * self.found_sure / max(self.sure, 1)

    def __str__(self) -> str:
        return f"AER {self.aer:.2f}  precision {self.precision:.2f}  recall {self.recall:.2f}  links {self.found}"


def score(found: Iterable[Iterable[Link]], gold: Iterable[Links]) -> AlignmentScore:
    """Score the links of as many pairs as there are in `gold`."""
    counts = [(0, 0, 0, 0)]
    for links, (sure, possible) in zip(map(set, found), gold, strict=True):
        counts.append((len(links), len(sure), len(links & sure), len(links & possible)))
    return AlignmentScore(*map(sum, zip(*counts, strict=True)))
