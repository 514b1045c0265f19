"""The options of one call, checked once for every way in."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.protecting import Terms

MOST_CANDIDATES = 100
"""The ceiling of `--beam`, `--nbest` and the alternatives: time and memory grow with each."""


@dataclass(frozen=True)
class Search:
    """How to look for rewrites."""

    strength: float
    beam: int = 5
    count: int = 1
    """How many outputs the caller would like."""
    checks: bool = True
    avoid: Terms = field(default_factory=Terms)
    min_confidence: float = 0.0
    """A rewrite below it is withheld, if `checks` are on."""
    rated: bool = True
    """Whether the caller reads the confidence."""


def check_share(value: Any, flag: str) -> float:
    """`value`, if it is a number from 0 to 1."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise UserError(f"{flag} must be from 0 to 1, not {value!r:.40}")
    return float(value)


def check_count(value: Any, flag: str, least: int = 1) -> int:
    """`value`, if it is a whole number within the limits."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= MOST_CANDIDATES:
        raise UserError(
            f"{flag} must be a whole number, at least {least} and at most {MOST_CANDIDATES}, not {value!r:.40}"
        )
    return int(value)


def check_terms(terms: Any, flag: str) -> Terms:
    """The terms of a list, or the one of a string."""
    listed = list(terms) if isinstance(terms, Iterable) and not isinstance(terms, str) else [terms]
    for term in listed:
        if not isinstance(term, str):
            raise UserError(f"{flag} takes words and phrases as strings, not {term!r:.40}")
    return Terms(listed)
