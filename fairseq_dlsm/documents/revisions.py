"""Change the words of a Word paragraph, as tracked changes or outright."""

import copy
import datetime
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from lxml import etree

from fairseq_dlsm.documents.edits import find_edits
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


BOUNDARY = Item("", (), None, None, node=True)
"""Stands at the ends of a rewritten sentence, so that each sentence's changes can be accepted by themselves."""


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


def characters_of(items: Iterable[Item]) -> Iterator[Item]:
    """The items, with one for each character of text."""
    for item in items:
        yield from (item._replace(text=character) for character in item.text) if item.node is None else [item]


def _between_nodes(items: Sequence[Item]) -> Iterator[tuple[list[Item], list[Item]]]:
    """The characters before each node, with it, and then those after the last."""
    characters: list[Item] = []
    for item in characters_of(items):
        if item.node is None:
            characters.append(item)
        else:
            yield characters, [] if item is BOUNDARY else [item]
            characters = []
    yield characters, []


def _differences(old: list[Item], new: list[Item]) -> Iterator[Item]:
    """The characters that stay, go and come."""
    source, text = ("".join(character.text for character in side) for side in (old, new))
    looks, new_looks = ([(character.style, character.link) for character in side] for side in (old, new))
    done = 0
    for removed, added in find_edits(source, text, looks, new_looks) if (source, looks) != (text, new_looks) else ():
        yield from old[done : removed.start]
        yield from (character._replace(change="del") for character in old[removed])
        yield from (character._replace(change="ins") for character in new[added])
        done = removed.stop
    yield from old[done:]
