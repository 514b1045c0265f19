"""What a domain may be called. Its name becomes a folder and an item of a comma-separated flag."""

import itertools
import unicodedata
from collections.abc import Collection

import regex

from fairseq_dlsm.errors import UserError

MAX_DOMAINS = 100
MAX_NAME_LENGTH = 40
_NAME = regex.compile(r"\w[\w-]*")


def is_domain_name(name: str) -> bool:
    """Whether `name` is letters, digits, `_` and inner `-`, and short enough."""
    return len(name) <= MAX_NAME_LENGTH and _NAME.fullmatch(name) is not None


def plain_label(label: str) -> str:
    """A table's label in its plainest spelling: single spaces, `1.0` as `1` and `-1` as `minus1`."""
    label = regex.sub(r"^\+?(-?\d+)(?:[.,]0+)?$", r"\1", unicodedata.normalize("NFKC", label.strip()))
    return " ".join(regex.sub(r"^-(?=\d)", "minus", label).split())


def name_for_label(label: str) -> str:
    """The domain name for a table's label: `very formal` is `very_formal`. Symbols are lost, so `C++` is `C`."""
    return "_".join(_NAME.findall(plain_label(label)))


def check_domains(domains: Collection[str], origin: str, most: int = MAX_DOMAINS) -> None:
    """Refuse too many domains, and names that cannot be told apart as folders."""
    if len(domains) > most:
        raise UserError(f"{origin} has {len(domains)} domains and the limit is {most}; merge or drop some")
    folders: dict[str, str] = {}
    for name in domains:
        if not isinstance(name, str) or not is_domain_name(name):
            raise UserError(f"{name!r} cannot name a domain; use up to {MAX_NAME_LENGTH} letters, digits, _ and -")
    for name in [*domains, *map("-".join, itertools.permutations(domains, 2))]:
        if name.casefold() in folders:
            raise UserError(
                f"{origin}: {name!r} would name two folders (domains or pairs of domains); rename one of the domains"
            )
        folders[name.casefold()] = name
