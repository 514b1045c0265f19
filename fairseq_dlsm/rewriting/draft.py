"""From the decisions on a text's sentences back to the text."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fairseq_dlsm.rewriting.choosing import Decision, Option
from fairseq_dlsm.rewriting.glossary import overlaps
from fairseq_dlsm.rewriting.options import Search
from fairseq_dlsm.rewriting.result import Result, Rewrite
from fairseq_dlsm.text.codec import Codec, Sentence
from fairseq_dlsm.text.protecting import Span, Terms


class Line(NamedTuple):
    """The prose of one line of a text, which starts at `start`."""

    start: int
    prose: str
    sentences: list[Sentence]

    def span(self, sentence: Sentence) -> Span:
        """Where one of its sentences stands in the text."""
        return self.start + sentence.place.start, self.start + sentence.place.stop


@dataclass(frozen=True)
class Draft:
    """A text with a decision for each of its sentences."""

    source: str
    lines: list[Line]
    decisions: list[Decision]
    codec: Codec
    domain: str
    search: Search
    keep: Terms
    off_style: bool = False
    untouchable: Terms = Terms()
    """The sentences that are code or in another language, to which no list of terms applies."""

    def write(self, outputs: Sequence[Option]) -> str:
        """The text with these outputs for its sentences, and with the glossary's terms replaced."""
        parts, end, options = [], 0, iter(outputs)
        for start, prose, sentences in self.lines:
            own = [next(options) for _ in sentences]
            texts = {at: option.text for at, option in enumerate(own) if option.text is not None}
            restored = self.codec.restore_words(prose, sentences, [o.words for o in own], self.domain, texts)
            if self.search.replace.within(restored):
                restored = self.search.replace.substitute(restored, self._fixed(restored))
            parts += [self.source[end:start], restored]
            end = start + len(prose)
        return "".join(parts) + self.source[end:]

    def unavoided(self, text: str) -> tuple[str, ...]:
        """The terms to avoid that a way of writing the text still has."""
        spans = self.search.avoid.spans(text)
        fixed = self._fixed(text) if spans else []
        return tuple(dict.fromkeys(text[slice(*span)] for span in spans if not overlaps(span, fixed)))

    def _fixed(self, text: str) -> list[Span]:
        whole = self.untouchable.spans(text)
        return sorted([*whole, *(span for span in self.keep.spans(text) if not overlaps(span, whole))])

    def best(self, count: int) -> list[Rewrite]:
        """The `count` best ways to write the text, by the sum of their sentences' scores."""
        ways = _best_sums([decision.outputs for decision in self.decisions], count)
        return [Rewrite(self.write(outputs), sum(option.score for option in outputs)) for outputs in ways]

    def result(self, alternatives: int = 0) -> Result:
        """The chosen text, with its doubts."""
        chosen = [decision.outputs[0] for decision in self.decisions]
        boldest = [decision.withheld or decision.outputs[0] for decision in self.decisions]
        text = self.write(chosen)
        withheld = self.write(boldest) if boldest != chosen else text
        shown = boldest if text == self.source else chosen
        confidence = min((option.confidence for option in shown), default=1.0)
        reasons = [decision.reason for decision in self.decisions if decision.reason]
        unavoided = self.unavoided(text)
        reasons += [f"no sound rewrite does without {term!r}" for term in unavoided]
        if not reasons and text == self.source:
            reasons = [decision.why_left for decision in self.decisions if decision.why_left]
        others: list[str] = []
        if alternatives:
            ways = _best_sums([d.alternatives or d.outputs for d in self.decisions], alternatives + 1)
            others = [other for other in dict.fromkeys(map(self.write, ways)) if other not in (text, self.source)]
        return Result(
            str(self.source),
            str(text),
            text != self.source,
            confidence,
            "; ".join(dict.fromkeys(reasons)) or None,
            None if withheld == text else withheld,
            tuple(others[:alternatives]),
            self.off_style or bool(unavoided),
            unavoided,
        )


def _best_sums(choices: Sequence[Sequence[Option]], count: int) -> Iterator[list[Option]]:
    """The `count` ways to take one option of each list, sorted best first, that lose the least score."""
    ways: list[tuple[float, dict[int, Option]]] = [(0.0, {})]
    for place, (first, *others) in enumerate(choices):
        if count > 1 and others:
            worse = [(loss + first.score - o.score, {**swaps, place: o}) for loss, swaps in ways for o in others]
            ways = heapq.nsmallest(count, ways + worse, key=lambda way: way[0])
    return ([swaps.get(place, options[0]) for place, options in enumerate(choices)] for _, swaps in ways)
