"""Where sentences end, and where to cut one that is too long for a model."""

from collections.abc import Callable, Iterator, Sequence

import regex

from fairseq_dlsm.text.words import Word

_TERMINAL = regex.compile(r"[.!?…。！？।؟]+")
_WIDE_TERMINAL = regex.compile(r"[。！？]")
_CLOSER = regex.compile(r"""["'*_\p{Pe}\p{Pf}\p{Pi}]+""")
_EMOTION = regex.compile(r"[\p{Extended_Pictographic}\p{Regional_Indicator}]|[:;=].|<3")
_CONTINUES = regex.compile(r"[,;:，、]|[とっ]")  # Japanese goes on after a quotation with と or って.
_PAUSE = regex.compile(r"[,;:，、；：،—–]|--?$")
_SHORT_FORMS = frozenset(["etc", "inc", "corp", "ltd", "co", "jr", "sr", "mr", "mrs", "ms", "dr", "st", "usw"])
_BEFORE_ORDINALS = frozenset(["der", "die", "das", "dem", "den", "des", "am", "im", "vom", "zum", "zur", "bis"])
_BEFORE_NUMBERS = frozenset(
    ["no", "nr", "vol", "p", "pp", "fig", "ch", "art", "jan", "feb", "aug", "sept", "oct", "nov", "dec"]
)

Cutter = Callable[[Sequence[Word], Sequence[int], int], Iterator[slice]]


def split_sentences(words: Sequence[Word], *, cased: bool = True) -> Iterator[Sequence[Word]]:
    """The sentences of a paragraph. Closing quotes and emoji stay with the sentence before them.

    Without `cased`, the words are a model's, and a sentence may start without a capital.
    """
    start = end = 0
    while end < len(words):
        mark, end = end, end + 1
        if not _TERMINAL.fullmatch(words[mark].token):
            continue
        while end < len(words) and _trails(words[end - 1], words[end]):
            end += 1
        if end < len(words) and _ends_sentence(words, start, mark, end, cased):
            yield words[start:end]
            start = end
    if start < len(words):
        yield words[start:]


def _trails(previous: Word, word: Word) -> bool:
    closes = previous.end == word.start and _CLOSER.fullmatch(word.token)
    return bool(closes or word.token == "»" or _TERMINAL.fullmatch(word.token) or _EMOTION.match(word.token))


def _ends_sentence(words: Sequence[Word], start: int, mark: int, end: int, cased: bool) -> bool:
    """Whether `words[mark]`, trailed by those before `end`, ends the sentence that began at `start`."""
    token, following = words[mark].token, words[end].token
    quoted = bool(_CLOSER.fullmatch(words[end - 1].token))
    if mark == start or (_CONTINUES.match(following) and (quoted or not following.isalpha())):
        return False
    if _WIDE_TERMINAL.match(token):
        return True
    if words[end - 1].end == words[end].start:
        return False
    if token == "." and end == mark + 1:
        before = words[mark - 1].token
        initial = len(before) == 1 and before.isupper() and before != "I"
        ordinal = before.isdigit() and (
            mark == start + 1 or (len(before) < 3 and words[mark - 2].token.lower() in _BEFORE_ORDINALS)
        )
        shortened = before.lower() in (_BEFORE_NUMBERS if following[0].isdigit() else _SHORT_FORMS)
        if initial or ordinal or (shortened and not following[0].isupper()):
            return False
    if following[0].islower():  # Only a writer who does not capitalise starts a sentence so.
        goes_on = ".." in token or "…" in token or (quoted and token != ".")
        return not goes_on and (not cased or words[start].token[0].islower())
    return True


def cut(words: Sequence[Word], sizes: Sequence[int], limit: int) -> Iterator[slice]:
    """Chunks whose `sizes` sum to at most `limit`, ending at a sentence's end, else at a pause, else at a space."""
    start = 0
    while start < len(words):
        end, total = start + 1, sizes[start]
        while end < len(words) and total + sizes[end] <= limit:
            total += sizes[end]
            end += 1
        if end < len(words):
            candidates = range(end, start + (end - start) // 3, -1)
            end = max(candidates, key=lambda index: _break_quality(words[index - 1], words[index]))
        yield slice(start, end)
        start = end


def cut_at_stops(words: Sequence[Word], sizes: Sequence[int], limit: int) -> Iterator[slice]:
    """As `cut`, and at each full stop. What seems one overlong sentence is often many that lack their capitals."""
    start = 0
    for part in split_sentences(words, cased=False):
        for chunk in cut(part, sizes[start : start + len(part)], limit):
            yield slice(start + chunk.start, start + chunk.stop)
        start += len(part)


def _break_quality(left: Word, right: Word) -> int:
    if _TERMINAL.fullmatch(right.token) or _PAUSE.match(right.token) or _trails(left, right):
        return 0
    if _TERMINAL.fullmatch(left.token):
        return 4
    return 3 if _PAUSE.match(left.token) else 1 + (left.end < right.start)
