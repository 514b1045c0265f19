"""What every kind of document is read as: passages of prose, between strings that stay as they are."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fairseq_dlsm.text.protecting import Terms, find_prose, split_around_fields
from fairseq_dlsm.text.sentences import split_sentences
from fairseq_dlsm.text.words import split_prose

PLACEHOLDER = re.compile(r"\{\d+\}")
_LINE = re.compile(r"(?:^|(?<=\n))[^\n]*?(?=\r?\n|\Z)")


class Literal(NamedTuple):
    """Something inside a sentence that is not prose, such as a code span or an address."""

    raw: str
    """As the file spells it."""
    reading: str
    """The words that a reader sees, if any."""


@dataclass
class Passage:
    """Prose that is written back as a whole: a line, a paragraph, a cell or a subtitle.

    Attributes:
        line: the number of the line where it starts.
        raw: what is written if the text stays as it is.
        text: what a model reads. It has no markup, and a placeholder such as `{0}` for each of `literals`.
    """

    line: int
    raw: str
    text: str
    literals: Mapping[str, Literal] = field(default_factory=dict)

    def write(self, text: str) -> str | None:
        """What takes the place of `raw` to say `text`, or None if that would alter the document's structure."""
        return text

    def spans(self, by_sentence: bool, terms: Terms | None = None) -> list[slice]:
        """The parts of `text` that are rewritten one by one: its lines, or its sentences that have words.

        No sentence ends inside one of the `terms`, such as `Yahoo! Mail`.
        """
        if not by_sentence:
            return [slice(*line.span()) for line in _LINE.finditer(self.text)]
        whole, spans = terms.spans(self.text) if terms else [], list[slice]()
        for start, end in find_prose(self.text):
            words = split_around_fields(self.text[start:end], lambda part: split_prose(part, clitics=()))
            for sentence in split_sentences(words):
                first = start + sentence[0].start
                if spans and any(left < first < right for left, right in whole):
                    first = spans.pop().start
                spans.append(slice(first, start + sentence[-1].end))
        return [span for span in spans if any(map(str.isalpha, self.text[span]))]

    def show(self, text: str) -> str:
        """`text`, a part of this passage or its rewrite, with the literals in place of their placeholders."""
        return PLACEHOLDER.sub(lambda m: self.literals[m[0]].raw if m[0] in self.literals else m[0], text)

    def prose(self) -> Iterator[str]:
        """The lines as a reader sees them, to learn from."""
        text = PLACEHOLDER.sub(lambda m: self.literals[m[0]].reading if m[0] in self.literals else m[0], self.text)
        for line in text.split("\n"):
            if any(map(str.isalpha, line)):
                yield " ".join(line.split())

    def fit(self, spans: Sequence[slice], texts: Sequence[str], encoding: str = "utf-8") -> tuple[str, list[int]]:
        """The passage as written with `texts` in its `spans`, and the indices of the texts that had to be left out."""

        def attempt(indices: Sequence[int]) -> str | None:
            text = self.text
            for index in reversed(indices):
                text = text[: spans[index].start] + texts[index] + text[spans[index].stop :]
            if any(text.count(end) > self.text.count(end) for end in "\r\n\0"):
                return None
            written = self.write(text) if indices else self.raw
            return written if written is not None and _can_spell(written, encoding) else None

        changed = [index for index, span in enumerate(spans) if texts[index] != self.text[span]]
        if (written := attempt(changed)) is not None:
            return written, []
        written, taken = self.raw, list[int]()
        for index in changed:
            if (longer := attempt([*taken, index])) is not None:
                written = longer
                taken.append(index)
        return written, [index for index in changed if index not in taken]


Piece = str | Passage


def _can_spell(text: str, encoding: str) -> bool:
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        return False
    return True


def split_ending(line: str) -> tuple[str, str]:
    """A line without its ending, and the ending."""
    content = line.rstrip("\r\n")
    return content, line[len(content) :]
