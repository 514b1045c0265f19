"""What an evaluation returns, and how it prints."""

import json
from dataclasses import dataclass, field

import sacrebleu

from fairseq_dlsm.evaluation.inputs import Direction, Problem
from fairseq_dlsm.evaluation.registry import REGISTRY, in_order, name_of
from fairseq_dlsm.text.corpus import Corpus

COPY = "copy the input"
REAL = "real target text"


def heading(metric: str) -> str:
    """A metric's title in a table."""
    name = name_of(metric)
    return f"{REGISTRY[name].heading} {metric[len(name) + 1 :]}".strip() if name in REGISTRY else metric


@dataclass(frozen=True)
class Row:
    """The scores of one system. `row["bleu"]` is short for `row.scores["bleu"]`."""

    scores: dict[str, float]
    """By metric; perplexity is split into `perplexity_<target domain>`."""
    intervals: dict[str, tuple[float, float]]
    """95% bootstrap intervals, if they were asked for."""
    outputs: dict[Direction, list[str]] = field(repr=False)
    doubts: dict[Direction, list[float]] = field(default_factory=dict, repr=False)
    """For each output, 1 less the lower of its meaning and fluency, if those were judged."""

    def __getitem__(self, metric: str) -> float:
        return self.scores[metric]

    def cell(self, metric: str) -> str:
        """A score as a table shows it."""
        if metric not in self.scores:
            return "-"
        interval = " [{:.1f}, {:.1f}]".format(*self.intervals[metric]) if self.intervals else ""
        return f"{self[metric]:.2f}{interval}"


@dataclass(frozen=True)
class Evaluation:
    """A table of systems by metrics. `str` gives it as text, and `evaluation[name]` gives a row."""

    rows: dict[str, Row]
    """Copying first, then the systems, then real text of the target domains as a yardstick for the judges."""
    systems: list[str]
    """The names of the rows that were given."""
    split: str
    corpus: Corpus = field(repr=False)
    problems: dict[Direction, Problem] = field(repr=False)
    """What was rewritten, less the blank lines."""
    notes: list[str] = field(default_factory=list)
    """Who judged, what the table cannot see, and which of its figures to distrust."""

    def __getitem__(self, name: str) -> Row:
        return self.rows[name]

    @property
    def metrics(self) -> list[str]:
        """The columns."""
        return in_order(metric for row in self.rows.values() for metric in row.scores)

    @property
    def signature(self) -> str:
        """What must be equal for two tables to be comparable."""
        problems = self.problems.values()
        fields = {
            "split": [self.split],
            "directions": map("-".join, self.problems),
            "lines": [sum(len(problem.sources) for problem in problems)],
            "references": sorted({len(problem.references) for problem in problems}),
            "tokenize": sorted({problem.tokenizer for problem in problems}),
            "sacrebleu": [sacrebleu.__version__],
        }
        return "|".join(f"{name}:{','.join(map(str, values))}" for name, values in fields.items())

    def label(self, name: str) -> str:
        """A row's name, with the directions of a system that lacks some."""
        directions = self.rows[name].outputs
        if name in self.systems and len(directions) < len(self.problems):
            return f"{name} {only(list(directions))}"
        return name

    def to_json(self) -> str:
        """The scores, intervals and directions of each row."""
        rows = {
            name: {
                **row.scores,
                "directions": ["-".join(direction) for direction in row.outputs],
                **({"intervals": row.intervals} if row.intervals else {}),
            }
            for name, row in self.rows.items()
        }
        record = {"version": 1, "signature": self.signature, "systems": rows, "notes": self.notes}
        return json.dumps(record, indent=2, ensure_ascii=False)

    def __str__(self) -> str:
        table = [["system", *map(heading, self.metrics)]]
        table += [[self.label(name), *(row.cell(m) for m in self.metrics)] for name, row in self.rows.items()]
        first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
        lines = ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in table]
        return "\n".join([*lines, "", *self.notes, self.signature])


def only(directions: list[Direction]) -> str:
    """The mark of a row that covers just these directions."""
    return f"({', '.join(map('-'.join, directions))} only)"
