"""The lexicon as it is used and stored."""

import difflib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.lexicon.letters import LetterRules, copy_case, fold
from fairseq_dlsm.storage import Format, whole_file

LEXICON = Format()
FORMAT = LEXICON.version
MAX_CANDIDATES = 5

Candidates = dict[str, list[tuple[str, float]]]


@dataclass(frozen=True)
class Direction:
    """From one domain to another.

    Attributes:
        words: each word's translations and their probabilities, best first; frequent words come first.
        letters: how to respell any other word.
    """

    words: Candidates
    letters: LetterRules

    @cached_property
    def by_lower_case(self) -> dict[str, str]:
        """The key in `words` for each word in lower case."""
        return {fold(word): word for word in reversed(self.words)}


class Lexicon:
    """Word and letter correspondences for every ordered pair of domains. `induce` makes one.

    Attributes:
        domains: the names.
        spelling: False if words are opaque, so that even their case means nothing.
    """

    def __init__(
        self, domains: Sequence[str], directions: Mapping[tuple[str, str], Direction], spelling: bool = True
    ) -> None:
        self.domains = tuple(domains)
        self.spelling = spelling
        self._directions = {(name, name): Direction({}, LetterRules()) for name in domains} | dict(directions)

    def direction(self, source: str, target: str) -> Direction:
        """The whole table and the letter rules from `source` to `target`; both are empty within one domain."""
        if (source, target) not in self._directions:
            name = target if source in self.domains else source
            close = difflib.get_close_matches(name, self.domains, n=1)
            remedy = f"did you mean {close[0]}?" if close else f"choose from {', '.join(self.domains)}"
            raise UserError(f"the lexicon has no domain {name!r}; {remedy}")
        return self._directions[source, target]

    def candidates(self, word: str, source: str, target: str) -> list[tuple[str, float]]:
        """Up to five translations with their probabilities, best first; [] for a word that the table lacks."""
        direction = self.direction(source, target)
        if word in direction.words or not self.spelling:
            return list(direction.words.get(word, ()))
        if (key := direction.by_lower_case.get(fold(word))) is None:
            return []
        respelt = direction.letters.respell(word)
        return [
            (respelt if key == fold(key) and other == fold(respelt) else copy_case(word, other), probability)
            for other, probability in direction.words[key]
        ]

    def translate(self, word: str, source: str, target: str) -> str:
        """The table's best word, else the word respelt by the letter rules, which leave unknown letters alone."""
        found = self.candidates(word, source, target)
        return found[0][0] if found else self.direction(source, target).letters.respell(word)

    def to_state(self) -> dict[str, Any]:
        """Everything, as JSON's types."""
        directions = [
            {
                "from": source,
                "to": target,
                "letters": [[*context, new] for context, new in direction.letters.rules.items()],
                "words": {word: [list(entry) for entry in found] for word, found in direction.words.items()},
            }
            for (source, target), direction in self._directions.items()
            if source != target
        ]
        return LEXICON.stamp({"domains": list(self.domains), "spelling": self.spelling, "directions": directions})

    @classmethod
    def from_state(cls, state: Mapping[str, Any], origin: str = "the lexicon") -> "Lexicon":
        """The lexicon that `to_state` described. `origin` is what an error calls it."""
        state = LEXICON.upgrade(state, origin)
        try:
            domains = [_text(name) for name in state["domains"]]
            directions = {(entry["from"], entry["to"]): _direction(entry) for entry in state["directions"]}
            if set(directions) != {(a, b) for a in domains for b in domains if a != b}:
                raise ValueError
            return cls(domains, directions, bool(state["spelling"]))
        except (KeyError, TypeError, ValueError, AttributeError):
            raise UserError(f"{origin} is damaged or is no lexicon; make it again with dlsm lexicon --out") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON, so that the file is either whole or as it was."""
        with whole_file(Path(path)) as partial:
            text = json.dumps(self.to_state(), ensure_ascii=False, separators=(",", ":"))
            partial.write_text(f"{text}\n", encoding="utf-8", errors="backslashreplace")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Lexicon":
        """Read what `save` wrote."""
        try:
            state = json.loads(Path(path).read_bytes())
        except (ValueError, RecursionError):
            raise UserError(f"{path} is not valid JSON; make it again with dlsm lexicon --out") from None
        return cls.from_state(state, os.fspath(path))


def _direction(state: Mapping[str, Any]) -> Direction:
    words = {word: [(_text(other), float(p)) for other, p in found] for word, found in state["words"].items()}
    rules = {(_text(before), _text(old), _text(after)): _text(new) for before, old, after, new in state["letters"]}
    return Direction(words, LetterRules(rules))


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value
