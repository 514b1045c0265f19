"""From texts to their rewrites: find the prose, split it into sentences, protect, choose, and restore."""

import bisect
import dataclasses
import heapq
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.rewriting.choosing import Chooser, Decision, Option
from fairseq_dlsm.rewriting.options import Search, check_share
from fairseq_dlsm.rewriting.proposing import Source
from fairseq_dlsm.rewriting.result import Result, Rewrite
from fairseq_dlsm.rewriting.scoring import Words
from fairseq_dlsm.rewriting.weights import Weights
from fairseq_dlsm.text.codec import Codec, Sentence
from fairseq_dlsm.text.protecting import Terms, find_prose, is_field

logger = logging.getLogger(__name__)

SHORTEST_CHUNK = 0.75
"""A chunk of an overlong sentence is kept as it is if its rewriting is shorter than this share of it."""


class Line(NamedTuple):
    """The prose of one line of a text, which starts at `start`."""

    start: int
    prose: str
    sentences: list[Sentence]


@dataclass(frozen=True)
class Draft:
    """A text with a decision for each of its sentences."""

    source: str
    lines: list[Line]
    decisions: list[Decision]
    codec: Codec
    domain: str

    def write(self, outputs: Sequence[Option]) -> str:
        """The text with these outputs for its sentences."""
        parts, end, words = [], 0, (option.words for option in outputs)
        for start, prose, sentences in self.lines:
            restored = self.codec.restore_words(prose, sentences, [next(words) for _ in sentences], self.domain)
            parts += [self.source[end:start], restored]
            end = start + len(prose)
        return "".join(parts) + self.source[end:]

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
        confidence = min((option.confidence for option in (boldest if text == self.source else chosen)), default=1.0)
        reason = "; ".join(dict.fromkeys(decision.reason for decision in self.decisions if decision.reason))
        others: list[str] = []
        if alternatives:
            ways = _best_sums([d.alternatives or d.outputs for d in self.decisions], alternatives + 1)
            others = [other for other in dict.fromkeys(map(self.write, ways)) if other not in (text, self.source)]
        doubts = (reason or None, None if withheld == text else withheld)
        return Result(self.source, text, text != self.source, confidence, *doubts, tuple(others[:alternatives]))


def _best_sums(choices: Sequence[Sequence[Option]], count: int) -> Iterator[list[Option]]:
    """The `count` ways to take one option of each list, sorted best first, that lose the least score."""
    ways: list[tuple[float, dict[int, Option]]] = [(0.0, {})]
    for place, (first, *others) in enumerate(choices):
        if count > 1 and others:
            worse = [(loss + first.score - o.score, {**swaps, place: o}) for loss, swaps in ways for o in others]
            ways = heapq.nsmallest(count, ways + worse, key=lambda way: way[0])
    return ([swaps.get(place, options[0]) for place, options in enumerate(choices)] for _, swaps in ways)


@dataclass(frozen=True)
class Rewriter:
    """All that a model needs to rewrite text, with its defaults."""

    domains: Sequence[str]
    codec: Codec
    chooser: Chooser
    strength: float = 0.5
    min_confidence: float = 0.0
    likeliest: Callable[[Sequence[Words], Sequence[int]], list[int]] | None = None
    """Which of some domains each sentence is in. By default the profile's word counts decide."""

    def index(self, domain: str, flag: str) -> int:
        """The number of a domain that the user named with `flag`."""
        if domain not in self.domains:
            raise UserError(f"{flag}: there is no domain {domain!r}; choose from {', '.join(self.domains)}")
        return self.domains.index(domain)

    def settings(self) -> dict[str, Any]:
        """What `model.json` holds of the defaults, and a user may edit there."""
        weights = self.chooser.weights
        settings = {"strength": self.strength, "min_confidence": self.min_confidence}
        stored = {"weights": dict(weights.values)} if isinstance(weights, Weights) else {}
        return {**settings, "negation": self.chooser.profile.negation, **stored}

    def with_settings(self, settings: Mapping[str, Any]) -> "Rewriter":
        """This rewriter with those of the `settings` that are given."""
        chooser = self.chooser
        if "negation" in settings:
            profile = dataclasses.replace(chooser.profile, negation_setting=settings["negation"])
            _ = profile.negation  # A wrong setting shows now.
            proposer = getattr(chooser.proposer, "with_profile", lambda _: chooser.proposer)(profile)
            chooser = dataclasses.replace(chooser, profile=profile, proposer=proposer)
        if "weights" in settings and isinstance(chooser.weights, Weights):
            chooser = dataclasses.replace(chooser, weights=chooser.weights.updated(settings["weights"]))
        shares = {
            name: check_share(settings[name], name) for name in ("strength", "min_confidence") if name in settings
        }
        return dataclasses.replace(self, chooser=chooser, **shares)  # type: ignore[arg-type]

    def __call__(
        self, texts: Sequence[str], source: int | None, target: int, search: Search, keep: Terms, first_line: int = 1
    ) -> list[Draft]:
        """Decide on every sentence of the texts. `first_line` numbers them in warnings."""
        split = [[self._split(text, *span, keep) for span in find_prose(text)] for text in texts]
        for number, lines in enumerate(split, first_line):
            if any(sentence.cut for line in lines for sentence in line.sentences):
                most = self.codec.max_tokens
                logger.warning("line %d: a sentence of over %d tokens is rewritten in chunks", number, most)
        sentences = [(line.prose, sentence) for lines in split for line in lines for sentence in line.sentences]
        words = [tuple(word.token for word in sentence.words) for _, sentence in sentences]
        sources = [
            Source(tokens, domain, target, sentence.protected, tuple(prose[w.start : w.end] for w in sentence.words))
            for (prose, sentence), tokens, domain in zip(
                sentences, words, self._domains(words, source, target), strict=True
            )
        ]
        decisions = (
            _unabridged(found, origin, search) if sentence.cut else found
            for (_, sentence), origin, found in zip(sentences, sources, self.chooser(sources, search), strict=True)
        )
        return [
            Draft(
                text,
                lines,
                [next(decisions) for line in lines for _ in line.sentences],
                self.codec,
                self.domains[target],
            )
            for text, lines in zip(texts, split, strict=True)
        ]

    def _split(self, text: str, start: int, end: int, keep: Terms) -> Line:
        prose = text[start:end]
        terms = keep.spans(prose)
        return Line(start, prose, [_protect(sentence, terms) for sentence in self.codec.split_protecting(prose)])

    def _domains(self, sentences: list[Words], source: int | None, target: int) -> list[int]:
        others = [domain for domain in range(len(self.domains)) if domain != target] if source is None else [source]
        if len(others) == 1 or not sentences:
            return others[:1] * len(sentences)
        if self.likeliest:
            return self.likeliest(sentences, others)
        if not self.chooser.profile.rates.words:
            raise UserError(f"say which domain the text is in with --from: {', '.join(self.domains)}")
        return [self.chooser.profile.rates.likeliest(words, others) for words in sentences]


def _protect(sentence: Sentence, terms: list[tuple[int, int]]) -> Sentence:
    """The sentence with its fields protected, and the words within `terms`, which are spans of its line."""
    words = sentence.words
    spans = [range(index, index + 1) for index, word in enumerate(words) if is_field(word.token)]
    first = bisect.bisect_right(terms, words[0].start, key=lambda term: term[1])
    for start, end in terms[first : bisect.bisect_left(terms, (words[-1].end, 0))]:
        inside = [index for index, word in enumerate(words) if word.start < end and start < word.end]
        if inside and (span := range(inside[0], inside[-1] + 1)) not in spans:
            spans.append(span)
    return dataclasses.replace(sentence, protected=tuple(spans)) if spans else sentence


def _unabridged(decision: Decision, source: Source, search: Search) -> Decision:
    """A network takes a chunk for a whole sentence, and may drop its loose end."""
    whole = [option for option in decision.outputs if len(option.words) >= SHORTEST_CHUNK * len(source.words)]
    if whole or search.avoid.find(source.words):
        return decision._replace(outputs=whole or decision.outputs)
    return Decision([Option(source.words, 0.0)], decision.outputs[0], "it drops part of an overlong sentence")
