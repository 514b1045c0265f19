"""Pairs for a style that no few words mark: a teacher rewrites some sentences, and the sound rewrites are kept."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from fairseq_dlsm.backbones import languages, sources
from fairseq_dlsm.backbones.embedder import Embedder
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.pipeline import pretrained
from fairseq_dlsm.pipeline.prepare import PrepareOptions
from fairseq_dlsm.pipeline.teaching.asking import Classroom
from fairseq_dlsm.pipeline.teaching.sifting import sift
from fairseq_dlsm.rewriting.seq2seq.parts import ENOUGH_PAIRS
from fairseq_dlsm.text.corpus import Corpus
from fairseq_dlsm.text.learning import learn_codec

logger = logging.getLogger(__name__)

AUTO, NONE = "auto", "none"


@dataclass(frozen=True)
class Lesson:
    teacher: str
    """A name or folder, or `AUTO` for the default where the corpus needs one."""
    descriptions: Mapping[str, str]
    minutes: float
    device: str
    answers: Path
    negation: str = "auto"


def with_taught_pairs(corpus: Corpus, options: PrepareOptions, lesson: Lesson) -> Corpus:
    """The corpus with the teacher's pairs, if it gets a teacher."""
    codec = learn_codec(corpus, tokenize=options.tokenize, max_tokens=options.max_tokens)
    room = Classroom(corpus, codec, lesson.descriptions, options.seed, lesson.negation)
    if lesson.teacher != AUTO:
        return _taught(room, sources.locate(lesson.teacher), options, lesson)
    if not _needs_teacher(room):
        return corpus
    logger.info("no few words mark these styles, so a teacher will write pairs; --teacher none does without")
    try:
        return _taught(room, languages.ENGLISH_TEACHER, options, lesson)
    except sources.Unavailable as error:
        logger.warning("warning: going on without a teacher: %s", str(error).split("; ")[0])
        return corpus


def check_descriptions(descriptions: Mapping[str, str], corpus: Corpus) -> None:
    if unknown := sorted(descriptions.keys() - corpus.domains):
        raise UserError(f"--describe names no domain {unknown[0]!r}; choose from {', '.join(corpus.domains)}")


def _needs_teacher(room: Classroom) -> bool:
    """Where a style has words of its own, counting finds them, and a small teacher spoils more than it adds."""
    if len(room.corpus.pairs) >= ENOUGH_PAIRS or pretrained.language(room.corpus) != "en":
        return False
    return not any(map(any, room.profile.styled))


def _taught(room: Classroom, teacher: str, options: PrepareOptions, lesson: Lesson) -> Corpus:
    """Valid text is held out first, so that the fit is not judged on sentences that the teacher read or wrote."""
    room = replace(room, corpus=room.corpus.with_valid(options.seed))
    logger.info("teacher, for up to %.0f minutes: %s", lesson.minutes, sources.announce(teacher))
    answers = room.ask(teacher, lesson.device, lesson.answers, lesson.minutes)
    name = pretrained.choose_models(room.corpus, options.named_models)[sources.EMBEDDER]
    embedder = Embedder(sources.load_model(name, sources.EMBEDDER), sources.load_tokenizer(name, sources.EMBEDDER))
    pairs = list(sift(room, answers, embedder))
    logger.info("teacher: kept %d of its %d rewrites", len(pairs), len(answers))
    if not pairs:
        logger.warning("warning: the teacher wrote no usable pair; say what each style is with --describe NAME=WORDS")
    return room.corpus.with_pairs(pairs) if pairs else room.corpus
