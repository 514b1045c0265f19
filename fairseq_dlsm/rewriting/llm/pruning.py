"""The corpus decides: undo the edits of a rewrite for which the user's text gives no reason."""

import difflib
from collections.abc import Collection
from itertools import chain

import regex

from fairseq_dlsm.rewriting import facts
from fairseq_dlsm.rewriting.languages import ADVICE, DUTIES
from fairseq_dlsm.rewriting.llm.contrast import Contrast
from fairseq_dlsm.rewriting.llm.edits import Edit, Text, find_edits, is_word
from fairseq_dlsm.rewriting.llm.leans import OWN

SMALL = 3
"""An edit of more words recasts the sentence, and cannot be undone alone."""
LEAST_GAIN = 0.5
"""In nats."""
NEAR = 3
"""A word that comes or goes so near a swap may hang on it, as a preposition does on its verb."""
IRREGULAR = 4
"""In letters."""
SAME_STEM = 0.5
"""Two words with this share of their letters in common are taken for forms of one."""


def reasoned_edits(
    source: Text, rewrite: Text, contrast: Contrast, wanted: Collection[int] = (), leeway: int = 1
) -> list[Edit]:
    """The edits that may stay. `wanted` are the places of the words that the user's terms ask to change.

    Where only style words tell the domains apart, or at a `leeway` of 0, an edit must change one or follow from such a
    change. Otherwise the style lies in the whole sentence, and only those edits are undone that can be spared alone:
    idle swaps, and content that is merely dropped or made up. At a `leeway` of 2 they stay too.
    """
    strict = leeway < 1 + contrast.closed
    found = [part for edit in find_edits(source, rewrite) for part in (word_by_word(edit) if strict else [edit])]
    edits = _Edits(source, rewrite, contrast, found, wanted, leeway)
    stays = edits.follows_style_word if strict else edits.belongs_to_recast
    return [edit for edit in edits.harmless if edit in edits.direct or stays(edit)]


class _Edits:
    """Those of one rewrite, with the words that each takes and brings."""

    def __init__(
        self, source: Text, rewrite: Text, contrast: Contrast, edits: list[Edit], wanted: Collection[int], leeway: int
    ) -> None:
        self.source, self.contrast, self.leeway = source, contrast, leeway
        self.sides = {e: ([source.keys[at] for at in e.old], [rewrite.keys[at] for at in e.new]) for e in edits}
        lost = {source.keys[at] for at in missing_words(source, rewrite, contrast) if at not in wanted}
        invented = set() if wanted else {rewrite.keys[at] for at in missing_words(rewrite, source, contrast)}
        self.harmless = [edit for edit in edits if not self._spoils(edit, lost, invented)]
        marked = {*wanted, *(at for span, _ in contrast.find(source) for at in span)}
        self.direct = [edit for edit in self.harmless if not marked.isdisjoint(edit.old)]

    def belongs_to_recast(self, edit: Edit) -> bool:
        near = any(other != edit and _may_hang_on(edit, other, self.source, self.contrast) for other in self.harmless)
        idle = _is_idle(*self.sides[edit], self.contrast) and not near
        return self.leeway > 1 or self._moves(edit) or not (idle or self._is_loose(edit))

    def follows_style_word(self, edit: Edit) -> bool:
        (old, new), source, contrast = self.sides[edit], self.source, self.contrast
        agrees = _agrees(old, new, contrast)
        if contrast.is_ruled:
            behind = any(0 <= edit.old.start - other.old.stop <= NEAR for other in self.direct)
            particle = self.leeway > 0 and behind and not old and len(new) == 1 and is_word(new[0])
            return particle or (agrees and any(_distance(other.old, edit.old) <= 0 for other in self.direct))
        if contrast.inflected and (self.direct or self.leeway):
            noun = bool(old) and source.words[edit.old[0]].token[0].isupper() and not source.opens_sentence(edit.old[0])
            return not noun and (agrees or (self.leeway > 0 and (self._moves(edit) or _inflects(old, new, contrast))))
        spare = len(old) == len(new) or not any(map(is_word, (*old, *new))) or edit.old.stop == 0
        needed = self.leeway > 0 and (self._moves(edit) or not (spare or self._is_loose(edit)))
        return bool(self.direct) and (needed or agrees)

    def _spoils(self, edit: Edit, lost: set[str], invented: set[str]) -> bool:
        """Whether it loses or makes up a fact, and can be undone. That cannot be if its verb now stands elsewhere."""
        old, new = self.sides[edit]
        softened = DUTIES.intersection(old).difference(self.contrast.style_words) and ADVICE.intersection(new)
        harms = softened or lost.intersection(old) or invented.intersection(new)
        elsewhere = [key for other, (_, keys) in self.sides.items() if other != edit for key in keys]
        moved = any(len(key) > IRREGULAR and word.startswith(key) for key in elsewhere for word in old if word != key)
        return bool(harms) and max(len(old), len(new)) <= SMALL and not moved

    def _moves(self, edit: Edit) -> bool:
        olds, news = ({key for side in self.sides.values() for key in side[at]} for at in (0, 1))
        return any(key in olds & news and not self.contrast.is_function_word(key) for key in chain(*self.sides[edit]))

    def _is_loose(self, edit: Edit) -> bool:
        """Content that goes in one place and comes in another has been reworded. What comes inside may hold a verb.

        So may a phrase that comes nearby, as in "a vote was held" and "they had to do a vote".
        """
        contrast, phrases = self.contrast, (other for other in self.harmless if len(other.new) > len(other.old) + 1)
        if contrast.is_open and not edit.new and any(_distance(other.old, edit.old) <= NEAR for other in phrases):
            return False
        growth = [_count_content(new, contrast) - _count_content(old, contrast) for old, new in self.sides.values()]
        outside = edit.old.start == 0 or not any(map(is_word, self.source.keys[edit.old.stop :]))
        return min(growth) * max(growth) >= 0 and bool(edit.old or outside) and _is_loose(*self.sides[edit], contrast)


def _may_hang_on(swap: Edit, other: Edit, source: Text, contrast: Contrast) -> bool:
    """Whether an edit nearby changes the grammar around a swap, as in "at that point" and "once that happens"."""
    grammar = len(other.old) != len(other.new) or all(contrast.is_function_word(source.keys[at]) for at in other.old)
    return grammar and abs(other.old.start - swap.old.start) <= NEAR


def _distance(one: range, other: range) -> int:
    return max(one.start - other.stop, other.start - one.stop)


def fixed_words(text: Text, contrast: Contrast) -> set[int]:
    """The places of the words that have no paraphrase: names, defined terms, numbers and addresses."""
    profile = contrast.knowledge.profile
    return contrast.names(text) | {at for at, word in enumerate(text.words) if facts.is_exact(word.token, profile)}


def missing_words(text: Text, other: Text, contrast: Contrast) -> list[int]:
    """The places of the fixed words of `text` that `other` lacks. A number's unit may be spelt out."""
    written = {_core(key) for key in other.keys}
    bare = {number for number, unit in written if not unit}
    shortened = any(unit for _, unit in written)  # "20m" is "20 million".

    def is_there(stem: str, unit: str) -> bool:
        return stem in bare or (stem, unit) in written or (not unit and any(stem == found for found, _ in written))

    fixed = (at for at in sorted(fixed_words(text, contrast)) if not is_there(*_core(text.keys[at])))
    return [at for at in fixed if not (shortened and text.keys[at].isalpha() and text.keys[at - 1][-1].isdigit())]


def _core(key: str) -> tuple[str, str]:
    """A name without what is joined to it, or a number's digits and its unit."""
    number = regex.fullmatch(r"(\d[\d.,]*)(?:(\p{L}{1,2})|%)?", key)
    key = key.partition("-")[0] if key.replace("-", "").isalpha() else key
    return (number[1], number[2] or "") if number else (key.partition("'")[0].rstrip("."), "")


def word_by_word(edit: Edit) -> list[Edit]:
    if len(edit.old) != len(edit.new):
        return [edit]
    return [Edit(range(i, i + 1), range(j, j + 1)) for i, j in zip(edit.old, edit.new, strict=True)]


def _agrees(old: list[str], new: list[str], contrast: Contrast) -> bool:
    """Whether an edit only inflects a word, or brings or takes one that belongs to one of the styles."""
    if sum(map(contrast.lean, old)) - sum(map(contrast.lean, new)) >= OWN and len(old) + len(new) <= SMALL:
        return True
    return bool(old and new) and len(old) + len(new) <= SMALL and is_inflection(old[0], new[0])


def is_inflection(old: str, new: str) -> bool:
    return old[0] == new[0] and difflib.SequenceMatcher(None, old, new).ratio() >= SAME_STEM


def _inflects(old: list[str], new: list[str], contrast: Contrast) -> bool:
    """Whether a word may take an irregular form, which shares its first letter or is short, or gains a pronoun."""
    if any(contrast.lean(key) <= -OWN for key in new):
        return True
    if len(old) != 1 or len(new) != 1 or not is_word(old[0]) or not is_word(new[0]):
        return False
    idle = contrast.counts(old[0])[1] > 1 and contrast.lean(old[0]) - contrast.lean(new[0]) < OWN / 2
    return not idle and (old[0][0] == new[0][0] or min(len(old[0]), len(new[0])) <= IRREGULAR)


def _count_content(keys: list[str], contrast: Contrast) -> int:
    return sum(not contrast.is_function_word(key) for key in keys)


def _is_swap(old: list[str], new: list[str], contrast: Contrast) -> bool:
    """Whether one word of content gives way to another, so that undoing it leaves the grammar whole."""
    if len(old) != 1 or len(new) != 1 or not is_word(old[0]) or not is_word(new[0]):
        return False
    return not contrast.is_function_word(old[0]) and not is_inflection(old[0], new[0])


def _is_idle(old: list[str], new: list[str], contrast: Contrast) -> bool:
    """Whether a swap replaces a word that the target uses too by one that is hardly more the target's."""
    if not _is_swap(old, new, contrast) or contrast.counts(old[0])[1] < 2:
        return False
    return contrast.boundary is None or contrast.lean(old[0]) - contrast.lean(new[0]) < LEAST_GAIN


def _is_loose(old: list[str], new: list[str], contrast: Contrast) -> bool:
    """Whether content comes from nowhere, or goes without a trace though the target has a use for it."""
    content = [[key for key in side if not contrast.is_function_word(key)] for side in (old, new)]
    if not any(map(is_word, old)):
        return sum(contrast.lean(key) > -OWN for key in content[1]) > 1
    if any(map(is_word, new)):
        return False
    if contrast.boundary and not contrast.has_own_words:  # No word goes for being this style's.
        return any(contrast.lean(key) < OWN for key in content[0])
    return sum(contrast.counts(key)[1] > 1 for key in content[0]) > 1
