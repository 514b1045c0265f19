"""What pretrained models and the corpus's counts say of a rewrite. Each function measures several things at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from fairseq_dlsm.data.vocabulary import hide_rare
from fairseq_dlsm.hf.batching import by_length
from fairseq_dlsm.hf.network import PretrainedTransducer
from fairseq_dlsm.hf.parts import Parts
from fairseq_dlsm.hf.spelling import prose, replain
from fairseq_dlsm.latent.interfaces import select_rows
from fairseq_dlsm.latent.sentences import Sentences
from fairseq_dlsm.scorers.counting import find_edits
from fairseq_dlsm.scorers.interface import Choice, Scorer, Words

Measures = list[list[dict[str, float]]]
"""For each choice and each of its candidates, the value of each name."""

ODD = 7.0
"""A piece that costs the language model more nats than this is odd."""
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
        odds = (logits[:, choice.target] - logits[:, choice.source]).tolist()
        marks = ([parts.styles.mark(word, choice.source, choice.target) for word in words] for words in sentences)
        measures.append([{"style": s, "old_style": max([0.0, *m])} for s, m in zip(odds, marks, strict=True)])
    return measures


def fluency(parts: Parts, choices: Sequence[Choice]) -> Measures:
    """`fluency` is the log-probability at the source's length, and `oddness` what the odd pieces cost beyond `ODD`."""
    groups = parts.language_model([[prose(words) for words in choice.candidates] for choice in choices])
    return [
        [
            {
                "fluency": float(scores.sum() - (len(scores) - len(group[0])) * group[0].mean()),
                "log_prob": float(scores.sum()),
                "oddness": float((-scores - ODD).clamp(min=0).sum()),
            }
            for scores in group
        ]
        for group in groups
    ]


def meaning(parts: Parts, choices: Sequence[Choice]) -> Measures:
    """`similarity` is the cosine of the sentences' vectors.

    `lost` and `gained` add up the content of the dropped and of the added words that have no like on the other side.
    """
    read = iter(parts.embedder.in_context([words for choice in choices for words in choice.candidates]))
    measures = []
    for choice in choices:
        vectors = [next(read) for _ in choice.candidates]
        rows = []
        for words, (sentence, each) in zip(choice.candidates, vectors, strict=True):
            edits, close = find_edits(choice.words, words), vectors[0][1] @ each.t()
            old, new = ([at for edit in edits for at in edit[side]] for side in (0, 1))
            lost = [
                _content(parts, choice.words[at], choice.source, choice.target) * _gap(close[at, new]) for at in old
            ]
            gained = [_content(parts, words[at], choice.target, choice.source) * _gap(close[old, at]) for at in new]
            rows.append({"similarity": float(sentence @ vectors[0][0]), "lost": sum(lost), "gained": sum(gained)})
        measures.append(rows)
    return measures


def _gap(cosines: torch.Tensor) -> float:
    return 1 - max([0.0, *cosines.tolist()])


def _content(parts: Parts, word: str, own: int, other: int) -> float:
    """From 0 to 1: high for a rare word that marks no style."""
    if not any(map(str.isalnum, word)):
        return 0.0
    return parts.styles.rarity(word) * min(1.0, max(0.0, 1 - parts.styles.mark(word, own, other) / SURELY_STYLE))


@torch.no_grad()
def likelihoods(network: PretrainedTransducer, parts: Parts, choices: Sequence[Choice]) -> Measures:
    """`posterior` is log q(rewrite | source), and `channel` log p(source | rewrite)."""
    pairs = [(choice, words) for choice in choices for words in choice.candidates]
    forward = _log_likelihoods(network, parts, [(c.words, c.source, words, c.target) for c, words in pairs])
    back = _log_likelihoods(network, parts, [(words, c.target, c.words, c.source) for c, words in pairs])
    values = ({"posterior": q, "channel": p} for q, p in zip(forward, back, strict=True))
    return [[next(values) for _ in choice.candidates] for choice in choices]


def _log_likelihoods(
    network: PretrainedTransducer, parts: Parts, rows: list[tuple[Words, int, Words, int]]
) -> list[float]:
    device, scores = network.rows.device, torch.zeros(len(rows))

    def batch(sentences: Sequence[tuple[Words, int]]) -> Sentences:
        words, domains = zip(*sentences, strict=True)
        return Sentences.of(hide_rare(parts.speller.batch(words, device)), torch.tensor(domains, device=device))

    for places in by_length([max(len(row[0]), len(row[2])) + 4 for row in rows]):
        given = {rows[place][:2]: None for place in places}
        numbers = {key: number for number, key in enumerate(given)}
        memory = network.encode(batch(list(given)))
        memory = select_rows(memory, torch.tensor([numbers[rows[place][:2]] for place in places], device=device))
        target = batch([rows[place][2:] for place in places])
        scores[places] = target.unpack(network.log_likelihood(memory, target)).sum(1).cpu()
    return scores.tolist()
