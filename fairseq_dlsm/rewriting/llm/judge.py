"""Whether a rewrite is sound: what the language model makes of it, and what it does to the words."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

from fairseq_dlsm.backbones.chat import Answer, Preamble
from fairseq_dlsm.rewriting.llm import prompts
from fairseq_dlsm.rewriting.llm.contrast import Contrast
from fairseq_dlsm.rewriting.llm.direction import Direction, Proposal
from fairseq_dlsm.rewriting.llm.edits import Text, find_edits, is_word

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
        rows = [{"doubt": p.doubt, **self._count(*pair)} for p, pair in zip(proposals, pairs, strict=True)]
        if not pairs:
            return rows
        scored = self.chat.score(self.reverse, [(rewrite.prose, source.prose) for source, rewrite in pairs])
        if scored is None:
            return [row | {"verdict": verdict} for row, verdict in zip(rows, self.ask(pairs), strict=True)]
        return [row | self._read(*pair, *read) for row, pair, read in zip(rows, pairs, scored, strict=True)]

    def ask(self, pairs: Sequence[tuple[Text, Text]]) -> list[float]:
        """The log-odds that the model calls each rewrite sound, having been shown sound and spoiled ones."""
        asked = [prompts.judged(source.prose, rewrite.prose) for source, rewrite in pairs]
        verdicts = self.chat.choose(prompts.judging(self.contrast), asked, prompts.VERDICTS)
        return [max(-SUREST, min(SUREST, yes - no)) for yes, no in verdicts]

    def _count(self, source: Text, rewrite: Text) -> Measures:
        old, new = (Counter(self._content(text, c)) for text, c in ((source, self.contrast), (rewrite, self.back)))
        gone, come = (old - Counter(rewrite.keys)).total(), (new - Counter(source.keys)).total()
        edits = find_edits(source, rewrite)
        sizes = [
            [sum(map(is_word, t.keys[s.start : s.stop])) for t, s in zip((source, rewrite), e, strict=True)]
            for e in edits
        ]
        return {
            "gone": math.log1p(gone),
            "come": math.log1p(come),
            "dropped": math.log1p(max(0, gone - come)),
            "added": math.log1p(max(0, come - gone)),
            "edits": math.log1p(len(edits)),
            "cut": math.log1p(max([0, *(a - b for a, b in sizes)])),
            "length": math.log(len(source.keys)),
        }

    def _content(self, text: Text, contrast: Contrast) -> list[str]:
        marked = {at for span, _ in contrast.find(text) for at in span}
        return [key for at, key in enumerate(text.keys) if at not in marked and not contrast.is_function_word(key)]

    def _read(self, source: Text, rewrite: Text, read: Answer, restored: Answer) -> Measures:
        prior, back = _surprisals(rewrite, read), _surprisals(source, restored)
        edits = find_edits(source, rewrite)
        changed = {at for edit in edits for at in edit.old}
        marked = {at for span, _ in self.contrast.find(source) for at in span}
        lost = [back[at] for at in changed - marked]
        beside = {edit.old.stop for edit in edits if edit.old}
        kept = [value for at, value in enumerate(back) if at not in changed and at not in beside]
        written = [prior[at] for edit in edits for at in edit.new]
        after = [prior[edit.new.stop] for edit in edits if edit.new.stop < len(rewrite.keys)]
        return {
            "lost": math.log1p(sum(lost)),
            "most_lost": math.log1p(max(lost, default=0)),
            "styled": math.log1p(max((back[at] for at in changed & marked), default=0)),
            "misread": math.log1p(sum(kept)),
            "beside": math.log1p(max((back[at] for at in beside), default=0)),
            "restored": math.log1p(sum(back) / len(back)),
            "odd": math.log1p(max(written, default=0)),
            "misfit": math.log1p(max(after, default=0)),
            "prior": math.log1p(sum(prior) / len(prior)),
        }


def _surprisals(text: Text, scored: Answer) -> list[float]:
    """Those of each word, and last that of the text's end."""
    values, at = [0.0] * (len(text.words) + 1), 0
    for token in scored.tokens[:-1]:
        while at < len(text.words) - 1 and token.end > text.words[at].end:
            at += 1
        values[at] -= token.log_probability
    values[-1] = -scored.tokens[-1].log_probability
    return values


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
