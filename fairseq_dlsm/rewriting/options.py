"""The options of one call, checked once for every way in."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.rewriting.glossary import Glossary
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
    replace: Glossary = field(default_factory=Glossary)
    """Terms and what each must become. `replace.within(text)` lists those of a sentence."""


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


def check_terms(terms: Any, flag: str, own: tuple[str, ...] = ()) -> Terms:
    """The terms of a list, or the one of a string, and a model's `own`."""
    listed = tuple(terms) if isinstance(terms, Iterable) and not isinstance(terms, str) else (terms,)
    _check_strings(listed, f"{flag} takes words and phrases as strings")
    return _terms(own + listed)


def check_glossary(replace: Any, language: str, own: tuple[tuple[str, str], ...] = ()) -> Glossary:
    """The glossary of a mapping. Its entries win over a model's `own`."""
    if not isinstance(replace := {} if replace is None else replace, Mapping):
        raise UserError(f"--replace takes a dictionary from each term to what it must become, not {replace!r:.40}")
    _check_strings((*replace, *replace.values()), "--replace takes words and phrases as strings")
    return _glossary(own + tuple(replace.items()), language)


def _check_strings(values: tuple[Any, ...], rule: str) -> None:
    if not all(issubclass(kind, str) for kind in set(map(type, values))):
        raise UserError(f"{rule}, not {next(value for value in values if not isinstance(value, str))!r:.40}")


# Every batch of a document names the same lists, which are indexed once.
_terms = functools.lru_cache(maxsize=8)(Terms)
_glossary = functools.lru_cache(maxsize=4)(Glossary)
