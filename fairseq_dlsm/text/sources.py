"""Where a corpus's text lies: the files of a corpus folder."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.domains import is_domain_name

logger = logging.getLogger(__name__)

Source = Path | list[str]
"""A file of plain text, which is streamed, or lines in memory."""

_FILE_NAME = re.compile(r"(train|valid|dev|test)\.([^.]+)(\.ref\d+)?(?:\.txt)?(?:\.gz)?")
_NOT_DOMAINS = {"txt", "gz", "csv", "tsv", "json", "jsonl", "xlsx", "log", "bak", "bin", "idx", "zip", "py", "sh"}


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
