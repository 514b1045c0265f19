"""Pieces of HTML for the page's template. Every string is escaped unless it was built here."""

import html
from collections.abc import Iterable


class Markup(str):
    """Finished HTML."""

    def __html__(self) -> str:
        return self


def join(parts: Iterable[str]) -> Markup:
    """Concatenate text and markup."""
    return Markup("".join(part if isinstance(part, Markup) else html.escape(part) for part in parts))


def tag(name: str, *children: str, **attributes: str) -> Markup:
    """An element. Write `class_` for `class`, and `http_equiv` for `http-equiv`."""
    listed = "".join(f' {key.strip("_").replace("_", "-")}="{html.escape(text)}"' for key, text in attributes.items())
    return Markup(f"<{name}{listed}>" + ("" if name in ("img", "meta") else f"{join(children)}</{name}>"))


def marked(line: str, spans: Iterable[slice], name: str) -> Markup:
    """The line, with each of the ordered spans that is not empty inside an element `name`."""
    parts, end = [], 0
    for span in spans:
        if line[span]:
            parts += [line[end : span.start], tag(name, line[span])]
            end = span.stop
    return join([*parts, line[end:]])
