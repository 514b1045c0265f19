"""A model of the `llm` preset as the teacher of a pretrained network: it writes pairs, and judges its student."""

import logging
import time
from itertools import combinations
from pathlib import Path

from fairseq_dlsm.backbones.allocator import release_memory
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.pipeline.llm import inputs
from fairseq_dlsm.pipeline.options import AUTO, NONE, FitOptions
from fairseq_dlsm.pipeline.presets import student_minutes
from fairseq_dlsm.pipeline.teaching.answers import Answers
from fairseq_dlsm.pipeline.teaching.asking import ask, sift_drafts
from fairseq_dlsm.pipeline.teaching.teacher import open_teacher
from fairseq_dlsm.pipeline.workspace import ANSWERS_FILE
from fairseq_dlsm.rewriting.description import DESCRIPTION
from fairseq_dlsm.rewriting.seq2seq.parts import ENOUGH_PAIRS
from fairseq_dlsm.text.corpus import Corpus

logger = logging.getLogger(__name__)

SHARE = 0.6
"""Of a fit's time, what the teacher gets. A pair costs it some tens of times what the student spends on learning it."""
FEWEST_MINUTES = 20


def wants_teacher(corpus: Corpus, options: FitOptions) -> bool:
    """A fit that is short, names its own base or has pairs enough gets none, unless it asks for one."""
    if options.teacher != AUTO or options.guides:
        return options.teacher != NONE
    hurried = options.updates or (options.minutes or FEWEST_MINUTES) < FEWEST_MINUTES
    own_base = options.prepare.get("base") not in (None, AUTO)
    if options.preset != "pretrained" or hurried or own_base or corpus.has_only_pairs or _has_pairs(corpus):
        return False
    if not (suits := inputs.is_best(corpus, options)):
        logger.info("the default teacher has no room here, or does not know this language; --teacher names another")
    return suits


def with_taught_pairs(corpus: Corpus, work: Path, options: FitOptions, cpu: bool) -> Corpus:
    """Valid text is held out first, so that the fit is not judged on sentences that the teacher read or wrote."""
    corpus, answers = corpus.with_valid(options.seed), Answers(work / ANSWERS_FILE)
    if answers.drafts:
        pairs = list(sift_drafts(corpus, answers.drafts, options))
    else:
        started, minutes = time.monotonic(), SHARE * (options.minutes or student_minutes())
        teacher = open_teacher(corpus, work, options, cpu)
        answers.add({}, time.monotonic() - started)
        logger.info("teacher: rewriting your sentences, for up to %.0f minutes", max(0, minutes - answers.minutes))
        pairs = ask(teacher, corpus, answers, minutes, options.seed)
        del teacher
        release_memory()
    logger.info("teacher: kept %d of its %d rewrites", len(pairs), len(answers))
    corpus = corpus.with_pairs(pairs) if pairs else corpus
    if not pairs:
        logger.warning("warning: the teacher wrote no usable pair; say what each style is with --describe NAME=WORDS")
    elif not _has_pairs(corpus):
        logger.warning(
            "warning: a student needs %d pairs, so this network learns mostly from swapped words; "
            "for a better one give more text or --minutes, a GPU or an --endpoint",
            ENOUGH_PAIRS,
        )
    return corpus


def _has_pairs(corpus: Corpus) -> bool:
    counts = (sum(pair.keys() >= {*two} for pair in corpus.pairs) for two in combinations(corpus.domains, 2))
    return min(counts) >= ENOUGH_PAIRS


def check(corpus: Corpus, options: FitOptions) -> None:
    """Refuse descriptions and guides of unknown domains, and those that a fitted teacher would not read."""
    for flag, named in (("--describe", options.describe), ("--guide", options.guides)):
        if unknown := sorted(name for name in named if name is not None and name not in corpus.domains):
            raise UserError(f"{flag} names no domain {unknown[0]!r}; choose from {', '.join(corpus.domains)}")
        if named and (Path(options.teacher) / DESCRIPTION).is_file():
            raise UserError(f"--teacher {options.teacher} is fitted already; drop {flag}, and edit its files instead")
