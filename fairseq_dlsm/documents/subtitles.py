"""The spoken text of SubRip and WebVTT files."""

import html
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fairseq_dlsm.documents.atoms import ADDRESS, PLACEHOLDER, Atom, Role, Syntax, plain
from fairseq_dlsm.documents.passages import LINE_END, Passage, Piece, split_ending
from fairseq_dlsm.errors import UserError

MOST_CUES = 4
"""A sentence is followed over so many cues. Automatic captions never end one."""

_TIMES = re.compile(r"\s*[\d:.,]+\s*-->")
_NO_CUE = re.compile(r"(?:NOTE|STYLE|REGION)(?:\s|$)")
_TAG = r"</?[a-zA-Z\d][^<>]*>|\{\\[^{}]*\}|\{[yYcC]:[^{}]*\}"
_PARTS = re.compile(rf"(?P<tag>{_TAG})|(?P<entity>&#?\w+;)|(?P<wrap>\\[Nn])|[^<{{&\\]+|.")
_SPEAKER = re.compile(rf"(?:{_TAG}|\s)*?(?:<v[ .][^<>]*>|[-–—]|>>|&gt;&gt;|[A-Z][A-Z\d .']{{1,30}}:(?=\s|$))\s*")
_LITERAL = re.compile(rf"{ADDRESS}|{PLACEHOLDER.pattern}|\[[^\[\]\n]*\]|\([^a-z()\n]*\)|[♪♫]+")  # Brackets are sounds.
_ENDED = re.compile(r"""[.!?…。！？♪\])]["'”’»]*$""")
_STRUCTURE = re.compile(rf"{_TAG}|-->|[<>]|\{{\\|\n[ \t]*\n|^\W*?-|^\d+$", re.MULTILINE)


class _Line(NamedTuple):
    raw: str
    cue: int
    """The count of its cue if it is a cue's text, and otherwise 0."""
    words: str = ""
    rolls: bool = False
    """Whether the cue before or after has it too, as in captions that roll up."""
    repeats: bool = False


def read_subtitles(lines: Iterable[str], name: str, vtt: bool) -> Iterator[Piece]:
    """The pieces of a file. A passage is what one speaker says in a cue, and in the next while the sentence lasts.

    A line that rolls is a passage by itself, so that each copy of it becomes the same.
    """
    syntax = Syntax(_LITERAL, (lambda character: html.escape(character, quote=False)) if vtt else str, shape=_shape)
    atoms: list[Atom] = []
    between, start, cues, last = "", 0, 0, _Line("", 0)

    def passage() -> Passage:
        made = Passage(start, atoms, syntax)
        made.repeats = last.repeats
        return made

    for number, line in enumerate(_with_rolling(_with_cues(lines, name, vtt)), 1):
        if not line.words:
            between += line.raw
            if not atoms:
                yield between
                between = ""
            continue
        content = split_ending(line.raw)[0].rstrip()
        speaker = match[0] if (match := _SPEAKER.match(content)) else ""
        speech = content[len(speaker) :].lstrip()
        between += content[: len(content) - len(speech)]
        lasts = line.words[0].islower() and not _ENDED.search(last.words)
        goes_on = (line.cue == last.cue and len(LINE_END.findall(between)) == 1) or (cues < MOST_CUES and lasts)
        if atoms and goes_on and not (speaker or line.rolls or last.rolls):
            atoms.append(Atom(Role.WRAP, between))
            cues += line.cue != last.cue
        else:
            yield from (passage(), between) if atoms else (between,)
            atoms, start, cues = [], number, 1
        atoms += _atoms(speech)
        between, last = line.raw[len(content) :], line
    yield from (passage(), between) if atoms else (between,)


def _with_cues(lines: Iterable[str], name: str, vtt: bool) -> Iterator[_Line]:
    """A cue lasts until the next one's number or times, whatever blank lines it has."""
    cues, inside, has_text, last = 0, False, False, ""
    copies = itertools.tee(itertools.chain(lines, ["", ""]), 3)
    for line, following, third in zip(*(itertools.islice(c, n, None) for n, c in enumerate(copies)), strict=False):
        timed = bool(_TIMES.match(line))
        is_label = line.strip().isdigit() or (vtt and not last.strip("\r\n"))  # The blank line may be missing.
        names_next = is_label and _TIMES.match(following if following.strip() or not line.strip().isdigit() else third)
        inside = inside and not (timed or names_next or (vtt and not last.strip() and _NO_CUE.match(line)))
        speech = line[match.end() :] if inside and (match := _SPEAKER.match(line)) else line
        yield _Line(line, cues, re.sub(_TAG, "", speech).strip()) if inside else _Line(line, 0)
        cues, inside, last = cues + timed, inside or timed, line
        has_text = has_text or bool(line.strip() and not line.startswith("WEBVTT"))
    if has_text and not cues:
        raise UserError(f"{name} has no times such as 00:00:01,000 --> 00:00:03,000; for plain text use --format text")


def _with_rolling(lines: Iterator[_Line]) -> Iterator[_Line]:
    groups = (list(group) for _, group in itertools.groupby(lines, lambda line: line.cue))
    held, before = list[_Line](), set[str]()
    for group in itertools.chain(groups, [[_Line("", -1)]]):
        if group[0].cue:
            after = {line.words for line in group}
            for line in held:
                repeats = bool(line.words) and line.words in before
                yield line._replace(rolls=repeats or line.words in after, repeats=repeats)
            held, before = [], {line.words for line in held}
        held += group


def _atoms(speech: str) -> Iterator[Atom]:
    for part in _PARTS.finditer(speech):
        if part["tag"] and (styles := re.match(r"<(/?)([ibu]|font)\b|\{\\([ibu])([01])\}", part[0], re.IGNORECASE)):
            role = Role.CLOSER if styles[1] or styles[4] == "0" else Role.OPENER
            yield Atom(role, part[0], name=(styles[2] or styles[3]).lower())
        elif part["tag"] or part["wrap"]:
            yield Atom(Role.POINT if part["tag"] else Role.WRAP, part[0])
        else:
            yield Atom(Role.TEXT, part[0], html.unescape(part[0]) or part[0]) if part["entity"] else plain(part[0])


def _shape(fragments: Sequence[str]) -> object:
    """The tags and times in order, and which stretches between blank lines and times have words."""
    text = LINE_END.sub("\n", "".join(fragments))
    stretches = re.split(r"\n[ \t]*\n|-->.*", text)
    return _STRUCTURE.findall(text), [bool(re.sub(_TAG, "", stretch).strip()) for stretch in stretches]
