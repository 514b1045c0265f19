"""`evaluate`: the paper's Table 1 for any outputs."""

import itertools
import logging
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.evaluation.bleu import TOKENIZERS
from fairseq_dlsm.evaluation.inputs import (
    Direction,
    Problem,
    Systems,
    name_systems,
    read_outputs,
    read_problem,
    read_split,
)
from fairseq_dlsm.evaluation.judges import Judges
from fairseq_dlsm.evaluation.metrics import DEFAULT_METRICS, JUDGED, METRICS, compare, intervals, judge, score
from fairseq_dlsm.evaluation.results import COPY, REAL, Evaluation, Row, only
from fairseq_dlsm.text.corpus import AnyCorpus, as_corpus, pair_lines

logger = logging.getLogger(__name__)

Lines = dict[Direction, list[str]]


def evaluate(
    corpus: AnyCorpus,
    systems: Systems,
    split: str = "test",
    *,
    references: str | None = None,
    metrics: Collection[str] = DEFAULT_METRICS,
    tokenize: str | None = None,
    bootstrap: int = 0,
    cache: str | Path | None = None,
    encoding: str | None = None,
) -> Evaluation:
    """Score each system's rewriting of a split of the corpus, beside copying the input.

    Args:
        corpus: its training text trains the judges, and `split` holds the sources.
        systems: by name, a folder of `<from>-<to>` files, a prefix of `.<from>-<to>` files, or `{(from, to): lines}`.
            A system is scored on the directions that it has. Paths alone are named as `dlsm evaluate` names them.
        references: use only `<split>.<from>-<to>.<references>`, not every `.ref<N>`. "parallel" uses `<split>.<to>`.
        metrics: some of `METRICS`. Only accuracy, joint and perplexity train anything.
        tokenize: sacreBLEU's tokeniser; by default, chosen from the target domain's training text.
        bootstrap: the number of resamplings behind 95% intervals; 0 for no intervals.
        cache: where trained judges are kept; by default under `XDG_CACHE_HOME`.
        encoding: of files that are not UTF-8.

    Raises:
        UserError: a file is missing or has the wrong number of lines, or a setting is unknown.
    """
    corpus = as_corpus(corpus, encoding)
    systems = name_systems(systems, corpus.domains)
    _check_settings(systems, metrics, tokenize, bootstrap)
    outputs = {name: read_outputs(name, given, corpus.domains, encoding) for name, given in systems.items()}
    problems = {}
    for direction in sorted({direction for lines in outputs.values() for direction in lines}):
        problem = read_problem(corpus, split, direction, references, encoding)
        problems[direction] = _match(problem._replace(tokenizer=tokenize or problem.tokenizer), direction, outputs)
    _check_references(problems, metrics, split)
    judges = Judges.load(corpus, cache) if JUDGED.intersection(metrics) else None

    def row(lines: Lines, is_rewriting: bool = True) -> Row:
        statistics = [
            judge(text, direction[1], metrics, judges)
            | (compare(text, problems[direction], metrics) if is_rewriting else {})
            for direction, text in lines.items()
        ]
        return Row(score(statistics, metrics), intervals(statistics, metrics, bootstrap), lines)

    rows = {}
    for directions in [list(problems), *map(list, outputs.values())]:
        name = COPY if len(directions) == len(problems) else f"{COPY} {only(directions)}"
        if name not in rows:
            rows[name] = row({direction: problems[direction].sources for direction in directions})
    rows |= {name: row(lines) for name, lines in outputs.items()}
    if judges:
        real = {d: list(filter(str.strip, read_split(corpus, split, d[1], encoding) or [])) for d in problems}
        if all(real.values()) and (yardstick := row(real, is_rewriting=False)).scores:
            rows[REAL] = yardstick
    return Evaluation(rows, list(outputs), split, corpus, problems)


def _match(problem: Problem, direction: Direction, outputs: Mapping[str, Lines]) -> Problem:
    """Check each system's number of lines, then drop blank sources and compose accents, in `outputs` too."""
    has_text = [bool(line.strip()) for line in problem.sources]

    def kept(lines: Sequence[str]) -> list[str]:
        return [unicodedata.normalize("NFC", line) for line in itertools.compress(lines, has_text)]

    for name, lines in outputs.items():
        if direction not in lines:
            continue
        if pair_lines(lines[direction], problem.sources) is None:
            raise UserError(
                f"{name} has {len(lines[direction])} lines of {'-'.join(direction)} for {len(has_text)} sources; "
                "give one line for each, and check --split"
            )
        lines[direction] = kept(lines[direction])
    return Problem(kept(problem.sources), [kept(lines) for lines in problem.references], problem.tokenizer)


def _check_settings(systems: Collection[str], metrics: Collection[str], tokenize: str | None, bootstrap: int) -> None:
    if not systems:
        raise UserError("there is nothing to score; give at least one system")
    for name in systems:
        if name == REAL or name.startswith(COPY):
            raise UserError(f"the table has its own row '{name}'; give the system another name")
    if not metrics or not set(metrics) <= set(METRICS):
        raise UserError(f"--metrics must be a list of some of {', '.join(METRICS)}, not {metrics!r}")
    if tokenize not in (None, *TOKENIZERS):
        raise UserError(f"--tokenize must be one of {', '.join(TOKENIZERS)}, not {tokenize}")
    if bootstrap < 0:
        raise UserError(f"--bootstrap must be 0 or more, not {bootstrap}")


def _check_references(problems: Mapping[Direction, Problem], metrics: Collection[str], split: str) -> None:
    lacking = ["-".join(direction) for direction, problem in problems.items() if not problem.references]
    if len(lacking) == len(problems) and set(metrics) <= {"bleu", "bleu1"}:
        raise UserError(f"BLEU needs references; add {split}.{lacking[0]}.ref0, or see --references")
    if 0 < len(lacking) < len(problems):
        logger.warning("BLEU leaves out %s, for lack of references", ", ".join(lacking))
