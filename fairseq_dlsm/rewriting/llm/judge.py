"""Whether a rewrite is sound: what the language model makes of it, and what it does to the words."""

import json
import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from statistics import fmean

from fairseq_dlsm.backbones.chat import Answer, Preamble
from fairseq_dlsm.rewriting.llm import prompts
from fairseq_dlsm.rewriting.llm.direction import Direction, Proposal
from fairseq_dlsm.rewriting.llm.edits import Text, is_word, kept_words

Measures = dict[str, float]
WEIGHTS_FILE = Path(__file__).with_name("confidence.json")
"""Written by `benchmarks/confidence.py`."""
SUREST = 8.0


class Judge:
    def __init__(self, direction: Direction) -> None:
        self.direction, self.chat = direction, direction.chat
        self.contrast, self.back = direction.contrast, direction.back

    @cached_property
    def reverse(self) -> Preamble:
        return prompts.rewriting(self.back, backwards=True)

    def measure(self, sources: Sequence[Text], proposals: Sequence[Proposal]) -> list[Measures]:
        """One pass with the domains exchanged reads each rewrite y, and then its source: p(y) and p(x | y)."""
        pairs = [(source, Text(proposal.text)) for source, proposal in zip(sources, proposals, strict=True)]
        rows = [{"doubt": p.doubt, "come": self._new_content(*pair)} for p, pair in zip(proposals, pairs, strict=True)]
        if not pairs:
            return rows
        scored = self.chat.score(self.reverse, [(rewrite.prose, source.prose) for source, rewrite in pairs])
        alone = scored and self.chat.read(self.direction.preamble, [_up_to_last_word(source) for source in sources])
        if not scored or not alone:
            return [row | {"verdict": verdict} for row, verdict in zip(rows, self.ask(pairs), strict=True)]
        for row, (source, rewrite), (read, restored), own in zip(rows, pairs, scored, alone, strict=True):
            row |= _readings(source, rewrite, _nats(source, own), _nats(rewrite, read), _nats(source, restored))
        return rows

    def ask(self, pairs: Sequence[tuple[Text, Text]]) -> list[float]:
        """The log-odds that the model calls each rewrite sound, having been shown sound and spoiled ones."""
        asked = [prompts.judged(source.prose, rewrite.prose) for source, rewrite in pairs]
        verdicts = self.chat.choose(prompts.judging(self.contrast), asked, prompts.VERDICTS)
        return [max(-SUREST, min(SUREST, yes - no)) for yes, no in verdicts]

    def _new_content(self, source: Text, rewrite: Text) -> float:
        """The log of one more than the number of new words that are neither function words nor the target's style."""
        marked = {at for span, _ in self.back.find(rewrite) for at in span}
        content = (k for at, k in enumerate(rewrite.keys) if at not in marked and not self.back.is_function_word(k))
        return math.log1p((Counter(content) - Counter(source.keys)).total())


def _up_to_last_word(text: Text) -> str:
    """A tokeniser may join the marks after it with what follows them in a question."""
    return text.prose[: max((word.end for word in text.words if is_word(word.token)), default=0)]


def _nats(text: Text, scored: Answer) -> list[float]:
    """The surprisal of each word, and last that of the text's end."""
    ends, nats = [word.end for word in text.words], [0.0] * (len(text.words) + 1)
    for token in scored.tokens[:-1]:
        nats[bisect_left(ends, token.end)] -= token.log_probability
    nats[-1] -= scored.tokens[-1].log_probability
    return nats


def _readings(source: Text, rewrite: Text, own: list[float], read: list[float], restored: list[float]) -> Measures:
    """From the words' surprisals under p(x), p(y) and p(x | y). Beside the first, a rare word is no sign of harm."""
    kept = kept_words(source, rewrite)
    words = [at for at, key in enumerate(source.keys) if is_word(key)]
    jars = [read[kept[at]] - own[at] for at in words if at in kept]
    losses = [restored[at] - own[at] for at in words if at not in kept]
    nats = {"prior": fmean(read), "restored": fmean(restored), "lost": max(losses, default=0), "jarring": sum(jars)}
    return {name: math.copysign(math.log1p(abs(value)), value) for name, value in nats.items()}


@cache
def _regressions() -> list[dict[str, float]]:
    return list(json.loads(WEIGHTS_FILE.read_text()).values())


def confidence(measures: Mapping[str, float]) -> float:
    """The chance that a reader finds the rewrite sound, by the first regression whose measures are all there.

    One that was not measured is 1.
    """
    weights = next((w for w in _regressions() if w.keys() - {"bias"} <= measures.keys()), None)
    if weights is None:
        return 1.0
    return (1 + math.tanh(sum(weight * measures.get(name, 1.0) for name, weight in weights.items()) / 2)) / 2
