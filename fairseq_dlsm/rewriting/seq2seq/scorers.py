"""What pretrained models and the corpus's counts say of a rewrite. Each function measures several things at once."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from fairseq_dlsm.backbones.language_model import LanguageModel
from fairseq_dlsm.rewriting.counting import find_edits
from fairseq_dlsm.rewriting.scoring import Choice, Scorer
from fairseq_dlsm.rewriting.seq2seq.masked_model import MaskedLanguageModel
from fairseq_dlsm.rewriting.seq2seq.parts import Parts
from fairseq_dlsm.rewriting.seq2seq.search import Query, Searcher
from fairseq_dlsm.rewriting.seq2seq.spelling import prose, replain
from fairseq_dlsm.rewriting.seq2seq.splitting import find_cuts, is_cut

Measures = list[list[dict[str, float]]]
"""For each choice and each of its candidates, the value of each name."""

CUT_STYLE = 2.5
"""The log-odds that a cut in two adds for a target with shorter sentences, beyond what the classifier sees in it."""
CUT_COST = 2.0
NEAR = 0.02
"""The cosine distance of two sentences that say the same."""
SURELY_STYLE = 3.5
"""A word with this mark is hardly there for its content."""


class Measured:
    """Hands out the values of one measuring as scorers, and measures once for all of them."""

    def __init__(self, measure: Callable[[Sequence[Choice]], Measures]) -> None:
        self.measure = measure
        self._last: tuple[Sequence[Choice], Measures] = ((), [])

    def __call__(self, choices: Sequence[Choice]) -> Measures:
        last = self._last
        if last[0] is not choices:
            last = self._last = (choices, self.measure(choices))
        return last[1]

    def scorers(self, *names: str) -> list[Scorer]:
        return [_Value(name, self) for name in names]


@dataclass(frozen=True)
class _Value:
    name: str
    measured: Measured

    def __call__(self, choices: Sequence[Choice]) -> list[list[float]]:
        return [[values[self.name] for values in rows] for rows in self.measured(choices)]


def style(parts: Parts, choices: Sequence[Choice]) -> Measures:
    """`style` is the classifier's log-odds for the target, and `old_style` the strongest mark of the source's left."""
    measures = []
    for choice in choices:
        sentences = [replain(words) for words in choice.candidates]
        logits = parts.classifier.logits(sentences)
        shorter = find_cuts(choice.words, *(parts.classifier.lengths[d] for d in (choice.source, choice.target)))
        cuts = torch.tensor([bool(shorter) and is_cut(choice.words, words) for words in choice.candidates])
        odds = (logits[:, choice.target] - logits[:, choice.source] + CUT_STYLE * cuts).tolist()
        marks = ([parts.styles.mark(word, choice.source, choice.target) for word in words] for words in sentences)
        measures.append([{"style": s, "old_style": max([0.0, *m])} for s, m in zip(odds, marks, strict=True)])
    return measures


def fluency(model: LanguageModel, choices: Sequence[Choice]) -> Measures:
    """`stumble` is the log-probability that a rewrite loses under the language model, and `ease` is that of each piece.

    `jolt` is the most that one unchanged piece loses, which shows where an edit does not fit what follows it.
    `bad_cut` is what a cut in two loses beyond `CUT_COST`.
    """
    texts, measures = _texts(choices), []
    for choice, group, rows in zip(choices, model(texts), map(model.pieces, texts), strict=True):
        totals = [float(scores.sum()) for scores in group]
        measures.append(
            [
                {
                    "stumble": max(0, totals[0] - total),
                    "ease": total / len(scores) * (words != choice.words),
                    "jolt": _jolt(rows[0][1:], row[1:], group[0], scores),
                    "bad_cut": max(0, totals[0] - total - CUT_COST) * is_cut(choice.words, words),
                }
                for words, total, scores, row in zip(choice.candidates, totals, group, rows, strict=True)
            ]
        )
    return measures


def _jolt(old: Sequence[int], new: Sequence[int], before: torch.Tensor, after: torch.Tensor) -> float:
    edits = find_edits(tuple(map(str, old)), tuple(map(str, new)))
    kept = [
        [at for at in range(len(pieces)) if not any(at in edit[side] for edit in edits)]
        for side, pieces in enumerate((old, new))
    ]
    return max([0.0, *(before[kept[0]] - after[kept[1]]).tolist()])


def doubt(log_probability: float) -> float:
    """It grows ever more slowly as the network's probability falls, since many edits have many right forms."""
    return math.log1p(-min(0.0, log_probability))


def round_trip(searcher: Searcher, choices: Sequence[Choice]) -> Measures:
    """`doubt_back` is the network's doubt of the source given the rewrite, as in the ELBO's reconstruction term.

    `urge` is its doubt of leaving the source as it is. The more it wants to change, the less sure it can be of how.
    """
    ids, rows = searcher.parts.speller.ids, []
    for choice in choices:
        source, back = ids(choice.words), (choice.target, choice.source)
        rows.append((Query(source, (choice.source, choice.target), []), source))
        rows += [(Query(ids(words), back, []), source) for words in choice.candidates if words != choice.words]
    doubts, measures = map(doubt, searcher.log_q(rows)), []
    for choice in choices:
        urge, none = next(doubts), {"doubt_back": 0.0, "urge": 0.0}
        measures.append(
            [none if w == choice.words else {"doubt_back": next(doubts), "urge": urge} for w in choice.candidates]
        )
    return measures


def agreement(model: MaskedLanguageModel, choices: Sequence[Choice]) -> Measures:
    """`edit_stumble` is by how much the added pieces fit their places worse than the dropped ones did."""
    return [[{"edit_stumble": max(0.0, old - new)} for old, new in group] for group in model.edits(_texts(choices))]


def _texts(choices: Sequence[Choice]) -> list[list[str]]:
    return [[prose(words) for words in choice.candidates] for choice in choices]


def meaning(parts: Parts, choices: Sequence[Choice]) -> Measures:
    """`lost` and `gained` add up the content of the dropped and added words that have no like on the other side.

    `farthest` is the greatest distance of any such word from its nearest like, whether it marks a style or not.
    `drift` grows with the distance between the two sentences as wholes.
    """
    read = iter(parts.embedder.in_context([words for choice in choices for words in choice.candidates]))
    measures = []
    for choice in choices:
        vectors = [next(read) for _ in choice.candidates]
        rows = []
        for words, each in zip(choice.candidates, vectors, strict=True):
            edits, close = find_edits(choice.words, words), vectors[0] @ each.t()
            old, new = ([at for edit in edits for at in edit[side]] for side in (0, 1))
            lost = [
                _content(parts, choice.words[at], choice.source, choice.target) * _gap(close[at, new]) for at in old
            ]
            gained = [_content(parts, words[at], choice.target, choice.source) * _gap(close[old, at]) for at in new]
            gaps = [_gap(close[at, new]) for at in old if choice.words[at][-1].isalpha()]
            gaps += [_gap(close[old, at]) for at in new if words[at][-1].isalpha()]
            apart = 1 - float(torch.cosine_similarity(vectors[0].sum(0), each.sum(0), 0))
            rows.append(
                {
                    "lost": sum(lost),
                    "gained": sum(gained),
                    "farthest": max(gaps, default=0.0),
                    "drift": math.log1p(apart / NEAR),
                }
            )
        measures.append(rows)
    return measures


def _gap(cosines: torch.Tensor) -> float:
    return 1 - max([0.0, *cosines.tolist()])


def _content(parts: Parts, word: str, own: int, other: int) -> float:
    """From 0 to 1: high for a rare word that marks no style."""
    if not any(map(str.isalnum, word)):
        return 0.0
    return parts.styles.rarity(word) * min(1.0, max(0.0, 1 - parts.styles.mark(word, own, other) / SURELY_STYLE))
