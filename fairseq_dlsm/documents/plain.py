"""Plain text, in which a line is a passage, unless it is plainly a part of a hard-wrapped paragraph."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from fairseq_dlsm.documents.atoms import Atom, Role, Syntax, plain
from fairseq_dlsm.documents.passages import Passage, Piece, count_lines, split_ending
from fairseq_dlsm.documents.strings import LINE_SYNTAX, line_atoms
from fairseq_dlsm.text.protecting import Terms, find_prose

WIDEST = 132
"""No one wraps lines wider than a line printer's."""
CODE = "it is code"
_MOST_LINES = 500
"""So many lines are looked at together."""
_BLOCK = re.compile(
    r"\s*(?:(?P<fence>```|~~~)[\w{}, =+#-]*|(?P<math>\$\$|\\\[)|\\begin\{(?P<environment>[\w*]+)\}.*"
    r"|\{(?:%-?|\{[<%]) *(?P<tag>highlight|raw|comment|code\w*|verbatim)\b[^{}]*\}\}?)\s*"
)
_ENDED = re.compile(r"""[.!?:…]["'”’»)\]*]*\s*$""")
_MARGIN = re.compile(r"[ \t]*(?:>[ \t]*)*")
_AS_IT_IS = Syntax(re.compile("(?!)"))


class _Line(Passage):
    """One line, or a wrapped paragraph."""

    def spans(self, by_sentence: bool, terms: Terms | None = None) -> list[slice]:
        if by_sentence or self.skipped or count_lines(self.raw):
            return super().spans(True, terms)
        return [slice(0, len(self.text))]

    def quote(self, span: slice, text: str) -> str:
        """A whole line is given as it is written, markup included."""
        if span != slice(0, len(self.text)) or count_lines(self.raw) or self.text == self.raw:
            return self.show(text)
        written, misfits = self.fit([span], [text])
        return self.show(text) if misfits else written


def is_hard_wrapped(lines: Iterable[str]) -> bool:
    """Whether some of these lines are plainly the parts of a paragraph."""
    lines = iter(lines)
    return any(any(_goes_on(block)) for block in iter(lambda: _next_block(lines), []))


def read_text(lines: Iterable[str], first_line: int = 1, wrapped: bool = False) -> Iterator[Piece]:
    """The pieces of some lines. Even a blank one is a passage, so that each has a result."""
    lines, number, closer, wrapping = iter(lines), first_line, "", _Wrapping()
    while block := _next_block(lines):
        contents = [split_ending(line)[0] for line in block]
        goes_on = wrapping.goes_on(contents) if wrapped and not closer else [False] * len(block)
        atoms: list[Atom] = []
        start, gap = number, ""
        for line, content, joins in zip(block, contents, goes_on, strict=True):
            if closer or (opened := _closer_of(content)):
                closer = ("" if re.search(closer, content) else closer) if closer else opened
                code = _Line(number, [plain(content)], _AS_IT_IS)
                code.skipped = CODE
                yield from (code, line[len(content) :])
            else:
                margin = _margin(content) if atoms else ""
                words = (content.rstrip() if joins else content)[len(margin) :]
                start = start if atoms else number
                atoms += [Atom(Role.WRAP, gap + margin)] * bool(atoms) + line_atoms(words)
                gap = line[len(margin + words) :]
                if not joins:
                    yield from (_Line(start, atoms, LINE_SYNTAX), gap)
                    atoms = []
            number += 1


def _next_block(lines: Iterator[str]) -> list[str]:
    """Lines up to a blank one, and that."""
    block = []
    for line in itertools.islice(lines, _MOST_LINES):
        block.append(line)
        if not line.strip("> \t\r\n"):
            break
    return block


def _closer_of(line: str) -> str:
    """The pattern that ends the block of code or mathematics which this line opens, if it opens one."""
    match = _BLOCK.fullmatch(line)
    if not match or (match["environment"] and r"\end{" in line):
        return ""
    if match["tag"]:
        return rf"(?:end|/ *){match['tag']}\b"
    return re.escape(match["fence"] or (match["math"] or "").replace("[", "]") or rf"\end{{{match['environment']}}}")


def _margin(line: str) -> str:
    return match[0] if (match := _MARGIN.match(line)) else ""


class _Wrapping:
    """Where most blocks so far were plainly wrapped, a doubtful one is taken to be wrapped at their width."""

    def __init__(self) -> None:
        self._width = self._lead = 0

    def goes_on(self, lines: Sequence[str]) -> list[bool]:
        if any(joins := _goes_on(lines)):
            self._width, self._lead = max(len(line.rstrip()) for line in lines), self._lead + 1
            return joins
        joins = _goes_on(lines, self._width) if self._lead > 0 else joins
        self._lead -= len(lines) > 2 and not any(joins)
        return joins


def _goes_on(lines: Sequence[str], known_width: int = 0) -> list[bool]:
    """For each line of a block, whether its paragraph goes on in the next.

    In wrapped text most lines stop inside a sentence, and only because the next word would not have fitted. In a
    corpus or a list their lengths vary, and the block does not read as sentences from its start to its end.
    """
    own = [line.rstrip() for line in lines if line.strip("> \t\r\n")]
    starts = [next(find_prose(line), (0, 0))[0] for line in own]
    none = [False] * len(lines)
    if len(own) < 2 or any("\t" in line.lstrip() or _closer_of(line) for line in own):
        return none
    width, is_cut = max(known_width, *map(len, own)), len(own) == _MOST_LINES
    is_whole = not own[0][starts[0]].islower() and (is_cut or _ENDED.search(own[-1]))
    if width > WIDEST or not (is_whole or known_width):
        return none
    joins, inside = [], []
    for line, following, start in zip(own, own[1:], starts[1:], strict=False):
        word = following[start:].split()[0]
        is_item = start > len(_margin(following))
        is_full = 3 * (len(line) + 1 + len(word)) >= 2 * width
        is_open = is_full or (word[0].islower() and not known_width)
        joins.append(not is_item and (len(line) + 1 + len(word) > 0.9 * width if _ENDED.search(line) else is_open))
        if not is_item and not _ENDED.search(line):
            inside.append(is_full + word[0].islower())
    is_plain = inside.count(2) >= max(1, len(inside) / 2) and 2 * len(inside) >= sum(joins)
    is_plain = is_plain and (len(inside) < 5 or _are_even(own, joins, width))
    return joins + none[len(joins) :] if is_plain or (known_width and inside) else none


def _are_even(lines: Sequence[str], joins: Sequence[bool], width: int) -> bool:
    lengths = [len(line) for line, goes_on in zip(lines, joins, strict=False) if goes_on]
    return sum(3 * length >= 2 * width for length in lengths) >= 0.8 * len(lengths)
