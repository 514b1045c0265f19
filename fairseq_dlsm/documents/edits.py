"""A text's sentences, and the words in which a rewrite differs from its source."""

import difflib
import os
import re
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import regex

from fairseq_dlsm.text.protecting import Terms, find_prose, split_around_fields
from fairseq_dlsm.text.sentences import split_sentences
from fairseq_dlsm.text.words import split_prose

WORD = regex.compile(r"\{\d+\} | [\w--[\p{Han}\p{Hiragana}\p{Thai}]]+(?:['’]\w+)* | (?=\S)\X", regex.VERBOSE | regex.V1)
_RED, _GREEN, _PLAIN = "\x1b[31;9m", "\x1b[32;1m", "\x1b[0m"
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")


class Edit(NamedTuple):
    """`source[removed]` became `text[added]`. Between edits the two are equal, spaces included."""

    removed: slice
    added: slice


def sentence_spans(text: str, terms: Terms | None = None) -> list[slice]:
    """The sentences that have words. None ends inside one of the `terms`, such as `Yahoo! Mail`."""
    inside = {place for left, right in (terms.spans(text) if terms else []) for place in range(left + 1, right)}
    spans = list[slice]()
    for start, end in find_prose(text):
        words = split_around_fields(text[start:end], lambda part: split_prose(part, clitics=()))
        for sentence in split_sentences(words):
            first = start + sentence[0].start
            spans.append(slice(spans.pop().start if spans and first in inside else first, start + sentence[-1].end))
    return [span for span in spans if any(map(str.isalpha, text[span]))]


def find_edits(
    source: str, text: str, looks: Sequence[Hashable] = (), new_looks: Sequence[Hashable] = ()
) -> Iterator[Edit]:
    """The runs of words and spaces in which two texts differ, from left to right.

    Where the `looks` of each side's characters are given, a word that is to look different differs too.
    """
    before, after = list(WORD.finditer(source)), list(WORD.finditer(text))
    keys = [(word[0], *looks[slice(*word.span())]) for word in before]
    new_keys = [(word[0], *new_looks[slice(*word.span())]) for word in after]
    matcher = difflib.SequenceMatcher(None, keys, new_keys, autojunk=False)
    same = [
        (before[block.a + offset].span(), after[block.b + offset].span())
        for block in matcher.get_matching_blocks()
        for offset in range(block.size)
    ]
    start = new_start = 0
    for (end, following), (new_end, new_following) in [*same, ((len(source), 0), (len(text), 0))]:
        old, new = source[start:end], text[new_start:new_end]
        if old != new or old.strip():
            left = _shared_spaces(old, new)
            right = _shared_spaces(old[left:][::-1], new[left:][::-1])
            yield Edit(slice(start + left, end - right), slice(new_start + left, new_end - right))
        start, new_start = following, new_following


def _shared_spaces(old: str, new: str) -> int:
    shared = os.path.commonprefix([old, new])
    return len(shared) - len(shared.lstrip())


def word_diff(source: str, text: str, colour: bool = False) -> str:
    """`source` with its edits marked as `[-old-]{+new+}`, or in a terminal's colours. Control characters are spelt."""
    removed, added = (f"{_RED}%s{_PLAIN}", f"{_GREEN}%s{_PLAIN}") if colour else ("[-%s-]", "{+%s+}")
    parts, done = [], 0
    for edit in find_edits(source, text):
        parts.append(_visible(source[done : edit.removed.start]))
        changes = (removed, source[edit.removed]), (added, text[edit.added])
        parts += [form % _visible(words) for form, words in changes if words]
        done = edit.removed.stop
    return "".join(parts) + _visible(source[done:])


def _visible(text: str) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)
