"""The presets that train a network: prepare, train the priors, train the model, export. No stage is run twice."""

import dataclasses
import logging
import os
import time
from itertools import combinations, islice
from pathlib import Path
from typing import Any

from fairseq_dlsm import lexicon
from fairseq_dlsm.backbones import sources
from fairseq_dlsm.backbones.devices import usable_gpus
from fairseq_dlsm.backbones.timing import seconds_a_piece
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.latent.substitution import MOST_DOMAINS
from fairseq_dlsm.pipeline import pretrained, running, teaching
from fairseq_dlsm.pipeline.commands import Commands
from fairseq_dlsm.pipeline.export import export
from fairseq_dlsm.pipeline.options import FitOptions
from fairseq_dlsm.pipeline.prepare import PrepareOptions, check_inputs, prepare, private_words, training_tokens
from fairseq_dlsm.pipeline.presets import PAIR_SHARE, PRESETS, STUDENT, STUDENT_VIEWS, Preset, student_minutes
from fairseq_dlsm.pipeline.schedule import Schedule, measure_speed, plan_schedule
from fairseq_dlsm.pipeline.teaching.answers import Answers
from fairseq_dlsm.pipeline.teaching.teacher import open_teacher
from fairseq_dlsm.pipeline.workspace import (
    ANSWERS_FILE,
    LEXICON_FILE,
    PLAN_FORMAT,
    read_json,
    write_json,
)
from fairseq_dlsm.rewriting.description import TEACHER
from fairseq_dlsm.rewriting.seq2seq.parts import ENOUGH_PAIRS
from fairseq_dlsm.tasks.data.folder import DataFolder
from fairseq_dlsm.tasks.data.layout import read_prepared
from fairseq_dlsm.text.corpus import Corpus
from fairseq_dlsm.text.domains import check_domains

logger = logging.getLogger(__name__)

LEXICON_MINUTES = 1.0
"""What the schedule sets aside for inducing a lexicon."""
FEWEST_PRETRAINED_MINUTES = 8


def check(corpus: Corpus, out: Path, options: FitOptions) -> None:
    """Refuse what cannot be trained, before any folder is made."""
    check_domains(corpus.domains, corpus.origin, MOST_DOMAINS)
    teaching.check(corpus, options)
    for mark in (os.pathsep, "${"):
        if mark in str(out):
            raise UserError(f"fairseq cannot read a path with {mark} in it; choose another --out than {out}")
    if options.minutes and options.updates and options.prior_updates:
        logger.warning("warning: --minutes is ignored, since --updates and --prior-updates fix the schedule")


def fit(corpus: Corpus, out: Path, work: Path, options: FitOptions, cpu: bool) -> None:
    """Train a model into `out`, going on from what lies in `work`."""
    started = time.monotonic()
    if not (work / "data").exists():
        chosen = _prepare_options(corpus, options)
        check_inputs(corpus, chosen)
        taught = corpus
        if (work / ANSWERS_FILE).exists() or teaching.wants_teacher(corpus, options):
            taught = teaching.with_taught_pairs(corpus, work, options, cpu)
        elif options.describe:
            logger.warning("warning: --describe is ignored, since this fit has no teacher; see --teacher")
        prepare(taught, work / "data", chosen)
        started = time.monotonic() if "pretrained" in read_prepared(work / "data") else started
    _train(corpus, out, work, options, cpu, started)


def _prepare_options(corpus: Corpus, options: FitOptions) -> PrepareOptions:
    """A larger corpus keeps only its commoner words: the others are copied, and a smaller softmax trains faster."""
    lines = (line for domain in corpus.domains for line in islice(corpus.lines("train", domain), 200_000))
    min_count = min(5, 2 + sum(len(line.split()) for line in lines) // 400_000)
    preset = PRESETS.get(options.preset, PRESETS["light"])
    given = {name: value for name, value in options.prepare.items() if value is not None}
    chosen = {"min_count": min_count, "seed": options.seed, **preset.prepare, **given}
    if chosen.get("base"):
        pretrained.fetch(corpus, PrepareOptions(**chosen).named_models)
    elif options.preset == "auto" and _leaves_the_network_open(options) and pretrained.suits(corpus):
        try:
            pretrained.fetch(corpus, {})
        except UserError as error:
            raise UserError(f"{error}. --preset light needs no download, but rewrites far worse") from error
        chosen["base"] = "auto"
    return PrepareOptions(**chosen)


def _leaves_the_network_open(options: FitOptions) -> bool:
    """Whether there is time for a pretrained network, and no flag was given that is meant for a light one."""
    return not options.network_flags and (options.minutes or FEWEST_PRETRAINED_MINUTES) >= FEWEST_PRETRAINED_MINUTES


def _train(corpus: Corpus, out: Path, work: Path, options: FitOptions, cpu: bool, started: float) -> None:
    prepared, gpus = read_prepared(work / "data"), 0 if cpu else usable_gpus()
    if not gpus and (work / "plan.json").exists() and read_json(work / "plan.json", PLAN_FORMAT)["gpus"]:
        _leave_gpu(out, work)
    if not (work / "plan.json").exists():
        name, answers = _choose_preset(work / "data", prepared, options), Answers(work / ANSWERS_FILE)
        preset = _student_for(prepared) if name == "student" else PRESETS[name]
        preset = dataclasses.replace(preset, minutes=student_minutes()) if answers.minutes else preset
        schedule = _schedule(preset, prepared, options, gpus, (time.monotonic() - started) / 60 + answers.minutes)
        write_json(work / "plan.json", {"format": PLAN_FORMAT, "preset": name, **dataclasses.asdict(schedule)})
    plan = read_json(work / "plan.json", PLAN_FORMAT)
    name, preset = ("pretrained", STUDENT) if plan["preset"] == "student" else (plan["preset"], PRESETS[plan["preset"]])
    schedule = Schedule(plan["updates"], plan["prior_updates"], min(gpus, plan["gpus"]), plan["stop_minutes"])
    of_priors = f"{plan['prior_updates']} updates of the priors, " * ("priors" in preset.stages)
    logger.info("preset %s: %s%d %sof the model", name, of_priors, plan["updates"], "updates " * (not of_priors))

    table = work / LEXICON_FILE if preset.lexicon else None
    commands = Commands(work, preset, schedule, prepared, options.seed)
    model = commands.model(table, options.train_flags)
    running.check_arguments(model)
    if table and not table.exists():
        logger.info("inducing a lexicon from counts")
        texts = {domain: training_tokens(work / "data", domain) for domain in prepared["domains"]}
        lexicon.induce(texts, spelling=options.spelling, seed=options.seed).save(table)
    for training in (*commands.priors(), model):
        running.run(training)
    given = PrepareOptions(**{name: value for name, value in options.prepare.items() if value is not None})
    teacher = open_teacher(corpus, work, options, cpu) if (work / TEACHER).exists() else None
    export(commands, model.folder, out, options.negation, private_words(corpus, given), not given.dictionary, teacher)


def _leave_gpu(out: Path, work: Path) -> None:
    """Have a fit that was planned for a GPU planned anew. A stage can change its device only between two runs."""
    begun = {path.parent for path in work.glob("**/checkpoint_last.pt")}
    if halfway := sorted(folder for folder in begun if not (folder / running.DONE).exists()):
        raise UserError(
            f"the fit in {out} began on a GPU, and needs one to go on; or delete {halfway[0]} to do without"
        )
    if work / "checkpoints" not in begun:
        (work / "plan.json").unlink()


def _schedule(preset: Preset, prepared: dict[str, Any], options: FitOptions, gpus: int, spent: float) -> Schedule:
    minutes = options.minutes or preset.minutes
    if minutes is not None:
        minutes -= spent + LEXICON_MINUTES * preset.lexicon
    speed = measure_speed(gpus)
    if not options.updates and (base := prepared.get("pretrained", {}).get(sources.BASE)):
        # A GPU's speed is known only against the CPU's in fp32.
        seconds, cpu_speed = seconds_a_piece(base, rounded=not gpus), measure_speed(0) if gpus else speed
        preset = dataclasses.replace(preset, cost=preset.cost * seconds * cpu_speed)
    planned = plan_schedule(preset, prepared, minutes, gpus, speed)
    stop = None if options.updates else planned.stop_minutes
    return Schedule(
        options.updates or planned.updates, options.prior_updates or planned.prior_updates, planned.gpus, stop
    )


def _choose_preset(data: Path, prepared: dict[str, Any], options: FitOptions) -> str:
    domains = prepared["domains"]
    if "pretrained" in prepared:
        fewest = min(len(DataFolder(str(data)).pairs("train", *two)) for two in combinations(domains, 2))
        return "student" if fewest >= ENOUGH_PAIRS else "pretrained"
    if options.preset != "auto":
        return options.preset
    samples = [list(islice(training_tokens(data, domain), 20_000)) for domain in domains]
    return "translate" if any(lexicon.needs_lexicon(*pair) for pair in combinations(samples, 2)) else "light"


def _student_for(prepared: dict[str, Any]) -> Preset:
    """Its length goes by the pairs. Each makes two rows, and an epoch has every row at least once."""
    sentences = sum(splits["train"] for splits in prepared["sentences"].values())
    share = 2 * prepared["pairs"] / sentences
    return dataclasses.replace(STUDENT, epochs=STUDENT_VIEWS * share / min(1, max(PAIR_SHARE, share)))
