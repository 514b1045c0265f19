"""From a sentence to its rewrite: propose candidates, check them, score those that pass, and choose one or none."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fairseq_dlsm.rewriting.checks import CHECKS, Check, Gate, has_style, has_words, protected_words
from fairseq_dlsm.rewriting.confidence import Confidence
from fairseq_dlsm.rewriting.options import Search
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Candidate, Proposer, Source
from fairseq_dlsm.rewriting.scoring import Choice, Scorer, Words
from fairseq_dlsm.rewriting.weights import CONFIDENCE, NETWORK, Ranking, Scores
from fairseq_dlsm.text.protecting import Terms, is_field

LONGEST_FIELD = 12
"""In words, once a tokeniser has split it."""


class Option(NamedTuple):
    """A candidate that passed the checks."""

    words: Words
    score: float
    confidence: float = 1.0


class Decision(NamedTuple):
    """What became of one sentence."""

    outputs: Sequence[Option]
    """The chosen output, which may be the source, and then the others that could be handed out, best first."""
    withheld: Option | None = None
    reason: str | None = None
    alternatives: Sequence[Option] = ()
    """Every rewrite that passed the checks, however doubtful, best first."""


@dataclass(frozen=True)
class Chooser:
    proposer: Proposer
    scorers: Sequence[Scorer]
    weights: Ranking
    confidence: Confidence
    profile: Profile
    checks: Sequence[Check] = CHECKS
    gate: Gate = has_style
    unchecked_weights: Ranking | None = None
    """What ranks with the checks off, if not `weights`."""

    def __call__(self, sources: Sequence[Source], search: Search) -> list[Decision]:
        """A decision for each sentence, which depends on no other."""
        decisions = [Decision([Option(source.words, 0.0)]) for source in sources]
        places = [place for place, source in enumerate(sources) if self._wanted(source, search)]
        wanted = [sources[place] for place in places]
        proposed = self.proposer(wanted, search) if wanted else []
        checked = [self._check(source, found, search) for source, found in zip(wanted, proposed, strict=True)]
        scores = self._score(wanted, [passed for passed, _ in checked], search)
        for place, (passed, refused), rows in zip(places, checked, scores, strict=True):
            decisions[place] = self._decide(sources[place], passed, rows, refused, search)
        return decisions

    def _wanted(self, source: Source, search: Search) -> bool:
        if not search.checks or _avoided(source, source.words, search.avoid):
            return True
        if self.profile.translates:
            return any(any(map(str.isalpha, word)) for word in source.words)
        return has_words(source, self.profile) and self.gate(source, self.profile)

    def _check(
        self, source: Source, found: Sequence[Candidate], search: Search
    ) -> tuple[list[Candidate], tuple[Words, str] | None]:
        """The distinct candidates that pass, and the network's favourite with the reason, if that one does not."""
        checks = [protected_words, *(self.checks if search.checks and not self.profile.translates else ())]
        passed: dict[Words, Candidate] = {}
        refused = None
        for rank, candidate in enumerate(found):
            words = _join_fields(tuple(candidate.words), source.words)
            if not words or words in passed or _avoided(source, words, search.avoid):
                continue
            reasons = () if words == source.words else (check(source, words, self.profile) for check in checks)
            if (reason := next(filter(None, reasons), None)) is None:
                passed[words] = Candidate(words, candidate.score)
            elif rank == 0:
                refused = (words, reason)
        if not passed and _avoided(source, source.words, search.avoid):
            words = _without(source, search.avoid)
            return [Candidate(words, 0.0)], None
        return list(passed.values()), refused

    def _score(self, sources: list[Source], passed: list[list[Candidate]], search: Search) -> list[list[Scores]]:
        """For each sentence, the scores of its source and then of each candidate."""
        rewrites = [[c.words for c in found if c.words != s.words] for s, found in zip(sources, passed, strict=True)]
        tables: list[dict[Words, dict[str, float]]]
        tables = [{words: {} for words in (s.words, *others)} for s, others in zip(sources, rewrites, strict=True)]
        places = [place for place, others in enumerate(rewrites) if others]
        choices = [Choice(sources[p].words, list(tables[p]), sources[p].domain, sources[p].target) for p in places]
        needed = search.strength or search.rated or (search.checks and search.min_confidence)
        for scorer in self.scorers if choices and needed else ():
            for place, values in zip(places, scorer(choices), strict=True):
                for scores, value in zip(tables[place].values(), values, strict=True):
                    scores[scorer.name] = value
        for table, found in zip(tables, passed, strict=True):
            for candidate in found:
                table[candidate.words][NETWORK] = candidate.score
        return [
            [table[source.words], *(table[candidate.words] for candidate in found)]
            for source, table, found in zip(sources, tables, passed, strict=True)
        ]

    def _decide(
        self,
        source: Source,
        passed: list[Candidate],
        rows: list[Scores],
        refused: tuple[Words, str] | None,
        search: Search,
    ) -> Decision:
        options = [self._option(source, c.words, row, rows[0], search) for c, row in zip(passed, rows[1:], strict=True)]
        options.sort(key=lambda option: -option.score)
        rewrites = [option for option in options if option.words != source.words]
        if terms := _avoided(source, source.words, search.avoid):
            reason = f"{' '.join(source.words[terms[0].start : terms[0].stop])!r} had to be avoided"
            return Decision(options, None, reason, rewrites)
        least = search.min_confidence if search.checks else 0.0
        unchanged = next((option for option in options if option.words == source.words), Option(source.words, 0.0))
        outputs = [option for option in options if option.confidence >= least] or [unchanged]
        if options and options[0].confidence < least and (outputs[0] is unchanged or not search.strength):
            return Decision([unchanged], options[0], f"its confidence is below {least:g}", rewrites)
        if refused and outputs[0].words == source.words:
            return Decision(outputs, Option(refused[0], 0.0, 0.0), refused[1], rewrites)
        return Decision(outputs, None, None, rewrites)

    def _option(self, source: Source, words: Words, scores: Scores, source_scores: Scores, search: Search) -> Option:
        confidence = 1.0 if words == source.words else self.confidence(scores, source_scores)
        weights = self.weights if search.checks else self.unchecked_weights or self.weights
        score = weights({**scores, CONFIDENCE: math.log(confidence + 1e-9)}, search.strength)
        return Option(words, score, round(confidence, 3))


def _avoided(source: Source, words: Words, avoid: Terms) -> list[range]:
    """Where `words` has a term to avoid, other than within a protected phrase."""
    found = avoid.find(words)
    for span in source.protected if found else ():
        phrase = source.words[span.start : span.stop]
        starts = [at for at in range(len(words)) if words[at : at + len(phrase)] == phrase]
        found = [term for term in found if not any(at <= term.start and term.stop <= at + len(phrase) for at in starts)]
    return found


def _without(source: Source, avoid: Terms) -> Words:
    """The source with the terms deleted, and any that this brings together."""
    words = source.words
    while found := _avoided(source, words, avoid):
        words = tuple(word for at, word in enumerate(words) if not any(at in span for span in found))
    return words


def _join_fields(words: Words, source: Words) -> Words:
    """`words` with each field of the source as one word again, where a tokeniser has split it."""
    fields = set(filter(is_field, source))
    joined, at = [], 0
    while fields and at < len(words):
        ends = range(at + 1, min(at + LONGEST_FIELD, len(words)) + 1)
        end = next((end for end in ends if "".join(words[at:end]) in fields), at + 1)
        joined.append("".join(words[at:end]))
        at = end
    return tuple(joined) if fields else words
