"""`evaluate`: the paper's Table 1 for any outputs."""

import itertools
import logging
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from fairseq_dlsm.backbones.sources import Unavailable
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.evaluation.bleu import TOKENIZERS
from fairseq_dlsm.evaluation.controls import NAMES, make_controls
from fairseq_dlsm.evaluation.inputs import (
    Direction,
    Problem,
    Systems,
    name_systems,
    read_outputs,
    read_problem,
    read_split,
)
from fairseq_dlsm.evaluation.judges import Judges, default_cache
from fairseq_dlsm.evaluation.metrics import DEFAULT_METRICS, JUDGED, PANELLED
from fairseq_dlsm.evaluation.panel import Panel
from fairseq_dlsm.evaluation.registry import REGISTRY, Sample, measure, needing
from fairseq_dlsm.evaluation.resampling import intervals, score
from fairseq_dlsm.evaluation.results import COPY, REAL, Evaluation, Row, only
from fairseq_dlsm.text.corpus import AnyCorpus, as_corpus, pair_lines

logger = logging.getLogger(__name__)

Lines = dict[Direction, list[str]]
WEAK_CLASSIFIER = 75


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
    judges: str | Path = "auto",
    controls: bool = False,
) -> Evaluation:
    """Score each system's rewriting of a split of the corpus, beside copying the input.

    Args:
        corpus: its training text trains the judges, and `split` holds the sources.
        systems: by name, a folder of `<from>-<to>` files, a prefix of `.<from>-<to>` files, or `{(from, to): lines}`.
            A system is scored on the directions that it has. Paths alone are named as `dlsm evaluate` names them.
        references: use only `<split>.<from>-<to>.<references>`, not every `.ref<N>`. "parallel" uses `<split>.<to>`.
        metrics: names from `metrics.py`. Only usable, accuracy, joint and perplexity train anything.
        tokenize: sacreBLEU's tokeniser; by default, chosen from the target domain's training text.
        bootstrap: the number of resamplings behind 95% intervals; 0 for no intervals.
        cache: where trained judges are kept; by default under `XDG_CACHE_HOME`.
        encoding: of files that are not UTF-8.
        judges: the pretrained judges behind usable, meaning and fluency. "auto" downloads them if need be, "none" does
            without, and a folder holds each under the last part of its name.
        controls: add rows for the first reference and for cheap tricks, which a sound score tells apart.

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
    trained = Judges.load(corpus, cache) if controls or (JUDGED | PANELLED).intersection(metrics) else None
    panel, notes = _convene(trained, judges, metrics, cache)

    def row(lines: Lines, is_rewriting: bool = True) -> Row:
        held = {d: problems[d] if is_rewriting else Problem([], [], problems[d].tokenizer) for d in lines}
        samples = {
            d: Sample(text, d[1], *held[d], trained, panel if is_rewriting else None) for d, text in lines.items()
        }
        statistics = {d: measure(sample, metrics) for d, sample in samples.items()}
        judged = {d: [part[m][:, 0] for m in ("meaning", "fluency") if m in part] for d, part in statistics.items()}
        doubts = {d: (1 - np.min(scores, axis=0)).tolist() for d, scores in judged.items() if scores}
        parts = list(statistics.values())
        return Row(score(parts, metrics), intervals(parts, metrics, bootstrap), lines, doubts)

    rows = {}
    for directions in [list(problems), *map(list, outputs.values())]:
        name = COPY if len(directions) == len(problems) else f"{COPY} {only(directions)}"
        if name not in rows:
            rows[name] = row({direction: problems[direction].sources for direction in directions})
    rows |= {name: row(lines) for name, lines in outputs.items()}
    if trained and controls:
        rows |= {name: row(lines) for name, lines in make_controls(trained.training, problems).items()}
    if trained and JUDGED.intersection(metrics):
        real = {d: list(filter(str.strip, read_split(corpus, split, d[1], encoding) or [])) for d in problems}
        if all(real.values()) and (yardstick := row(real, is_rewriting=False)).scores:
            rows[REAL] = yardstick
            if (accuracy := yardstick.scores.get("accuracy", 100)) < WEAK_CLASSIFIER:
                notes.append(
                    f"The classifier is weak: it places only {accuracy:.0f}% of real text, so distrust accuracy, "
                    "joint and usable."
                )
    return Evaluation(rows, list(outputs), split, corpus, problems, notes)


def _convene(
    trained: Judges | None, judges: str | Path, metrics: Collection[str], cache: str | Path | None
) -> tuple[Panel | None, list[str]]:
    """The pretrained judges, if they are wanted and can be had, and what the table must say of them."""
    if trained is None or not PANELLED.intersection(metrics):
        return None, []
    try:
        if judges == "none":
            raise Unavailable("--judges is none")
        panel = Panel(trained.training, Path(cache or default_cache()), None if judges == "auto" else Path(judges))
    except Unavailable as error:
        if judges not in ("auto", "none") or set(metrics) <= PANELLED:
            raise UserError(f"usable, meaning and fluency need pretrained judges: {error}; see --judges") from error
        return None, [f"This table cannot see whether an output keeps its meaning or is grammatical, since {error}."]
    return panel, [
        f"Meaning and fluency are judged by {', '.join(panel.names)}, none of which dlsm decodes with by default."
    ]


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
        if name in (REAL, *NAMES) or name.startswith(COPY):
            raise UserError(f"the table has its own row '{name}'; give the system another name")
    if not metrics or not set(metrics) <= set(REGISTRY):
        raise UserError(f"--metrics must be a list of some of {', '.join(REGISTRY)}, not {metrics!r}")
    if tokenize not in (None, *TOKENIZERS):
        raise UserError(f"--tokenize must be one of {', '.join(TOKENIZERS)}, not {tokenize}")
    if bootstrap < 0:
        raise UserError(f"--bootstrap must be 0 or more, not {bootstrap}")


def _check_references(problems: Mapping[Direction, Problem], metrics: Collection[str], split: str) -> None:
    lacking = ["-".join(direction) for direction, problem in problems.items() if not problem.references]
    if len(lacking) == len(problems) and set(metrics) <= needing("references"):
        raise UserError(f"BLEU needs references; add {split}.{lacking[0]}.ref0, or see --references")
    if 0 < len(lacking) < len(problems):
        logger.warning("BLEU leaves out %s, for lack of references", ", ".join(lacking))
