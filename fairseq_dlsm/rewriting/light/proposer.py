"""A `Generator` as the proposer of `rewriting/`: words in, candidates out."""

import dataclasses
import functools
from collections.abc import Sequence

import torch
from torch import Tensor

from fairseq_dlsm.models.batching import in_batches, pad_rows
from fairseq_dlsm.models.latent.sentences import EOS, IMPOSSIBLE, UNK
from fairseq_dlsm.models.search import Candidates
from fairseq_dlsm.rewriting.light import reranking
from fairseq_dlsm.rewriting.light.editing import Anchors, search_edits
from fairseq_dlsm.rewriting.light.generator import VERBATIM, Generator
from fairseq_dlsm.rewriting.light.guidance import Guidance
from fairseq_dlsm.rewriting.light.recalling import Recall
from fairseq_dlsm.rewriting.light.small_edits import deletable, fixed_words, may_add, may_insert
from fairseq_dlsm.rewriting.options import Search
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Candidate, Source
from fairseq_dlsm.rewriting.terms import avoided
from fairseq_dlsm.text.codec import Codec
from fairseq_dlsm.text.protecting import Terms


class SearchProposer:
    """Proposes by beam search, guided by the priors above strength 0."""

    def __init__(self, generator: Generator, codec: Codec, profile: Profile, recall: Recall) -> None:
        self.generator, self.codec, self.profile, self.recall = generator, codec, profile, recall
        self._new_words = functools.cache(self._find_new_words)
        self._avoided = functools.lru_cache(maxsize=1)(self._find_avoided)

    def with_profile(self, profile: Profile) -> "SearchProposer":
        return SearchProposer(self.generator, self.codec, profile, self.recall)

    def __call__(self, sources: Sequence[Source], search: Search) -> list[list[Candidate]]:
        if search.strength:
            self.generator.require_prior()
        self.generator.dictionary.forget_rare_words()
        self.recall.forget()
        width = max(search.beam, search.count)
        if search.strength and not self._edits_only(search):
            width *= len(Guidance.ladder)
        elif self._edits_only(search) and search.count == 1:
            width = min(width, 2)  # As many as pruning leaves.
        sizes = [width * (len(self.codec.tokenize(source.words)) + 1) for source in sources]
        return in_batches(functools.partial(self._propose, search), sources, sizes, self.generator.device)

    def _edits_only(self, search: Search) -> bool:
        return search.checks and not self.profile.translates and bool(self.profile.rates.words)

    @torch.no_grad()
    def _propose(self, search: Search, sources: list[Source]) -> list[list[Candidate]]:
        beam, dictionary = max(search.beam, search.count), self.generator.dictionary
        decoding = dataclasses.replace(self.generator.decoding, strength=search.strength, beam=beam, nbest=3 * beam)
        generator = dataclasses.replace(self.generator, decoding=decoding)
        pieces = [self._pieces(source, search) for source in sources]
        ids = [[dictionary.open_index(piece) for word in words for piece in word] + [EOS] for words in pieces]
        tokens = pad_rows(ids, generator.device)
        request = generator.request(tokens, *tokens.new_tensor([(s.domain, s.target) for s in sources]).t())
        anchors = self._anchors(sources, pieces, search)
        if anchors:
            wide = tokens.new_tensor([search.count > 1 or bool(avoided(s, s.words, search.avoid)) for s in sources])
            found = search_edits(generator, self.recall, request, anchors, search.strength, beam, wide.bool())
            if search.strength:
                shortened = self._deletions(request, sources, pieces)
                found = self._rescored(request, reranking.with_source(request, found, shortened))
        elif search.strength:
            prior, guidance = generator.require_prior(), Guidance.at(search.strength)
            found = self._rescored(request, reranking.propose(generator.network, prior, request, guidance, beam)[0])
        else:
            found = generator.plain_search(request, beam)
        return [
            [Candidate(self._words(hypothesis["tokens"]), hypothesis["score"]) for hypothesis in hypotheses]
            for hypotheses in generator.hypotheses(tokens, request, found, 0 if search.strength else decoding.lenpen)
        ]

    def _deletions(
        self, request: reranking.Request, sources: list[Source], pieces: list[list[list[str]]]
    ) -> Candidates:
        """Each sentence without its strongest style words, since the network has learned only to swap them."""
        rows = []
        for source, words, ids in zip(sources, pieces, request.copies.tolist(), strict=True):
            gone = deletable(source, self.profile)
            owners = [*(at for at, word in enumerate(words) for _ in word), -1]
            rows.append([piece for piece, at in zip(ids, owners, strict=False) if at not in gone or piece == UNK])
        tokens = pad_rows(rows, self.generator.device)[:, None]
        return Candidates(tokens, torch.zeros_like(tokens, dtype=torch.float32))

    def _rescored(self, request: reranking.Request, tokens: Tensor) -> Candidates:
        """The distinct candidates of `tokens` (B, K, T), each with its log q as the score of its first word."""
        outputs, rows, places = reranking.distinct_outputs(request, tokens)
        scores = torch.zeros_like(tokens, dtype=torch.float32).flatten(0, 1)
        scores[:, 0] = IMPOSSIBLE
        scores[places, 0] = self.recall.log_q(self.generator.network, request, outputs, rows)
        return Candidates(tokens, scores.view_as(tokens))

    def _pieces(self, source: Source, search: Search) -> list[list[str]]:
        """Each word's tokens. Unless the search is anchored, a protected word is disguised as a rare one."""
        hidden = set().union(*source.protected) if not self._edits_only(search) else set()
        whole = self.codec.subwords.whole if self.codec.subwords else str
        return [
            [whole(VERBATIM + w)] if at in hidden else self.codec.tokenize([w]) for at, w in enumerate(source.words)
        ]

    def _words(self, tokens: Tensor) -> tuple[str, ...]:
        words = self.codec.join([self.generator.dictionary[token] for token in tokens.tolist()[:-1]])
        return tuple(word.removeprefix(VERBATIM) or word for word in words)

    def _anchors(self, sources: list[Source], pieces: list[list[list[str]]], search: Search) -> Anchors | None:
        """What the search may do, where anything limits it."""
        if not self._edits_only(search):
            return None
        rows = []
        for source, words in zip(sources, pieces, strict=True):
            fixed = fixed_words(source, self.profile).difference(*avoided(source, source.words, search.avoid))
            rows.append([at in fixed for at, word in enumerate(words) for _ in word] + [True])
        new_words = torch.stack([self._new_words(source.domain, source.target) for source in sources])
        if search.avoid:
            new_words &= ~self._avoided(search.avoid)
        return Anchors(pad_rows(rows, self.generator.device, False), *new_words.unbind(1))

    def _find_avoided(self, avoid: Terms) -> Tensor:
        """(V,) the symbols that are terms to avoid."""
        folded = {term.lower() for term in avoid.terms}
        return torch.tensor(
            [s.lower() in folded for s in self.generator.dictionary.symbols], device=self.generator.device
        )

    def _find_new_words(self, source: int, target: int) -> Tensor:
        """(2, V) the addable and the insertable symbols. Subwords are judged later, once they are whole words."""
        symbols = self.generator.dictionary.symbols
        generated = symbols[UNK + 1 : getattr(self.generator.network, "head", len(symbols))]
        words = ["".join(self.codec.join([symbol])) or symbol for symbol in generated]
        allowed = [
            [bool(self.codec.subwords) or may_add(word, source, target, self.profile) for word in words],
            [may_insert(word, source, target, self.profile) for word in words],
        ]
        padding = (UNK + 1, len(symbols) - UNK - 1 - len(words))
        return torch.nn.functional.pad(torch.tensor(allowed, device=self.generator.device), padding)
