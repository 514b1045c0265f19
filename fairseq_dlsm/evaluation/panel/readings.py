"""What the pretrained judges made of each sentence, kept between runs. A sentence is stored only as its hash."""

import hashlib
import json
import logging
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

logger = logging.getLogger(__name__)

FORMAT = 1
"""Part of the file's name. Raise it whenever a judge's `read` or `prompt` changes."""

Text = str | tuple[str, str]
"""A sentence, or a pair of them."""


class Readings:
    """An SQLite file in `folder`, which several processes may share. If it fails, readings last only for this run."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / f"readings-v{FORMAT}.sqlite"
        self._unsaved: dict[bytes, bytes] | None = None

    def find(self, judge: str, texts: Iterable[Text]) -> dict[Text, np.ndarray]:
        """The readings that there are."""
        keys = {_key(judge, text): text for text in texts}
        stored = dict(self._unsaved or {})
        if self._unsaved is None:
            with self._failing_softly(), self._open() as database:
                for key in keys:
                    stored.update(database.execute("SELECT key, value FROM readings WHERE key = ?", [key]))
        return {text: np.frombuffer(stored[key], "<f4") for key, text in keys.items() if key in stored}

    def keep(self, judge: str, readings: Mapping[Text, np.ndarray]) -> None:
        """Store new readings."""
        rows = {_key(judge, text): value.astype("<f4").tobytes() for text, value in readings.items()}
        if self._unsaved is None:
            with self._failing_softly(), self._open() as database:
                database.executemany("INSERT OR REPLACE INTO readings VALUES (?, ?)", rows.items())
        if self._unsaved is not None:
            self._unsaved |= rows

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=30)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS readings (key BLOB PRIMARY KEY, value BLOB)")
            yield database

    @contextmanager
    def _failing_softly(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            logger.warning("cannot use %s (%s); delete it, or choose another folder with --cache", self.path, error)
            self._unsaved = {}


def _key(judge: str, text: Text) -> bytes:
    return hashlib.sha256(json.dumps([judge, text]).encode()).digest()[:16]
