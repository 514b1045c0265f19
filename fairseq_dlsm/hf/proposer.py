"""Candidates from a pretrained network.

Left to itself it is fluent and timid, and pushed hard it does damage. So it is asked in several ways, each a little
bolder, and the scorers choose: for the sentence as it is, with the target's words made likelier, and with the
source's style words blanked out.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from fairseq_dlsm.data.vocabulary import FIRST_RARE, hide_rare
from fairseq_dlsm.generation.batching import in_batches
from fairseq_dlsm.generation.search import Constrained, pruned_search
from fairseq_dlsm.hf.network import PretrainedTransducer
from fairseq_dlsm.hf.parts import Parts
from fairseq_dlsm.hf.respelling import respell, tidy
from fairseq_dlsm.hf.splitting import cut, find_cuts
from fairseq_dlsm.hf.twins import GAP, STRONG_MARK
from fairseq_dlsm.latent.interfaces import Distribution, Stepper
from fairseq_dlsm.latent.sentences import EOS, IMPOSSIBLE, PAD, UNK, Sentences
from fairseq_dlsm.rewriting import facts
from fairseq_dlsm.rewriting.options import Search
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Candidate, Source
from fairseq_dlsm.scorers.interface import Words

PUSH = 1.5
"""What each nat costs by which a written word marks the source's domain, at strength 0.5."""
PULL, BOLD_PULL = 0.25, 1.1
"""What each nat towards the target's earns, and what it earns in the bold search."""
FREE_MARK, MOST_MARK = 0.7, 4.0
WINDOW = 5.0
"""A hypothesis that falls so many nats behind the best is dropped, unless the caller wants many."""


class Query(NamedTuple):
    """One way to ask for rewrites of the source at `place`."""

    place: int
    ids: list[int]
    domains: tuple[int, int]
    banned: list[int]
    pull: float = PULL


class Biased:
    """A stepper that adds a fixed `bonus` (B, V) to each piece."""

    def __init__(self, stepper: Stepper, bonus: Tensor) -> None:
        self.stepper, self.bonus = stepper, bonus
        self.rows = torch.arange(len(bonus), device=bonus.device)

    def step(self, word: Tensor | None, soft: Tensor | None = None) -> Distribution:
        log_probs, extra = self.stepper.step(word)
        head = log_probs.size(1) - (0 if extra is None else extra.size(1))
        log_probs[:, :head] += self.bonus[self.rows, :head]
        if extra is not None:
            log_probs[:, head:] += self.bonus[self.rows[:, None], extra]
        return Distribution(log_probs, extra)

    def select(self, rows: Tensor) -> None:
        self.stepper.select(rows)
        self.rows = self.rows[rows]


class PretrainedProposer:
    def __init__(self, network: PretrainedTransducer, parts: Parts, profile: Profile) -> None:
        self.network, self.parts, self.speller, self.profile = network, parts, parts.speller, profile
        self._bonus = functools.cache(self._find_bonus)

    def __call__(self, sources: Sequence[Source], search: Search) -> list[list[Candidate]]:
        self.speller.dictionary.forget_rare_words()
        queries = [query for place, source in enumerate(sources) for query in self._queries(place, source, search)]
        beam = max(search.beam, search.count)
        sizes = [2 * beam * len(query.ids) for query in queries]
        answers = in_batches(functools.partial(self._search, search, beam), queries, sizes, self.network.rows.device)
        found: list[dict[Words, float]] = [{} for _ in sources]
        for query, answer in zip(queries, answers, strict=True):
            words = sources[query.place].words
            read = tuple(self.speller.tokenizer.decode(self.speller.tokenizer.encode(words)))
            for ids, score in answer:
                written = tuple(self.speller.tokenizer.decode(self.speller.pieces(ids)))
                found[query.place].setdefault(respell(written, read, words), score)
        for source, table in zip(sources, found, strict=True) if search.strength else ():
            for words in (*self._deletions(source), *self._cuts(source), source.words):
                table.setdefault(words, min(table.values(), default=0.0))
        return [[Candidate(words, score) for words, score in table.items() if words] for table in found]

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

    def _cuts(self, source: Source, first: str | None = None) -> list[Words]:
        lengths, capital = self.parts.classifier.lengths, (source.spelled or source.words)[0][0].isupper()
        places = find_cuts(source.words, lengths[source.domain], lengths[source.target])
        return [cut(source.words, at, capital, first) for at in places]

    def _queries(self, place: int, source: Source, search: Search) -> list[Query]:
        avoided = set().union(*search.avoid.find(source.words)).difference(*source.protected)
        terms = [self.speller.ids([term])[:-1] for term in search.avoid.terms]
        banned = [ids[0] for ids in terms if len(ids) == 1] if not source.protected else []
        domains = source.domain, source.target
        queries = [Query(place, self.speller.ids(source.words), domains, banned)]
        if search.strength:
            queries.append(queries[0]._replace(pull=BOLD_PULL))
            queries += [queries[0]._replace(ids=self.speller.ids(words)) for words in self._cuts(source, GAP)]
        marks = self._marks(source)
        least = max(1.0, min(STRONG_MARK, max(marks)), 0.5 * max(marks))
        blanked = avoided | {at for at, mark in enumerate(marks) if mark >= least and search.strength}
        if blanked:
            words = [GAP if at in blanked else word for at, word in enumerate(source.words)]
            ids = self.speller.ids(words)
            gone = [self.speller.ids([source.words[at]])[0] for at in blanked]
            queries.append(Query(place, ids, domains, banned + [piece for piece in gone if piece not in ids]))
        return queries

    @torch.no_grad()
    def _search(self, search: Search, beam: int, queries: list[Query]) -> list[list[tuple[list[int], float]]]:
        device = self.network.rows.device
        rows = [torch.tensor(query.ids) for query in queries]
        tokens = hide_rare(torch.nn.utils.rnn.pad_sequence(rows, True, PAD)).to(device)
        source, target = torch.tensor([query.domains for query in queries], device=device).t()
        x = Sentences.of(tokens, source)
        bonus = 2 * search.strength * torch.stack([self._bonus(*query.domains, query.pull) for query in queries])
        for row, query in enumerate(queries):
            bonus[row, [piece for piece in query.banned if UNK < piece < FIRST_RARE]] = IMPOSSIBLE
        stepper = Biased(self.network.start(self.network.encode(x), target, shortlist=True), bonus.to(device))
        window = -IMPOSSIBLE / 4 if search.count > 1 else WINDOW
        limits = (1.3 * x.lengths).long() + 5
        found = pruned_search(Constrained(stepper, (tokens == UNK).sum(1)), limits, beam, window)
        return [
            [(_with_rare(ids, query.ids), s) for ids, s in zip(outputs, scores, strict=True) if s > IMPOSSIBLE / 2]
            for query, outputs, scores in zip(queries, found.tokens.tolist(), found.scores.sum(2).tolist(), strict=True)
        ]

    def _find_bonus(self, source: int, target: int, pull: float) -> Tensor:
        """(V,) for the pieces that are whole words."""
        styles = self.parts.styles
        bonus = torch.zeros(len(self.network.rows))
        for word, mark in zip(styles.words, styles.marks[f"{source}>{target}"].tolist(), strict=True):
            if size := min(abs(mark), MOST_MARK) - FREE_MARK if abs(mark) > FREE_MARK else 0:
                for spelling in (word, word.capitalize()) if word.capitalize() not in styles.index else (word,):
                    if len(ids := self.speller.ids([spelling])) == 2 and ids[0] < FIRST_RARE:
                        bonus[ids[0]] = -PUSH * size if mark > 0 else pull * size
        return bonus


def _with_rare(ids: list[int], source: list[int]) -> list[int]:
    """Each UNK stands for the next piece of the source that the tokeniser lacks."""
    rare = (piece for piece in source if piece >= FIRST_RARE)
    return [next(rare, PAD) if piece == UNK else piece for piece in ids if piece > EOS]
