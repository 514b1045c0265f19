"""Which sentences a teacher is asked to rewrite, and which of its answers are fit to learn from."""

import logging
import math
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, islice, permutations

from fairseq_dlsm.pipeline.options import FitOptions
from fairseq_dlsm.pipeline.teaching.answers import Answers
from fairseq_dlsm.pipeline.teaching.selecting import most_telling
from fairseq_dlsm.rewriting.checks import CHECKS
from fairseq_dlsm.rewriting.llm.edits import Text
from fairseq_dlsm.rewriting.options import Search
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Source
from fairseq_dlsm.rewriting.rewriter import Rewriter
from fairseq_dlsm.rewriting.seq2seq.parts import ENOUGH_PAIRS
from fairseq_dlsm.text.codec import Codec
from fairseq_dlsm.text.corpus import Corpus
from fairseq_dlsm.text.pairs import Pair
from fairseq_dlsm.text.protecting import Terms

logger = logging.getLogger(__name__)

MOST_QUESTIONS = 8000
BATCH = 64
OVERTIME = 1.35
LENGTHS = range(3, 41)
"""In words and marks. A shorter sentence shows little style, and a longer one takes the time of several."""
MOST_LINES = 50_000
COPIES = 0.25
"""For each rewrite, the student is shown at most so many sentences that stay as they are."""


def ask(teacher: Rewriter, corpus: Corpus, answers: Answers, minutes: float, seed: int) -> list[Pair]:
    """The pairs that the teacher has time for. `minutes` counts those that `answers` have taken already."""
    sentences = {domain: _sentences(corpus, domain, teacher.codec) for domain in corpus.domains}
    for source, target, batch in islice(_batches(sentences, seed), MOST_QUESTIONS // BATCH):
        if new := [text for text in batch if (source, target, text) not in answers.known]:
            if answers.known and not _goes_on(answers, minutes, math.comb(len(sentences), 2)):
                break
            started, before = time.monotonic(), answers.minutes
            lessons = _lessons(teacher, new, teacher.names.index(source), teacher.names.index(target))
            found = {(source, target, text): lesson for text, lesson in zip(new, lessons, strict=True)}
            answers.add(found, time.monotonic() - started)
            if answers.minutes // 2 > before // 2:
                logger.info("teacher: %d sentences after %.0f of %.0f minutes", len(answers), answers.minutes, minutes)
    return pairs_of(answers, corpus.domains)


def pairs_of(answers: Answers, domains: Sequence[str]) -> list[Pair]:
    """Those that a student learns from."""
    pairs = [{source: old, target: new} for (source, target, old), new in answers.known.items() if new]
    groups = ([pair for pair in pairs if pair.keys() == {*ends}] for ends in combinations(domains, 2))
    return [pair for group in groups for pair in _with_few_copies(group)]


def _goes_on(answers: Answers, minutes: float, pairs_of_domains: int) -> bool:
    """A network without enough pairs is far worse, so the teacher gets more time if that will bring it there."""
    share = sum(map(bool, answers.known.values())) / (ENOUGH_PAIRS * pairs_of_domains)
    return answers.minutes < minutes or (share < 1 and answers.minutes < OVERTIME * minutes * share)


def _with_few_copies(pairs: Sequence[Pair]) -> Iterator[Pair]:
    """Where most sentences need no edit, they would take most of the student's time. Enough stay for it to be one."""
    rewrites = sum(len({*pair.values()}) > 1 for pair in pairs)
    room = max(int(COPIES * rewrites), ENOUGH_PAIRS - rewrites)
    for pair in pairs:
        copied = len({*pair.values()}) == 1
        room -= copied
        if room >= 0 or not copied:
            yield pair


def _lessons(teacher: Rewriter, texts: Sequence[str], source: int, target: int) -> list[str | None]:
    """Each first rewrite that passes the checks and has left the old style. A sentence that needs no edit is its own.

    The judge and the second tries would take more time than the rewrites, and a student gains more from more pairs.
    """
    hasty = replace(teacher, chooser=replace(teacher.chooser, retry=None))
    search = Search(teacher.strength, rated=False)
    results = [draft.result() for draft in hasty(texts, source, target, search, Terms())]
    faults = teacher.find([result.text for result in results], source, target, search, Terms())
    return [None if found or result.withheld else result.text for result, found in zip(results, faults, strict=True)]


def _sentences(corpus: Corpus, domain: str, codec: Codec) -> list[str]:
    """Each once, but for those that have a counterpart already."""
    paired = {pair.get(domain) for pair in corpus.pairs}
    lines = (line for line in islice(corpus.lines("train", domain), MOST_LINES) if line.strip() not in paired)
    split = ((line, sentence) for line in lines for sentence in codec.split(line))
    whole = (line[s.place] for line, s in split if len(s.words) in LENGTHS and not s.cut)
    return list(dict.fromkeys(whole))


def _batches(sentences: Mapping[str, Sequence[str]], seed: int) -> Iterator[tuple[str, str, Sequence[str]]]:
    """The directions take turns."""
    queues = {
        (a, b): most_telling(sentences[a], sentences[b], random.Random(seed)) for a, b in permutations(sentences, 2)
    }
    for _ in range(0, max(map(len, sentences.values())), BATCH):
        for direction, queue in queues.items():
            if batch := list(islice(queue, BATCH)):
                yield *direction, batch


def sift_drafts(corpus: Corpus, drafts: Mapping[str, Mapping[str, str]], options: FitOptions) -> Iterator[Pair]:
    """Those of the unchecked answers that change the words, keep most of them, and pass the checks."""
    domains = {options.describe.get(domain, domain): domain for domain in corpus.domains}
    texts = ([Text(line).keys for line in islice(corpus.lines("train", d), MOST_LINES)] for d in corpus.domains)
    profile = Profile(Profile.learn(texts).rates, options.negation)
    for key, table in drafts.items():
        names = [domains[style] for style in key.split("\t")[1:]]
        for sides in table.items():
            old, new = (tuple(word.token for word in Text(side).words) for side in sides)
            source = Source(old, corpus.domains.index(names[0]), corpus.domains.index(names[1]))
            close = old != new and 2 * len({*old} & {*new}) > max(len({*old}), len({*new}))
            if close and not any(check(source, new, profile) for check in CHECKS):
                yield dict(zip(names, sides, strict=True))
