"""`dlsm fit`: prepare, train the priors, train the model, export. A finished stage is never run again."""

import dataclasses
import errno
import logging
import os
import shlex
import time
from dataclasses import dataclass, field
from itertools import combinations, islice
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from fairseq_dlsm import lexicon
from fairseq_dlsm.backbones import sources
from fairseq_dlsm.backbones.devices import naming_device_faults, usable_gpus
from fairseq_dlsm.backbones.timing import seconds_a_piece
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.latent.substitution import MOST_DOMAINS
from fairseq_dlsm.pipeline import pretrained, running, teaching
from fairseq_dlsm.pipeline.commands import Commands
from fairseq_dlsm.pipeline.export import export
from fairseq_dlsm.pipeline.prepare import PrepareOptions, check_inputs, prepare, private_words, training_tokens
from fairseq_dlsm.pipeline.presets import PRESETS, TAUGHT, Preset
from fairseq_dlsm.pipeline.schedule import Schedule, measure_speed, plan_schedule
from fairseq_dlsm.pipeline.teaching.asking import minutes_taken
from fairseq_dlsm.pipeline.workspace import (
    ANSWERS_FILE,
    LEXICON_FILE,
    PLAN_FORMAT,
    SAMPLES_FILE,
    claim,
    read_json,
    write_json,
)
from fairseq_dlsm.rewriting.description import MODEL_FORMAT
from fairseq_dlsm.rewriting.negation import NEGATIONS
from fairseq_dlsm.tasks.data.layout import read_prepared
from fairseq_dlsm.text.corpus import Corpus

logger = logging.getLogger(__name__)

MAX_SEED = 2**31 - 1
"""fairseq adds the epoch or the update to the seed, and numpy takes 32 bits."""
LEXICON_MINUTES = 1.0
"""What the schedule sets aside for inducing a lexicon."""
FEWEST_PRETRAINED_MINUTES = 8
FEWEST_TAUGHT_MINUTES = 20


@dataclass(frozen=True)
class FitOptions:
    """The flags of `dlsm fit`, which documents them."""

    preset: str = "auto"
    minutes: float | None = None
    updates: int | None = None
    prior_updates: int | None = None
    spelling: bool = True
    seed: int = 1
    train_flags: str = ""
    prepare: dict[str, Any] = field(default_factory=dict)
    """Fields of `PrepareOptions`."""
    negation: str = "auto"
    teacher: str = "auto"
    describe: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.preset not in ("auto", *PRESETS):
            raise UserError(f"there is no --preset {self.preset}; choose from auto, {', '.join(PRESETS)}")
        if self.negation not in NEGATIONS:
            raise UserError(f"--negation must be one of {', '.join(NEGATIONS)}, not {self.negation!r:.40}")
        if self.prepare.get("base") and self.preset not in ("auto", "pretrained"):
            raise UserError(f"--preset {self.preset} trains from scratch; drop --base, or use --preset pretrained")
        if self.teacher not in (teaching.AUTO, teaching.NONE) and self.preset != "pretrained":
            raise UserError("a teacher goes with a pretrained network; add --preset pretrained, or drop --teacher")
        if not isinstance(self.describe, dict) or not all(isinstance(w, str) and w for w in self.describe.values()):
            raise UserError("--describe needs words for a domain, as in a=formal, or in Python {'a': 'formal'}")
        if self.prior_updates and (self.preset == "pretrained" or self.prepare.get("base")):
            raise UserError("a pretrained prior needs no training; drop --prior-updates")
        for name in ("minutes", "updates", "prior_updates"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 < float(value) < float("inf")):
                raise UserError(f"--{name.replace('_', '-')} must be above 0, not {value!r}")
        if not isinstance(self.seed, Integral) or not 0 <= self.seed <= MAX_SEED:
            raise UserError(f"--seed must be a whole number from 0 to {MAX_SEED}, not {self.seed!r}")
        try:
            shlex.split(self.train_flags)
        except ValueError as error:
            raise UserError(f"--train-flags cannot be read ({error}); quote it as for a shell") from None
        if unknown := sorted(self.prepare.keys() - {option.name for option in dataclasses.fields(PrepareOptions)}):
            raise UserError(f"fit has no keyword {unknown[0]!r}; see help(fairseq_dlsm.fit)")
        PrepareOptions(**self.prepare)


def fit(corpus: Corpus, out: Path, options: FitOptions, cpu: bool = False) -> None:
    """Train a model into `out`, or go on with the one that is there."""
    started = time.monotonic()
    request = {"corpus": corpus.fingerprint(), **corpus.pair_fingerprints(), **dataclasses.asdict(options)}
    if len(corpus.domains) > MOST_DOMAINS:
        raise UserError(f"the corpus has {len(corpus.domains)} domains; merge or drop some, to at most {MOST_DOMAINS}")
    teaching.check_descriptions(options.describe, corpus)
    for mark in (os.pathsep, "${"):
        if mark in str(out):
            raise UserError(f"fairseq cannot read a path with {mark} in it; choose another --out than {out}")
    if options.minutes and options.updates and options.prior_updates:
        logger.warning("warning: --minutes is ignored, since --updates and --prior-updates fix the schedule")
    try:
        late = {"train_flags": "checkpoints/checkpoint_last.pt"}
        with naming_device_faults(), claim(out, request, late, dataclasses.asdict(FitOptions())) as work:
            if not (out / "model.json").exists():
                if not (work / "data").exists():
                    chosen = _prepare_options(corpus, options)
                    check_inputs(corpus, chosen)
                    taught = _taught(corpus, chosen, options, work, cpu)
                    if options.describe and not (work / ANSWERS_FILE).exists():
                        logger.warning("warning: --describe is ignored, since this fit has no teacher; see --teacher")
                    prepare(taught, work / "data", chosen)
                    started = time.monotonic() if "pretrained" in read_prepared(work / "data") else started
                _train(corpus, out, work, options, 0 if cpu else usable_gpus(), started)
            description = read_json(out / "model.json", MODEL_FORMAT, ("domains", "warnings"))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise UserError(f"cannot write in {out} ({error.strerror}); make room and run the command again") from error
        raise
    samples = (work / SAMPLES_FILE).read_text("utf-8").splitlines() if (work / SAMPLES_FILE).exists() else []
    logger.info("\n%s", "\n".join([*description.get("verdict", ()), *samples]))
    if description["format"] < MODEL_FORMAT:
        logger.warning("warning: a model this old holds some of your text; run dlsm clean %s before you share it", out)
    elif options.prepare.get("min_count") == 1:
        logger.warning("warning: with --min-count 1, the model lists even the words that your text has only once")
    for warning in description["warnings"]:
        logger.warning("warning: %s", warning)
    logger.info("\nready: %s", shlex.join(["dlsm", "transfer", str(out), "--to", description["domains"][0]]))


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
            chosen["base"] = "auto"
        except UserError as error:
            logger.warning(
                "warning: using the light preset, since a pretrained one is not to be had: %s",
                str(error).split("; ")[0],
            )
    return PrepareOptions(**chosen)


def _taught(corpus: Corpus, chosen: PrepareOptions, options: FitOptions, work: Path, cpu: bool) -> Corpus:
    """A fit that is short, or that names its own base, gets no teacher unless it names one."""
    hurried = options.updates or (options.minutes or FEWEST_TAUGHT_MINUTES) < FEWEST_TAUGHT_MINUTES
    unwanted = options.teacher == teaching.AUTO and (hurried or chosen.base != "auto")
    if unwanted or options.teacher == teaching.NONE:
        return corpus
    minutes = (options.minutes or TAUGHT.minutes or 0) / 2
    device = "cuda" if not cpu and usable_gpus() else "cpu"
    lesson = teaching.Lesson(options.teacher, options.describe, minutes, device, work / ANSWERS_FILE, options.negation)
    return teaching.with_taught_pairs(corpus, chosen, lesson)


def _leaves_the_network_open(options: FitOptions) -> bool:
    """Whether there is time for a pretrained network, and no flag was given that is meant for a light one."""
    light_flags = options.updates or options.prior_updates or options.train_flags
    tokenizing = {name for name, value in options.prepare.items() if value} - {"tokenize", "max_tokens"}
    return (
        not (light_flags or tokenizing) and (options.minutes or FEWEST_PRETRAINED_MINUTES) >= FEWEST_PRETRAINED_MINUTES
    )


def _train(corpus: Corpus, out: Path, work: Path, options: FitOptions, gpus: int, started: float) -> None:
    prepared = read_prepared(work / "data")
    presets = dict(PRESETS)
    if (work / ANSWERS_FILE).exists():  # A teacher that wrote no pair has still had its half of the time.
        untaught = dataclasses.replace(PRESETS["pretrained"], minutes=TAUGHT.minutes)
        presets["pretrained"] = TAUGHT if prepared["pairs"] else untaught
    if not gpus and (work / "plan.json").exists() and read_json(work / "plan.json", PLAN_FORMAT)["gpus"]:
        _leave_gpu(out, work)
    if not (work / "plan.json").exists():
        name = "pretrained" if "pretrained" in prepared else options.preset
        name = _choose_preset(work / "data", prepared["domains"]) if name == "auto" else name
        spent = (time.monotonic() - started) / 60 + minutes_taken(work / ANSWERS_FILE)
        schedule = _schedule(presets[name], prepared, options, gpus, spent)
        write_json(work / "plan.json", {"format": PLAN_FORMAT, "preset": name, **dataclasses.asdict(schedule)})
    plan = read_json(work / "plan.json", PLAN_FORMAT)
    preset = presets[plan["preset"]]
    schedule = Schedule(plan["updates"], plan["prior_updates"], min(gpus, plan["gpus"]), plan["stop_minutes"])
    of_priors = f"{plan['prior_updates']} updates of the priors, " * ("priors" in preset.stages)
    logger.info(
        "preset %s: %s%d %sof the model", plan["preset"], of_priors, plan["updates"], "updates " * (not of_priors)
    )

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
    export(commands, model.folder, out, options.negation, private_words(corpus, given), not given.dictionary)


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


def _choose_preset(data: Path, domains: list[str]) -> str:
    samples = [list(islice(training_tokens(data, domain), 20_000)) for domain in domains]
    return "translate" if any(lexicon.needs_lexicon(*pair) for pair in combinations(samples, 2)) else "light"
