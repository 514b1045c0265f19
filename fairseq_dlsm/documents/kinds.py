"""Tell what kind of document something is, by its name and else by its content, or refuse it."""

import json
import os
import re
import zipfile
from io import BytesIO
from pathlib import PurePath

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.archives import OLD_OFFICE, ZIP
from fairseq_dlsm.text.rows import first_rows

ARCHIVES = ("docx", "xlsx")
TABLES = ("csv", "tsv", "xlsx", "jsonl", "json")
FORMATS = ("text", "lines", "markdown", "mdx", "html", "docx", "po", "srt", "vtt", *TABLES)
SUFFIXES = {
    ".txt": "text",
    **dict.fromkeys((".md", ".markdown", ".rmd", ".qmd"), "markdown"),
    **dict.fromkeys((".htm", ".xhtml"), "html"),
    ".ndjson": "jsonl",
    **{f".{kind}": kind for kind in FORMATS[3:]},
}
"""The kind of document that each suffix stands for."""

# None of these is also a language's code, as in `test.cs` or `test.pl`.
_OTHER_SUFFIXES = {
    "a kind of markup": "adoc asciidoc ass bib dita ipynb jinja org rst rnw ssa svg tex textile typ wiki xml",
    "a file of settings or messages": "arb cfg conf env ftl ini json5 jsonc plist pot properties resx strings toml "
    "xlf xliff yaml yml",
    "source code": "bat c cpp css dart go h hpp java js jsx lua php ps1 py r rb scss sql svelte swift tsx vue",
}
_OTHERS = {f".{suffix}": what for what, suffixes in _OTHER_SUFFIXES.items() for suffix in suffixes.split()}
_NOT_TEXT = {ZIP: "an archive", OLD_OFFICE: "an old or locked Office file", b"%PDF-": "a PDF", b"{\\rtf": "RTF"}
_BLOCK_TAG = "p|div|h[1-6]|ul|ol|li|table|section|article|main|header|nav|blockquote|body|script|style|a|span"
_SIGNS = {
    "html": rf"(?i:\A(?:<\?xml.*?>\s*|<!--.*?-->\s*)*<(?:!doctype html|html|({_BLOCK_TAG})\b[^<>]*>(?s:.*)</\1>))",
    "XML": r"\A<\?xml |\A<([\w:]+)(?: [^<>]*)?>\s*<(?s:.*)</\1>\s*\Z",
    "vtt": r"\AWEBVTT\b",
    "srt": r"\A\d+\s*\n[\d:,.]+ +--> ",
    "po": r'^msgid +".*\n(?:(?:"|msgid_plural ).*\n)*msgstr',
    "source code": r"\A(?:#!/|<\?php|#include [<\"]|(?:def|function) \w+\(.*\).*[:{]$|from [\w.]+ import \w+(?:, |$))",
    "a file of settings or messages": r'\A(?:[#;].*\n|/[*/].*\n|\n)*(?:\[[\w. -]+\]\n+[\w.-]+ ?=|".*" ?= ?".*";$)'
    r"|\A(?:(?:#.*\n|\n)*[a-z][a-zA-Z\d]*[._][\w.]+ ?[=:] ?\S.*\n){2,}\Z",
    "reStructuredText": r"^\.\. [\w:-]+::(?: |$)",
    "LaTeX": r"^\\documentclass\b|^\\begin\{document\}",
    "YAML": r"\A(?:---\n)?(?:#.*\n)*(?:[\w.-]+: .*\n)*[\w.-]+:\n(?:\n| *#.*\n| *- .*\n| *[a-z][\w.-]*:.*\n)+\Z",
    "mdx": r"""^import .* from ['"].*\n(?:.*\n)*?\s*<[A-Z]""",
    "markdown": r"^ {0,3}(?:```|~~~)[\w{ ]*.*\n(?s:.*)^ {0,3}(?:```|~~~)$|^#{1,6} \S.*\n\n|\A---\n\w+:"
    r"|\[[^\[\]\n]+\]\([^\s()]*[./#][^\s()]*\)|^\|?(?: *:?-{3,}:? *\|)+",
}
_SAMPLE = 20_000
"""So many characters decide."""


class UnknownFormat(UserError):
    """A file has a structure that we cannot read, and that would not survive being read as plain text."""

    def __init__(self, name: str, what: str, is_text: bool = True) -> None:
        self.what, self.is_text = what, is_text
        remedy = "to rewrite it all the same, use --format text" if is_text else "save it as one of those"
        super().__init__(f"{name} is {what}, and the kinds that can be read are {', '.join(FORMATS)}; {remedy}")


def suffix_of(path: str | os.PathLike[str]) -> str:
    """A file's suffix in lower case, or the one before `.gz`."""
    return PurePath(os.fspath(path).lower().removesuffix(".gz")).suffix


def archive_format(name: str, data: bytes) -> str | None:
    """`docx` or `xlsx`, or None for bytes that may be text.

    Raises:
        UnknownFormat: they are some other well-known kind.
    """
    if data.startswith(ZIP):
        try:
            folders = {member.partition("/")[0] for member in zipfile.ZipFile(BytesIO(data)).namelist()}
        except zipfile.BadZipFile:
            raise UserError(f"{name} is a damaged zip, Word or Excel file; copy or save it again") from None
        if folders & {"word", "xl"}:
            return "docx" if "word" in folders else "xlsx"
    for start, what in _NOT_TEXT.items():
        if data.startswith(start):
            raise UnknownFormat(name, what, is_text=False)
    return None


def format_of(path: str | os.PathLike[str], text: str = "") -> str:
    """The kind that a file's suffix names. For `.txt`, any other suffix or no name at all, its `text` decides.

    Raises:
        UnknownFormat: it is plainly code, settings or markup of another kind.
    """
    name, suffix = os.fspath(path), suffix_of(path)
    if SUFFIXES.get(suffix, "text") != "text":
        return SUFFIXES[suffix]
    kind = _OTHERS.get(suffix) or _format_by_content(text)
    if kind not in FORMATS:
        raise UnknownFormat(name or "the text", kind)
    return kind


def _format_by_content(text: str) -> str:
    head = re.sub(r"\r+\n?", "\n", text[:_SAMPLE].lstrip("\ufeff \r\n")).rstrip(" \n") + "\n"
    lines = [line for line in head.split("\n")[: -2 if len(text) > _SAMPLE else None] if line.strip()]
    if re.match(r'\{\s*(?:/[/*].*\s*)+"', head):
        return "JSON with comments"
    if re.match(r'\[?\s*(?:\{\s*)?"', head) and head[0] != '"':
        if len(lines) > 1 and all(map(_is_json, lines[:2])):
            return "jsonl"
        if re.match(r'\[?\s*\{\s*"(?:[^"\\]|\\.)*"\s*:', head) or _is_json(text.lstrip("\ufeff")):
            return "json"
    kind = next((kind for kind, sign in _SIGNS.items() if re.search(sign, head, re.MULTILINE)), None)
    is_spaced = 10 * head.count("\n\n") > len(lines)  # A corpus has no blank lines, whatever its lines hold.
    if (
        kind == "html"
        and is_spaced
        and re.search(_SIGNS["markdown"], head, re.MULTILINE)
        and "<html" not in head.lower()
    ):
        return "markdown"  # A README often starts with a centred logo.
    if kind == "markdown" and not is_spaced:
        kind = None
    return kind or _table_format(lines) or "text"


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False


def _table_format(lines: list[str]) -> str | None:
    """A table has a row of short names, and nearly all the rows below it are as wide."""
    for delimiter in "\t;,":
        rows = first_rows([f"{line}\n" for line in lines], delimiter)
        for top, header in enumerate(rows[:5]):
            names, below = [cell for cell in header if cell.strip()], rows[top + 1 :]
            is_header = len(names) > 1 and all(re.fullmatch(r" ?[^\W\d][^.!]{0,40}", name) for name in names)
            is_tight = delimiter == "\t" or not re.search(f"{delimiter} | {delimiter}", lines[top])
            fits = sum(len(row) == len(header) for row in below) >= 0.9 * len(below)
            if is_header and is_tight and fits and len(below) > (delimiter != "\t") + top:
                return "tsv" if delimiter == "\t" else "csv"
    return None
