"""Where a corpus's text lies: the files of a corpus folder, and the documents of one domain."""

import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.domains import is_domain_name
from fairseq_dlsm.text.reading import read_whole
from fairseq_dlsm.text.rows import one_line, read_sheet

logger = logging.getLogger(__name__)

Source = Path | list[str]
"""A file of plain text, which is streamed, or lines in memory."""

_FILE_NAME = re.compile(r"(train|valid|dev|test)\.([^.]+)(\.ref\d+)?(?:\.txt)?(?:\.gz)?")
_NOT_DOMAINS = {"txt", "gz", "csv", "tsv", "json", "jsonl", "log", "bak", "bin", "idx", "zip", "py", "sh"}


def folder_sources(folder: Path) -> dict[tuple[str, str], Path]:
    """The files of a corpus folder, by (split, domain) and by (split, `<from>-<to>.ref<N>`)."""
    files: dict[tuple[str, str], Path] = {}
    for file in sorted(folder.iterdir()):
        match = _FILE_NAME.fullmatch(file.name)
        if not match or file.is_dir() or match[2] in _NOT_DOMAINS:
            continue
        split, name, reference = match.groups("")
        if split == "train" and not reference and not is_domain_name(name):
            logger.warning("ignored %s: a domain's name is letters, digits, _ and -", file)
        elif (other := files.setdefault((split, name + reference), file)) != file:
            raise UserError(f"{folder} has both {other.name} and {file.name}; remove one")
    return _dev_as_valid(files)


def _dev_as_valid(files: Mapping[tuple[str, str], Path]) -> dict[tuple[str, str], Path]:
    """`dev.<domain>` and its references stand in for a missing `valid.<domain>`."""
    kept = {key: file for key, file in files.items() if key[0] != "dev"}
    validated = tuple(f"{name}-" for split, name in kept if split == "valid")
    for (split, name), file in files.items():
        if split == "dev" and not (".ref" in name and name.startswith(validated)):
            kept.setdefault(("valid", name), file)
    return kept


def domain_source(path: str | os.PathLike[str], encoding: str | None, column: str | None) -> Source:
    """The text of one domain: a file of plain text, the prose of a document, or that of a folder's documents."""
    from fairseq_dlsm.documents import formats

    file, kind = Path(path), formats.format_of(path)
    if file.is_dir():
        return _folder_prose(file, encoding, column)
    if not file.is_file():  # A pipe cannot be read twice.
        return read_whole(path, encoding)
    if kind == "text":
        return file
    try:
        prose = list(formats.prose_of(file, encoding, column))
    except UserError as error:
        if column or kind not in ("csv", "tsv"):
            raise
        rows = read_sheet(file, encoding, lambda _: False).rows
        if all(row.width == 1 for row in rows):
            prose = [one_line("".join(row.cells)) for row in rows]  # One column needs no header.
        elif 4 * sum(len(row.cells) == 1 for row in rows[1:]) > len(rows):
            logger.warning("%s is read as plain text, since many of its lines are no rows of a table", file)
            return file
        else:
            raise UserError(f"{error}; if it is plain text, end its name in .txt") from None
    if not prose:
        raise UserError(f"{file} has no prose when it is read as {kind}; if it is plain text, end its name in .txt")
    return prose


def _folder_prose(folder: Path, encoding: str | None, column: str | None) -> list[str]:
    """Hidden files and folders are left out, and so is a table that has no column of text."""
    from fairseq_dlsm.documents import SUFFIXES, formats

    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    files = [path for path in paths if not any(part.startswith(".") for part in path.relative_to(folder).parts)]
    documents = [file for file in files if file.name.lower().removesuffix(".gz").endswith(tuple(SUFFIXES))]
    prose: list[str] = []
    read = 0
    for file in documents:
        try:
            prose += list(formats.prose_of(file, encoding, column))
            read += 1
        except UserError as error:
            if formats.format_of(file) not in formats.TABLES:
                raise
            logger.warning("skipped a table: %s", error)
    if not prose:
        raise UserError(f"the folder {folder} has no prose in files that end in {', '.join(SUFFIXES)}; check the path")
    logger.info("%s: %d paragraphs from %d of its %d files", folder, len(prose), read, len(files))
    return prose
