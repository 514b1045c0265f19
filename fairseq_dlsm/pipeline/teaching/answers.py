"""`MODEL.work/teacher.json`, which keeps a teacher's answers so that none is asked for twice."""

from collections.abc import Mapping
from pathlib import Path

from fairseq_dlsm.pipeline.workspace import write_json
from fairseq_dlsm.storage import Format, read_record

FORMAT = Format((lambda old: {"seconds": old["seconds"], "answers": {}, "drafts": old["answers"]},))

Question = tuple[str, str, str]
"""A sentence's domain, the domain that it is to be rewritten in, and the sentence."""


class Answers:
    """
    Attributes:
        known: the rewrite of each sentence that was asked about, or None where the teacher had no sound one.
        drafts: those of version 1, which nothing has checked, by the teacher's name and its words for the two styles.
    """

    def __init__(self, file: Path) -> None:
        stored = read_record(file, FORMAT, ("seconds", "answers"), "delete it") if file.exists() else {}
        self.file, self.minutes = file, float(stored.get("seconds", 0)) / 60
        self.known: dict[Question, str | None] = {(a, b, old): new for a, b, old, new in stored.get("answers", ())}
        self.drafts: dict[str, dict[str, str]] = stored.get("drafts", {})

    def __len__(self) -> int:
        return len(self.known) + sum(map(len, self.drafts.values()))

    def add(self, answers: Mapping[Question, str | None], seconds: float) -> None:
        self.known |= answers
        self.minutes += seconds / 60
        rows = [[*question, answer] for question, answer in self.known.items()]
        write_json(self.file, FORMAT.stamp({"seconds": 60 * self.minutes, "answers": rows}))
