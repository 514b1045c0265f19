"""What `page.html` shows. The page holds no script and fetches nothing."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2

from fairseq_dlsm.evaluation.inputs import Direction
from fairseq_dlsm.evaluation.registry import description, name_of
from fairseq_dlsm.evaluation.report.charts import Series, chart
from fairseq_dlsm.evaluation.report.edits import BUCKETS, WordMatches, count_words, find_edits, substitutions
from fairseq_dlsm.evaluation.report.history import History
from fairseq_dlsm.evaluation.report.markup import Markup, marked
from fairseq_dlsm.evaluation.results import REAL, Evaluation, heading

SUBSTITUTIONS = 15
"""How many are listed for each direction."""
_LOSSES = ("loss", "reconstruction", "kl", "self_reconstruction", "supervised", "elbo")
_VALIDATION_METRICS = ("accuracy", "self_bleu", "bleu", "joint", "unchanged")


def render_report(evaluation: Evaluation, history: History | None = None, examples: int = 100) -> str:
    """The page, with `examples` random sentences for each system and direction."""
    loader = jinja2.PackageLoader(__package__, ".")
    template = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True).get_template("page.html")
    problems, systems = evaluation.problems, {name: evaluation[name] for name in evaluation.systems}
    page = template.render(
        title=f"{Path(evaluation.corpus.origin).resolve().name}: {evaluation.split} report",
        evaluation=evaluation,
        headings=map(heading, evaluation.metrics),
        meanings=[f"{heading(name)}: {description(name)}" for name in dict.fromkeys(map(name_of, evaluation.metrics))],
        has_intervals=any(row.intervals for row in evaluation.rows.values()),
        trade_off=_trade_off(evaluation),
        strengths=history and _strengths(history),
        training=history and list(_training(history)),
        word_f1=_word_f1(evaluation),
        substitutions={
            name: {
                d: substitutions(problems[d].sources, lines, problems[d].tokenizer).most_common(SUBSTITUTIONS)
                for d, lines in row.outputs.items()
            }
            for name, row in systems.items()
        },
        examples=examples,
        by_doubt=any(row.doubts for row in systems.values()),
        outputs={
            name: {d: list(_examples(evaluation, name, d, examples)) for d in row.outputs}
            for name, row in systems.items()
            if examples
        },
    )
    return f"{page.strip()}\n"


def _trade_off(evaluation: Evaluation) -> Markup | None:
    content = "bleu" if "bleu" in evaluation.metrics else "self_bleu"
    points = {
        evaluation.label(name): Series(
            [row[content]],
            [row["accuracy"]],
            box=(row.intervals[content], row.intervals["accuracy"]) if row.intervals else None,
        )
        for name, row in evaluation.rows.items()
        if {content, "accuracy"} <= row.scores.keys()
    }
    return chart(points, heading(content), "accuracy") if points else None


def _strengths(history: History) -> Markup | None:
    if not history.strengths:
        return None
    self_bleu, accuracy = ([point[key] for point in history.strengths] for key in ("self_bleu", "accuracy"))
    labels = [f"{point['strength']:g}" for point in history.strengths]
    return chart({"--strength": Series(self_bleu, accuracy, labels)}, "self-BLEU", "accuracy by naive Bayes")


def _training(history: History) -> Iterator[Markup]:
    every_split = sorted({split for splits in history.curves.values() for split in splits})
    for term in _LOSSES + _VALIDATION_METRICS:
        if splits := history.curves.get(term):
            points = {split: dict(sorted(splits.get(split, {}).items())) for split in every_split}
            series = {split: Series(list(values), list(values.values())) for split, values in points.items()}
            yield chart(series, "update", term, small=True)


def _word_f1(evaluation: Evaluation) -> dict[str, Any]:
    problems = evaluation.problems
    has_references = all(problem.references for problem in problems.values())
    tokenizers = {target: problem.tokenizer for (_, target), problem in problems.items()}
    frequency = {to: count_words(evaluation.corpus.lines("train", to), how) for to, how in tokenizers.items()}
    scores = {}
    for name, row in evaluation.rows.items():
        if name == REAL or not (has_references or name in evaluation.systems):
            continue
        matches = WordMatches()
        for (source, target), lines in row.outputs.items():
            problem = problems[source, target]
            for pair in zip(lines, problem.references[0] if has_references else problem.sources, strict=True):
                matches.add(*pair, frequency[target], problem.tokenizer)
        scores[evaluation.label(name)] = matches.f1()
    series = {name: Series([list(BUCKETS).index(key) for key in f1], list(f1.values())) for name, f1 in scores.items()}
    return {
        "has_references": has_references,
        "chart": chart(series, "count in training", "word F1", ticks=BUCKETS),
        "headings": ["system", *BUCKETS],
        "rows": [[name, *(f"{f1[key]:.1f}" if key in f1 else "-" for key in BUCKETS)] for name, f1 in scores.items()],
    }


def _examples(evaluation: Evaluation, name: str, direction: Direction, count: int) -> Iterator[list[str]]:
    row, problem = evaluation[name], evaluation.problems[direction]
    lines = row.outputs[direction]
    drawn = sorted(random.Random(0).sample(range(len(lines)), min(count, len(lines))))
    if doubts := row.doubts.get(direction):
        drawn.sort(key=lambda index: -doubts[index])
    for index in drawn:
        source, output = problem.sources[index], lines[index]
        edits = list(find_edits(source, output, problem.tokenizer))
        before = marked(source, (edit.removed for edit in edits), "del")
        after = marked(output, (edit.added for edit in edits), "ins")
        yield [before, after, *(reference[index] for reference in problem.references[:1])]
