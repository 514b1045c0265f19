"""Strings of a JSON or JSON Lines file. Keys, order, layout and every other value keep their spelling."""

import fnmatch
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from fairseq_dlsm.documents.atoms import Atom, Role, plain
from fairseq_dlsm.documents.columns import HEAD, NoColumn, find_column, taken
from fairseq_dlsm.documents.passages import Piece, count_lines
from fairseq_dlsm.documents.strings import string_passage
from fairseq_dlsm.errors import UserError

EVERY = "*"
_TOKEN = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}\[\]]')
_ESCAPE = re.compile(r"(\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.)")
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")

Path = tuple[str, ...]
"""The keys that lead to a value. Arrays do not count."""


def read_json(document: str, name: str, column: str | None) -> Iterator[Piece]:
    """The pieces of a file. `column` is a path of keys such as `errors.*.message`, or else a key at any depth."""
    try:
        json.loads(document) if document.strip() else None
    except (ValueError, RecursionError) as error:
        where = f", line {error.lineno}: {error.msg}" if isinstance(error, json.JSONDecodeError) else ": too deep"
        raise UserError(f"{name}{where}; mend the JSON, or for an object on each line use --format jsonl") from None
    samples = defaultdict[Path, list[str]](list)
    for path, span in _strings(document):
        samples[path] += [document[span][1:-1]] * (len(samples[path]) < HEAD)
    chosen = _chosen(list(samples), column)
    if samples and not chosen:
        raise NoColumn(name, column, _offered(samples))
    done, line = 0, 1
    for span in (span for path, span in _strings(document) if path in chosen):
        line += count_lines(document[done : span.start])
        yield from (document[done : span.start], *_value(line, document[span]))
        done = span.stop
    yield document[done:]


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
        if not isinstance(record.get(key), str):
            yield line
            continue
        span = [span for path, span in _strings(line) if path == (key,)][-1]
        before, after = line[: span.start], line[span.stop :]
        if output is not None:
            end = len(line.rstrip()[:-1].rstrip())
            before, after = f"{line[:end]}, {json.dumps(output)}: ", line[end:]
        yield from (before, *_value(number, line[span]), after)


def _parse(line: str, number: int, name: str) -> dict[str, Any]:
    try:
        record = json.loads(line) if line.strip() else {}
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise UserError(f'{name}, line {number}: not a JSON object; write one such as {{"text": "..."}} on each line')
    return record


def _strings(document: str) -> Iterator[tuple[Path, slice]]:
    """Where each string value stands in valid JSON, which the `json` module does not tell."""
    keys: list[str | None] = []
    for token in _TOKEN.finditer(document):
        if token[2]:
            keys[-1] = json.loads(token[1])
        elif token[1]:
            yield tuple(key for key in keys if key is not None), slice(*token.span())
        elif token[0] in "{[":
            keys.append(None)
        else:
            keys.pop()


def _chosen(paths: list[Path], column: str | None) -> set[Path]:
    """The paths that `column` names, with all that lie below them."""
    if column is None:
        return set()
    pattern = column.strip().replace("[", "[[]").replace("?", "[?]")
    for form, fold in ((pattern, str), (f"*.{pattern}", str), (pattern.casefold(), str.casefold)):
        matches = re.compile("|".join(map(fnmatch.translate, (form, f"{form}.*")))).match
        if chosen := {path for path in paths if matches(fold(".".join(path)))}:
            return chosen
    return set()


def _offered(samples: dict[Path, list[str]]) -> dict[str, list[str]]:
    """In a file of messages each key is used once, and all of them are wanted. In one of records, a single key is."""
    columns = {".".join(path): texts for path, texts in samples.items() if path}
    if not columns or 2 * sum(len(texts) == 1 for texts in columns.values()) > len(columns):
        return {EVERY: [text for texts in samples.values() for text in texts]} | columns
    return columns | {EVERY: []}


def _value(line: int, raw: str) -> list[Piece]:
    text, ascii_only = json.loads(raw), raw.isascii() and "\\u" in raw
    if not text.strip() or _HALF_A_CHARACTER.search(text):
        return [raw]
    parts = filter(None, _ESCAPE.split(raw[1:-1]))
    spelling = [Atom(Role.TEXT, part, json.loads(f'"{part}"')) if part[0] == "\\" else plain(part) for part in parts]

    def escape(sign: str) -> str:
        return sign if sign.isascii() and sign.isalnum() else json.dumps(sign, ensure_ascii=ascii_only)[1:-1]

    return ['"', string_passage(line, spelling, escape), '"']
