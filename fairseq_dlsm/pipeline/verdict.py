"""Try a fitted model on held-out text, choose its defaults, and say plainly what it can do."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sacrebleu.metrics import BLEU

from fairseq_dlsm.pipeline.presets import Preset
from fairseq_dlsm.rewriting.checks import still_has_style
from fairseq_dlsm.rewriting.choosing import Option
from fairseq_dlsm.rewriting.counting import find_edits
from fairseq_dlsm.rewriting.languages import PERSONS
from fairseq_dlsm.rewriting.options import Search
from fairseq_dlsm.rewriting.profile import MARKED, Profile
from fairseq_dlsm.rewriting.proposing import Source
from fairseq_dlsm.rewriting.rewriter import Rewriter
from fairseq_dlsm.text.restoring import detokenize

LEXICON_STRENGTH = 0.15
"""Where the domains share no words, every output is in the right domain and self-BLEU says nothing to choose by."""
ENOUGH = 100
"""A direction with so many held-out sentences is judged by itself."""
FLOOD = 0.25
"""One phrase floods the outputs if this share of them gain it."""
TOLD_APART = 0.62
FEWEST_MARKED, MOST_MARKED = 10, 0.7
"""A model does its work if it changes so many of the sentences that show the old style, and such a share of them."""
FEW_WORDS = 1000
"""In a domain of fewer running words, a style word may well occur too seldom to count as one."""
SAMPLES = 4


class Trial(NamedTuple):
    """Held-out sentences, transferred at one strength. All figures are percentages."""

    strength: float
    accuracy: float
    """By naive Bayes on words."""
    self_bleu: float
    unchanged: float
    commonest: float
    """How many more outputs than inputs are one and the same sentence, in the worst direction."""


class Outcome(NamedTuple):
    source: Source
    output: Option

    @property
    def changed(self) -> bool:
        return not self.source.is_kept(self.output.words, self.output.text)


@dataclass(frozen=True)
class Attempt:
    """The held-out sentences, rewritten with one pair of defaults."""

    strength: float
    min_confidence: float
    outcomes: list[Outcome]
    profile: Profile
    withheld: int = 0
    """The sentences that are unchanged although the model had rewritten them."""

    @property
    def changes(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.changed]

    @property
    def spoiled(self) -> float:
        """The share of sentences that the confidences expect to be."""
        return sum(1 - output.confidence for _, output in self.changes) / len(self.outcomes)

    @property
    def worst_spoiled(self) -> float:
        """Likewise in the worst direction, since one that is mostly left alone would hide the harm of another."""
        directions = [
            [o for o in self.outcomes if o.source.domain == d] for d in {o.source.domain for o in self.outcomes}
        ]
        shares = (replace(self, outcomes=outcomes).spoiled for outcomes in directions if len(outcomes) >= ENOUGH)
        return max([self.spoiled, *shares])

    @property
    def worth(self) -> float:
        """The expected share of sound rewrites in the target domain, less half that of spoiled ones."""
        sound = sum(output.confidence for source, output in self.changes if self._arrived(source, output))
        return sound / len(self.outcomes) - self.spoiled / 2

    def _arrived(self, source: Source, output: Option) -> bool:
        return self.profile.rates.likeliest(output.words, [source.domain, source.target]) == source.target

    def trial(self) -> Trial:
        before, after = ([" ".join(part.words) for part in parts] for parts in zip(*self.outcomes, strict=True))
        shares = (
            sum(self._arrived(*outcome) for outcome in self.outcomes),
            len(before) * BLEU(tokenize="none", force=True).corpus_score(after, [before]).score / 100,
            len(before) - len(self.changes),
            max(Counter(after).values()) - max(Counter(before).values()),
        )
        return Trial(self.strength, *(round(100 * share / len(before), 1) for share in shares))


def attempt(rewriter: Rewriter, sources: Sequence[Source], strength: float, preset: Preset) -> Attempt:
    """Rewrite the sources at a strength, withholding as few as the preset allows."""
    decisions = rewriter.chooser(sources, Search(strength))

    def withholding(least: float) -> Attempt:
        outputs = (
            [o for o in decision.outputs[: None if strength else 1] if o.confidence >= least] for decision in decisions
        )
        outcomes = [
            Outcome(s, kept[0] if kept else Option(s.words, 0)) for s, kept in zip(sources, outputs, strict=True)
        ]
        wanted = (d.withheld or Outcome(s, d.outputs[0]).changed for s, d in zip(sources, decisions, strict=True))
        withheld = sum(bool(want) and not outcome.changed for want, outcome in zip(wanted, outcomes, strict=True))
        return Attempt(strength, least, outcomes, rewriter.chooser.profile, withheld)

    if rewriter.chooser.profile.translates:
        return withholding(0.0)
    stricter = [withholding(least) for least in preset.thresholds]
    return next((option for option in stricter if option.worst_spoiled <= preset.most_spoiled), stricter[-1])


def best_of(attempts: Sequence[Attempt]) -> Attempt:
    """The usual strength of 0.5 wins unless another is clearly worth more, since few sentences were tried."""
    return max(attempts, key=lambda attempt: attempt.worth + 0.05 * (attempt.strength == 0.5))


def collapse_warnings(trial: Trial) -> list[str]:
    """What the user must hear about a model that behaves like this."""
    warnings = []
    if trial.unchanged >= 85:
        warnings.append(
            f"the model has collapsed to copying: {trial.unchanged:.0f}% of the sentences tried come back unchanged; "
            "raise --strength, or fit with more --minutes or on domains that differ more"
        )
    if trial.commonest >= 20:
        warnings.append(
            f"the model has collapsed to a stock sentence: {trial.commonest:.0f}% of its outputs are the same; "
            "lower --strength, or fit with more text or a lower --kl-weight in --train-flags"
        )
    return warnings


def warnings(best: Attempt, domains: Sequence[str], seen: Sequence[str] = (), paired: bool = False) -> Iterator[str]:
    """What the user must hear about the model and the corpus. A `paired` one can show a style that no word marks.

    The domains in `seen` were tried on their training text.
    """
    trial, profile = best.trial(), best.profile
    if seen:
        yield (
            f"no text of {' or '.join(seen)} was held out, so the verdict does not say how the model does on new text; "
            "give more text, or a valid file"
        )
    if trial.unchanged >= 65 and 2 * best.withheld > len(best.outcomes) - len(best.changes):
        yield (
            f"the model's rewrites of {best.withheld} of the {len(best.outcomes)} sentences tried were withheld, as "
            "unsound or doubtful; dlsm transfer --json gives each reason, and more --minutes or --pairs may help"
        )
        trial = trial._replace(unchanged=0)  # It is not the model that copies, so no warning below says so.
    marked = [
        outcome.changed for outcome in best.outcomes if still_has_style(outcome.source, outcome.source.words, profile)
    ]
    if sum(marked) >= max(FEWEST_MARKED, MOST_MARKED * len(marked)):
        trial = trial._replace(unchanged=0)  # Nor does it where the sentences that it leaves need no edit.
    yield from collapse_warnings(trial)
    if profile.translates:
        return
    if 65 <= trial.unchanged < 85:
        yield (
            f"the model mostly copies: {trial.unchanged:.0f}% of the sentences tried come back unchanged; "
            "--pairs of your own help most, and a lower --min-confidence lets doubtful rewrites through"
        )
    added = Counter(phrase for outcome in best.changes for phrase in _added_phrases(outcome, profile))
    if added and (flood := added.most_common(1)[0])[1] >= max(5, FLOOD * len(best.outcomes)):
        phrase = textwrap.shorten(flood[0], 20, placeholder=" ...")  # A whole sentence might be one of the corpus.
        yield f"one phrase floods the outputs: {flood[1]} of {len(best.outcomes)} gain {phrase!r}; lower --strength"
    right = sum(profile.rates.likeliest(s.words, [s.domain, s.target]) == s.domain for s, _ in best.outcomes)
    if right < TOLD_APART * len(best.outcomes) and not paired:
        yield (
            f"the domains can hardly be told apart: their words place {right} of {len(best.outcomes)} "
            "sentences; check the labels, or give text that shows the difference more clearly"
        )
    elif not any(map(any, profile.styled)) and profile.rates.unseen > 1 / FEW_WORDS:
        yield "the corpus is too small to show which words mark each style; give a few hundred sentences a domain"
    elif not (paired or any(map(any, profile.styled))) or _named_apart(profile):
        yield (
            f"{' and '.join(domains)} seem to differ in subject more than in style, and a rewrite keeps its subject; "
            "give text on like subjects, or a few --pairs"
        )


def _added_phrases(outcome: Outcome, profile: Profile) -> set[str]:
    runs = (
        outcome.output.words[new.start : new.stop] for _, new in find_edits(outcome.source.words, outcome.output.words)
    )
    return {" ".join(run) for run in runs if len(run) > 1 or (run and not _is_common(run[0], profile))}


def _is_common(word: str, profile: Profile) -> bool:
    return bool(max(profile.rates.of(word)) > 0.008)


def _named_apart(profile: Profile) -> bool:
    """Whether names make up most of the use of the words that mark the first two domains."""
    marked = [word for word in profile.rates.words if abs(profile.lean(word, 0, 1)) >= MARKED]
    uses = {word: profile.rates.occurrences(word) for word in marked}
    return bool(sum(count for word, count in uses.items() if profile.is_name(word)) > 0.5 * sum(uses.values()))


def _unchecked(profile: Profile) -> str:
    """What the checks have no list of in the corpus's language."""
    language = profile.language
    lists = {"negations": language.negations, "numbers in words": language.numerals, "pronouns": PERSONS.get(language)}
    missing = [name for name, words in lists.items() if not words]
    return " and ".join(filter(None, (", ".join(missing[:-1]), *missing[-1:])))


def summary(best: Attempt, domains: Sequence[str], seen: Sequence[str] = ()) -> list[str]:
    """The verdict. The domains in `seen` were tried on their training text."""
    total, changes = len(best.outcomes), best.changes
    kind = "held-out" if not seen else "training" if len(seen) == len(domains) else "held-out and training"
    lines = [f"verdict: of {total} {kind} sentences the model rewrites {len(changes)}, at strength {best.strength:g}"]
    if not best.profile.translates:
        kept = "may change, since the domains differ in it" if best.profile.negation == "free" else "must stay"
        lines[0] += f", and expects to have spoiled about {round(best.spoiled * total)} of them"
        lines.append(f"a rewrite with a confidence below {best.min_confidence:g} is withheld (--min-confidence)")
        if best.profile.language.negations:
            lines.append(f"negation {kept} (--negation)")
        if unchecked := _unchecked(best.profile):
            lines.append(f"{unchecked} cannot be checked in the corpus's language ({best.profile.language_code})")
    return lines


def samples(best: Attempt, domains: Sequence[str]) -> list[str]:
    """Some of the rewritten sentences, evenly spread. They are the user's text, and no part of the model."""
    lines, changes = [], best.changes
    for source, output in changes[:: max(1, len(changes) // SAMPLES)][:SAMPLES]:
        for domain, words in ((source.domain, source.words), (source.target, output.words)):
            lines.append(f"  {domains[domain]:>{max(map(len, domains))}}: {detokenize(words, capital=False)}")
    return lines
