"""A rewrite as edits of its source, and the source with only some of them made, in its own case and spacing."""

import difflib
from collections.abc import Collection, Sequence
from typing import NamedTuple

from fairseq_dlsm.text.casing import capitalize, first_word
from fairseq_dlsm.text.protecting import split_around_fields
from fairseq_dlsm.text.restoring import detokenize
from fairseq_dlsm.text.spacing import natural_gap
from fairseq_dlsm.text.words import CLITICS, Word, count_punctuation, split_prose

STOPS = ".!?…"


class Text:
    """A sentence as it was `written`, and as the `prose` that a language model reads best, which is never tokenised.

    Attributes:
        words: those of the prose, with their places in it.
        keys: the same in lower case.
    """

    def __init__(self, written: str, raw: bool = False) -> None:
        """In `raw` text, a space before a mark such as "?" is no sign of tokens: French has those."""
        tokens, (attached, detached) = written.split(), count_punctuation([written])
        self.tokenized = detached > attached or any(token.lower() in CLITICS for token in tokens)
        self.written, self.prose = written, detokenize(tokens, False) if self.tokenized else written
        self.tokenized &= not raw or not {".", ",", *CLITICS}.isdisjoint(tokens)
        self.words: list[Word] = split_around_fields(self.prose, lambda part: split_prose(part, ()))
        self.keys = tuple(word.token.lower() for word in self.words)
        self.first = first_word(self.keys)
        solid = ([at for at, character in enumerate(text) if not character.isspace()] for text in (self.prose, written))
        self._places = dict(zip(*solid, strict=True))

    def spelling(self, index: int) -> str:
        """A word as it was written."""
        return self.written[slice(*self._span(index))]

    def gap(self, index: int) -> str:
        """What was written between a word and the one before it."""
        return self.written[self._span(index - 1)[1] : self._span(index)[0]]

    def spans(self, places: Collection[int]) -> list[tuple[int, int]]:
        """Where some of the words stand in the prose, in order."""
        return [(self.words[at].start, self.words[at].end) for at in sorted(places)]

    def opens_sentence(self, index: int) -> bool:
        return index == self.first or (index > 0 and self.keys[index - 1][-1] in f'{STOPS}:"(«')

    def _span(self, index: int) -> tuple[int, int]:
        word = self.words[index]
        return self._places[word.start], self._places[word.end - 1] + 1


class Edit(NamedTuple):
    """The source's words at `old` give way to the rewrite's at `new`. Either may be empty."""

    old: range
    new: range


def is_word(key: str) -> bool:
    return any(map(str.isalnum, key))


def find_edits(source: Text, rewrite: Text) -> list[Edit]:
    """In order. A difference of case or spacing is none."""
    matcher = difflib.SequenceMatcher(None, source.keys, rewrite.keys, autojunk=False)
    return [
        Edit(range(i, i_end), range(j, j_end))
        for tag, i, i_end, j, j_end in matcher.get_opcodes()
        if tag != "equal" and "".join(source.keys[i:i_end]) != "".join(rewrite.keys[j:j_end])
    ]


def kept_words(source: Text, rewrite: Text) -> dict[int, int]:
    """For the place of each word that stays, its place in the rewrite."""
    matcher = difflib.SequenceMatcher(None, source.keys, rewrite.keys, autojunk=False)
    return {i + step: j + step for i, j, size in matcher.get_matching_blocks() for step in range(size)}


class _Piece(NamedTuple):
    """A word of the output, and its place in the source and in the rewrite, as far as it has one."""

    old: int | None
    new: int | None


def apply_edits(
    source: Text, rewrite: Text, edits: Sequence[Edit], capital: bool | None = None, clitics: Collection[str] = ()
) -> str:
    """The source with some of the edits that `rewrite` makes to it.

    `capital` says whether the wanted style starts a sentence with one, if that differs from the old style. In
    tokenised text, the `clitics` of new words stand apart.
    """
    if not edits:
        return source.written
    twins = kept_words(source, rewrite)
    pieces, done = list[_Piece](), 0
    for edit in [*edits, Edit(range(len(source.keys), len(source.keys)), range(0))]:
        pieces += [_Piece(at, twins.get(at)) for at in range(done, edit.old.start)]
        pieces += [_Piece(None, at) for at in edit.new]
        done = edit.old.stop
    texts = [source.spelling(old) if old is not None else rewrite.spelling(new or 0) for old, new in pieces]
    _set_case(texts, pieces, source, rewrite, capital)
    parts = []
    for before, piece, left, text in zip([None, *pieces], pieces, ["", *texts], texts, strict=False):
        if piece.old is None and source.tokenized:
            text = " ".join(text[word.start : word.end] for word in split_prose(text, clitics))
        elif piece.old is None and "’" in source.written:
            text = text.replace("'", "’")
        parts += ["" if before is None else _gap(before, piece, source, rewrite, natural_gap(left, text)), text]
    return "".join(parts)


def _follows(before: int | None, after: int | None) -> bool:
    return before is not None and after == before + 1


def _gap(before: _Piece, piece: _Piece, source: Text, rewrite: Text, natural: str) -> str:
    if _follows(before.old, piece.old):
        return source.gap(piece.old or 0)
    if source.tokenized:
        return " "
    return rewrite.gap(piece.new or 0) if _follows(before.new, piece.new) and not rewrite.tokenized else natural


def _hands_on_capital(before: list[_Piece], old: int, source: Text, texts: list[str]) -> bool:
    """Whether a word opened a speech after a comma, which new words before it now do."""
    kept = max((at for at, piece in enumerate(before) if piece.old is not None), default=len(before))
    inserted = kept + 1 < len(before) and before[kept].old == old - 1
    return inserted and source.keys[old - 1] == "," and texts[kept + 1].istitle()


def _set_case(texts: list[str], pieces: list[_Piece], source: Text, rewrite: Text, capital: bool | None) -> None:
    """Kept words keep their case, unless an edit has moved the start of a sentence or the style has other capitals."""
    if not capital and source.written.islower():
        texts[:] = map(str.lower, texts)
        return
    starts_high = source.first is not None and source.spelling(source.first)[0].isupper()
    first = first_word(texts) if texts else None
    for at, (old, new) in enumerate(pieces):
        opens = at == first or (at > 0 and texts[at - 1][-1] in ".!?" and texts[at - 1][:-1].strip(".!?") == "")
        opens &= at == first or old is not None or rewrite.written.islower()  # Else the rewrite knows an abbreviation.
        untouched = old is not None and (_follows(pieces[at - 1].old, old) if at else old == 0)
        opened = old is not None and (source.opens_sentence(old) or _hands_on_capital(pieces[:at], old, source, texts))
        if old is not None and new is not None and (capital or (not untouched and opened)):
            texts[at] = texts[at] if rewrite.written.islower() and old != source.first else rewrite.spelling(new)
        if texts[at].partition("'")[0] == "i" and rewrite.written.islower() and old is None and starts_high:
            texts[at] = capitalize(texts[at])
        if opens and (capital or (capital is None and starts_high and not untouched)):
            texts[at] = capitalize(texts[at])
        elif at == first and (capital is False or not (starts_high or untouched)) and texts[at].istitle():
            texts[at] = texts[at].lower() if new is not None and old in (None, source.first) else texts[at]
