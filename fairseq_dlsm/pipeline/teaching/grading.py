"""The teacher judges its student's rewrites, and the student's confidence learns from those verdicts."""

import statistics
from collections.abc import Sequence

from fairseq_dlsm.rewriting.confidence import Logistic
from fairseq_dlsm.rewriting.llm.checks import refusal
from fairseq_dlsm.rewriting.llm.direction import Proposal, Request
from fairseq_dlsm.rewriting.llm.edits import Text
from fairseq_dlsm.rewriting.llm.judge import Judge, confidence
from fairseq_dlsm.rewriting.llm.proposer import Proposer
from fairseq_dlsm.rewriting.proposing import Source
from fairseq_dlsm.rewriting.rewriter import Rewriter
from fairseq_dlsm.rewriting.seq2seq import judging

OWN_REWRITES = 6


def learn_confidence(student: Rewriter, teacher: Rewriter, sources: Sequence[Source]) -> dict[str, float]:
    """The bias and weights of the student's confidence, from its first rewrite of each of the held-out `sources`."""
    assert isinstance(proposer := teacher.chooser.proposer, Proposer)
    codec, rows, verdicts = student.codec, [], []
    rewrites = judging.first_rewrites(student.chooser, sources)
    for ends in sorted({(source.domain, source.target) for source, _, _ in rewrites}):
        own = [rewrite for rewrite in rewrites if (rewrite[0].domain, rewrite[0].target) == ends]
        pairs = [[Text(codec.decode(codec.tokenize(side))) for side in (old.words, new)] for old, new, _ in own]
        rows += [measures for _, _, measures in own]
        verdicts += grade(proposer.judge(*(teacher.names.index(student.names[end]) for end in ends)), pairs)
    assert isinstance(sound := student.chooser.confidence, Logistic)
    return sound.refitted(rows, verdicts).to_state()


def grade(judge: Judge, pairs: Sequence[Sequence[Text]]) -> list[float]:
    """The teacher's confidence in each rewrite of a source, had it been its own."""
    verdicts = [_exact_verdict(judge, *pair) for pair in pairs]
    unread = [pair for pair, verdict in zip(pairs, verdicts, strict=True) if verdict is None]
    # The confidence expects the doubt that the teacher has in its own rewrites, so their mean stands in for it.
    own = judge.direction.propose([Request(source) for source, _ in unread[:OWN_REWRITES]], once=True)
    doubt = statistics.fmean([proposal.doubt for proposal in own if proposal] or [0])
    read = iter(judge.measure([old for old, _ in unread], [Proposal(new.written, doubt) for _, new in unread]))
    return [confidence(next(read)) if verdict is None else verdict for verdict in verdicts]


def _exact_verdict(judge: Judge, source: Text, rewrite: Text) -> float | None:
    """Where a rule or the user's own pair gives the rewrite, no other is right."""
    if known := judge.direction.recall(Request(source)):
        return float(Text(known.text).keys == rewrite.keys)
    idle = judge.contrast.closed and not judge.contrast.needs_rewriting(source)
    return 0.0 if idle or refusal(Request(source), rewrite, judge.contrast) else None
