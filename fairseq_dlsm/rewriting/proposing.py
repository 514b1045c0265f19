"""What a network is asked, and what it answers."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple, Protocol

from fairseq_dlsm.rewriting.options import Search
from fairseq_dlsm.text.codec import Codec

Words = tuple[str, ...]
"""A sentence's words and punctuation, in the spelling of the training text."""


class Domain(NamedTuple):
    """A style or a language. Elsewhere it goes by its place among the model's domains."""

    name: str
    description: str = ""


class Source(NamedTuple):
    """A sentence of `domain` that is to be rewritten in `target`."""

    words: Words
    domain: int
    target: int
    protected: tuple[range, ...] = ()
    """The positions of each field or term that must come through as it is."""
    spelled: Words = ()
    """The words as the user wrote them, if known. Their capitals show names to a model that reads lower case."""
    text: str = ""
    """The sentence as the user wrote it, if known."""
    before: str = ""
    after: str = ""
    """Likewise the sentence before it and the one after it, if its paragraph has them."""
    glossed: Words = ()
    """For a model that reads the glossary, the words with its terms replaced by rule, if there are any."""

    def is_kept(self, words: Words, text: str | None = None) -> bool:
        """Whether an output leaves the sentence as it is."""
        return words == self.words and text in (None, self.text)


class Excerpt(str):
    """A text to rewrite that is only a part of its paragraph, with the sentences on either side of it."""

    before = after = ""

    @classmethod
    def among(cls, sentences: Sequence[str]) -> list["Excerpt"]:
        """Each sentence of a paragraph."""
        excerpts = list(map(cls, sentences))
        for excerpt, before, after in zip(excerpts, ["", *sentences], [*sentences[1:], ""], strict=False):
            excerpt.before, excerpt.after = before, after
        return excerpts


class Candidate(NamedTuple):
    words: Words
    score: float
    """The network's own score, which the weights call `network`."""
    text: str | None = None
    """What is written in the place of the sentence, letter for letter. Without it, the words are restored to text."""
    scores: Mapping[str, float] = MappingProxyType({})
    """What the proposer has measured already, by name. A scorer of such a name is not asked about this candidate."""
    fault: str | None = None
    """What the proposer has found wrong with it, as a check would say it."""

    @classmethod
    def of_text(cls, text: str, codec: Codec, score: float, scores: Mapping[str, float] | None = None) -> "Candidate":
        """From plain text of one sentence or several. The checks read the words that `codec` finds in it."""
        words = tuple(word.token for sentence in codec.split_protecting(text) for word in sentence.words)
        return cls(words, score, text.strip(), scores or {})


class Failure(NamedTuple):
    """A candidate that a check refused, or whose confidence was too low."""

    candidate: Candidate
    reason: str
    """A clause such as "it drops a negation"."""


class Proposer(Protocol):
    def __call__(self, sources: Sequence[Source], search: Search) -> list[list[Candidate]]:
        """Each source's candidates, best first. The source itself competes only if it is one of them."""


class Retry(Protocol):
    def __call__(
        self, sources: Sequence[Source], failures: Sequence[Sequence[Failure]], search: Search
    ) -> list[list[Candidate]]:
        """More candidates for sources whose first ones all failed."""
