"""The sections of the report. The page holds no script and fetches nothing."""

import random
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

from fairseq_dlsm.evaluation.inputs import Direction
from fairseq_dlsm.evaluation.report.charts import Series, chart
from fairseq_dlsm.evaluation.report.edits import BUCKETS, WordMatches, count_words, find_edits, substitutions
from fairseq_dlsm.evaluation.report.history import History
from fairseq_dlsm.evaluation.report.markup import Markup, join, marked, table, tag
from fairseq_dlsm.evaluation.results import REAL, Evaluation, heading

SUBSTITUTIONS = 15
"""How many are listed for each direction."""
_LOSSES = ("loss", "reconstruction", "kl", "self_reconstruction", "elbo")
_VALIDATION_METRICS = ("accuracy", "self_bleu", "bleu", "joint", "unchanged")
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_MEANINGS = {
    "accuracy": "Accuracy: outputs that a classifier puts in the target domain, in percent.",
    "self_bleu": "Self-BLEU: BLEU against the source.",
    "joint": "Joint: the geometric mean of accuracy and BLEU, or self-BLEU without references.",
    "perplexity": "PPL: perplexity in the target domain; far below real text's, it means trivial outputs.",
}


def render_report(evaluation: Evaluation, history: History | None = None, examples: int = 100) -> str:
    """The page, with `examples` random sentences for each system and direction."""
    sections = {
        "Scores": _scores(evaluation),
        "Accuracy against BLEU": _trade_off(evaluation),
        "Strength": _strengths(history) if history else (),
        "Training": _training(history) if history else (),
        "Word F1 by frequency": _word_f1(evaluation),
        "Substitutions": _substitutions(evaluation),
        "Outputs": _outputs(evaluation, examples) if examples else (),
    }
    shown = {title: content for title, parts in sections.items() if (content := join(parts))}
    anchors = {title: title.lower().replace(" ", "-") for title in shown}
    title = f"{Path(evaluation.corpus.origin).resolve().name}: {evaluation.split} report"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        Markup('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        tag("title", title),
        tag("style", Markup(resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8"))),
    )
    body = tag(
        "body",
        tag("h1", title),
        tag("nav", *(tag("a", name, href=f"#{anchors[name]}") for name in shown)),
        *(tag("section", tag("h2", name), content, id=anchors[name]) for name, content in shown.items()),
    )
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n"


def _scores(evaluation: Evaluation) -> Iterator[Markup]:
    rows = []
    for name, row in evaluation.rows.items():
        cells = (row.cell(metric).partition(" ") for metric in evaluation.metrics)
        label = tag("strong" if name in evaluation.systems else "em", evaluation.label(name))
        rows.append([label, *(join([score, tag("small", interval)]) for score, _, interval in cells)])
    yield table(["system", *map(heading, evaluation.metrics)], rows, "numbers")
    notes = [text for key, text in _MEANINGS.items() if any(metric.startswith(key) for metric in evaluation.metrics)]
    if any(row.intervals for row in evaluation.rows.values()):
        notes.insert(0, "Brackets hold 95% bootstrap intervals over sentences.")
    yield tag("p", " ".join(notes))
    yield tag("p", tag("code", evaluation.signature))


def _trade_off(evaluation: Evaluation) -> Iterator[Markup]:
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
    if points:
        yield tag("p", "Higher changes the style more often; further right keeps more of the content.")
        yield chart(points, heading(content), "accuracy")


def _strengths(history: History) -> Iterator[Markup]:
    if history.strengths:
        self_bleu, accuracy = ([point[key] for point in history.strengths] for key in ("self_bleu", "accuracy"))
        labels = [f"{point['strength']:g}" for point in history.strengths]
        yield tag("p", "Measured on validation text and judged by naive Bayes on words, so not the accuracy above.")
        yield chart({"--strength": Series(self_bleu, accuracy, labels)}, "self-BLEU", "accuracy by naive Bayes")


def _training(history: History) -> Iterator[Markup]:
    every_split = sorted({split for splits in history.curves.values() for split in splits})
    charts = []
    for term in _LOSSES + _VALIDATION_METRICS:
        if not (splits := history.curves.get(term)):
            continue
        points = {split: dict(sorted(splits.get(split, {}).items())) for split in every_split}
        series = {split: Series(list(values), list(values.values())) for split, values in points.items()}
        charts.append(chart(series, "update", term, small=True))
    if charts:
        yield tag("div", *charts, class_="columns")


def _word_f1(evaluation: Evaluation) -> Iterator[Markup]:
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
    against = "the first reference" if has_references else "the source, for lack of references"
    yield tag("p", f"Against {against}. Words are grouped by their count in the target domain's training text.")
    series = {name: Series([list(BUCKETS).index(key) for key in f1], list(f1.values())) for name, f1 in scores.items()}
    yield chart(series, "count in training", "word F1", ticks=BUCKETS)
    rows = ([name, *(f"{f1[key]:.1f}" if key in f1 else "-" for key in BUCKETS)] for name, f1 in scores.items())
    yield tag("details", tag("summary", "As a table"), table(["system", *BUCKETS], rows, "numbers"))


def _substitutions(evaluation: Evaluation) -> Iterator[Markup]:
    for name in evaluation.systems:
        tables = []
        for direction, lines in evaluation[name].outputs.items():
            problem = evaluation.problems[direction]
            common = substitutions(problem.sources, lines, problem.tokenizer).most_common(SUBSTITUTIONS)
            rows = [[_or_nothing("del", old), _or_nothing("ins", new), str(count)] for (old, new), count in common]
            content = table(["from", "to", "times"], rows, "edits") if rows else tag("p", "Nothing was changed.")
            tables.append(tag("div", _direction(direction), content))
        yield _fold(evaluation, name, tag("div", *tables, class_="columns"))


def _outputs(evaluation: Evaluation, examples: int) -> Iterator[Markup]:
    yield tag("p", f"Up to {examples:,} sentences a direction, drawn at random, the same for every system.")
    for name in evaluation.systems:
        parts = []
        for direction, lines in evaluation[name].outputs.items():
            problem = evaluation.problems[direction]
            rows = []
            for index in sorted(random.Random(0).sample(range(len(lines)), min(examples, len(lines)))):
                source, output = problem.sources[index], lines[index]
                edits = list(find_edits(source, output, problem.tokenizer))
                before = marked(source, (edit.removed for edit in edits), "del")
                after = marked(output, (edit.added for edit in edits), "ins")
                rows.append([before, after, *(reference[index] for reference in problem.references[:1])])
            parts += [_direction(direction), table(["source", "output", "reference"][: len(rows[0])], rows, "text")]
        yield _fold(evaluation, name, join(parts))


def _fold(evaluation: Evaluation, name: str, content: Markup) -> Markup:
    """A system's part of a section. Only the first system's starts open."""
    return tag("details", tag("summary", name), content, **({"open": ""} if name == evaluation.systems[0] else {}))


def _direction(direction: Direction) -> Markup:
    return tag("h3", " → ".join(direction))


def _or_nothing(name: str, text: str) -> Markup:
    return tag(name, text) if text else tag("em", "(nothing)")
