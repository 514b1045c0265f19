"""Links as text: the `i-j` lines that aligners print, and the usual spellings of gold links."""

import functools
import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fairseq_dlsm.alignment.reading import FilePath, tokens
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.reading import display_name, read_lines

logger = logging.getLogger(__name__)

Link = tuple[int, int]
Lengths = Sequence[tuple[int, int]]
"""The numbers of source and target tokens of each pair."""

_LINK = re.compile(r"([0-9]{1,9})([-?pP])([0-9]{1,9})")
_NUMBERED = re.compile(r"^\d+(\t|$)")
_NAACL = re.compile(r"\s*([0-9]{1,7})\s+([0-9]{1,9})\s+([0-9]{1,9})(?:\s+([SPsp]))?(?:\s+[0-9.]+)?\s*")


class Links(NamedTuple):
    """The links of one pair, from 0. The possible ones include the sure ones."""

    sure: set[Link]
    possible: set[Link]


class _Written(NamedTuple):
    line: int
    pair: int
    source: int
    target: int
    sure: bool


def format_links(links: Iterable[Link]) -> str:
    """`0-0 1-2`."""
    return " ".join(itertools.starmap(_spell, links))


_spell = functools.lru_cache(1 << 14)("{}-{}".format)


def read_links(
    path: FilePath,
    base: int | None = 0,
    lengths: Lengths | None = None,
    first: int | None = None,
    encoding: str | None = None,
) -> list[Links]:
    """Read a line of `i-j` (sure), `i?j` or `ipj` (possible) for each pair, or NAACL's `0001 5 1 S` for each link.

    Args:
        base: the position of the first word. With None it is 1 if no position is 0, and a warning says so.
            NAACL's format always counts from 1, and its links to 0 (NULL) are dropped.
        lengths: if given, every link must lie within them.
        first: read only this many pairs.
    """
    return parse_links(_gold_lines(path, encoding), display_name(path), base, lengths, first)


def parse_links(
    lines: Iterable[str], name: str, base: int | None, lengths: Lengths | None, first: int | None = None
) -> list[Links]:
    """Like `read_links`, from the lines of what messages call `name`."""
    written, pairs, naacl = _parse(lines, name, first)
    if naacl:
        base = 1
    elif base is None:
        base = int(bool(written) and all(link.source and link.target for link in written))
        if base:
            logger.warning("%s has no position 0, so it is read as counting from 1; --gold-base overrides that", name)
    if lengths is not None and written and max(link.pair for link in written) >= len(lengths):
        raise UserError(
            f"{name} covers {pairs} pairs but the text has {len(lengths)}; give the text that it belongs to"
        )
    result = [Links(set(), set()) for _ in range(pairs)]
    for line, pair, source, target, sure in written:
        link = source - base, target - base
        if min(link) < 0:
            raise UserError(f"{name}, line {line}: link {source}-{target} has a 0, but positions count from 1")
        if lengths is not None and (link[0] >= lengths[pair][0] or link[1] >= lengths[pair][1]):
            raise UserError(
                f"{name}, line {line}: link {source}-{target} is out of range for {lengths[pair][0]} source and "
                f"{lengths[pair][1]} target tokens, counting from {base}; check the order of the languages and the base"
            )
        result[pair].possible.add(link)
        if sure:
            result[pair].sure.add(link)
    return result


def _gold_lines(path: FilePath, encoding: str | None) -> Iterator[str]:
    """Without the number that SimAlign puts before each line's links."""
    return (line if _NAACL.fullmatch(line) else _NUMBERED.sub("", line) for line in read_lines(path, encoding))


def _parse(lines: Iterable[str], name: str, first: int | None) -> tuple[list[_Written], int, bool]:
    written: list[_Written] = []
    naacl, number = None, 0
    for number, line in enumerate(lines, 1):
        if naacl is None and line.strip():
            naacl = bool(_NAACL.fullmatch(line))
        if naacl and line.strip():
            match = _NAACL.fullmatch(line)
            if not match or not int(match[1]):
                raise UserError(f"{name}, line {number}: expected a link like '0001 5 1 S', with pairs counted from 1")
            pair, source, target = map(int, match.group(1, 2, 3))
            if first is None or pair <= first:
                written.append(_Written(number, pair - 1, source, target, match[4] not in ("P", "p")))
        elif not naacl:
            if naacl is not None and first is not None and number > first:
                break
            for token in tokens(line.partition("|||")[0]):
                if not (match := _LINK.fullmatch(token)):
                    raise UserError(f"{name}, line {number}: {token[:40]!r} is not a link; write i-j, i?j or ipj")
                written.append(_Written(number, number - 1, int(match[1]), int(match[3]), match[2] == "-"))
    if naacl:
        pairs = max((link.pair + 1 for link in written), default=0)
        return [link for link in written if link.source and link.target], pairs, True
    return written, number if first is None else min(number, first), False
