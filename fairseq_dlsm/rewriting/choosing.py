"""From a sentence to its rewrite: propose candidates, check them, score those that pass, and choose one or none."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fairseq_dlsm.rewriting import terms
from fairseq_dlsm.rewriting.checks import CHECKS, Check, Gate, has_style, has_words, protected_words
from fairseq_dlsm.rewriting.confidence import Confidence
from fairseq_dlsm.rewriting.foreign import is_out_of_scope
from fairseq_dlsm.rewriting.options import Search
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Candidate, Failure, Proposer, Retry, Source, Words
from fairseq_dlsm.rewriting.scoring import Choice, Scorer
from fairseq_dlsm.rewriting.weights import CONFIDENCE, NETWORK, Ranking
from fairseq_dlsm.text.protecting import is_field

LONGEST_FIELD = 12
"""In words, once a tokeniser has split it."""


class Option(NamedTuple):
    """A candidate that passed the checks."""

    words: Words
    score: float
    confidence: float = 1.0
    text: str | None = None


class Decision(NamedTuple):
    """What became of one sentence."""

    outputs: Sequence[Option]
    """The chosen output, which may be the source, and then the others that could be handed out, best first."""
    withheld: Option | None = None
    reason: str | None = None
    alternatives: Sequence[Option] = ()
    """Every rewrite that passed the checks, however doubtful, best first."""
    why_left: str | None = None
    """Why the sentence stays, if no rewrite was withheld."""


@dataclass
class _Case:
    """What is known so far of one sentence's candidates."""

    source: Source
    scores: dict[str, float] = field(default_factory=dict)
    """The source's own."""
    seen: set[tuple[Words, str | None]] = field(default_factory=set)
    options: list[Option] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    favourite: Failure | None = None
    """The proposer's first candidate, if a check refused it."""
    passed_over: str | None = None
    """Why the proposer is not asked at all."""


@dataclass(frozen=True)
class Chooser:
    """Each candidate is checked once and scored once, here. A proposer need do neither."""

    proposer: Proposer
    scorers: Sequence[Scorer]
    weights: Ranking
    confidence: Confidence
    profile: Profile
    checks: Sequence[Check] = CHECKS
    gate: Gate = has_style
    unchecked_weights: Ranking | None = None
    """What ranks with the checks off, if not `weights`."""
    retry: Retry | None = None
    """Asked once about the sentences whose candidates were all refused or too doubtful."""
    reads_glossary: bool = False
    """Whether the proposer replaces the terms of `Search.replace` itself. If not, they are protected from it."""

    def __call__(self, sources: Sequence[Source], search: Search) -> list[Decision]:
        """A decision for each sentence, which depends on no other."""
        cases = [_Case(source, passed_over=self._reason_to_pass_over(source, search)) for source in sources]
        if wanted := [case for case in cases if not case.passed_over]:
            self._consider(wanted, self.proposer([case.source for case in wanted], search), search)
        least = search.min_confidence if search.checks else 0.0
        failed = [case for case in wanted if case.failures and all(o.confidence < least for o in case.options)]
        if self.retry and failed:
            more = self.retry([case.source for case in failed], [list(case.failures) for case in failed], search)
            self._consider(failed, more, search)
        return [_decide(case, least, search) for case in cases]

    def _reason_to_pass_over(self, source: Source, search: Search) -> str | None:
        if not search.checks:
            return None
        if not (source.glossed or terms.avoided(source, source.words, search.avoid)):
            lettered = any(any(map(str.isalpha, word)) for word in source.words)
            if not (lettered if self.profile.translates else has_words(source, self.profile)):
                return "it has no words to rewrite"
            if not (self.profile.translates or self.gate(source, self.profile)):
                return "no word of it marks the old style, or more mark the new one"
        return "it is code, or in another language" if is_out_of_scope(source, self.profile) else None

    def _consider(self, cases: list[_Case], proposed: Sequence[Sequence[Candidate]], search: Search) -> None:
        """Add to each case what becomes of its candidates."""
        passed = [list(self._passing(case, found, search)) for case, found in zip(cases, proposed, strict=True)]
        rows = [[{**candidate.scores, NETWORK: candidate.score} for candidate in found] for found in passed]
        for case, found, own in zip(cases, passed, rows, strict=True):
            for at, candidate in enumerate(found):
                if case.source.is_kept(candidate.words, candidate.text):
                    case.scores.update(own[at])
                    own[at] = case.scores
        if search.strength or search.rated or (search.checks and search.min_confidence):
            self._score(cases, passed, rows)
        weights = self.weights if search.checks else self.unchecked_weights or self.weights
        for case, found, own in zip(cases, passed, rows, strict=True):
            for candidate, scores in zip(found, own, strict=True):
                kept = scores is case.scores
                confidence = 1.0 if kept else self.confidence(scores, case.scores)
                score = weights({**scores, CONFIDENCE: math.log(confidence + 1e-9)}, search.strength)
                option = Option(candidate.words, score, round(confidence, 3), None if kept else candidate.text)
                case.options.append(option)
                if search.checks and option.confidence < search.min_confidence:
                    case.failures.append(Failure(candidate, _too_doubtful(search.min_confidence)))

    def _passing(self, case: _Case, found: Sequence[Candidate], search: Search) -> Iterator[Candidate]:
        """The new candidates that pass."""
        for rank, candidate in enumerate(found):
            candidate = candidate._replace(words=_join_fields(tuple(candidate.words), case.source.words))
            if not candidate.words or (candidate.words, candidate.text) in case.seen:
                continue
            case.seen.add((candidate.words, candidate.text))
            reason = self._refusal(case.source, candidate, search)
            if reason is None:
                yield candidate
            else:
                case.failures.append(Failure(candidate, reason))
                case.favourite = case.favourite or (case.failures[-1] if rank == 0 else None)

    def _refusal(self, source: Source, candidate: Candidate, search: Search) -> str | None:
        if reason := terms.refusal(source, candidate, search, self.profile):
            return reason
        if source.is_kept(candidate.words, candidate.text):
            return None
        if candidate.text is not None and len(candidate.text.splitlines()) > 1:
            return "it has a line break"
        if reason := protected_words(source, candidate.words, self.profile):
            return reason
        if search.checks and candidate.fault:
            return candidate.fault
        for check in self.checks if search.checks and not self.profile.translates else ():
            # A glossary may well ask for another name or number.
            origins = [source, *([Source(source.glossed, source.domain, source.target)] if source.glossed else [])]
            if all(reasons := [check(origin, candidate.words, self.profile) for origin in origins]):
                return reasons[0]
        return None

    def _score(self, cases: list[_Case], passed: list[list[Candidate]], rows: list[list[dict[str, float]]]) -> None:
        """Fill in the scores of each source and of its rewrites, but for those that are known."""
        rewrites = [
            [at for at, row in enumerate(own) if row is not c.scores] for c, own in zip(cases, rows, strict=True)
        ]
        for scorer in self.scorers:
            unscored = (tuple(at for at in own if scorer.name not in rows[p][at]) for p, own in enumerate(rewrites))
            lacking = [
                (place, own)
                for place, own in enumerate(unscored)
                if own or (rewrites[place] and scorer.name not in cases[place].scores)
            ]
            choices = [_choice(cases[place].source, [passed[place][at] for at in own]) for place, own in lacking]
            for (place, own), values in zip(lacking, scorer(choices) if lacking else (), strict=True):
                for scores, value in zip([cases[place].scores, *(rows[place][at] for at in own)], values, strict=True):
                    scores[scorer.name] = value


def _choice(source: Source, rewrites: Sequence[Candidate]) -> Choice:
    words, texts = [source.words, *(c.words for c in rewrites)], [source.text, *(c.text for c in rewrites)]
    return Choice(source.words, words, source.domain, source.target, source, texts)


def _too_doubtful(least: float) -> str:
    return f"its confidence is below {least:g}"


def _decide(case: _Case, least: float, search: Search) -> Decision:
    source, options = case.source, sorted(case.options, key=lambda option: -option.score)
    rewrites = [option for option in options if not source.is_kept(option.words, option.text)]
    unchanged = next((option for option in options if option not in rewrites), Option(source.words, 0.0))
    outputs = [option for option in options if option.confidence >= least] or [unchanged]
    if options and options[0].confidence < least and (outputs[0] is unchanged or not search.strength):
        return Decision([unchanged], options[0], _too_doubtful(least), rewrites)
    if case.favourite and outputs[0] is unchanged:
        refused, reason = case.favourite
        return Decision(outputs, Option(refused.words, 0.0, 0.0, refused.text), reason, rewrites)
    why_left = case.passed_over or "the model found no sound edit that is better than none"
    return Decision(outputs, None, None, rewrites, why_left if outputs[0] is unchanged else None)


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
