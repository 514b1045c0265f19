"""Move a saved review's decisions to the sentences that this release finds in its document."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from fairseq_dlsm.cli.server.schemas import Carried, Decision, Prose
from fairseq_dlsm.documents.atoms import PLACEHOLDER
from fairseq_dlsm.documents.edits import WORD, find_edits


class _Word(NamedTuple):
    sentence: int
    start: int
    end: int


def carry(old: Sequence[Prose], new: Sequence[Prose], decisions: Sequence[Decision]) -> Carried:
    """Where lines are now joined or a sentence is now split, each edit follows its words."""
    same, twins = dict[int, int](), defaultdict[int, dict[_Word, _Word]](dict)
    whole = [[(sentence.text, *sorted(sentence.literals.items())) for sentence in side] for side in (old, new)]
    for kind, start, end, new_start, new_end in _align(*whole):
        if kind == "equal":
            same.update(zip(range(start, end), range(new_start, new_end), strict=True))
            continue
        before, after = list(_words(old, start, end)), list(_words(new, new_start, new_end))
        for first, new_first, size in Levenshtein.opcodes(
            [s for s, _ in before], [s for s, _ in after]
        ).as_matching_blocks():
            for (_, word), (_, twin) in zip(
                before[first : first + size], after[new_first : new_first + size], strict=True
            ):
                twins[word.sentence][word] = twin

    edits, lost = defaultdict[tuple[int, str], list[tuple[int, int, str]]](list), []
    sources = dict[tuple[int, str], str]()
    for place, decision in enumerate(decisions):
        if decision.index in same:
            continue
        followed = _follow(old[decision.index], decision.text, twins[decision.index], new)
        lost += [] if followed else [place]
        for index, start, end, words in followed:
            edits[index, decision.to].append((start, end, words))
            sources[index, decision.to] = decision.source
    moved = []
    for (index, to), own in edits.items():
        text = new[index].text
        for start, end, words in sorted(own, reverse=True):
            text = text[:start] + words + text[end:]
        moved.append(Decision(index=index, to=to, source=sources[index, to], text=text.strip()))
    return Carried(same=same, moved=moved, lost=lost)


def _align(before: Sequence[Hashable], after: Sequence[Hashable]) -> Iterator[tuple[str, int, int, int, int]]:
    """The stretches that are equal, and all that lies between two of them as one."""
    start = new_start = 0
    for first, new_first, size in Levenshtein.opcodes(before, after).as_matching_blocks():
        yield "other", start, first, new_start, new_first
        start, new_start = first + size, new_first + size
        yield "equal", first, start, new_first, new_start


def _words(sentences: Sequence[Prose], start: int, end: int) -> Iterator[tuple[str, _Word]]:
    for index in range(start, end):
        for word in WORD.finditer(sentences[index].text):
            yield sentences[index].literals.get(word[0], word.group(0, 0))[0], _Word(index, *word.span())


def _follow(
    sentence: Prose, text: str, twins: dict[_Word, _Word], new: Sequence[Prose]
) -> list[tuple[int, int, int, str]]:
    """The edits that make `text`, each as a new sentence, a span of it and its words; [] if one has no place."""
    if text == sentence.text:
        return [(index, 0, 0, "") for index in {twin.sentence for twin in twins.values()}]
    names = {sentence.text[w.start : w.end]: new[t.sentence].text[t.start : t.end] for w, t in twins.items()}
    followed = []
    for removed, added in find_edits(sentence.text, text):
        words = PLACEHOLDER.sub(lambda name: names.get(name[0], name[0]), text[added])
        before = [(word, twin) for word, twin in twins.items() if word.end <= removed.start]
        inside = [(word, twin) for word, twin in twins.items() if removed.start <= word.start < removed.stop]
        if len(inside) < len(WORD.findall(sentence.text[removed])) or len({t.sentence for _, t in inside}) > 1:
            return []
        if inside:
            (word, twin), (last, last_twin) = inside[0], inside[-1]
            start, end = twin.start - (word.start - removed.start), last_twin.end + (removed.stop - last.end)
        elif twins:  # An insertion clings to the word before it, or else to the first.
            word, twin = before[-1] if before else next(iter(twins.items()))
            start, end = (place + twin.end - word.end for place in (removed.start, removed.stop))
        else:
            return []
        followed.append((twin.sentence, max(0, start), max(0, end), words))
    return followed
