"""What a network is asked, and what it answers."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from fairseq_dlsm.rewriting.options import Search
from fairseq_dlsm.rewriting.scoring import Words


class Source(NamedTuple):
    """A sentence of `domain` that is to be rewritten in `target`."""

    words: Words
    domain: int
    target: int
    protected: tuple[range, ...] = ()
    """The positions of each field or term that must come through as it is."""
    spelled: Words = ()
    """The words as the user wrote them, if known. Their capitals show names to a model that reads lower case."""


class Candidate(NamedTuple):
    words: Words
    score: float
    """The network's own score, which the weights call `network`."""


class Proposer(Protocol):
    def __call__(self, sources: Sequence[Source], search: Search) -> list[list[Candidate]]:
        """Each source's candidates, best first. The source itself competes only if it is one of them."""
