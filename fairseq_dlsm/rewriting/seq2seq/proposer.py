"""Candidates from a pretrained network.

Left to itself it is fluent and timid, and pushed hard it does damage. So it is asked in several ways, each a little
bolder, and the scorers choose: for the sentence as it is, with the target's words made likelier, with the source's
style words blanked out, and with their counterparts in their place.
"""

import copy
from collections.abc import Sequence

from fairseq_dlsm.models.pretrained_network import PretrainedTransducer
from fairseq_dlsm.rewriting import facts
from fairseq_dlsm.rewriting.options import Search
from fairseq_dlsm.rewriting.profile import STYLE_WORD, Profile
from fairseq_dlsm.rewriting.proposing import Candidate, Source, Words
from fairseq_dlsm.rewriting.scoring import Choice
from fairseq_dlsm.rewriting.seq2seq import scorers
from fairseq_dlsm.rewriting.seq2seq.parts import Parts
from fairseq_dlsm.rewriting.seq2seq.respelling import respell, tidy
from fairseq_dlsm.rewriting.seq2seq.search import Query, Searcher
from fairseq_dlsm.rewriting.seq2seq.splitting import find_cuts
from fairseq_dlsm.rewriting.seq2seq.steering import BOLD_PULL
from fairseq_dlsm.rewriting.seq2seq.twins import GAP, STRONG_MARK
from fairseq_dlsm.rewriting.terms import avoided
from fairseq_dlsm.rewriting.weights import Weights
from fairseq_dlsm.text.casing import capitalize
from fairseq_dlsm.text.protecting import Terms

LEAST_GAIN = 1.0
"""A rewrite that adds less to the log-odds of the target domain hardly changes the style, and can still do harm.

A network that has learned from pairs knows changes that the classifier cannot see, and need only lose nothing. So
its copy of the source is a candidate too, which keeps out idle edits such as a dropped comma or article.
"""
PROMISE = Weights({"style": 1.0, "old_style": -0.6})
FINALIST_DOUBT = 1.5
"""What doubt costs beside style when the finalists are chosen."""

CLEAR_COUNTERPART = 0.4

Found = dict[Words, float | None]
"""Rewrites, each with the network's log-probability of it if the search has given that."""


class PretrainedProposer:
    def __init__(self, network: PretrainedTransducer, parts: Parts) -> None:
        self.parts, self.speller, self.profile = parts, parts.speller, parts.profile
        self.searcher = Searcher(network, parts)
        self._avoided: tuple[Terms | None, list[int]] = None, []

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
        return [_promising(table, kept, search) for table, kept in zip(found, styles, strict=True)]

    def _styles(self, source: Source, table: Found, search: Search) -> dict[Words, dict[str, float]]:
        """The rewrites that are worth scoring, each with its scores for style."""
        if not search.strength or avoided(source, source.words, search.avoid):
            return {words: {} for words in table}
        choice = Choice(source.words, [source.words, *table], source.domain, source.target)
        before, *after = scorers.style(self.parts, [choice])[0]
        least = 0.0 if self.parts.paired else LEAST_GAIN
        return {w: values for w, values in zip(table, after, strict=True) if values["style"] - before["style"] >= least}

    def _banned(self, avoid: Terms) -> list[int]:
        """The terms that are one piece each."""
        if avoid is not self._avoided[0]:
            pieces = (self.speller.ids([term])[:-1] for term in avoid.terms if " " not in term)
            self._avoided = avoid, [ids[0] for ids in pieces if len(ids) == 1]
        return self._avoided[1]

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
        unwanted = set().union(*avoided(source, source.words, search.avoid))
        banned = self._banned(search.avoid) if not source.protected else []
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
        blanked = unwanted | {at for at, mark in enumerate(marks) if mark >= least and search.strength}
        if blanked:
            ids = self.speller.ids([GAP if at in blanked else word for at, word in enumerate(source.words)])
            gone = [self.speller.ids([source.words[at]])[0] for at in blanked]
            banned = banned + [piece for piece in gone if piece not in ids]
            queries.append(Query(ids, plain.domains, banned, faithful=False, wide=bool(unwanted)))
        if search.strength and (guess := self._guess(source, marks)) != source.words:
            queries.append(plain._replace(ids=self.speller.ids(guess), faithful=False))
        return queries

    def _guess(self, source: Source, marks: list[float]) -> Words:
        """The sentence with each marked word's counterpart, where it has a clear one, for the network to mend."""
        guess: list[str] = []
        for word, mark in zip(source.words, marks, strict=True):
            options = self.parts.styles.of(word, source.domain, source.target) if mark >= STYLE_WORD else []
            if options and options[0][1] >= CLEAR_COUNTERPART:
                guess.append(capitalize(options[0][0]) if word[0].isupper() and not guess else options[0][0])
            else:
                guess.append(GAP if mark > STRONG_MARK else word)
        return tuple(filter(None, guess)) or source.words


def _promising(table: Found, styles: dict[Words, dict[str, float]], search: Search) -> list[Candidate]:
    """The rewrites in `styles` as candidates, the most promising first."""
    candidates = [Candidate(words, table[words] or 0.0, scores=values) for words, values in styles.items()]
    return sorted(
        candidates, key=lambda c: FINALIST_DOUBT * scorers.doubt(c.score) - PROMISE(c.scores, search.strength)
    )
