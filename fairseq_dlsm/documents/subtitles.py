"""The spoken text of SubRip and WebVTT files."""

import html
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from fairseq_dlsm.documents.marked import ADDRESS, Atom, MarkedPassage, Role, Syntax, characters
from fairseq_dlsm.documents.passages import Piece, split_ending
from fairseq_dlsm.errors import UserError

MOST_CUES = 4
"""A sentence is followed over so many cues. Automatic captions never end one."""

_TIMES = re.compile(r"\s*[\d:.,]+\s*-->")
_TAG = r"</?[a-zA-Z\d][^<>]*>|\{\\[^{}]*\}|\{[yYcC]:[^{}]*\}"
_PARTS = re.compile(rf"(?P<tag>{_TAG})|(?P<entity>&#?\w+;)|.")
_SPEAKER = re.compile(rf"(?:{_TAG}|\s)*?(?:<v[ .][^<>]*>|[-–—]|>>|&gt;&gt;|[A-Z][A-Z\d .']{{1,30}}:(?=\s|$))\s*")
_LITERAL = re.compile(rf"{ADDRESS}|\[[^\[\]\n]*\]|\([^a-z()\n]*\)|[♪♫]+")  # Brackets describe sounds.
_ENDED = re.compile(r"""[.!?…。！？♪\])]["'”’»]*$""")
_STRUCTURE = re.compile(rf"{_TAG}|-->|[<>]|\{{\\|\n[ \t]*\n|^\W*?-|^\d+$", re.MULTILINE)


def read_subtitles(lines: Iterable[str], name: str, vtt: bool) -> Iterator[Piece]:
    """The pieces of a file. A passage is what one speaker says in a cue, and in the next while the sentence lasts."""
    syntax = Syntax(_LITERAL, (lambda character: html.escape(character, quote=False)) if vtt else str, _shape)
    atoms: list[Atom] = []
    between, start, cues, last_cue, last_words = "", 0, 0, 0, ""
    for number, (line, cue) in enumerate(_with_cues(lines, name), 1):
        content = split_ending(line)[0].rstrip()
        speaker = match[0] if cue and (match := _SPEAKER.match(content)) else ""
        speech = content[len(speaker) :].lstrip()
        words = re.sub(_TAG, "", speech).strip() if cue else ""
        if not words:
            between += line
            if not atoms:
                yield between
                between = ""
            continue
        between += content[: len(content) - len(speech)]
        goes_on = cue == last_cue or (cues < MOST_CUES and words[0].islower() and not _ENDED.search(last_words))
        if atoms and goes_on and not speaker:
            atoms.append(Atom(Role.WRAP, between))
            cues += cue != last_cue
        else:
            if atoms:
                yield MarkedPassage(start, atoms, syntax)
            yield between
            atoms, start, cues = [], number, 1
        atoms += _atoms(speech)
        between, last_cue, last_words = line[len(content) :], cue, words
    if atoms:
        yield MarkedPassage(start, atoms, syntax)
    yield between


def _with_cues(lines: Iterable[str], name: str) -> Iterator[tuple[str, int]]:
    """Each line, with the count of its cue if it is a cue's text, and otherwise 0."""
    cues, inside, has_text = 0, False, False
    for line, following in itertools.pairwise(itertools.chain(lines, [""])):
        timed = bool(_TIMES.match(line))
        numbers_next = line.strip().isdigit() and _TIMES.match(following)  # The blank line may be missing.
        inside = inside and bool(line.strip()) and not numbers_next
        yield line, cues if inside and not timed else 0
        cues, inside = cues + timed, inside or timed
        has_text = has_text or bool(line.strip() and not line.startswith("WEBVTT"))
    if has_text and not cues:
        raise UserError(f"{name} has no times such as 00:00:01,000 --> 00:00:03,000; for plain text use --format text")


def _atoms(speech: str) -> Iterator[Atom]:
    for part in _PARTS.finditer(speech):
        if part["tag"]:
            yield Atom(Role.CLOSER if re.match(r"</|\{\\[ibu]0", part[0]) else Role.OPENER, part[0])
        else:
            yield from characters(part[0], html.unescape(part[0]) or part[0])


def _shape(fragments: Sequence[str]) -> object:
    """The tags and times in order, and which stretches between blank lines and times have words."""
    text = re.sub(r"\r\n?", "\n", "".join(fragments))
    stretches = re.split(r"\n[ \t]*\n|-->.*", text)
    return _STRUCTURE.findall(text), [bool(re.sub(_TAG, "", stretch).strip()) for stretch in stretches]
