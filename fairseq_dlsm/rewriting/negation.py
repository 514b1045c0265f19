"""Count negations, and decide whether a rewrite may change their number."""

from collections.abc import Iterable

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.rewriting.languages import Language
from fairseq_dlsm.text.frequencies import WordRates

NEGATIONS = ("auto", "keep", "free")
"""The values of `--negation`."""
CLEAR_DIFFERENCE = 3.0
"""Domains differ in negation if one negates so many times as often as another, as complaints do against praise."""


def is_negation(word: str, language: Language) -> bool:
    """Whether the word negates, alone or as a contraction such as `can't`."""
    word = word.lower().replace("’", "'")
    return word in language.negations or word.endswith("n't")


def count_negations(words: Iterable[str], language: Language) -> int:
    """How many of the words negate."""
    return sum(is_negation(word, language) for word in words)


def negation_ratio(rates: WordRates, language: Language) -> float:
    """How many times as often the domain that negates most does so as the one that negates least."""
    columns = [index for index, word in enumerate(rates.words) if is_negation(word, language)]
    shares = (rates.table[:, columns] - rates.unseen).sum(1) + 5 * rates.unseen
    return float(shares.max() / shares.min())


def decide_negation(setting: str, rates: WordRates, language: Language) -> str:
    """`keep` or `free`, as `setting` says or, for `auto`, as the corpus suggests."""
    if setting not in NEGATIONS:
        raise UserError(f"--negation must be one of {', '.join(NEGATIONS)}, not {setting!r:.40}")
    if setting != "auto":
        return setting
    return "free" if negation_ratio(rates, language) >= CLEAR_DIFFERENCE else "keep"
