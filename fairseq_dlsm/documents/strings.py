"""The prose of a string without a format of its own: a line of plain text, a cell, or a program's message.

Such strings hold escapes, fields, tags and ICU messages. All of that is kept from the model, and stays.
"""

import html
import re
from collections.abc import Callable, Iterator, Sequence

from fairseq_dlsm.documents.atoms import CODE, PLACEHOLDER, Atom, Cutter, Role, Syntax, as_literal, literal, plain
from fairseq_dlsm.documents.passages import Passage

_ENDED = re.compile(r"""[.!?:…。！？]["'”’)]*\s*$""")
_SELECTION = r"\{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,\s*(?:offset:\s*\d+\s*)?=?[\w-]+\s*\{"
_KNOWN_TAG = r"a|b|i|u|s|p|br|em|strong|span|div|small|su[bp]|mark|font|img|[uo]l|li|h[1-6]"
_LITERAL = (
    r"(?<![\w`])(?P<ticks>``?)[^`\s](?:[^`\n]{0,300}[^`\s])?(?P=ticks)(?!`)"
    r"|<(?P<code>code|kbd|pre|script|style)\b[^<>]*>(?s:.{0,5000}?)</(?P=code)>"
    rf"|{CODE}|(?<!\w)__[a-zA-Z]\w*__(?!\w)|\b[A-Za-z]:\\[^\s\"]*|\\\\\w+\\\S+"  # fields of i18next; paths
    r"|\\[a-zA-Z]+(?:\{[^{}]{0,200}\})+|\\(?:u[\da-fA-F]{4}|x[\da-fA-F]{2})|\x1b\[[\d;]*m"
)
_EMPHASIS = (
    r"(?<![\w*])\*\*(?=\w)(?P<bold>[^*\n]{1,500})(?<!\s)\*\*(?!\*)|\[(?P<label>[^\[\]\n]{1,500})\]\((?P<to>[^\s()]*)\)"
)
_BREAKS = r"(?P<escape>(?:\\r)?\\n|\\r)|(?P<newline>\r{0,2}\n|\r)|(?P<tab>\\t)|(?P<sign>\\[\\\"'])"


def _parts(tag: str, *more: str) -> re.Pattern[str]:
    tags = rf"(?P<tag><(?P<closes>/?)(?P<name>{tag})(?:\s+[\w:-]+=(?:\"[^\"]*\"|'[^']*'|[^\s<>]*))*\s*(?P<empty>/?)>)"
    return re.compile("|".join([*more, rf"(?P<literal>{_LITERAL})", tags, _EMPHASIS, _BREAKS]))


_LINE = _parts(_KNOWN_TAG)  # A corpus has `<unk>` and `&apos;` as words.
_CELL = _parts(r"[\w:-]+", r"(?P<entity>&#?\w+;)")
_MESSAGE = _parts(
    r"[\w:-]+",
    rf"(?P<branch>{_SELECTION}|\}}\s*=?[\w-]+\s*\{{|\}}\s*\}})|(?P<count>#|'[{{}}#][^']*')|(?P<entity>&#?\w+;)",
)
_IN_MESSAGE = re.compile(rf"{_CELL.pattern}|[{{}}#]|'(?=[{{}}#]|$)")
_BLOCK_TAG = re.compile(r"br|p|div|[uo]l|li|h[1-6]|t[dhr]", re.IGNORECASE)


def line_atoms(line: str) -> list[Atom]:
    """The atoms of a line of plain text."""
    return list(_atoms(line, _LINE))


LINE_SYNTAX = Syntax(PLACEHOLDER, forbidden=_LINE)


def string_passage(
    line: int,
    spelling: Sequence[Atom],
    escape: Callable[[str], str] = str,
    finish: Callable[[str], str | None] = str,
    kind: type[Passage] = Passage,
) -> Passage:
    """The passage of a cell or a message. `spelling` is the string as its file has it: text, escapes and marks."""
    views = [atom.reading if atom.role is Role.TEXT else "" for atom in spelling]
    string = "".join(views)
    is_message = re.search(_SELECTION, string) is not None
    cutter, atoms, end = Cutter(spelling, views), list[Atom](), 0
    for atom in _atoms(string, _MESSAGE if is_message else _CELL):
        end += len(atom.raw)
        own = list(cutter.until(end))
        if atom.role is Role.TEXT and atom.raw == atom.reading:
            atoms += own
        else:
            first = next((index for index, part in enumerate(own) if part.role is Role.TEXT), 0)
            inner = [part for part in own[first:] if part.role in (Role.TEXT, Role.POINT)]
            if len(inner) < len(own[first:]):  # Its formatting changes within it, so it must stay where it is.
                atom = Atom(Role.FIXED, "", atom.reading)
            atoms += [*own[:first], atom._replace(raw=as_literal(own[first:]).raw)]
    syntax = Syntax(PLACEHOLDER, escape, _IN_MESSAGE if is_message else _CELL, finish=finish)
    return kind(line, [*atoms, *cutter.rest()], syntax)


def _atoms(string: str, parts: re.Pattern[str]) -> Iterator[Atom]:
    done = 0
    for match in parts.finditer(string):
        if match.start() > done:
            yield plain(string[done : match.start()])
        raw, found, done = match[0], match.groupdict(), match.end()
        if inner := found["bold"] or found["label"]:
            name, opener = ("b", "**") if found["bold"] else ("a", "[")
            yield Atom(Role.OPENER, opener, found["to"] or "", name)
            yield from _atoms(inner, parts)
            yield Atom(Role.CLOSER, raw[len(opener + inner) :], name=name)
        elif found["tag"]:
            yield _tag(match)
        elif found["escape"] or found["newline"]:
            before, after = string[max(0, match.start() - 8) : match.start()], string[done : done + 1]
            goes_on = before[-1:].isalnum() or before.endswith((",", ", ")) or before[-2:-1].isalnum()
            yield Atom(Role.WRAP if goes_on and after.islower() and not _ENDED.search(before) else Role.BREAK, raw)
        elif found["tab"] or found["sign"] or (found.get("entity") and html.unescape(raw) != raw):
            yield Atom(Role.TEXT, raw, "\t" if found["tab"] else raw[1] if found["sign"] else html.unescape(raw))
        else:
            yield Atom(Role.BREAK, raw) if found.get("branch") else literal(raw, raw)
    if done < len(string):
        yield plain(string[done:])


def _tag(match: re.Match[str]) -> Atom:
    name = match["name"].lower()
    if _BLOCK_TAG.fullmatch(name):
        return Atom(Role.BREAK, match[0])
    if match["closes"]:
        return Atom(Role.CLOSER, match[0], name=name)
    if match["empty"] or not re.compile(f"</{name}", re.IGNORECASE).search(match.string, match.end()):
        return Atom(Role.LITERAL, match[0])
    target = re.search(r"""href=["']?([^\s"'>]*)""", match[0])
    return Atom(Role.OPENER, match[0], target[1] if target else "", name)
