"""The text of an HTML file, across inline tags. The parser only tells where things are, so no byte is rewritten."""

import html
import itertools
import re
from collections.abc import Iterator, Sequence
from html.parser import HTMLParser
from typing import NamedTuple

from fairseq_dlsm.documents.atoms import CODE, TEMPLATE, Atom, Role, Syntax, as_literal, plain, trimmed
from fairseq_dlsm.documents.passages import Passage, Piece, count_lines

TEXT_TAGS = {"a", "abbr", "b", "bdi", "bdo", "big", "cite", "data", "del", "dfn", "em", "font", "i", "ins", "mark"}
TEXT_TAGS |= {"q", "s", "small", "span", "strike", "strong", "sub", "sup", "time", "u"}
_INLINE_CODE = {"code", "kbd", "samp", "var", "tt", "svg", "math", "rt", "rp"}
CODE_TAGS = _INLINE_CODE | {"pre", "script", "style", "textarea", "xmp"}
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
_INLINE = TEXT_TAGS | _INLINE_CODE | {"ruby", "br", "img", "input", "wbr"}
_ENDED_BY = {"li": {"li"}, "dt": {"dt", "dd"}, "dd": {"dt", "dd"}, "option": {"option"}, "head": {"body"}}
_ENDED_BY |= {"tr": {"tr"}, "td": {"td", "th", "tr"}, "th": {"td", "th", "tr"}}
"""Elements whose end tag may be left out, and the start tags that then end them."""
_PROGRAM = re.compile(rf"<\?(?:php|=)(?s:.*?)(?:\?>|\Z)|<%(?s:.*?)%>|{TEMPLATE}")
_TEXT = re.compile(rf"(?P<program>{_PROGRAM.pattern})|(?P<entity>&#?\w+;?)|(?P<space>[ \t\r\n\f]{{2,}}|[\t\r\n\f])")
_LITERAL = re.compile(CODE)


class _Token(NamedTuple):
    kind: str
    """`start`, `end`, `empty`, `text` or `other`."""
    start: int
    name: str = ""
    attributes: dict[str, str | None] | None = None


class _Tokens(HTMLParser):
    def __init__(self, document: str) -> None:
        super().__init__()
        self.tokens: list[_Token] = []
        self._line_starts = [0, *(end.end() for end in re.finditer("\n", document))]
        self.feed(_PROGRAM.sub(lambda program: re.sub("[<>\"']", "x", program[0]), document))
        self.close()

    def _add(self, kind: str, name: str = "", attributes: Sequence[tuple[str, str | None]] = ()) -> None:
        line, column = self.getpos()
        if kind != "text" or not self.tokens or self.tokens[-1].kind != "text":
            self.tokens.append(_Token(kind, self._line_starts[line - 1] + column, name, dict(attributes) or None))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add("empty" if tag in _VOID else "start", tag, attrs)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add("empty", tag, attrs)

    def handle_endtag(self, tag: str) -> None:
        self._add("end", tag)

    def handle_data(self, data: str) -> None:
        self._add("text")

    def handle_comment(self, data: str) -> None:
        self._add("other")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]


def read_html(document: str, line: int = 1, skipped: str | None = None) -> Iterator[Piece]:
    """The pieces of a page. A passage is the text between two tags that are not inline."""
    is_utf8 = not document.isascii() or re.search(r"charset=[\"']?utf-?8", document[:2048], re.IGNORECASE)
    syntax = Syntax(_LITERAL, _escape if is_utf8 else _escape_to_ascii, keeps_wraps=False)
    for is_inline, group in itertools.groupby(_parts(document), lambda part: isinstance(part, Atom)):
        parts = [part if isinstance(part, Atom) else plain(part) for part in group]
        raw = as_literal(parts).raw
        if is_inline and any(part.role is Role.TEXT and part.reading.strip() for part in parts):
            before, atoms, after = trimmed(parts)
            passage = Passage(line + count_lines(before), atoms, syntax)
            passage.skipped = skipped
            yield from (before, passage, after)
        else:
            yield raw
        line += count_lines(raw)


def _parts(document: str) -> Iterator[Atom | str]:
    """Atoms for what is inline, and strings for what ends a passage."""
    tokens = [_Token("other", 0), *_Tokens(document).tokens, _Token("other", len(document))]
    opened = [("", False)]  # each open element, and whether its content must stay
    whole: list[Atom] = []  # of an inline element that must stay
    for index, (token, following) in enumerate(itertools.pairwise(tokens)):
        raw, name = document[token.start : following.start], token.name
        while token.kind in ("start", "empty") and _ends(opened[-1][0], name):
            opened.pop()
        stayed = opened[-1][1]
        if token.kind == "start":
            opened.append((name, _stays(token, stayed, tokens[index + 1 : index + 6], document)))
        elif token.kind == "end" and any(name == other for other, _ in opened):
            del opened[max(place for place, (other, _) in enumerate(opened) if other == name) :]
        stays = opened[-1][1]
        if whole or (token.kind == "start" and name in _INLINE and stays and not stayed):
            whole.append(Atom(Role.TEXT, raw, html.unescape(raw) if token.kind == "text" else ""))
            if not stays:
                yield as_literal(whole, Role.POINT if name == "sup" else Role.LITERAL)
                whole = []
        elif stayed or not raw or (name and name not in _INLINE):
            yield raw
        elif token.kind == "text":
            yield from _text(raw)
        else:
            yield _tag(token, raw)
            after = next((t for t in tokens[index + 1 : index + 3] if t.kind != "text"), following)
            if (token.kind, name, after.name) == ("end", "a", "a") and not document[
                following.start : after.start
            ].strip():
                yield ""  # The links of a menu are no sentence.
    yield as_literal(whole).raw


def _ends(opened: str, name: str) -> bool:
    return name not in _INLINE and "-" not in name if opened == "p" else name in _ENDED_BY.get(opened, ())


def _stays(token: _Token, inherited: bool, following: Sequence[_Token], document: str) -> bool:
    """Whether an element holds code, a form's value or the sign of a footnote, or asks not to be translated."""
    attributes = token.attributes or {}
    translate = (attributes.get("translate") or "").lower()
    if token.name == "sup" and (end := next((t for t in following if (t.kind, t.name) == ("end", "sup")), None)):
        return inherited or not re.search(r"[^\W\d]", re.sub("<[^<>]*>", "", document[token.start : end.start]))
    classes = (attributes.get("class") or "").split()
    is_value = token.name == "option" and "value" not in attributes
    if token.name in CODE_TAGS or translate == "no" or is_value or {"notranslate", "math", "mermaid"} & {*classes}:
        return True
    return inherited and translate != "yes"


def _tag(token: _Token, raw: str) -> Atom:
    if token.name == "br":
        return Atom(Role.BREAK, raw)
    if token.kind in ("empty", "other"):
        return Atom(Role.LITERAL if token.name in ("img", "input") else Role.POINT, raw)
    target = (token.attributes or {}).get("href") or ""
    return Atom(Role.OPENER if token.kind == "start" else Role.CLOSER, raw, target, token.name)


def _text(raw: str) -> Iterator[Atom]:
    done = 0
    for match in _TEXT.finditer(raw):
        if match["entity"] and len(html.unescape(match[0])) not in (1, 2):
            continue
        yield from [plain(raw[done : match.start()])] * (match.start() > done)
        if match["program"]:
            yield Atom(Role.LITERAL if re.fullmatch(r"\{\{ *[\w.]+ *\}\}", match[0]) else Role.FIXED, match[0])
        else:
            yield Atom(Role.WRAP, match[0]) if match["space"] else Atom(Role.TEXT, match[0], html.unescape(match[0]))
        done = match.end()
    yield from [plain(raw[done:])] * (len(raw) > done)


def _escape(character: str) -> str:
    return html.escape(character, quote=False)


def _escape_to_ascii(character: str) -> str:
    """A page that does not say that it is UTF-8 may be served as anything."""
    return _escape(character).encode("ascii", "xmlcharrefreplace").decode()
