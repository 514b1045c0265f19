"""The style words of one domain against another, and what they and the counts say of a sentence."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from fairseq_dlsm.rewriting.glossary import Glossary, overlaps
from fairseq_dlsm.rewriting.llm.edits import Text, apply_edits, find_edits, is_word
from fairseq_dlsm.rewriting.llm.knowledge import Knowledge, StyleWord
from fairseq_dlsm.rewriting.llm.leans import OWN, Leans
from fairseq_dlsm.rewriting.llm.names import Names

OWN_SHARE = 0.015
"""Of a domain's running words; see `Contrast.is_shown_by`."""
LONGEST_PHRASE = 3
ROOT = 4
USUAL = 3
"""A term that so many of the target's sentences have is no slip of its writers."""


def terms_of(keys: Sequence[str]) -> set[str]:
    """A sentence's words, and each two neighbours."""
    return {*keys, *map(" ".join, pairwise(keys))}


class Contrast(Leans):
    def __init__(self, knowledge: Knowledge, domain: int, target: int) -> None:
        super().__init__(knowledge, domain, target)
        self.names = Names(self)
        self.guide = "\n\n".join(knowledge.guides[key].strip() for key in (None, target) if key in knowledge.guides)

    @classmethod
    def both(cls, knowledge: Knowledge, one: int, other: int) -> list["Contrast"]:
        return [cls(knowledge, one, other), cls(knowledge, other, one)]

    @cached_property
    def style_words(self) -> dict[str, StyleWord]:
        """The listed ones, and those that the user's pairs replace and the target's text has little of."""
        listed = [w for w in self.knowledge.style_words if (w.domain, w.target) == (self.domain, self.target)]
        words = {word.phrase: word for word in listed}
        for word in self._corrected():
            same = word.phrase in words and words[word.phrase].counterpart.lower() == word.counterpart.lower()
            words[word.phrase] = words[word.phrase] if same else word
        return words

    def _corrected(self) -> Iterator[StyleWord]:
        pairs = [e.texts for e in self.knowledge.examples if e.inferred is None and e.texts.keys() >= self._ends]
        texts = [(Text(pair[self.domain]), Text(pair[self.target])) for pair in pairs]
        wanted = {term for _, after in texts for term in terms_of(after.keys)}
        for before, after in texts:
            for old, new in find_edits(before, after):
                phrase = " ".join(before.keys[old.start : old.stop])
                small = 0 < len(old) < LONGEST_PHRASE and len(new) <= LONGEST_PHRASE and is_word(phrase)
                if small and phrase not in wanted and (self.lean(phrase) >= OWN or not self.is_function_word(phrase)):
                    counterpart = after.prose[after.words[new[0]].start : after.words[new[-1]].end] if new else ""
                    yield StyleWord(self.domain, self.target, phrase, counterpart, required=self.closed)

    @property
    def _ends(self) -> set[int]:
        return {self.domain, self.target}

    def find(self, text: Text) -> list[tuple[range, StyleWord]]:
        """The style words of a sentence, longest first at each place, but for names."""
        found, at, names = [], 0, self.names(text)
        while at < len(text.keys):
            spans = (range(at, at + size) for size in range(min(LONGEST_PHRASE, len(text.keys) - at), 0, -1))
            for span in spans:
                phrase = " ".join(text.keys[span.start : span.stop])
                capital = len(span) == 1 and text.words[at].token[0].isupper()
                forms = [phrase.capitalize()] * capital + [phrase, phrase.removesuffix("'s") if self.closed else ""]
                if self.inflected and len(span) == 1 and self.is_own(phrase):  # As "voulez-vous" is.
                    forms += phrase.split("-")[1:]
                word = next((self.style_words[form] for form in forms if form in self.style_words), None)
                if not word and len(span) == 1 and not self.counts(phrase)[1] and any(r in phrase for r in self._roots):
                    word = StyleWord(self.domain, self.target, phrase)
                if word and names.isdisjoint(span) and not self._is_exception(text, span, word):
                    found.append((span, word))
                    at = span.stop - 1
                    break
            at += 1
        return found

    def _is_exception(self, text: Text, span: range, word: StyleWord) -> bool:
        """Whether the word is part of its own counterpart, or has a rule that the target breaks in just this use."""
        around = " ".join(text.keys[max(0, span.start - LONGEST_PHRASE) : span.stop + LONGEST_PHRASE])
        if f" {word.phrase} " in f" {word.counterpart} " and word.counterpart.lower() in around:  # "user", "end user"
            return word.phrase != word.counterpart.lower()
        if not (word.always and word.phrase.islower() and self.is_own(word.phrase)) or len(span) > 1:
            return False
        uses = terms_of(text.keys[max(0, span.start - 1) : span.stop + 1]) - {word.phrase}
        uses = {term for term in uses if " " in term or term == text.keys[span.start]}
        return any(self.counts(term)[1] >= USUAL and self.lean(term) < OWN / 2 for term in uses)

    @cached_property
    def _roots(self) -> list[str]:
        """The starts of style words that mark the domain in any word. They find rare forms and misspellings."""
        starts = {word[:ROOT] for word in self.style_words if len(word) >= ROOT and word.isalpha() and not self.closed}
        counts = {start: [0, 0] for start in starts}
        for word in (word for word in self.knowledge.folded if starts and " " not in word):
            for start in starts.intersection(word[at : at + ROOT] for at in range(len(word))):
                counts[start] = [a + b for a, b in zip(counts[start], self.counts(word), strict=True)]
        return [start for start, (own, other) in counts.items() if self._lean(own, other) >= OWN + 1.5]

    def foreign_words(self, text: Text) -> list[StyleWord]:
        """Those of its style words that the target has next to no use for, unless the sentence turns them round."""
        words = self.hints(text)
        if self.boundary and not self.closed and self.log_odds(text.keys) < -1:  # As "not fresh" does.
            return [word for word in words if word.counterpart or (word.required and self.lean(word.phrase) < OWN)]
        return words

    @cached_property
    def has_own_words(self) -> bool:
        return self.is_shown_by(self.style_words)

    def is_shown_by(self, terms: Iterable[str]) -> bool:
        """Whether many of the domain's sentences show it by these terms. If not, its style is in whole sentences."""
        used = sum(self.counts(term)[0] for term in terms if self.is_own(term))
        return self.closed or used >= OWN_SHARE * self.totals[0]

    def hints(self, text: Text) -> list[StyleWord]:
        """Those that the language model is told to change."""
        return [word for _, word in self.find(text) if word.required or self.is_own(word.phrase)]

    def substitute(self, text: Text) -> str | None:
        """The sentence in the target's style, if all that takes is to replace words by rule."""
        found = self.hints(text)
        whole = self.closed and self.is_ruled and found and all(word.always for word in found)
        return self.by_rule(text) if whole else None

    def by_rule(self, text: Text) -> str:
        """The sentence with each word replaced that has a rule, and any form of one that the target lacks too."""
        if not self.closed or not (ruled := {at for span, word in self.find(text) if word.always for at in span}):
            return text.written
        forms = {at for at, key in enumerate(text.keys) if self.is_own(key) and key not in self.style_words}
        free, names = (text.spans(places) for places in (ruled | forms, self.names(text)))
        found = (replacement.span for replacement in self._glossary.within(text.prose))
        kept = [span for span in found if overlaps(span, names) or not overlaps(span, free)]
        rewrite = Text(self._glossary.substitute(text.prose, kept))
        return apply_edits(text, rewrite, find_edits(text, rewrite), None, self.knowledge.codec.clitics)

    @cached_property
    def is_ruled(self) -> bool:
        """Whether the style is one of words that are replaced by rule, to which no other word has to adapt."""
        return not self.inflected and any(word.always for word in self.style_words.values())

    @cached_property
    def _glossary(self) -> Glossary:
        fixed = [(word.phrase, word.counterpart) for word in self.style_words.values() if word.always]
        return Glossary(fixed, self.knowledge.profile.language_code)

    def is_off_style(self, text: Text) -> bool:
        if self.boundary is None or self.closed:
            return bool(self.foreign_words(text))
        return self.log_odds(text.keys) > self.boundary.flagged

    def leans(self, text: Text, but: Sequence[StyleWord] = ()) -> bool:
        """Whether the words of an open style's sentence are, all in all, likelier in the domain than in the target."""
        left_out = {key for word in but for key in word.phrase.lower().split()}
        return self.is_open and self.log_odds([key for key in text.keys if key not in left_out]) > 0

    def needs_rewriting(self, text: Text) -> bool:
        if self.boundary is None:
            return True
        if self.closed and not self.inflected:
            return bool(self.hints(text))
        return self.log_odds(text.keys) > self.boundary.passed or bool(self.foreign_words(text))
