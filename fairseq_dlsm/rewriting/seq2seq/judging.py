"""From the scorers' numbers to a pretrained model's confidence and choice."""

import json
from collections.abc import Sequence
from pathlib import Path

from fairseq_dlsm.rewriting.choosing import Chooser
from fairseq_dlsm.rewriting.confidence import Logistic
from fairseq_dlsm.rewriting.options import Search
from fairseq_dlsm.rewriting.proposing import Source, Words
from fairseq_dlsm.rewriting.scoring import Choice
from fairseq_dlsm.rewriting.weights import CONFIDENCE, NETWORK, Scores, Weights

SOUND_FILE = Path(__file__).with_name("confidence.json")
"""Written by `benchmarks/confidence.py`."""
SOUND = {name: Logistic.from_state(state) for name, state in json.loads(SOUND_FILE.read_text()).items()}
"""The confidence of a `student` and of a `steered` network, until a teacher's verdicts move it."""
WEIGHTS = Weights({"style": 1.0, CONFIDENCE: 3.0, NETWORK: 0.001})
"""The network's score counts through the confidence, and by itself only at strength 0."""


def first_rewrites(chooser: Chooser, sources: Sequence[Source]) -> list[tuple[Source, Words, Scores]]:
    """Each source's first rewrite that passes the checks, if it has one, with the confidence's measures."""
    found = []
    for source, candidates in zip(sources, chooser.proposer(sources, Search(0.5)), strict=True):
        changed = (candidate for candidate in candidates if candidate.words != source.words)
        passing = (c for c in changed if not any(check(source, c.words, chooser.profile) for check in chooser.checks))
        found += [(source, first)] if (first := next(passing, None)) else []
    choices = [Choice(s.words, [s.words, first.words], s.domain, s.target) for s, first in found]
    scores = {scorer.name: scorer(choices) for scorer in chooser.scorers}
    return [
        (source, first.words, {**first.scores, **{name: rows[at][1] - rows[at][0] for name, rows in scores.items()}})
        for at, (source, first) in enumerate(found)
    ]
