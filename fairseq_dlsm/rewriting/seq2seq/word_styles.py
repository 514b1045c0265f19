"""Which words mark a domain's style, and what another domain writes in their place.

A marked word is one that its domain uses far more often than the other does. Its counterparts are words that lie near
it in the pretrained embeddings, have like neighbours in the corpus and are at home in the other domain: "thou" has
"you", and "rude" has "friendly". Leaving the word out is a counterpart too. A word that marks a subject, such as a
name, has none.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fairseq_dlsm.rewriting.profile import STYLE_WORD
from fairseq_dlsm.text.words import is_literal

Text = Sequence[Sequence[str]]
"""The sentences of a domain, as words."""

MOST_WORDS = 9000
MOST_MARKED = 1200
COUNTERPARTS = 8
COMMONEST_NAME = 0.002
"""A word that makes up more of a text is taken for no name, however it is spelled."""
TEMPERATURE = 0.045
DELETE = ""
"""The counterpart that leaves a word out."""


@dataclass
class WordStyles:
    """Plain values only, so that a checkpoint can hold them. Directions are keyed as `"0>1"`."""

    words: list[str]
    counts: Tensor
    """(D, W)."""
    marks: dict[str, Tensor]
    """(W,) the smoothed log-ratio of a word's frequency in the first domain to that in the second."""
    counterparts: dict[str, dict[str, list[tuple[str, float]]]]
    """For each marked word of the first domain, the chance that the second writes each counterpart instead."""

    def __post_init__(self) -> None:
        self.index = {word: number for number, word in enumerate(self.words)}
        self._marks = {direction: marks.tolist() for direction, marks in self.marks.items()}

    def key(self, word: str) -> str:
        """The spelling under which a word is counted."""
        return word if word in self.index else word.lower()

    def mark(self, word: str, own: int, other: int) -> float:
        """How much more the word belongs to `own` than to `other`; 0 if it is unknown."""
        number = self.index.get(self.key(word))
        return 0.0 if number is None else self._marks[f"{own}>{other}"][number]

    def rate(self, word: str, own: int, other: int) -> float:
        """The share of a word's uses in `own` that `other` would put otherwise."""
        return max(0.0, 1 - math.exp(STYLE_WORD - self.mark(word, own, other)))

    def of(self, word: str, own: int, other: int) -> list[tuple[str, float]]:
        """The counterparts in `other` of a word of `own`, likeliest first."""
        return self.counterparts[f"{own}>{other}"].get(self.key(word), [])

    def to_state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


def learn_word_styles(
    texts: Sequence[Text],
    embed: Callable[[Sequence[str]], Tensor],
    is_name: Callable[[str], bool],
    role_of: Callable[[str], int],
) -> WordStyles:
    """`embed` gives the pretrained vectors (W, E) of words.

    A word with a role other than 0, such as a negation or a pronoun of some person, stands only for one with the same.
    """
    words = _vocabulary(texts)
    index = {word: number for number, word in enumerate(words)}
    streams = [_stream(text, index) for text in texts]
    counts = torch.stack([torch.bincount(stream, minlength=len(words) + 2)[:-2] for stream in streams]).float()
    vectors = embed(words)
    vectors = normalize(vectors - vectors.mean(0))
    common = ((counts / counts.sum(1, keepdim=True)).amax(0) > COMMONEST_NAME).tolist()
    fixed = torch.tensor([is_literal(w) or (is_name(w) and not often) for w, often in zip(words, common, strict=True)])
    roles = torch.tensor([int(role_of(word)) for word in words])
    marks, counterparts = {}, {}
    for own, other in permutations(range(len(texts)), 2):
        mark = _marks(counts[own], counts[other], vectors).masked_fill(fixed, 0)
        table = _Table(words, vectors, fixed, roles, mark, counts[[own, other]], streams[own], streams[other])
        marks[f"{own}>{other}"], counterparts[f"{own}>{other}"] = mark, table.counterparts()
    return WordStyles(words, counts, marks, counterparts)


def _vocabulary(texts: Sequence[Text]) -> list[str]:
    """Words in small letters, but for those that some domain mostly writes with a capital, as German does "Sie"."""
    seen = [Counter(word for sentence in text for word in sentence[1:]) for text in texts]
    cased = {word for counts in seen for word, count in counts.items() if count > counts[word.lower()]}
    total = Counter(word if word in cased else word.lower() for text in texts for line in text for word in line)
    return [word for word, _ in total.most_common(MOST_WORDS)]


def _stream(text: Text, index: dict[str, int]) -> Tensor:
    """Word numbers, with W for an unknown word and W + 1 between sentences."""
    size = len(index)
    numbers = [size + 1]
    for sentence in text:
        numbers += [index.get(word, index.get(word.lower(), size)) for word in sentence] + [size + 1]
    return torch.tensor(numbers)


def _marks(own: Tensor, other: Tensor, vectors: Tensor) -> Tensor:
    """Log-ratios under a logistic model: a direction in the embeddings, and a shrunk offset for each word.

    A rare word thus takes its mark from the words that it resembles.
    """
    total, base = own + other, (own.sum() / other.sum()).log()
    weight = (total / total.clamp(max=30)).reciprocal()  # The commonest words must not decide the direction alone.
    direction = torch.zeros(vectors.size(1), requires_grad=True)
    solver = torch.optim.LBFGS([direction], max_iter=40, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        solver.zero_grad()
        logits = base + vectors @ direction
        cost = (weight * (total * torch.nn.functional.softplus(logits) - own * logits)).sum() + direction @ direction
        cost.backward()
        return cost

    with torch.enable_grad():
        solver.step(loss)
    expected = vectors @ direction.detach()
    mark = expected.clone()
    for _ in range(50):  # Newton's method, with a normal prior around the expected mark.
        chance = (base + mark).sigmoid()
        mark += ((own - total * chance - 1.5 * (mark - expected)) / (total * chance * (1 - chance) + 1.5)).clamp(-1, 1)
    return mark


@dataclass
class _Table:
    """The counterparts of one direction."""

    words: list[str]
    vectors: Tensor
    fixed: Tensor
    roles: Tensor
    mark: Tensor
    counts: Tensor
    own: Tensor
    other: Tensor

    def counterparts(self) -> dict[str, list[tuple[str, float]]]:
        rate = (1 - (STYLE_WORD - self.mark).exp()).clamp(min=0) * (self.counts[0] > 0)
        marked = (rate * self.counts[0]).topk(min(MOST_MARKED, int((rate > 0).sum()))).indices
        peers = ((self.counts[1] > 0) & (self.mark < STYLE_WORD / 2) & ~self.fixed).nonzero().squeeze(1)
        if not len(marked) or not len(peers):
            return {}
        vectors = self.vectors
        for _ in range(2):  # The second round reads a marked neighbour as its counterpart: "thou hast" as "you hast".
            plan = self._transport(self._closeness(marked, peers, vectors), marked, peers, rate[marked])
            swapped = vectors[marked] * (1 - plan.sum(1, keepdim=True)) + plan @ self.vectors[peers]
            vectors = self.vectors.index_copy(0, marked, normalize(swapped))
        chances, best = plan.topk(min(COUNTERPARTS, len(peers)))
        deletion = self._deletable(marked) * ((self.mark[marked] - 1.5) / 1.5).clamp(0, 1) * (self.roles[marked] == 0)
        chances = torch.cat([chances * (1 - deletion[:, None]), deletion[:, None]], 1) * rate[marked, None]
        table = {}
        for word, row, columns in zip(marked.tolist(), chances.tolist(), peers[best].tolist(), strict=True):
            options = zip([*(self.words[column] for column in columns), DELETE], row, strict=True)
            if kept := sorted(((other, round(p, 3)) for other, p in options if p > 0.02), key=lambda pair: -pair[1]):
                table[self.words[word]] = kept
        return table

    def _transport(self, closeness: Tensor, marked: Tensor, peers: Tensor, rate: Tensor) -> Tensor:
        """(M, P) chances by Sinkhorn's method, under which no peer is used much more than its domain uses it.

        A row sums to less than 1 where no peer is close, and the weaker and rarer the mark, the closer one must be.
        """
        own, other = self.counts / self.counts.sum(1, keepdim=True)
        supply, room = own[marked] * rate, ((other - own).clamp(min=0) + 0.1 * other)[peers]
        at_home = 0.05 * (-self.mark[peers]).clamp(max=2.5)
        needed = (0.82 - 0.1 * self.mark[marked]).clamp(min=0.35) - 0.2 * (supply / 0.01).clamp(max=1)
        kernel = ((closeness + at_home - needed[:, None]) / TEMPERATURE).exp()
        scale = torch.ones_like(room)
        for _ in range(30):
            used = (supply / (kernel @ scale + 1)) @ kernel
            scale = (room / used.clamp(min=1e-20)).clamp(max=1) ** 0.85
        return kernel * scale / (kernel @ scale + 1)[:, None]

    def _closeness(self, marked: Tensor, peers: Tensor, own_vectors: Tensor) -> Tensor:
        """(M, P) alike in embedding, in their neighbours and in spelling, but not in all but case."""
        meaning = self.vectors[marked] @ self.vectors[peers].t()
        usage = self._neighbours(0, own_vectors)[marked] @ self._neighbours(1, self.vectors)[peers].t()
        letters = _letters(self.words)
        spelling = letters[marked] @ letters[peers].t()
        barred = (spelling > 0.999) | (self.roles[marked, None] != self.roles[peers])
        return (0.55 * meaning + 0.65 * usage + 0.2 * spelling).masked_fill(barred, -1)

    def _neighbours(self, side: int, vectors: Tensor) -> Tensor:
        """(W, 2E) the mean vectors of each word's left and right neighbours, shrunk where the word is rare."""
        stream = (self.own, self.other)[side]
        edge = normalize(self.vectors[:20].flip(1).sum(0), dim=0)  # Any direction of its own serves for "no word".
        table = torch.cat([vectors, torch.stack([0 * edge, edge])])
        sides = []
        for centre, beside in ((stream[1:], stream[:-1]), (stream[:-1], stream[1:])):
            pairs = torch.sparse_coo_tensor(
                torch.stack([centre, beside]), torch.ones(len(centre)), (len(table),) * 2, check_invariants=False
            ).coalesce()
            summed = normalize(torch.sparse.mm(pairs.sqrt(), table)[:-2])
            sides.append(normalize(summed - summed[:1000].mean(0)))
        return normalize(torch.cat(sides, 1)) * (self.counts[side] / (self.counts[side] + 1)).sqrt()[:, None]

    def _deletable(self, marked: Tensor) -> Tensor:
        """(M,) a chance that tells how well the words on both sides of a marked word would stand next to each other."""
        size, both = len(self.words) + 2, torch.cat([self.own, self.other])
        pairs, counts = (both[:-1] * size + both[1:]).unique(return_counts=True)
        singles = torch.bincount(both, minlength=size).float()
        left, word, right = self.own[:-2], self.own[1:-1], self.own[2:]
        place = torch.searchsorted(pairs, left * size + right).clamp(max=len(pairs) - 1)
        seen = counts[place] * (pairs[place] == left * size + right)
        chance = singles[left] * singles[right] / len(both)
        gain = ((seen + 0.3) / (chance + 0.3)).log().clamp(-2, 2)
        mean = torch.zeros(size).index_add(0, word, gain) / (torch.bincount(word, minlength=size) + 5)
        return mean[marked].clamp(0, 0.6)


def _letters(words: Sequence[str]) -> Tensor:
    """(W, 512) unit vectors of hashed letter pairs."""
    table = torch.zeros(len(words), 512)
    spelled = [[0, *map(ord, word.lower()), 0] for word in words]
    places = [
        (row, (a * 37 + b) % 512) for row, word in enumerate(spelled) for a, b in zip(word, word[1:], strict=False)
    ]
    table[tuple(torch.tensor(places).t())] = 1
    return normalize(table)
