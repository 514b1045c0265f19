"""From texts to their rewrites: find the prose, split it into sentences, protect, choose, and restore."""

import bisect
import dataclasses
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.rewriting.checks import has_words, still_has_style
from fairseq_dlsm.rewriting.choosing import Chooser, Decision, Option
from fairseq_dlsm.rewriting.confidence import Logistic
from fairseq_dlsm.rewriting.draft import Draft, Line
from fairseq_dlsm.rewriting.foreign import is_out_of_scope
from fairseq_dlsm.rewriting.glossary import overlaps
from fairseq_dlsm.rewriting.options import Search, check_share
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Candidate, Domain, Excerpt, Source, Words
from fairseq_dlsm.rewriting.result import Finding
from fairseq_dlsm.rewriting.weights import Weights
from fairseq_dlsm.text.codec import Codec, Sentence
from fairseq_dlsm.text.protecting import Span, Terms, find_prose, is_field

logger = logging.getLogger(__name__)

SHORTEST_CHUNK = 0.75
"""A chunk of an overlong sentence is kept as it is if its rewriting is shorter than this share of it."""


OffStyle = Callable[[Source, Words], bool]
"""Whether an output for a sentence, which may be its own words, is still in the style that it came from."""


@dataclass(frozen=True)
class Rewriter:
    """All that a model needs to rewrite text, with its defaults."""

    domains: Sequence[Domain]
    codec: Codec
    chooser: Chooser
    strength: float = 0.5
    min_confidence: float = 0.0
    likeliest: Callable[[Sequence[Words], Sequence[int]], list[int]] | None = None
    """Which of some domains each sentence is in. By default the profile's word counts decide."""
    off_style: OffStyle | None = None
    """By default the profile's word counts decide. It must be cheap: `dlsm check` asks nothing else."""
    learn: Callable[[Sequence[Mapping[str, str]]], int] | None = None
    """Stores `{domain: text}` pairs and uses them from then on, if the model can. It counts the new ones."""
    prepare: Callable[[], None] = lambda: None
    """Does now what would otherwise delay the first sentence."""
    arrival: Callable[[Source, Words], float] | None = None
    """The chance that an output is in the target's style, if the model can say."""
    review: Callable[[Sequence[Source], Sequence[Decision], Search, Terms], list[Decision]] | None = None
    """Has the last word on the chooser's decisions."""

    @classmethod
    def without_network(
        cls, domains: Sequence[Domain], codec: Codec, profile: Profile, off_style: OffStyle | None = None
    ) -> "Rewriter":
        """One that proposes nothing, and so can only `find`."""
        chooser = Chooser(_propose_nothing, [], Weights({}), Logistic(0, {}), profile)
        return cls(domains, codec, chooser, off_style=off_style)

    @property
    def names(self) -> list[str]:
        return [domain.name for domain in self.domains]

    def index(self, domain: str, flag: str) -> int:
        """The number of a domain that the user named with `flag`."""
        if domain not in self.names:
            raise UserError(f"{flag}: there is no domain {domain!r}; choose from {', '.join(self.names)}")
        return self.names.index(domain)

    def settings(self) -> dict[str, Any]:
        """What `model.json` holds of the defaults, and a user may edit there."""
        weights = self.chooser.weights
        settings = {"strength": self.strength, "min_confidence": self.min_confidence}
        stored = {"weights": dict(weights.values)} if isinstance(weights, Weights) else {}
        profile = self.chooser.profile
        return {**settings, "negation": profile.negation, "language": profile.language_code, **stored}

    def with_settings(self, settings: Mapping[str, Any]) -> "Rewriter":
        """This rewriter with those of the `settings` that are given."""
        chooser = self.chooser
        if given := {f"{name}_setting": settings[name] for name in ("negation", "language") if name in settings}:
            profile = dataclasses.replace(chooser.profile, **given)
            if not isinstance(profile.language_setting, str):
                raise UserError(f'language must be a code such as "en", not {profile.language_setting!r:.40}')
            _ = profile.negation  # A wrong setting shows now.
            proposer = getattr(chooser.proposer, "with_profile", lambda _: chooser.proposer)(profile)
            chooser = dataclasses.replace(chooser, profile=profile, proposer=proposer)
        if "weights" in settings and isinstance(chooser.weights, Weights):
            chooser = dataclasses.replace(chooser, weights=chooser.weights.updated(settings["weights"]))
        if "confidence" in settings:
            chooser = dataclasses.replace(chooser, confidence=Logistic.from_state(settings["confidence"]))
        shares = {
            name: check_share(settings[name], name) for name in ("strength", "min_confidence") if name in settings
        }
        return dataclasses.replace(self, chooser=chooser, **shares)  # type: ignore[arg-type]

    def __call__(
        self, texts: Sequence[str], source: int | None, target: int, search: Search, keep: Terms, first_line: int = 1
    ) -> list[Draft]:
        """Decide on every sentence of the texts. `first_line` numbers them in warnings."""
        keep = keep.inflected(self.chooser.profile.language_code) if keep else keep
        read = self._read(texts, source, target, search, keep)
        for number, (lines, _) in enumerate(read, first_line):
            if any(sentence.cut for line in lines for sentence in line.sentences):
                most = self.codec.max_tokens
                logger.warning("line %d: a sentence of over %d tokens is rewritten in chunks", number, most)
        origins = [origin for _, sources in read for origin in sources]
        chosen = self.chooser(origins, search)
        decided = iter(self.review(origins, chosen, search, keep) if self.review else chosen)
        drafts = []
        for text, (lines, sources) in zip(texts, read, strict=True):
            cuts = (sentence.cut for line in lines for sentence in line.sentences)
            decisions = [
                _unabridged(next(decided), s) if cut else next(decided) for s, cut in zip(sources, cuts, strict=True)
            ]
            outputs = (decision.outputs[0].words for decision in decisions)
            off_style = search.rated and any(map(self._is_off_style, sources, outputs))
            listed = (
                s for s in sources if search.checks and (search.avoid.spans(s.text) or search.replace.within(s.text))
            )
            untouchable = Terms(s.text for s in listed if is_out_of_scope(s, self.chooser.profile))
            name = self.domains[target].name
            drafts.append(Draft(text, lines, decisions, self.codec, name, search, keep, off_style, untouchable))
        return drafts

    def find(
        self, texts: Sequence[str], source: int | None, target: int, search: Search, keep: Terms
    ) -> list[list[Finding]]:
        """Each text's sentences that are not in the target's style, and its terms to avoid or to replace."""
        keep = keep.inflected(self.chooser.profile.language_code) if keep else keep
        found: list[list[Finding]] = []
        for lines, sources in self._read(texts, source, target, search, keep):
            origins = iter(sources)
            found.append([f for line in lines for f in self._findings(line, origins, search, keep)])
        return found

    def _findings(self, line: Line, origins: Iterator[Source], search: Search, keep: Terms) -> list[Finding]:
        """Those of one line, which takes its sources from `origins`. A term may reach over a sentence's end."""
        spans, own = list(map(line.span, line.sentences)), [next(origins) for _ in line.sentences]
        found = [Finding(*at, "style", at) for at, s in zip(spans, own, strict=True) if self._is_off_style(s, s.words)]
        for (start, end), rule, replacement in _listed_terms(line, search, keep) if spans else ():
            first, last = (max(0, bisect.bisect_left(spans, (at,)) - 1) for at in (start + 1, end))
            if not is_out_of_scope(own[first], self.chooser.profile):
                found.append(Finding(start, end, rule, (spans[first][0], spans[last][1]), replacement))
        return sorted(found, key=lambda finding: finding.start)

    def _is_off_style(self, source: Source, output: Words) -> bool:
        profile = self.chooser.profile
        off = self.off_style(source, output) if self.off_style else still_has_style(source, output, profile)
        return bool(off) and has_words(source, profile) and not is_out_of_scope(source, profile)

    def _read(
        self, texts: Sequence[str], source: int | None, target: int, search: Search, keep: Terms
    ) -> list[tuple[list[Line], list[Source]]]:
        """The lines of each text, and a source for each of their sentences."""
        split = [[self._split(text, *span, search, keep) for span in find_prose(text)] for text in texts]
        words = [_tokens(sentence) for lines in split for line in lines for sentence in line.sentences]
        domains, read = iter(self._domains(words, source, target)), []
        for text, lines in zip(texts, split, strict=True):
            sources = []
            for line in lines:
                raw = [text[slice(*line.span(sentence))] for sentence in line.sentences]
                around = [text.before, *raw, text.after] if isinstance(text, Excerpt) else ["", *raw, ""]
                for sentence, before, own, after in zip(line.sentences, around, raw, around[2:], strict=False):
                    spelled = tuple(line.prose[word.start : word.end] for word in sentence.words)
                    parts = (sentence.protected, spelled, own, before, after, self._glossed(own, search, keep))
                    sources.append(Source(_tokens(sentence), next(domains), target, *parts))
            read.append((lines, sources))
        return read

    def _split(self, text: str, start: int, end: int, search: Search, keep: Terms) -> Line:
        prose = text[start:end]
        terms = keep.spans(prose)
        if not self.chooser.reads_glossary:
            terms = sorted([*terms, *(found.span for found in search.replace.within(prose, terms))])
        return Line(start, prose, [_protect(sentence, terms) for sentence in self.codec.split_protecting(prose)])

    def _glossed(self, text: str, search: Search, keep: Terms) -> Words:
        if not (self.chooser.reads_glossary and search.replace):
            return ()
        replaced = search.replace.substitute(text, keep.spans(text))
        return () if replaced == text else Candidate.of_text(replaced, self.codec, 0.0).words

    def _domains(self, sentences: list[Words], source: int | None, target: int) -> list[int]:
        others = [domain for domain in range(len(self.domains)) if domain != target] if source is None else [source]
        if len(others) == 1 or not sentences:
            return others[:1] * len(sentences)
        if self.likeliest:
            return self.likeliest(sentences, others)
        if not self.chooser.profile.rates.words:
            raise UserError(f"say which domain the text is in with --from: {', '.join(self.names)}")
        return [self.chooser.profile.rates.likeliest(words, others) for words in sentences]


def _propose_nothing(sources: Sequence[Source], search: Search) -> list[list[Candidate]]:
    return [[] for _ in sources]


def _tokens(sentence: Sentence) -> Words:
    return tuple(word.token for word in sentence.words)


def _listed_terms(line: Line, search: Search, keep: Terms) -> Iterator[tuple[Span, str, str | None]]:
    """Each term to replace or to avoid: where it stands in the line's text, its rule, and its replacement."""
    kept = keep.spans(line.prose)
    replaced = {found.span: found.new for found in search.replace.within(line.prose, kept)}
    taken = sorted([*kept, *replaced])
    for start, end in (*replaced, *(span for span in search.avoid.spans(line.prose) if not overlaps(span, taken))):
        new = replaced.get((start, end))
        yield (line.start + start, line.start + end), "replace" if new else "avoid", new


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


def _unabridged(decision: Decision, source: Source) -> Decision:
    """A network takes a chunk for a whole sentence, and may drop its loose end."""
    whole = [option for option in decision.outputs if len(option.words) >= SHORTEST_CHUNK * len(source.words)]
    if whole:
        return decision._replace(outputs=whole)
    return Decision([Option(source.words, 0.0)], decision.outputs[0], "it drops part of an overlong sentence")
