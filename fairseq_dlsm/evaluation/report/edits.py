"""What a system did to the words: its edits, and how well it matches by word frequency."""

import difflib
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from fairseq_dlsm.evaluation.judges import MAX_LINES
from fairseq_dlsm.text.words import Word, split_at_spaces, split_prose

BUCKETS = {"0": 0, "1–4": 1, "5–19": 5, "20–99": 20, "100–999": 100, "1000+": 1000}
"""Each range of training frequencies, with its lowest count."""
MAX_PHRASE = 60
"""An edit of more characters is a rewrite, not a substitution."""


class Edit(NamedTuple):
    """`source[removed]` became `output[added]`. One of the two may be empty."""

    removed: slice
    added: slice


def words_of(line: str, tokenizer: str) -> list[Word]:
    """The words of a line, in a corpus for which BLEU uses `tokenizer`."""
    return split_at_spaces(line) if tokenizer == "none" else split_prose(line, clitics=())


def find_edits(source: str, output: str, tokenizer: str) -> Iterator[Edit]:
    """The runs of whole words in which two lines differ, from left to right."""
    before, after = words_of(source, tokenizer), words_of(output, tokenizer)
    matcher = difflib.SequenceMatcher(None, [word.token for word in before], [word.token for word in after])
    for operation, start, end, new_start, new_end in matcher.get_opcodes():
        if operation != "equal":
            yield Edit(_span(before[start:end]), _span(after[new_start:new_end]))


def substitutions(sources: Sequence[str], outputs: Sequence[str], tokenizer: str) -> Counter[tuple[str, str]]:
    """How often each short run of words gave way to another, or to or from nothing."""
    return Counter(
        (source[edit.removed], output[edit.added])
        for source, output in zip(sources, outputs, strict=True)
        for edit in find_edits(source, output, tokenizer)
        if all(span.stop - span.start <= MAX_PHRASE for span in edit)
    )


def count_words(lines: Iterable[str], tokenizer: str) -> Counter[str]:
    """The frequency of each word in at most `MAX_LINES` lines."""
    return Counter(word.token for line in itertools.islice(lines, MAX_LINES) for word in words_of(line, tokenizer))


class WordMatches:
    """Word F1 by frequency, as in compare-mt (Neubig et al. 2019). Matches are clipped within each sentence."""

    def __init__(self) -> None:
        self._matched: Counter[str] = Counter()
        self._total: Counter[str] = Counter()

    def add(self, output: str, reference: str, frequency: Mapping[str, int], tokenizer: str) -> None:
        """Count one sentence."""
        written, wanted = count_words([output], tokenizer), count_words([reference], tokenizer)
        for word, count in (written + wanted).items():
            bucket = next(name for name, lowest in reversed(BUCKETS.items()) if frequency.get(word, 0) >= lowest)
            self._matched[bucket] += min(written[word], wanted[word])
            self._total[bucket] += count

    def f1(self) -> dict[str, float]:
        """In percent, for the buckets that hold any word."""
        return {bucket: 200 * self._matched[bucket] / self._total[bucket] for bucket in BUCKETS if self._total[bucket]}


def _span(words: Sequence[Word]) -> slice:
    return slice(words[0].start, words[-1].end) if words else slice(0, 0)
