"""The judge's measures, from a language model whose surprisals are given word by word."""

import math
import re

import pytest

from fairseq_dlsm.backbones.chat import Answer, Token
from fairseq_dlsm.rewriting.llm.direction import Direction, Proposal
from fairseq_dlsm.rewriting.llm.edits import Text
from fairseq_dlsm.rewriting.llm.judge import Judge, confidence
from fairseq_dlsm.rewriting.llm.knowledge import Knowledge
from fairseq_dlsm.rewriting.proposing import Domain
from fairseq_dlsm.text.codec import Codec


def scored(text, nats):
    """Each word is two tokens, which share its surprisal."""
    words = re.finditer(r"\w+|\S", text)
    tokens = [Token(end, -nats.get(word[0], 0) / 2) for word in words for end in (word.start() + 1, word.end())]
    return Answer(text, [*tokens, Token(len(text), 0.0)])


class Reader:
    def __init__(self, alone, rewritten, restored):
        self.alone, self.rewritten, self.restored = alone, rewritten, restored

    def read(self, preamble, starts):
        return [scored(start, self.alone) for start in starts]

    def score(self, preamble, exchanges):
        return [(scored(rewrite, self.rewritten), scored(source, self.restored)) for rewrite, source in exchanges]


def measures(**surprisals):
    direction = Direction(Reader(**surprisals), Knowledge([Domain("a"), Domain("b")], Codec("raw")), 0, 1)
    return Judge(direction).measure([Text("We sold zinc daily.")], [Proposal("We sold it daily.")])[0]


def test_a_word_counts_against_a_rewrite_only_by_how_much_less_likely_it_is_than_in_the_source():
    rare = measures(alone={"zinc": 9, "daily": 6}, rewritten={"daily": 6}, restored={"zinc": 9})
    assert (rare["lost"], rare["jarring"]) == (0, 0)
    spoiled = measures(alone={"zinc": 5, "daily": 2, "sold": 1}, rewritten={"daily": 6}, restored={"zinc": 9})
    assert (spoiled["lost"], spoiled["jarring"]) == pytest.approx((math.log1p(4), math.log1p(3)))
    assert (spoiled["prior"], spoiled["restored"]) == pytest.approx((math.log1p(6 / 6), math.log1p(9 / 6)))
    assert confidence(spoiled) < confidence(rare)
