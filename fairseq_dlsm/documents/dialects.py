"""What Markdown's dialects add to CommonMark, put so that a CommonMark parser finds the prose and nothing else.

The parser gets a shadow of the document, in which each such construct is blank, or a run of letters of its length.
"""

import bisect
import re
from typing import NamedTuple

import regex

from fairseq_dlsm.documents.atoms import TEMPLATE, Atom, Role, literal

_INLINE = r"(?:(?!\n[ \t]*\r?\n)(?s:.))"  # any character of one paragraph
_CODE_BLOCK = r"highlight|raw|comment|verbatim|code\w*|mermaid|math|katex|latex|plantuml|capture|schema|javascript"
_SKIPPED = (
    r"^[ \t>]*(?:[-*+] +|\d+[.)] +)?(?P<fence>`{3,}(?![^\n]*`)|~{3,})(?s:.*?)(?:^[ \t>]*(?P=fence)[`~]*[ \t\r]*$|\Z)"
    rf"|(?<![`\\])(?P<ticks>`++){_INLINE}{{1,1000}}?(?<!`)(?P=ticks)(?!`)|\\\\"
)
_BLOCKS = (
    rf"\{{%-? *(?P<liquid>{_CODE_BLOCK})\b(?s:.*?)\{{%-? *end(?P=liquid) *-?%\}}"
    rf"|\{{\{{[<%] *(?P<hugo>{_CODE_BLOCK})\b(?s:.*?)\{{\{{[<%] */ *(?P=hugo) *[>%]\}}\}}"
    r"|\\begin\{(?P<environment>[\w*]+)\}(?s:.*?)\\end\{(?P=environment)\}"
    r"|^[ \t]*(?:\$\$[ \t\r]*\n[^$]*\$\$|\\\[[ \t\r]*\n(?s:.{0,5000}?)\\\])"
    r"|^[ \t]*(?P<colons>:{3,}) *\{(?:code|math|mermaid|toctree|raw|eval)[^\n]*\n(?s:.*?)^[ \t]*(?P=colons)"  # MyST
    r"|^[ \t]*(?::::|\*\[[^\]\n]+\]:|--8<--|/// )[^\r\n]*"  # containers, abbreviations and includes
)
_SPANS = (
    rf"{TEMPLATE}|\\\({_INLINE}{{1,500}}?\\\)|\\\[{_INLINE}{{1,2000}}?\\\]"
    r"|\\@?[a-zA-Z]+(?:\{[^{}\n]*\}|\([\w:-]+\))+"  # LaTeX's commands, and bookdown's references
)
_ADMONITION = r"""^[ \t>]*\K(?:(?:!!!|\?\?\?\+?) +\w|===[!+]* +")[^\r\n]*"""
_BRACES = r"""(?P<braces>\{(?:[^{}"`]++|"[^"\n]*+"|`[^`]*+`|"|(?&braces))*+\})"""
_JSX = (
    rf"^(?:import|export)\s(?:(?!\n[ \t]*\r?\n)(?:(?&braces)|(?s:.)))*+|(?<!\\){_BRACES}"
    r"|<(?P<code>(?i:code\w*|pre|kbd|script|style|svg|math\w*|mermaid|terminal))\b(?:[^<>]*[^<>/])?>(?s:.*?)</(?P=code)>"
    r"""|(?P<tag><(?P<closes>/?)(?P<name>[A-Za-z][\w.-]*(?=[\s/>])|(?=>))(?:"[^"]*"|'[^']*'|(?&braces)|[^<>"'{])*+>)"""
)
_PARTS = {
    mdx: regex.compile(
        rf"(?P<skipped>{_SKIPPED})|(?P<admonition>{_ADMONITION})|{_BLOCKS}|{_JSX if mdx else '(?!)'}|{_SPANS}".encode(),
        regex.MULTILINE,
    )
    for mdx in (False, True)
}
_OPEN_ITEM = b"-   #"
"""An admonition's body is indented by four, as that of this list item is."""


class Mask(NamedTuple):
    """`source[start:end]` is `atom`, and letters in the shadow."""

    start: int
    end: int
    atom: Atom


class Shadow:
    """What the parser reads in place of `source`, which is UTF-8."""

    def __init__(self, source: bytes, mdx: bool) -> None:
        shadow = bytearray(re.sub(rb"\r(?!\r?\n)", b"\n", source))
        self._masks: list[Mask] = []
        text = bytes(shadow)
        for match in _PARTS[mdx].finditer(text):
            (start, end), size = match.span(), len(match[0])
            if match["admonition"]:
                shadow[start:end] = _OPEN_ITEM.ljust(size)
            elif match["skipped"]:
                continue
            elif _stands_alone(text, start, end) and not re.match(rb"\\\(|\{\{ *[\w.]+ *\}\}", match[0]):
                shadow[start:end] = re.sub(rb"[^\r\n]", b" ", match[0])
            else:
                shadow[start:end] = b"x" * size
                self._masks.append(Mask(start, end, _atom(match, source[start:end].decode())))
        self._ends = [mask.end for mask in self._masks]
        # Left out: the first CR of CR CR LF, and in MDX, which has no indented code, all indentation.
        unseen = re.compile(rb"\r(?=\r\n)" + rb"|^[ \t]+" * mdx, re.MULTILINE)
        self._places, self._shifts = list[int](), [0]
        for gap in unseen.finditer(shadow):
            self._places.append(gap.start() - self._shifts[-1] + (gap[0] == b"\r"))
            self._shifts.append(self._shifts[-1] + len(gap[0]))
        self.text = unseen.sub(b"", shadow).decode()

    def offset(self, position: int) -> int:
        """The byte of the source for one of `text`."""
        return position + self._shifts[bisect.bisect_right(self._places, position)]

    def masks(self, start: int, end: int) -> list[Mask]:
        """Those that lie within some bytes of the source."""
        return self._masks[bisect.bisect_right(self._ends, start) : bisect.bisect_right(self._ends, end)]


def _stands_alone(text: bytes, start: int, end: int) -> bool:
    before, after = text[max(0, start - 100) : start], text[end : end + 100]
    return not before.rpartition(b"\n")[2].strip() and not after.partition(b"\n")[0].strip()


def _atom(match: "regex.Match[bytes]", raw: str) -> Atom:
    found = match.groupdict()
    if found.get("tag") and not raw.endswith("/>"):
        return Atom(Role.CLOSER if found["closes"] else Role.OPENER, raw, name=found["name"].decode())
    return literal(raw, raw)._replace(reading="")
