"""Sentence pairs from two files, or from one file of `source ||| target`."""

import itertools
import os
from collections.abc import Iterator, Sequence

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.reading import display_name, read_lines

FilePath = str | os.PathLike[str]
Sentence = str | Sequence[str]
"""A tokenised line, or its tokens."""

_SEPARATOR = "|||"


def tokens(sentence: Sentence) -> Sequence[str]:
    """Split on ASCII space and tab only, so that a no-break or ideographic space can be a token."""
    return list(filter(None, sentence.replace("\t", " ").split(" "))) if isinstance(sentence, str) else sentence


def read_pairs(source: FilePath, target: FilePath | None, encoding: str | None = None) -> Iterator[tuple[str, str]]:
    """Yield a source and a target line for each line of the input."""
    return _read_joined(source, encoding) if target is None else _read_apart(source, target, encoding)


def _read_joined(path: FilePath, encoding: str | None) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(read_lines(path, encoding), 1):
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
    for left, right in itertools.zip_longest(read_lines(source, encoding), read_lines(target, encoding)):
        sources += left is not None
        targets += right is not None
        if left is not None and right is not None:
            yield left, right
    if sources != targets:
        raise UserError(
            f"{display_name(source)} has {sources} lines but {display_name(target)} has {targets}; "
            "line n of one must translate line n of the other"
        )
