"""Write a model's words as text, keeping the source's spelling and spacing wherever the words are the source's."""

import difflib
import functools
from collections.abc import Collection, Sequence
from typing import NamedTuple

from fairseq_dlsm.text.casing import Casing, capitalize, first_word, is_capitalized
from fairseq_dlsm.text.protecting import is_field
from fairseq_dlsm.text.sentences import split_sentences
from fairseq_dlsm.text.spacing import QUOTES, natural_gap, opening_quotes, spacing_kind
from fairseq_dlsm.text.words import Word, is_literal

_CURLY = {('"', True): "“", ('"', False): "”", ("'", True): "‘", ("'", False): "’"}


class _Typography(NamedTuple):
    curly_quotes: bool
    curly_apostrophes: bool
    lowercase: bool


@functools.lru_cache(maxsize=1)
def _typography(line: str) -> _Typography:
    """Remembered, or each sentence of a long line would read all of it."""
    return _Typography("“" in line or "”" in line, "’" in line, line.islower())


class Restorer:
    """One sentence of `line`, given as `words`, and the `output` that replaces it."""

    def __init__(
        self, line: str, words: Sequence[Word], output: Sequence[str], protected: Collection[int] = ()
    ) -> None:
        """The words at the `protected` positions keep their case wherever they come to stand."""
        self.line, self.words, self.output, self.typography = line, words, output, _typography(line)
        self.tokens = [word.token for word in words]
        self.texts = [line[word.start : word.end] for word in words]
        self.verbatim = {self.tokens[index]: self.texts[index] for index in protected}
        self.kept: dict[int, int] = {}  # output index to source index, where the word is unchanged
        self.replaced: dict[int, range] = {}  # output index to the source words whose place it takes
        for tag, i, i_end, j, j_end in difflib.SequenceMatcher(None, self.tokens, output, False).get_opcodes():
            if tag == "equal":
                self.kept.update(zip(range(j, j_end), range(i, i_end), strict=True))
            else:
                self.replaced.update(dict.fromkeys(range(j, j_end), range(i, i_end)))

    def as_tokens(self) -> str:
        """Tokenised text: one space beside each new word, unless a field touched the old one."""
        texts = [
            self.texts[self.kept[index]] if index in self.kept else self.verbatim.get(word, word)
            for index, word in enumerate(self.output)
        ]
        return _interleave(texts, [self._gap_between_tokens(index) for index in range(1, len(texts))])

    def _gap_between_tokens(self, index: int) -> str:
        if (gap := self._kept_gap(index)) is not None:
            return gap
        for place, step in ((index - 1, 1), (index, 0)):
            if place in self.kept and is_field(self.output[place]) and 0 < self.kept[place] + step < len(self.words):
                return self._source_gap(self.kept[place] + step)
        return " "

    def as_prose(self, casing: Casing, domain: str, starts_sentence: bool) -> str:
        """Raw text. `starts_sentence` is false for the later chunks of a sentence that was cut."""
        known = {j: self._opens(i) for j, i in self.kept.items() if self.tokens[i] in QUOTES}
        opens = opening_quotes(self.output, known)
        source_first = first_word(self.tokens) if starts_sentence else None
        texts = [self._spell(index, casing, source_first, opens) for index in range(len(self.output))]
        first = first_word(self.output) if starts_sentence else None
        if first is not None:
            texts[first] = self._case_first(texts[first], first, source_first, casing, domain)
        if casing.habits.get(domain, source_first is not None and self.texts[source_first][0].isupper()):
            for index in _sentence_starts(self.output)[1:]:
                if self._kept_gap(index) is None:
                    texts[index] = capitalize(texts[index])
        for index, token in enumerate(self.output):
            if token in self.verbatim:
                texts[index] = self.texts[self.kept[index]] if index in self.kept else self.verbatim[token]
        return _interleave(texts, [self._gap(index, opens) for index in range(1, len(texts))])

    def _spell(self, index: int, casing: Casing, source_first: int | None, opens: dict[int, bool]) -> str:
        """The output word as it would stand inside a sentence."""
        token = self.output[index]
        source = self.kept.get(index)
        if source is None and token in self.tokens and token not in QUOTES:  # moved or repeated
            # To a lower-case model, `new` beside a kept `New York` is another word.
            taken = set(self.kept.values()) if casing.lowercase and not is_literal(token) else set()
            source = max((i for i, other in enumerate(self.tokens) if other == token and i not in taken), default=None)
        if source is not None:
            text = self.texts[source]
            return casing.inside_sentence(text, token) if source == source_first and not self._shouted() else text
        if casing.lowercase:
            token = self._imitate_case(index, casing, source_first)
        if index in opens and self.typography.curly_quotes:
            return _CURLY[token, opens[index]]
        return token.replace("'", "’") if self.typography.curly_apostrophes and not is_literal(token) else token

    def _shouted(self) -> bool:
        return len(self.texts) > 1 and "".join(self.texts).isupper()

    def _imitate_case(self, index: int, casing: Casing, source_first: int | None) -> str:
        """A lower-case model's new word, cased like the words that it replaces."""
        token = self.output[index]
        old = [i for i in self.replaced[index] if self.texts[i].isalpha() and self.texts[i] != "I"]
        if self._shouted() or (old and all(self.texts[i].isupper() and len(self.texts[i]) > 2 for i in old)):
            return token.upper()
        if old and all(i != source_first and is_capitalized(self.texts[i]) for i in old):
            return capitalize(token)
        return token if self.typography.lowercase else casing.new_word(token)

    def _case_first(self, text: str, first: int, source_first: int | None, casing: Casing, domain: str) -> str:
        if source_first and is_field(self.tokens[source_first - 1]) and self.texts[source_first].islower():
            return text  # The field is the sentence's first word.
        capital = casing.habits.get(domain)
        if capital is None and source_first is not None and self.kept.get(first) == source_first:
            return self.texts[source_first]
        if capital is None:
            old = "" if source_first is None or is_literal(self.tokens[source_first]) else self.texts[source_first]
            cased = old.lower() != old.upper()
            capital = not old.islower() if cased else casing.capitalizes or not self.typography.lowercase
        return capitalize(text) if capital else text

    def _source_gap(self, index: int) -> str:
        return self.line[self.words[index - 1].end : self.words[index].start]

    def _opens(self, index: int) -> bool:
        """Whether the source's quote at `index` opens: it does if it leans on the word after it."""
        if index in (0, len(self.words) - 1):
            return index == 0
        before, after = self.tokens[index - 1], self.tokens[index + 1]
        return not self._source_gap(index + 1) and bool(
            self._source_gap(index) or after[0].isalnum() > before[-1].isalnum()
        )

    def _kept_gap(self, index: int) -> str | None:
        """The source's gap before an output word, if it and the word before it were neighbours there."""
        left, right = self.kept.get(index - 1), self.kept.get(index)
        return self._source_gap(left + 1) if left is not None and right == left + 1 else None

    def _gap(self, index: int, opens: dict[int, bool]) -> str:
        if (gap := self._kept_gap(index)) is not None:
            return gap
        left, right = self.output[index - 1], self.output[index]
        kinds = spacing_kind(left), spacing_kind(right)
        # Beside a kept word, the source's gap still fits if the other word is of the same kind as before.
        for source in (self.kept.get(index - 1, -1) + 1, self.kept.get(index, 0)):
            if 0 < source < len(self.words) and kinds == tuple(map(spacing_kind, self.tokens[source - 1 : source + 1])):
                gap = self._source_gap(source)
                if gap or kinds != ("word", "word"):
                    return gap
        return natural_gap(left, right, opens.get(index - 1), opens.get(index))


def detokenize(tokens: Sequence[str], capital: bool) -> str:
    """Prose from tokens alone; with `capital`, each sentence starts with one."""
    texts = list(tokens)
    for index in _sentence_starts(tokens) if capital else ():
        texts[index] = capitalize(texts[index])
    return _interleave(texts, _natural_gaps(tokens))


def _natural_gaps(tokens: Sequence[str]) -> list[str]:
    opens = opening_quotes(tokens, {})
    return [natural_gap(tokens[i - 1], tokens[i], opens.get(i - 1), opens.get(i)) for i in range(1, len(tokens))]


def _sentence_starts(tokens: Sequence[str]) -> list[int]:
    """The index of each sentence's first word, in tokens that have lost those capitals."""
    words, position = [], 0
    for token, gap in zip(tokens, [*_natural_gaps(tokens), ""], strict=False):
        words.append(Word(token, position, position + len(token)))
        position += len(token) + len(gap)
    starts, offset = [], 0
    for sentence in split_sentences(words, cased=False):
        if (first := first_word(tokens[offset : offset + len(sentence)])) is not None:
            starts.append(offset + first)
        offset += len(sentence)
    return starts


def _interleave(texts: Sequence[str], gaps: Sequence[str]) -> str:
    return "".join(gap + text for gap, text in zip(["", *gaps], texts, strict=False))
