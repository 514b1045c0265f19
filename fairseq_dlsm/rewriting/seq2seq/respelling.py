"""Give a network's output the user's own spelling, wherever it did not mean to change it."""

from difflib import SequenceMatcher

from fairseq_dlsm.rewriting.proposing import Words


def respell(written: Words, read: Words, source: Words) -> Words:
    """`written`, with the `source`'s words for each run that it copied from `read`, the source as it was read.

    A tokeniser may split or normalise a word in its own way, and a network may change its case in passing.
    """
    before, after = ([_fold(word) for word in words] for words in (read, written))
    copied: dict[int, int] = {}
    for start, first, size in SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks():
        copied.update((start + step, first + step) for step in range(size))
    result: list[tuple[str, ...]] = [(word,) for word in written]
    for tag, start, stop, first, last in SequenceMatcher(None, read, source, autojunk=False).get_opcodes():
        runs = [(at, at + 1, at - start + first, at - start + first + 1) for at in range(start, stop)]
        for a, b, c, d in runs if tag == "equal" else [(start, stop, first, last)]:
            places = [copied.get(at, -2) for at in range(a, b)]
            if not places or places[0] < 0 or places != list(range(places[0], places[0] + b - a)):
                continue
            if tag != "equal" or ((a == 0) == (places[0] == 0) and not _is_polite(written[places[0]], read[a], a)):
                result[places[0] : places[-1] + 1] = [source[c:d], *[()] * (b - a - 1)]
    return tuple(word for words in result for word in words)


def _fold(word: str) -> str:
    return word.lower().replace("’", "'")


def _is_polite(new: str, old: str, at: int) -> bool:
    """Inside a sentence, a capital may be the very change, as from "sie" to "Sie"."""
    return at > 0 and new[:1] != old[:1] and new[1:] == old[1:] and new[:1].isalpha()
