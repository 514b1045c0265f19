"""A document under review, as a list of sentences that can each be given another text."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from fairseq_dlsm.cli.server.schemas import Mark, Proposal, Sentence
from fairseq_dlsm.documents import Document
from fairseq_dlsm.documents.atoms import PLACEHOLDER
from fairseq_dlsm.documents.passages import Passage, Piece, raw_of
from fairseq_dlsm.documents.transferring import MISFIT
from fairseq_dlsm.rewriting.proposing import Excerpt
from fairseq_dlsm.rewriting.result import Result

LONGEST_SENTENCE = 50_000
"""A longer one is left as it is, so that it does not stop the review at the limit of a request."""


class Reviewed:
    """It is only read, so threads may share it.

    Attributes:
        sentences: what the page shows. A line that rolling captions repeat is there once.
        skipped: for each reason, the number of passages that no model is asked about.
    """

    def __init__(self, document: Document, pieces: Sequence[Piece]) -> None:
        self._document, self._pieces = document, pieces
        self.sentences, self.skipped = list[Sentence](), Counter[str]()
        self._texts = list[str]()
        self._places = list[list[tuple[Passage, slice]]]()
        latest = dict[str, int]()
        for number, passage in enumerate(piece for piece in pieces if isinstance(piece, Passage)):
            self.skipped.update([passage.skipped] if passage.skipped else [])
            spans = passage.spans(by_sentence=True)
            for span, text in zip(spans, Excerpt.among([passage.text[span] for span in spans]), strict=True):
                if not (passage.repeats and text in latest):
                    latest[text] = len(self.sentences)
                    self.sentences.append(self._describe(number, passage, span))
                    self._texts.append(text)
                    self._places.append([])
                self._places[latest[text]].append((passage, span))

    def _describe(self, number: int, passage: Passage, span: slice) -> Sentence:
        text, is_text = passage.text[span], self._document.encoding is not None
        # In a Word file a field or an image has no spelling to type, so its placeholder stands for it.
        literals = {
            name: (passage.literals[name].raw if is_text else name, passage.literals[name].reading)
            for name in PLACEHOLDER.findall(text)
            if name in passage.literals
        }
        line = passage.place(span.start)[0] if span.start else passage.line
        return Sentence(passage=number, line=line, text=text, literals=literals, marks=_marks(passage, span, text))

    def texts(self, indices: Sequence[int]) -> list[str]:
        """What the model is given for these sentences. Each knows its neighbours in the paragraph."""
        return [text if len(text) <= LONGEST_SENTENCE else "" for text in map(self._texts.__getitem__, indices)]

    def proposals(self, indices: Sequence[int], results: Sequence[Result]) -> list[Proposal]:
        """The results with their links and emphasis. One that does not fit the document is withheld."""
        results = [
            result if result.source else Result(text, text, False, 1.0, "it is too long for one sentence")
            for text, result in zip((self.sentences[index].text for index in indices), results, strict=True)
        ]
        _, misfits = self._fit({index: result.text for index, result in zip(indices, results, strict=True)})
        proposals = []
        for index, result in zip(indices, results, strict=True):
            record = result.to_json()
            if index in misfits:
                record |= {"text": result.source, "changed": False, "withheld": result.text, "reason": MISFIT}
                record |= {"misfit": True, "off_style": True}
            proposals.append(Proposal(**record, marks=_marks(*self._places[index][0], record["text"])))
        return proposals

    def attempt(self, index: int, text: str) -> list[Mark] | None:
        """The links and emphasis that `text` would have in a sentence's place, or None if it does not fit there."""
        return None if self._fit({index: text})[1] else _marks(*self._places[index][0], text)

    def write(self, edits: Mapping[int, str]) -> tuple[bytes, str | None, list[int]]:
        """The file with these edits, its text unless it is an archive, and the sentences whose edits did not fit."""
        written, misfits = self._fit(edits)
        joined = "".join(written.get(piece, raw_of(piece)) for piece in self._pieces)
        text = joined.removeprefix("\ufeff") if self._document.encoding else None
        return self._document.to_bytes(joined), text, sorted(misfits)

    def _fit(self, edits: Mapping[int, str]) -> tuple[dict[Piece, str], set[int]]:
        wanted = defaultdict[Passage, list[tuple[slice, int]]](list)
        for index in edits:
            for passage, span in self._places[index]:
                wanted[passage].append((span, index))
        written, misfits = dict[Piece, str](), set[int]()
        for passage, own in wanted.items():
            spans, indices = zip(*sorted(own, key=lambda place: place[0].start), strict=True)
            texts = [edits[index] for index in indices]
            written[passage], left_out = passage.fit(spans, texts, self._document.encoding or "utf-8")
            misfits.update(indices[place] for place in left_out)
        return written, misfits


def _marks(passage: Passage, span: slice, text: str) -> list[Mark]:
    return [Mark(**style._asdict()) for style in passage.styles(span, text) or []]
