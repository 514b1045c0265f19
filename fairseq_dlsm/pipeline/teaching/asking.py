"""Which sentences a teacher is asked to rewrite, and the file that keeps its answers."""

import logging
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice, permutations
from operator import itemgetter
from pathlib import Path
from typing import Any

from fairseq_dlsm.backbones.allocator import keep_memory
from fairseq_dlsm.pipeline.teaching.teacher import Teacher
from fairseq_dlsm.pipeline.workspace import read_json, write_json
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Source, Words
from fairseq_dlsm.rewriting.seq2seq.spelling import prose
from fairseq_dlsm.storage import Format
from fairseq_dlsm.text.codec import Codec
from fairseq_dlsm.text.corpus import Corpus

logger = logging.getLogger(__name__)

ANSWERS = Format()
"""MODEL.work/teacher.json."""
MOST_QUESTIONS = 2240
BATCH = 16
LENGTHS = range(5, 31)
"""In words. A shorter sentence shows little style, and a small teacher loses its way in a longer one."""
MOST_LINES = 20_000

Answer = tuple[Source, str]


@dataclass
class Classroom:
    """A corpus as a teacher gets to see it."""

    corpus: Corpus
    codec: Codec
    descriptions: Mapping[str, str]
    """Words for the style of a domain, where its name will not do."""
    seed: int
    negation: str = "auto"

    @cached_property
    def sentences(self) -> list[dict[Words, str]]:
        """For each domain, the words of its sentences, each with its text."""
        return [
            {
                tuple(word.token for word in sentence.words): line[sentence.words[0].start : sentence.words[-1].end]
                for line in islice(self.corpus.lines("train", domain), MOST_LINES)
                for sentence in self.codec.split(line)
                if not sentence.cut
            }
            for domain in self.corpus.domains
        ]

    @cached_property
    def profile(self) -> Profile:
        return replace(Profile.learn(self.sentences), negation_setting=self.negation)

    def ask(self, name: str, device: str, file: Path, minutes: float) -> list[Answer]:
        """The answers that the teacher `name` has time for.

        `file` keeps the answers and the time that they took, so that none is asked for twice.
        """
        seconds, known = itemgetter("seconds", "answers")(_read(file))
        teacher = cache(Teacher.open)
        answered: list[Answer] = []
        for source, target, batch in islice(self._batches(), MOST_QUESTIONS // BATCH):
            styles = [self.descriptions.get(domain := self.corpus.domains[at], domain) for at in (source, target)]
            texts = [self.sentences[source][words] if self.codec.mode == "raw" else prose(words) for words in batch]
            table = known.setdefault("\t".join([name, *styles]), {})
            if new := [text for text in texts if text not in table]:
                if seconds >= 60 * minutes:
                    break
                answer = teacher(name, device)
                started = time.monotonic()
                keep_memory()
                table.update(zip(new, answer(new, *styles), strict=True))
                seconds += time.monotonic() - started
                write_json(file, ANSWERS.stamp({"seconds": seconds, "answers": known}))
                if len(answered) % (10 * BATCH) == 0:
                    logger.info("teacher: %d sentences in %.1f minutes", len(answered) + len(new), seconds / 60)
            answered += [(Source(w, source, target), table[text]) for w, text in zip(batch, texts, strict=True)]
        return answered

    def _batches(self) -> Iterator[tuple[int, int, Sequence[Words]]]:
        """The directions take turns."""
        rng, directions = random.Random(self.seed), list(permutations(range(len(self.sentences)), 2))
        pools = [[words for words in self.sentences[source] if len(words) in LENGTHS] for source, _ in directions]
        pools = [rng.sample(pool, len(pool)) for pool in pools]
        for start in range(0, max(map(len, pools)), BATCH):
            for direction, pool in zip(directions, pools, strict=True):
                if batch := pool[start : start + BATCH]:
                    yield *direction, batch


def minutes_taken(file: Path) -> float:
    """By the teacher whose answers `file` keeps."""
    return float(_read(file)["seconds"] / 60)


def _read(file: Path) -> dict[str, Any]:
    return read_json(file, ANSWERS.version, ("seconds", "answers")) if file.exists() else {"seconds": 0, "answers": {}}
