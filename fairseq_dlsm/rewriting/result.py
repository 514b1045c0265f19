"""What rewriting a text gives."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol


class Rewrite(NamedTuple):
    """One of the n best outputs."""

    text: str
    score: float
    """Higher is better. It is the reranker's score, or at strength 0 the mean log-probability of a word."""


@dataclass(frozen=True)
class Result:
    """A text, what became of it, and how far that can be trusted."""

    source: str
    text: str
    changed: bool
    confidence: float
    """From 0 to 1, that the rewrite is sound: the one in `text`, or else the one that was withheld.

    Of several sentences the most doubtful counts. It is 1 where no change was wanted.
    """
    reason: str | None = None
    """Why a rewrite was withheld or a term was not avoided, or else why the text was left as it is."""
    withheld: str | None = None
    """What `text` would have been."""
    alternatives: tuple[str, ...] = ()
    """Other rewrites that pass the checks, best first."""
    off_style: bool = False
    """Whether a sentence of `text` is still in the old style, or has a term to avoid."""
    unavoided: tuple[str, ...] = ()
    """The terms to avoid that `text` still has."""

    @property
    def outcome(self) -> str:
        """`changed`, `withheld` or `left`."""
        return "changed" if self.changed else "left" if self.withheld is None else "withheld"

    def to_json(self) -> dict[str, Any]:
        """The record that `dlsm transfer --json` prints."""
        record = {"source": self.source, "text": self.text, "changed": self.changed, "confidence": self.confidence}
        optional: dict[str, Any] = {
            "reason": self.reason,
            "withheld": self.withheld,
            "alternatives": list(self.alternatives),
        }
        optional |= {"off_style": self.off_style, "unavoided": list(self.unavoided)}
        return record | {name: value for name, value in optional.items() if value}


class Finding(NamedTuple):
    """What is wrong with `text[start:end]`."""

    start: int
    end: int
    rule: str
    """`style` for a sentence that is not in the wanted style, or `avoid` or `replace` for a term of that list."""
    sentence: tuple[int, int]
    """The start and end of the sentence that it is in."""
    replacement: str | None = None


class Rewrites(Protocol):
    """What documents need of a `Model`."""

    def rewrite(self, *args: Any, **options: Any) -> list[Result]: ...
