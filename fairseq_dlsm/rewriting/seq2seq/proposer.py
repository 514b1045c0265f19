"""Candidates from a pretrained network.

Left to itself it is fluent and timid, and pushed hard it does damage. So it is asked in several ways, each a little
bolder, and the scorers choose: for the sentence as it is, with the target's words made likelier, with the source's
style words blanked out, and with their counterparts in their place.
"""

import copy
from collections.abc import Sequence

from fairseq_dlsm.models.pretrained_network import PretrainedTransducer
from fairseq_dlsm.rewriting import facts
from fairseq_dlsm.rewriting.checks import CHECKS, protected_words
from fairseq_dlsm.rewriting.options import Search
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Candidate, Source
from fairseq_dlsm.rewriting.scoring import Choice, Words
from fairseq_dlsm.rewriting.seq2seq import scorers
from fairseq_dlsm.rewriting.seq2seq.parts import Parts
from fairseq_dlsm.rewriting.seq2seq.respelling import respell, tidy
from fairseq_dlsm.rewriting.seq2seq.search import Query, Searcher
from fairseq_dlsm.rewriting.seq2seq.splitting import find_cuts
from fairseq_dlsm.rewriting.seq2seq.steering import BOLD_PULL
from fairseq_dlsm.rewriting.seq2seq.twins import GAP, STRONG_MARK
from fairseq_dlsm.rewriting.seq2seq.word_styles import LEAST_MARK
from fairseq_dlsm.rewriting.weights import Weights
from fairseq_dlsm.text.casing import capitalize

LEAST_GAIN = 1.0
"""A rewrite that adds less to the log-odds of the target domain hardly changes the style, and can still do harm.

A network that has learned from pairs knows changes that the classifier cannot see, and need only lose nothing. So
its copy of the source is a candidate too, which keeps out idle edits such as a dropped comma or article.
"""
PROMISE = Weights({"style": 1.0, "old_style": -0.6})
FINALIST_DOUBT = 1.5
"""What doubt costs beside style when the finalists are chosen."""
FINALISTS = 4
"""So many rewrites of a sentence go on to the costly scorers, unless the caller wants more."""

CLEAR_COUNTERPART = 0.4

Found = dict[Words, float | None]
"""Rewrites, each with the network's log-probability of it if the search has given that."""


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
        answers = iter(self.searcher([query for queries in asked for query in queries], search))
        found: list[Found] = [{} for _ in sources]
        for source, queries, table in zip(sources, asked, found, strict=True):
            tokenizer = self.speller.tokenizer
            read = tuple(tokenizer.decode(tokenizer.encode(source.words)))
            for query in queries:
                for ids, score in next(answers):
                    written = tuple(tokenizer.decode(self.speller.pieces(ids)))
                    table.setdefault(respell(written, read, source.words), score if query.faithful else None)
            for words in self._deletions(source) if search.strength else ():
                table.setdefault(words, None)
            table.pop((), None)
        styles = [self._styles(source, table, search) for source, table in zip(sources, found, strict=True)]
        unscored = [(at, words) for at, kept in enumerate(styles) for words in kept if found[at][words] is None]
        rows = [(asked[at][0], self.speller.ids(words)) for at, words in unscored]
        for (at, words), score in zip(unscored, self.searcher.log_q(rows), strict=True):
            found[at][words] = score
        scored = [[Candidate(w, table[w] or 0.0) for w in kept] for table, kept in zip(found, styles, strict=True)]
        return [self._finalists(*each, search) for each in zip(sources, scored, styles, strict=True)]

    def _styles(self, source: Source, table: Found, search: Search) -> dict[Words, float]:
        """The rewrites that are worth scoring, each with its score for style."""
        if not search.strength or search.avoid.find(source.words):
            return dict.fromkeys(table, 0.0)
        choice = Choice(source.words, [source.words, *table], source.domain, source.target)
        before, *after = scorers.style(self.parts, [choice])[0]
        least = 0.0 if self.parts.paired else LEAST_GAIN
        return {
            words: PROMISE(values, search.strength)
            for words, values in zip(table, after, strict=True)
            if values["style"] - before["style"] >= least
            if table[words] is not None or self._passes(source, words, search)  # A refused one is not worth scoring.
        }

    def _passes(self, source: Source, words: Words, search: Search) -> bool:
        checks = [protected_words, *(CHECKS if search.checks else ())]
        allowed = source.protected or not search.avoid.find(words)
        return bool(allowed) and not any(check(source, words, self.profile) for check in checks)

    def _finalists(
        self, source: Source, scored: list[Candidate], styles: dict[Words, float], search: Search
    ) -> list[Candidate]:
        """The most promising that pass the checks. The first stays in any case, so that its refusal is reported."""
        scored = sorted(scored, key=lambda c: FINALIST_DOUBT * scorers.doubt(c.score) - styles[c.words])
        if not search.strength:
            return scored
        passing = [candidate for candidate in scored[1:] if self._passes(source, candidate.words, search)]
        return [*scored[:1], *passing[: max(FINALISTS, 2 * search.count) - 1]]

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

    def _queries(self, source: Source, search: Search) -> list[Query]:
        """The first is the sentence as it is."""
        avoided = set().union(*search.avoid.find(source.words)).difference(*source.protected)
        terms = [self.speller.ids([term])[:-1] for term in search.avoid.terms]
        banned = [ids[0] for ids in terms if len(ids) == 1] if not source.protected else []
        plain = Query(self.speller.ids(source.words), (source.domain, source.target), banned)
        queries = [plain]
        if search.strength:
            queries.append(plain._replace(pull=BOLD_PULL))
            lengths = self.parts.classifier.lengths
            for at in find_cuts(source.words, lengths[source.domain], lengths[source.target]):
                opener = source.words[at + 1]  # A conjunction may have to go, and the start of a name may not.
                cut = (*source.words[:at], ".", GAP if opener.islower() else opener, *source.words[at + 2 :])
                queries.append(plain._replace(ids=self.speller.ids(cut)))
        marks = self._marks(source)
        least = max(1.0, min(STRONG_MARK, max(marks)), 0.5 * max(marks))
        blanked = avoided | {at for at, mark in enumerate(marks) if mark >= least and search.strength}
        if blanked:
            ids = self.speller.ids([GAP if at in blanked else word for at, word in enumerate(source.words)])
            gone = [self.speller.ids([source.words[at]])[0] for at in blanked]
            queries.append(Query(ids, plain.domains, banned + [p for p in gone if p not in ids], faithful=False))
        if search.strength and (guess := self._guess(source, marks)) != source.words:
            queries.append(plain._replace(ids=self.speller.ids(guess), faithful=False))
        return queries

    def _guess(self, source: Source, marks: list[float]) -> Words:
        """The sentence with each marked word's counterpart, where it has a clear one, for the network to mend."""
        guess: list[str] = []
        for word, mark in zip(source.words, marks, strict=True):
            options = self.parts.styles.of(word, source.domain, source.target) if mark >= LEAST_MARK else []
            if options and options[0][1] >= CLEAR_COUNTERPART:
                guess.append(capitalize(options[0][0]) if word[0].isupper() and not guess else options[0][0])
            else:
                guess.append(GAP if mark > STRONG_MARK else word)
        return tuple(filter(None, guess)) or source.words
