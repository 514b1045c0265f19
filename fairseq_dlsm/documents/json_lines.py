"""One key of a JSON Lines file. Every other value keeps its spelling."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from fairseq_dlsm.documents.columns import HEAD, NoColumn, find_column, taken
from fairseq_dlsm.documents.passages import Passage, Piece
from fairseq_dlsm.errors import UserError

_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"\s*[{:,]\s*")
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


class _Value(Passage):
    def write(self, text: str) -> str | None:
        return json.dumps(text, ensure_ascii=self.raw.isascii() and "\\u" in self.raw)


def read_json_lines(lines: Iterable[str], name: str, column: str | None, output: str | None) -> Iterator[Piece]:
    """The pieces of a file. A record in which `column` is missing, or is no string, stays as it is."""
    records = ((number, line, _parse(line, number, name)) for number, line in enumerate(lines, 1))
    head = list(itertools.islice(records, HEAD))
    keys = list(dict.fromkeys(key for _, _, record in head for key in record))
    found = find_column(keys, column)
    if keys and not found:
        texts = {key: [text for _, _, record in head if isinstance(text := record.get(key), str)] for key in keys}
        raise NoColumn(name, column, texts)
    key = keys[found[0]] if found else column or ""
    for number, line, record in itertools.chain(head, records):
        if output is not None and output in record:
            raise taken(name, output)
        text = record.get(key)
        if not isinstance(text, str):
            yield line
            continue
        span = _spans(line)[key]
        before, after = line[: span.start], line[span.stop :]
        if output is not None:
            end = len(line.rstrip()[:-1].rstrip())
            before, after = f"{line[:end]}, {json.dumps(output)}: ", line[end:]
        is_prose = text.strip() and not _HALF_A_CHARACTER.search(text)
        yield from (before, _Value(number, line[span], text) if is_prose else line[span], after)


def _parse(line: str, number: int, name: str) -> dict[str, Any]:
    try:
        record = json.loads(line) if line.strip() else {}
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise UserError(f'{name}, line {number}: not a JSON object; write one such as {{"text": "..."}} on each line')
    return record


def _spans(line: str) -> dict[str, slice]:
    """Where the value of each key stands in a valid object."""
    spans, end = {}, 0
    while comma := _BETWEEN.match(line, end):
        key, end = _DECODER.raw_decode(line, comma.end())
        start = _BETWEEN.match(line, end).end()  # type: ignore[union-attr]
        end = _DECODER.raw_decode(line, start)[1]
        spans[key] = slice(start, end)
    return spans
