"""Candidates from a pretrained network.

Left to itself it is fluent and timid, and pushed hard it does damage. So it is asked in several ways, each a little
bolder, and the scorers choose: for the sentence as it is, with the target's words made likelier, and with the
source's style words blanked out.
"""

import copy
import math
from collections.abc import Sequence

from fairseq_dlsm.hf import scorers
from fairseq_dlsm.hf.judging import WEIGHTS
from fairseq_dlsm.hf.network import PretrainedTransducer
from fairseq_dlsm.hf.parts import Parts
from fairseq_dlsm.hf.respelling import respell, tidy
from fairseq_dlsm.hf.search import BOLD_PULL, Query, Searcher
from fairseq_dlsm.hf.splitting import find_cuts
from fairseq_dlsm.hf.twins import GAP, STRONG_MARK
from fairseq_dlsm.rewriting import facts
from fairseq_dlsm.rewriting.checks import CHECKS, protected_words
from fairseq_dlsm.rewriting.options import Search
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Candidate, Source
from fairseq_dlsm.scorers.interface import Choice, Words

LEAST_GAIN = 0.15
"""A rewrite that adds less to the log-odds of the target domain is no change of style."""
FINALIST_DOUBT = 1.5
"""What doubt costs beside style when the finalists are chosen."""
FINALISTS = 4
"""So many rewrites of a sentence go on to the costly scorers, unless the caller wants more."""

Found = dict[Words, Query]
"""Rewrites, each with the query that the network is to score it by."""


class PretrainedProposer:
    def __init__(self, network: PretrainedTransducer, parts: Parts) -> None:
        self.parts, self.speller, self.profile = parts, parts.speller, parts.profile
        self.searcher = Searcher(network, parts)

    def with_profile(self, profile: Profile) -> "PretrainedProposer":
        other = copy.copy(self)
        other.profile = profile
        return other

    def __call__(self, sources: Sequence[Source], search: Search) -> list[list[Candidate]]:
        """A candidate's score is the network's log-probability of it."""
        self.speller.dictionary.forget_rare_words()
        asked = [self._queries(source, search) for source in sources]
        answers = iter(self.searcher([query for queries in asked for query, _ in queries], search))
        found: list[Found] = [{} for _ in sources]
        for source, queries, table in zip(sources, asked, found, strict=True):
            tokenizer = self.speller.tokenizer
            read = tuple(tokenizer.decode(tokenizer.encode(source.words)))
            for _, scored_by in queries:
                for ids, _ in next(answers):
                    written = tuple(tokenizer.decode(self.speller.pieces(ids)))
                    table.setdefault(respell(written, read, source.words), scored_by)
            for words in self._deletions(source) if search.strength else ():
                table.setdefault(words, queries[0][0])
            table.pop((), None)
        styles = [self._styles(source, table, search) for source, table in zip(sources, found, strict=True)]
        rows = [
            (table[words], self.speller.ids(words)) for table, kept in zip(found, styles, strict=True) for words in kept
        ]
        scores = iter(self.searcher.log_q(rows))
        scored = [[Candidate(words, next(scores)) for words in kept] for kept in styles]
        return [self._finalists(*each, search) for each in zip(sources, scored, styles, strict=True)]

    def _styles(self, source: Source, table: Found, search: Search) -> dict[Words, float]:
        """The rewrites that are worth scoring, each with its score for style."""
        if not search.strength or search.avoid.find(source.words):
            return dict.fromkeys(table, 0.0)
        choice = Choice(source.words, [source.words, *table], source.domain, source.target)
        before, *after = scorers.style(self.parts, [choice])[0]
        arrival = [WEIGHTS(values, search.strength) for values in after]
        gains = [values["style"] - before["style"] for values in after]
        return {words: a for words, a, gain in zip(table, arrival, gains, strict=True) if gain >= LEAST_GAIN}

    def _finalists(
        self, source: Source, scored: list[Candidate], styles: dict[Words, float], search: Search
    ) -> list[Candidate]:
        """The most promising that pass the checks. The first stays in any case, so that its refusal is reported."""
        scored = sorted(scored, key=lambda c: FINALIST_DOUBT * math.log1p(-min(c.score, 0)) - styles[c.words])
        if not search.strength:
            return scored
        checks = [protected_words, *(CHECKS if search.checks else ())]
        passing = [
            candidate
            for candidate in scored[1:]
            if not search.avoid.find(candidate.words) or source.protected
            if not any(check(source, candidate.words, self.profile) for check in checks)
        ]
        return [*scored[:1], *passing[: max(FINALISTS, 2 * search.count) - 1], Candidate(source.words, 0.0)]

    def _marks(self, source: Source) -> list[float]:
        """How much each word marks the source's domain; 0 for one that has to stay."""
        fixed = {*facts.find_names(source, self.profile)}.union(*source.protected)
        marks = (self.parts.styles.mark(word, source.domain, source.target) for word in source.words)
        return [0.0 if at in fixed else mark for at, mark in enumerate(marks)]

    def _deletions(self, source: Source) -> list[Words]:
        """The sentence without all its strongly marked words, and without the most marked one."""
        marks = self._marks(source)
        limits = (STRONG_MARK, max(marks)) if max(marks) > STRONG_MARK else ()
        kept = ([word for word, mark in zip(source.words, marks, strict=True) if mark < limit] for limit in limits)
        return [tidy(words, source.words) for words in kept]

    def _queries(self, source: Source, search: Search) -> list[tuple[Query, Query]]:
        """Each query, with the one that its outputs are scored by. The first is the sentence as it is."""
        avoided = set().union(*search.avoid.find(source.words)).difference(*source.protected)
        terms = [self.speller.ids([term])[:-1] for term in search.avoid.terms]
        banned = [ids[0] for ids in terms if len(ids) == 1] if not source.protected else []
        plain = Query(self.speller.ids(source.words), (source.domain, source.target), banned)
        queries = [(plain, plain)]
        if search.strength:
            queries.append((plain._replace(pull=BOLD_PULL), plain))
            lengths = self.parts.classifier.lengths
            for at in find_cuts(source.words, lengths[source.domain], lengths[source.target]):
                queries.append(
                    (plain._replace(ids=self.speller.ids((*source.words[:at], ".", GAP, *source.words[at + 2 :]))),) * 2
                )
        marks = self._marks(source)
        least = max(1.0, min(STRONG_MARK, max(marks)), 0.5 * max(marks))
        blanked = avoided | {at for at, mark in enumerate(marks) if mark >= least and search.strength}
        if blanked:
            ids = self.speller.ids([GAP if at in blanked else word for at, word in enumerate(source.words)])
            gone = [self.speller.ids([source.words[at]])[0] for at in blanked]
            queries.append((Query(ids, plain.domains, banned + [piece for piece in gone if piece not in ids]), plain))
        return queries
