"""What a scorer is given, and what it answers."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

Words = tuple[str, ...]
"""A sentence's words and punctuation, in the spelling of the training text."""


class Choice(NamedTuple):
    """A sentence of the domain `source`, and the candidates for it in the domain `target`."""

    words: Words
    candidates: Sequence[Words]
    source: int
    target: int


class Scorer(Protocol):
    """One aspect of a rewrite's quality. A model stores a weight under each scorer's `name`."""

    @property
    def name(self) -> str: ...

    def __call__(self, choices: Sequence[Choice]) -> list[list[float]]:
        """A number for each candidate of each choice."""
