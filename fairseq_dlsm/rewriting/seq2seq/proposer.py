"""Candidates from one search with a pretrained network."""

from collections.abc import Sequence

from fairseq_dlsm.models.pretrained_network import PretrainedTransducer
from fairseq_dlsm.rewriting.options import Search
from fairseq_dlsm.rewriting.proposing import Candidate, Source, Words
from fairseq_dlsm.rewriting.seq2seq.parts import Parts
from fairseq_dlsm.rewriting.seq2seq.respelling import respell
from fairseq_dlsm.rewriting.seq2seq.scorers import Style, doubt
from fairseq_dlsm.rewriting.seq2seq.search import Outputs, Query, Searcher
from fairseq_dlsm.rewriting.terms import avoided
from fairseq_dlsm.text.protecting import Terms

LEAST_GAIN = 1.0
"""A rewrite that adds less to the log-odds of the target domain hardly changes the style, and can still do harm.

A network that has learned from pairs knows changes that the classifier cannot see, and need only lose nothing. So
its copy of the source is a candidate too, which keeps out idle edits such as a dropped comma or article.
"""


class PretrainedProposer:
    def __init__(self, network: PretrainedTransducer, parts: Parts) -> None:
        self.parts, self.speller, self.searcher = parts, parts.speller, Searcher(network, parts)
        self._avoided: tuple[Terms | None, list[int]] = None, []

    def __call__(self, sources: Sequence[Source], search: Search) -> list[list[Candidate]]:
        """A candidate's score is the network's log-probability of it."""
        self.speller.dictionary.forget_rare_words()
        found = self.searcher([self._query(source, search) for source in sources], search)
        return [self._candidates(source, outputs, search) for source, outputs in zip(sources, found, strict=True)]

    def _query(self, source: Source, search: Search) -> Query:
        """A term to avoid is banned by its first piece, unless the sentence needs that elsewhere."""
        ids = self.speller.ids(source.words)
        banned = self._single_pieces(search.avoid) if not source.protected else []
        starts = [self.speller.ids([source.words[min(at)]])[0] for at in avoided(source, source.words, search.avoid)]
        spare = [piece for piece in starts if ids.count(piece) <= starts.count(piece)]
        return Query(ids, (source.domain, source.target), banned + spare)

    def _single_pieces(self, avoid: Terms) -> list[int]:
        if avoid is not self._avoided[0]:
            pieces = (self.speller.ids([term])[:-1] for term in avoid.terms if " " not in term)
            self._avoided = avoid, [ids[0] for ids in pieces if len(ids) == 1]
        return self._avoided[1]

    def _candidates(self, source: Source, outputs: Outputs, search: Search) -> list[Candidate]:
        """Those of the outputs that are worth scoring, in the user's own spelling."""
        tokenizer, table = self.speller.tokenizer, dict[Words, float]()
        read = tuple(tokenizer.decode(tokenizer.encode(source.words)))
        for ids, score in outputs:
            table.setdefault(respell(tuple(tokenizer.decode(self.speller.pieces(ids))), read, source.words), score)
        table.pop((), None)
        before, *after = Style(self.parts).of([source.words, *table], source.domain, source.target)
        least = before + (0.0 if self.parts.paired else LEAST_GAIN)
        free = not search.strength or avoided(source, source.words, search.avoid)
        candidates = []
        for (words, score), style in zip(table.items(), after, strict=True):
            if free or style >= least:
                measures = {} if words == source.words else {"doubt": doubt(score)}
                candidates.append(Candidate(words, score, scores={"style": style, **measures}))
        return candidates
