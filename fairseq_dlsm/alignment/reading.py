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
    source: FilePath, target: FilePath | None, encoding: str | None = None, split_whitespace: bool = False
) -> Iterator[tuple[str, str]]:
    """Yield a source and a target line for each line of the input."""
    pairs = _read_joined(source, encoding) if target is None else _read_apart(source, target, encoding)
    warned = False
    for number, pair in enumerate(pairs, 1):
        if split_whitespace:
            pair = " ".join(pair[0].split()), " ".join(pair[1].split())
        elif not warned and (space := _OTHER_SPACE.search("".join(pair))):
            warned = True
            logger.warning(
                "line %d has the space U+%04X, which is read as part of a token; fairseq-preprocess splits there, "
                "and so does --split-whitespace",
                number,
                ord(space[0]),
            )
        yield pair


def without_numbers(path: FilePath, encoding: str | None) -> Iterator[str]:
    """The lines of a file. If it counts them from 0 or 1 before a tab, as SimAlign's files do, that is dropped."""
    lines = read_lines(path, encoding)
    first = list(itertools.islice(lines, 2))
    numbers = [int(found[1]) if (found := _NUMBER.match(line)) else None for line in first]
    if numbers not in ([0], [1], [0, 1], [1, 2]):
        yield from itertools.chain(first, lines)
        return
    for number, line in enumerate(itertools.chain(first, lines), 1):
        if not (found := _NUMBER.match(line + "\t")) and line.strip():
            raise UserError(f"{display_name(path)}, line {number}: it lacks the number and tab of line 1; add them")
        yield line[found.end() :] if found else line


def _read_joined(path: FilePath, encoding: str | None) -> Iterator[tuple[str, str]]:
    tabbed = None
    for number, line in enumerate(without_numbers(path, encoding), 1):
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
        yield source, target


def _read_apart(source: FilePath, target: FilePath, encoding: str | None) -> Iterator[tuple[str, str]]:
    if os.fspath(source) == os.fspath(target) == "-":
        raise UserError(f"standard input can be only one side; give one - and lines of 'source {_SEPARATOR} target'")
    sources = targets = 0
    for left, right in itertools.zip_longest(without_numbers(source, encoding), without_numbers(target, encoding)):
        sources += left is not None
        targets += right is not None
        if left is not None and right is not None:
            yield left, right
    if sources != targets:
        raise UserError(
            f"{display_name(source)} has {sources} lines but {display_name(target)} has {targets}; "
            "line n of one must translate line n of the other"
        )
