"""Terms and what each must become, and replacing them by rule so that case, article and inflection follow.

Inflection and the article are followed in English. In other languages only the listed forms are replaced by rule.
"""

import bisect
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import regex

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.casing import capitalize
from fairseq_dlsm.text.protecting import Span, Terms, is_field, split_around_fields
from fairseq_dlsm.text.words import is_literal, split_prose

_ARTICLE = regex.compile(r"(?r)(?<![\w'’-])(an?)(\s+(?:[\"“‘(]|\{\d*\})*)", regex.IGNORECASE)
_VOWEL_SOUND = regex.compile(
    r"""
    (?=[A-Z]{1,4}\b)[AEFHILMNORSX]  # an abbreviation that is spelt out
  | (?![A-Z]{1,4}\b)(?i:(?!e[uw]|onc?e\b|uni(?:[^nmd]|mo)|u[bcfghjkqrstv][aeiou])[aeiou]|h(?:eir|onest|onou?r|our))
  | 8 | 1[18]\b
    """,
    regex.VERBOSE,
)
_PERFECT = regex.compile(
    r"(?r)(?:\b(?:ha(?:s|ve|d|ving)|am|is|are|was|were|be|been|being|gets?|got|an?|the)|['’]ve)(?:n['’]t)?"
    r"(?:\s+(?:not|never|also|already|just|always|often|\w+ly))*\s+",
    regex.IGNORECASE,
)
_THIRD_PERSON = regex.compile(r"(?r)\b(?:he|she|it|this|that|which|who)\s+(?:\w+ly\s+)?", regex.IGNORECASE)
_OPENING = regex.compile(r"(?r)(?:^|[.!?:]\s)[\W\d]*")
_LOOK_BACK = 80


class Replacement(NamedTuple):
    """A term as it stands in a text, and what is written there by rule."""

    span: Span
    old: str
    new: str
    listed: str
    """What the glossary says that it must become."""


class _Entry(NamedTuple):
    term: str
    listed: str
    forms: dict[str, str]
    """What is written for it, by the Penn tag of the form in which it stands. The listed form has the tag ""."""


class Glossary:
    def __init__(self, entries: Iterable[tuple[str, str]] = (), language: str = "") -> None:
        """A later entry for a term wins."""
        listed = {old.strip().casefold(): (old.strip(), new.strip()) for old, new in entries}
        for old, new in listed.values():
            if not old or not new:
                raise UserError(f"--replace: {old or new!r} stands alone; give a term and what it must become")
        self.entries, self.language = dict(listed.values()), language
        table: dict[str, _Entry] = {}
        for old, new in self.entries.items() if language == "en" else ():
            for tag, form, written in _inflections(old, new):
                table.setdefault(form.casefold(), _Entry(old, new, {})).forms[tag] = written
        # What a term becomes is left alone, or "user" to "end user" would give "end end user".
        wanted = {*self.entries.values(), *(form for entry in table.values() for form in entry.forms.values())}
        self._table: dict[str, _Entry | None] = {form.casefold(): None for form in wanted}
        self._table |= table | {old.casefold(): _Entry(old, new, {"": new}) for old, new in self.entries.items()}
        self._forms = Terms(self._table)
        self.terms = Terms(self.entries)

    def __bool__(self) -> bool:
        return bool(self.entries)

    def within(self, text: str, kept: Sequence[Span] = ()) -> list[Replacement]:
        """The terms of a text, but for those in an address, a field or one of the ordered spans `kept`."""
        found = [(span, entry) for span, form in self._forms.matches(text) if (entry := self._table[form])]
        if not found:
            return []
        words = split_around_fields(text, lambda part: split_prose(part, ()))
        exact = [
            (w.start, w.end) for w in words if is_field(w.token) or (is_literal(w.token) and not w.token.isalpha())
        ]
        replacements = (
            Replacement(span, text[slice(*span)], _written(text, span, entry), entry.listed)
            for span, entry in found
            if not overlaps(span, kept) and (span in exact or not overlaps(span, exact))
        )
        return [replacement for replacement in replacements if replacement.old != replacement.new]

    def substitute(self, text: str, kept: Sequence[Span] = ()) -> str:
        """The text with those terms replaced."""
        parts, done = [], 0
        for (start, end), _, new, listed in self.within(text, kept):
            if self.language == "en" and (article := _ARTICLE.match(text, done, start)):
                word = article[1][0] + "n" * bool(_VOWEL_SOUND.match(listed))
                shouted = article[1].isupper() and text[start:end].isupper() and new.isupper()
                parts += [text[done : article.start()], word.upper() if shouted else word, article[2], new]
            else:
                parts += [text[done:start], new]
            done = end
        return "".join(parts) + text[done:]


def overlaps(span: Span, others: Sequence[Span]) -> bool:
    """Whether the span shares a character with one of the `others`, which are in order."""
    at = bisect.bisect_right(others, span[0], key=lambda other: other[1])
    return at < len(others) and others[at][0] < span[1]


def _written(text: str, span: Span, entry: _Entry) -> str:
    """The entry's replacement, in the form and case of the term at `span`."""
    old, forms, reach = text[slice(*span)], entry.forms, (max(0, span[0] - _LOOK_BACK), span[0])
    likeliest: tuple[str, ...] = ("VBN", "VBD") if _PERFECT.match(text, *reach) else ("VBD", "VBN")
    likeliest += ("VBZ", "NNS") if _THIRD_PERSON.match(text, *reach) else ("NNS", "VBZ")
    new = next(forms[tag] for tag in (*likeliest, *forms) if tag in forms)
    if old.casefold() == new.casefold() and not new.islower():  # The entry is about capitals, as in "GitHub".
        return new
    if old.isupper() and len(old) > 1 and not entry.term.isupper():
        return new.upper()
    if old[0].isupper() and (entry.term[0].islower() or _OPENING.match(text, 0, span[0])):
        title = " " in old and old.istitle() and entry.term.islower()
        return " ".join(map(capitalize, new.split())) if title else capitalize(new)
    return new


def _inflections(old: str, new: str) -> Iterator[tuple[str, str, str]]:
    """A tag, and both phrases in that form. A verb inflects its first word, and a noun its last."""
    for part, head in (("VERB", 0), ("NOUN", -1)):
        before, after = (_forms(phrase, part, head) for phrase in (old, new))
        if part == "NOUN" and bool(before) != bool(after):  # A product's own noun is in no dictionary.
            before, after = (known or _forms(p, part, head, guess=True) for known, p in ((before, old), (after, new)))
        for tag in before.keys() & after.keys() & {"VBZ", "VBD", "VBN", "VBG", "NNS"}:
            yield tag, before[tag], after[tag]


def _forms(phrase: str, part: str, head: int, guess: bool = False) -> dict[str, str]:
    import lemminflect

    words = phrase.split()
    found = lemminflect.getAllInflections(words[head], part)
    if guess and words[head].isalpha() and not lemminflect.getAllLemmas(words[head]) and words[head][-1] != "s":
        found = lemminflect.getAllInflectionsOOV(words[head], part)
    forms = {
        tag: " ".join([first, *words[1:]] if head == 0 else [*words[:-1], first]) for tag, (first, *_) in found.items()
    }
    return {"VBN": forms["VBD"], **forms} if "VBD" in forms else forms
