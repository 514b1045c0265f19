"""What the writer and the readers of a prepared folder agree on. It loads neither torch nor fairseq."""

from pathlib import Path

from fairseq_dlsm.storage import Format, Record, read_record

PREPARED = Format(upgrades=(lambda record: {**record, "pairs": 0},))
"""Version 2 may hold pairs, on which an earlier release would not train."""
DESCRIPTION = "prepared.json"
ALL_DOMAINS = "all.domains"
"""The folder that holds every domain together."""


def read_prepared(folder: Path) -> Record:
    """What `dlsm prepare` recorded: `domains`, `codec`, and the counts `sentences`, `tokens`, `vocabulary`, `pairs`."""
    keys = ("domains", "codec", "sentences", "tokens", "vocabulary", "pairs")
    return read_record(folder / DESCRIPTION, PREPARED, keys, "run dlsm prepare again")


def pair_names(first: str, second: str) -> tuple[str, str]:
    """Where the two sides of the pairs of two domains lie in a prepared folder, without file endings."""
    folder = "-".join(sorted((first, second)))
    return f"{folder}/pairs.{first}", f"{folder}/pairs.{second}"
