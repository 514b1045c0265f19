"""Sentence pairs from two files, or from one file of `source ||| target` or of two columns."""

import itertools
import logging
import os
import re
from collections.abc import Iterator, Sequence

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.reading import display_name, read_lines

FilePath = str | os.PathLike[str]
Sentence = str | Sequence[str]
"""A tokenised line, or its tokens."""

logger = logging.getLogger(__name__)

_SEPARATOR = "|||"
_NUMBER = re.compile(r"(\d{1,9})\t")
_OTHER_SPACE = re.compile(r"[^\S \t]")


def tokens(sentence: Sentence) -> Sequence[str]:
    """Split on ASCII space and tab only, so that a no-break or ideographic space can be a token."""
    return list(filter(None, sentence.replace("\t", " ").split(" "))) if isinstance(sentence, str) else sentence


def read_pairs(
    source: FilePath, target: FilePath | None, encoding: str | None = None, any_space: bool = False
) -> Iterator[tuple[str, str]]:
    """Yield a source and a target line for each line of the input.

    Unless the caller splits at `any_space`, the first space that `tokens` does not split at gets a warning.
    """
    pairs = _read_joined(source, encoding) if target is None else _read_apart(source, target, encoding)
    warned = any_space
    for number, pair in enumerate(pairs, 1):
        if not warned and (space := _OTHER_SPACE.search("".join(pair))):
            warned = True
            logger.warning(
                "line %d has the space U+%04X, which is read as part of a token; fairseq-preprocess splits there, "
                "and so does --split-whitespace",
                number,
                ord(space[0]),
            )
        yield pair


def _numbered_lines(path: FilePath, encoding: str | None, alone: bool) -> Iterator[tuple[int | None, str]]:
    """Each line, apart from the number that counts it before a tab, as in SimAlign's files."""
    rest = read_lines(path, encoding)
    start = list(itertools.islice(rest, 2))
    is_pair = alone and all(line.count("\t") < 2 and _SEPARATOR not in line for line in start)
    if numbered := not is_pair and _is_numbered(start):
        logger.warning(
            "%s: the number before each line's tab is read as a line number; to align it, put a space for the tab",
            display_name(path),
        )
    for number, line in enumerate(itertools.chain(start, rest), 1):
        if not numbered or not line.strip():
            yield None, line
        elif found := _NUMBER.match(line + "\t"):
            yield int(found[1]), line[found.end() :]
        else:
            raise UserError(f"{display_name(path)}, line {number}: it lacks the number and tab of line 1; add them")


def _is_numbered(start: list[str]) -> bool:
    numbers = [int(found[1]) if (found := _NUMBER.match(line + "\t")) else -2 for line in start if line.strip()]
    counting = numbers in ([0], [1]) or (len(numbers) == 2 and numbers[1] - numbers[0] == 1)
    return counting and "\t" in start[0]


def _read_joined(path: FilePath, encoding: str | None) -> Iterator[tuple[str, str]]:
    tabbed = None
    for number, (_, line) in enumerate(_numbered_lines(path, encoding, alone=True), 1):
        if tabbed is None and line.strip(" \t"):
            tabbed = _SEPARATOR not in line and "\t" in line
        if tabbed:
            if line.strip(" \t") and line.count("\t") != 1:
                raise UserError(f"{display_name(path)}, line {number}: write a source, one tab and a target")
            yield line.partition("\t")[::2]
            continue
        source, separator, target = line.partition(_SEPARATOR)
        if not separator and line.strip(" \t"):
            raise UserError(
                f"{display_name(path)}, line {number}: no {_SEPARATOR}; "
                f"write each pair as 'source {_SEPARATOR} target', or give a source file and a target file"
            )
        if separator and line.rindex(_SEPARATOR) != len(source):
            raise UserError(
                f"{display_name(path)}, line {number}: more than one {_SEPARATOR}; "
                "remove the extra one, or give a source file and a target file"
            )
        yield source.rstrip(" "), target.lstrip(" ")


def _read_apart(source: FilePath, target: FilePath, encoding: str | None) -> Iterator[tuple[str, str]]:
    if os.fspath(source) == os.fspath(target) == "-":
        raise UserError(f"standard input can be only one side; give one - and lines of 'source {_SEPARATOR} target'")
    sources = targets = 0
    unmatched = False  # Blank lines at the end of one file alone do no harm.
    for left, right in itertools.zip_longest(*(_numbered_lines(p, encoding, alone=False) for p in (source, target))):
        sources += left is not None
        targets += right is not None
        if left is not None and right is not None:
            if None not in (left[0], right[0]) and left[0] != right[0]:
                raise UserError(
                    f"line {sources} has the number {left[0]} in {display_name(source)} but {right[0]} in "
                    f"{display_name(target)}; line n of one must translate line n of the other"
                )
            yield left[1], right[1]
        else:
            unmatched |= any(side[1].strip() for side in (left, right) if side)
    if unmatched:
        raise UserError(
            f"{display_name(source)} has {sources} lines but {display_name(target)} has {targets}; "
            "line n of one must translate line n of the other"
        )
