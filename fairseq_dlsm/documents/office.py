"""What Word files and workbooks share: XML parts in an archive, and text in runs that each have one formatting.

Their pieces are no XML. They spell each paragraph or cell with `mark`s for its formatting, and end it with `END`.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lxml import etree

from fairseq_dlsm.documents.atoms import Atom, Syntax
from fairseq_dlsm.documents.passages import Literal, Passage
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.archives import open_archive

Element = Any
END = "\0"
SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_MARK = re.compile("\1([a-z])(\\d*)\2")  # XML cannot hold these characters.


class Package:
    """The parts of a file. Those that are not replaced are saved as they were."""

    def __init__(self, data: bytes, name: str) -> None:
        self.data, self.name = data, name

    def read(self, part: str) -> Element:
        """The root of a part."""
        with open_archive(self.data, self.name) as archive, archive.open(part) as stream:
            root = etree.parse(stream, etree.XMLParser(resolve_entities=False)).getroot()
        if root.getroottree().docinfo.doctype:
            raise UserError(f"{self.name} is damaged: its part {part} has a DOCTYPE; save it again")
        return root

    def related(self, part: str) -> list[tuple[str, str, str]]:
        """The id, the kind and the target of each relationship of a part, or of the file for ''."""
        folder, file = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{file}.rels")
        with open_archive(self.data, self.name) as archive:
            if listing not in archive.namelist():
                return []
        found = []
        for relation in self.read(listing).iter("{*}Relationship"):
            target = relation.get("Target", "")
            if relation.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join(folder, target)).lstrip("/")
            found.append((relation.get("Id"), relation.get("Type", "").rpartition("/")[2], target))
        return found

    def main_part(self) -> str:
        """The name of the document or the workbook."""
        for _, kind, target in self.related(""):
            if kind == "officeDocument":
                return target
        raise UserError(f"{self.name} is damaged: it names no main part; save it again")

    def save(self, parts: Mapping[str, Element]) -> bytes:
        """The file with these roots in place of some parts."""
        if not parts:
            return self.data
        saved = io.BytesIO()
        with open_archive(self.data, self.name) as archive, zipfile.ZipFile(saved, "w") as new:
            for member in archive.infolist():
                if member.filename in parts:
                    tree = parts[member.filename].getroottree()
                    content = etree.tostring(tree, xml_declaration=True, encoding="UTF-8", standalone=True)
                else:
                    with archive.open(member) as stream:
                        content = stream.read(member.file_size)
                new.writestr(member, content)
        return saved.getvalue()


def local(element: Element) -> str:
    """An element's name without its namespace; nothing for a comment."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def mark(kind: str, number: int | str = "") -> str:
    """The spelling of something that is no text: a letter for its kind, and which one it is."""
    return f"\1{kind}{number}\2"


def unmark(written: str) -> Iterator[tuple[str, int, str]]:
    """The kind and number of each mark, with the text after it. The first has no kind."""
    first, *parts = _MARK.split(written)
    yield "", 0, first
    for index in range(0, len(parts), 3):
        yield parts[index], int(parts[index + 1] or 0), parts[index + 2]


class RunsPassage(Passage):
    """A paragraph or a cell. Its spelling is ours, so the user is shown what it reads as."""

    def __init__(self, line: int, atoms: Sequence[Atom], syntax: Syntax) -> None:
        super().__init__(line, atoms, syntax)
        for name, (raw, reading) in self.literals.items():
            self.literals[name] = Literal(reading or _MARK.sub("", raw) or "◻", reading)

    def place(self, offset: int) -> tuple[int, int]:
        return self.line, 1 + len(self.show(self.text[:offset]))
