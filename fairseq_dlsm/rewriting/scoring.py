"""What a scorer is given, and what it answers."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from fairseq_dlsm.rewriting.proposing import Source, Words


class Choice(NamedTuple):
    """A sentence of the domain `source`, and the candidates for it in the domain `target`."""

    words: Words
    candidates: Sequence[Words]
    source: int
    target: int
    origin: Source | None = None
    """The sentence with its text and its neighbours."""
    texts: Sequence[str | None] = ()
    """The text of each candidate that has one. The first candidate is always the sentence itself."""


class Scorer(Protocol):
    """One aspect of a rewrite's quality. A model stores a weight under each scorer's `name`."""

    @property
    def name(self) -> str: ...

    def __call__(self, choices: Sequence[Choice]) -> list[list[float]]:
        """A number for each candidate of each choice."""
