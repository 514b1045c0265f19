"""The translations in a gettext catalogue. polib would wrap every entry anew, so it only checks and unescapes."""

import functools
import re
from collections.abc import Iterator

import polib

from fairseq_dlsm.documents.atoms import PRINTF, Atom, Role, plain
from fairseq_dlsm.documents.passages import LINE_END, Piece, count_lines
from fairseq_dlsm.documents.strings import string_passage
from fairseq_dlsm.errors import UserError

_FIELD = re.compile(r'(?<![^\r\n])[ \t]*(msg\w+)(?:\[\d+\])?\s*"((?:[^"\\\r\n]|\\.|"\s*")*)"')
_PARTS = re.compile(
    r'(?P<joint>"\s*")|(?P<number>\\(?:x[\da-fA-F]+|[0-7]{1,3}|a))|(?P<escape>\\.)'
    r'|(?P<shortcut>&(?=[^\W\d][a-z])(?!\w+;)|(?<![\w%({$])_(?=[A-Z][a-z]))|[^"\\][^"\\&_]*'  # `E&xit`, `_Open`
)


def read_po(document: str, name: str) -> Iterator[Piece]:
    """The pieces of a catalogue: a passage for each `msgstr` but that of the header."""
    try:  # polib also ends lines at separators that gettext takes for text.
        catalogue = polib.pofile(re.sub("[\v\f\x1c-\x1e\x85\u2028\u2029]", " ", LINE_END.sub("\n", f"{document}\n")))
    except (OSError, ValueError, KeyError) as error:
        place = "".join(f", {line}" for line in re.findall(r"line \d+", str(error))[:1])
        raise UserError(f"{name}{place}: no entry of a PO file; check its quotes") from None
    is_ascii = document.isascii() and not re.match("utf|charset", catalogue.encoding, re.IGNORECASE)
    done, line, is_header, keyword = 0, 1, False, ""
    for field in _FIELD.finditer(document):
        is_empty = not field[2].strip('"\r\n\t ')
        is_header = is_empty and keyword != "msgctxt" if field[1] == "msgid" else is_header
        keyword = field[1]
        if keyword == "msgstr" and not is_header and not is_empty:
            line += count_lines(document[done : field.start(2)])
            finish = functools.partial(_finish, field[2], is_ascii)
            yield document[done : field.start(2)]
            yield string_passage(line, list(map(_atom, _PARTS.finditer(field[2]))), polib.escape, finish)
            done, line = field.end(2), line + count_lines(field[2])
    yield document[done:]


def _atom(part: re.Match[str]) -> Atom:
    if part["joint"] or part["number"] or part["shortcut"]:
        return Atom(Role.POINT, part[0])
    return Atom(Role.TEXT, part[0], polib.unescape(part[0])) if part["escape"] else plain(part[0])


def _finish(old: str, is_ascii: bool, new: str) -> str | None:
    """A program would take a new `%` or brace for a field. One that touches a word, as in `%dms`, must stay too."""
    if sorted(re.findall(PRINTF, new)) != sorted(re.findall(PRINTF, old)):
        return None
    has_new_field = any(new.count(sign) > old.count(sign) for sign in "%{}")
    return None if has_new_field or (is_ascii and not new.isascii()) else new
