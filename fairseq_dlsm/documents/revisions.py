"""Change the words of a Word paragraph, as tracked changes or outright."""

import copy
import datetime
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lxml import etree
from rapidfuzz.distance import Levenshtein

from fairseq_dlsm.documents.edits import WORD
from fairseq_dlsm.documents.office import SPACE, Element, local

AUTHOR = "dlsm"
Style = tuple[tuple[str, str], ...]


class Item(NamedTuple):
    """Some text of a paragraph, or a `node` in it that is no text of ours, such as a field or a bookmark."""

    text: str
    style: Style
    run: Element | None
    """The run that holds it, whose properties it has."""
    link: Element | None
    node: Element | None = None
    spelling: Element | None = None
    """The element of text that was in the file."""
    in_field: bool = False
    change: str = ""
    """`ins` or `del`."""


class Revisions:
    """Makes the changes to one file, whose parts are `roots`."""

    def __init__(self, roots: Sequence[Element], tracked: bool) -> None:
        self._tracked, self._prefix = tracked, roots[0].tag.rpartition("}")[0] + "}"
        used = (element.get(f"{self._prefix}id", "") for root in roots for element in root.iter(f"{self._prefix}*"))
        taken = {int(number) for number in used if number.isdecimal()}
        self._ids = (str(number) for number in itertools.count(1000) if number not in taken)
        self._date = datetime.datetime.now(datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:00Z")

    def apply(self, paragraph: Element, old: Sequence[Item], new: Sequence[Item]) -> None:
        """Turn the `old` content of a paragraph into the `new`. Both have the same nodes in the same order."""
        items: list[Item] = []
        for (before, node), (after, _) in zip(_between_nodes(old), _between_nodes(new), strict=True):
            items += [*_differences(before, after), *node]
        items = [item for item in items if self._tracked or item.change != "del"]
        for child in [child for child in paragraph if local(child) != "pPr"]:
            paragraph.remove(child)
        for link, linked in itertools.groupby(items, lambda item: item.link):
            holder = paragraph if link is None else etree.SubElement(paragraph, link.tag, link.attrib)
            for change, changed in itertools.groupby(linked, lambda item: item.change if self._tracked else ""):
                parent = self._revision(holder, change) if change else holder
                for run, own in itertools.groupby(changed, lambda item: item.run):
                    self._fill(parent if run is None else self._run(parent, run), list(own))

    def _revision(self, parent: Element, change: str) -> Element:
        stamp = {"id": next(self._ids), "author": AUTHOR, "date": self._date}
        return etree.SubElement(parent, self._prefix + change, {self._prefix + k: v for k, v in stamp.items()})

    def _run(self, parent: Element, model: Element) -> Element:
        run = etree.SubElement(parent, model.tag, model.attrib)
        run.extend(copy.deepcopy(properties) for properties in model.iterfind("{*}rPr"))
        return run

    def _fill(self, run: Element, items: Sequence[Item]) -> None:
        def element_of(item: Item) -> Element | None:
            is_sign = item.spelling is not None and local(item.spelling) != "t"
            return item.spelling if is_sign else item.node

        for element, group in itertools.groupby(items, element_of):
            if element is not None:
                run.append(element)
                continue
            own = list(group)
            name = "delText" if own[0].change == "del" else "t"
            etree.SubElement(run, self._prefix + name, {SPACE: "preserve"}).text = "".join(item.text for item in own)


def _between_nodes(items: Sequence[Item]) -> Iterator[tuple[list[Item], list[Item]]]:
    """The characters before each node, with it, and then those after the last."""
    characters: list[Item] = []
    for item in items:
        if item.node is None:
            characters += [item._replace(text=character) for character in item.text]
        else:
            yield characters, [item]
            characters = []
    yield characters, []


def _words(characters: list[Item]) -> list[list[Item]]:
    """Words, and the spaces between them."""
    text = "".join(character.text for character in characters)
    cuts = sorted({0, len(text), *(end for word in WORD.finditer(text) for end in word.span())})
    return [characters[start:end] for start, end in itertools.pairwise(cuts)]


def _key(word: list[Item]) -> object:
    """A word that is to look different is replaced. A space is any space."""
    text = "".join(character.text for character in word)
    return (text, *((character.style, id(character.link)) for character in word)) if text.strip() else text


def _differences(old: list[Item], new: list[Item]) -> Iterator[Item]:
    """The characters that stay, go and come. A phrase is one change, and not one for each word between its spaces."""
    before, after = _words(old), _words(new)
    removed, added = list[Item](), list[Item]()
    for kind, start, end, new_start, new_end in Levenshtein.opcodes(list(map(_key, before)), list(map(_key, after))):
        own, others = (list(itertools.chain(*words)) for words in (before[start:end], after[new_start:new_end]))
        is_inner_space = removed and 0 < end < len(before) and re.fullmatch(r"\s+", "".join(c.text for c in own))
        is_alike = is_inner_space and (removed[-1].style, removed[-1].link) == (
            before[end][0].style,
            before[end][0].link,
        )
        if kind == "equal" and not is_alike:
            yield from (*removed, *added, *own)
            removed, added = [], []
        else:
            removed += [character._replace(change="del") for character in own]
            added += [character._replace(change="ins") for character in others]
    yield from (*removed, *added)
