"""Where prose puts spaces, for words that have no source to copy them from."""

from collections.abc import Mapping, Sequence

import regex

from fairseq_dlsm.text.words import CLITICS, is_literal, is_unspaced

QUOTES = ('"', "'")
_JOINS_LEFT = regex.compile(r"[.!?…]+|[,;:%،؛؟।\p{Pe}»/—]|--")
_JOINS_RIGHT = regex.compile(r"[\p{Ps}«¿¡/—]|--|\p{L}+'")


def opening_quotes(tokens: Sequence[str], known: Mapping[int, bool]) -> dict[int, bool]:
    """For the index of each straight quote, whether it opens. Those not `known` take turns."""
    opens: dict[int, bool] = {}
    inside = dict.fromkeys(QUOTES, False)
    for index, token in enumerate(tokens):
        if token in QUOTES:
            previous = tokens[index - 1] if index else ""
            # A quote with no partner after it closes one of an earlier sentence, or marks a possessive.
            leans_left = previous.endswith((",", ".", "!", "?")) or (token == "'" and previous.endswith("s"))
            closes = inside[token] or index == len(tokens) - 1 or (leans_left and token not in tokens[index + 1 :])
            opens[index] = inside[token] = known.get(index, not closes)
    return opens


def natural_gap(left: str, right: str, left_opens: bool | None = None, right_opens: bool | None = None) -> str:
    """A space or nothing. The flags say whether a token that is a quote opens."""
    joined = (
        left_opens is True
        or right_opens is False
        or right.lower() in CLITICS
        or _JOINS_LEFT.fullmatch(right)
        or _JOINS_RIGHT.fullmatch(left)
        or is_unspaced(left[-1])
        or is_unspaced(right[0])
    )
    return "" if joined else " "


def spacing_kind(token: str) -> str:
    """Tokens of one kind can take each other's place without a change to the spaces around them."""
    if token.lower() in CLITICS or token.endswith("'"):
        return token
    if token[0].isalnum() or is_literal(token):
        return "unspaced" if is_unspaced(token[0]) else "word"
    return "stop" if token[0] in ".!?" else token
