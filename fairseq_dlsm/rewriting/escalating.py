"""A student that hands the sentences that it doubts to its teacher."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_dlsm.backbones.chat.bases import Serving
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.rewriting import kinds
from fairseq_dlsm.rewriting.choosing import Decision, Option
from fairseq_dlsm.rewriting.description import DESCRIPTION, read_description, teacher_folder
from fairseq_dlsm.rewriting.options import Search, check_share
from fairseq_dlsm.rewriting.proposing import Candidate, Excerpt, Source
from fairseq_dlsm.rewriting.result import Result
from fairseq_dlsm.rewriting.rewriter import Rewriter
from fairseq_dlsm.text.protecting import Terms

SHARE = 0.22
"""Of a domain's held-out words, those that go to the teacher. They are hard, and take about a third of its time."""
SETTING = "escalate_below"
UNTRIED = 0.6
"""The setting for a domain for which no fit chose one."""


def prospect(student: Rewriter, source: Source, decision: Decision) -> float:
    """The output's expected worth: 1 if it is good, a half if it is sound but in the old style, and 0 if it is spoiled.

    A sentence whose rewrite was withheld counts as spoiled.
    """
    assert student.arrival is not None
    output = decision.outputs[0]
    return 0.0 if decision.withheld else output.confidence * (1 + student.arrival(source, output.words)) / 2


def choose_setting(student: Rewriter, sources: Sequence[Source]) -> dict[str, float]:
    """For each domain, the prospect that a `SHARE` of its held-out `sources` do not exceed."""
    decisions = student.chooser(sources, Search(student.strength, min_confidence=student.min_confidence))
    prospects = defaultdict[str, list[float]](list)
    for source, decision in zip(sources, decisions, strict=True):
        prospects[student.names[source.domain]] += [prospect(student, source, decision)] * len(source.words)
    return {name: round(sorted(own)[int(SHARE * len(own))], 4) for name, own in prospects.items()}


@dataclass(frozen=True)
class Escalation:
    student: Rewriter
    teacher: Rewriter
    least: Sequence[float]
    """For each domain, the highest prospect that is handed over."""

    def __call__(
        self, sources: Sequence[Source], decisions: Sequence[Decision], search: Search, keep: Terms
    ) -> list[Decision]:
        """The `decisions`, with the teacher's rewrite wherever the student doubts and the teacher has one."""
        cases, decided = list(enumerate(zip(sources, decisions, strict=True))), list(decisions)
        doubted = [at for at, case in cases if prospect(self.student, *case) <= self.least[case[0].domain]]
        if search.min_confidence == self.student.min_confidence:
            search = dataclasses.replace(search, min_confidence=self.teacher.min_confidence)
        for ends in dict.fromkeys((sources[at].domain, sources[at].target) for at in doubted):
            places = [at for at in doubted if (sources[at].domain, sources[at].target) == ends]
            source, target = (self.teacher.names.index(self.student.names[end]) for end in ends)
            drafts = self.teacher([_excerpt(sources[at]) for at in places], source, target, search, keep)
            for at, draft in zip(places, drafts, strict=True):
                if any(decision.outputs[0].text is not None for decision in draft.decisions):
                    decided[at] = self._overruled(decided[at], draft.result())
        return decided

    def _overruled(self, own: Decision, result: Result) -> Decision:
        """The teacher's rewrite goes before the student's."""
        words = Candidate.of_text(result.text, self.student.codec, 0.0).words
        best = max(option.score for option in (*own.outputs, *own.alternatives))
        chosen = Option(words, best, result.confidence, result.text)
        outputs, others = ([o for o in options if o.words != words] for options in (own.outputs, own.alternatives))
        return Decision([chosen, *outputs], alternatives=[chosen, *others])


def _excerpt(source: Source) -> Excerpt:
    return Excerpt.among([source.before, source.text, source.after])[1]


def open_teacher(
    folder: Path, domains: Sequence[str], device: str | None, serving: Serving, network: bool = True
) -> Rewriter:
    """An `llm` model that knows these domains."""
    if (kind := read_description(folder)["kind"]) != "llm":
        raise UserError(f"--teacher {folder} holds a {kind} model; name one of dlsm fit --preset llm")
    teacher, _ = kinds.open_folder(folder, device, network, serving)
    if missing := [domain for domain in domains if domain not in teacher.names]:
        known = ", ".join(teacher.names)
        raise UserError(f"--teacher {folder} has no domain {missing[0]!r}, only {known}; name one of the same domains")
    return teacher


def with_teacher(
    folder: Path, named: Path | None, device: str | None, serving: Serving
) -> tuple[Rewriter, dict[str, Any]]:
    """As `kinds.open_folder`, for a student that escalates. `serving` is for its teacher."""
    if (kind := read_description(folder)["kind"]) != "pretrained":
        raise UserError(f"--escalate is for a pretrained model, and {folder} holds a {kind} one; drop it")
    own = teacher_folder(folder, named)
    student, description = kinds.open_folder(folder, device)
    teacher = open_teacher(own, student.names, device, serving)
    setting, place = description.get(SETTING, {}), f"{folder / DESCRIPTION}: {SETTING}"
    given = [setting.get(name, UNTRIED) if isinstance(setting, dict) else setting for name in student.names]
    least = [check_share(share, place) for share in given]
    review = Escalation(student, teacher, least)
    return dataclasses.replace(student, review=review, prepare=teacher.prepare), description
