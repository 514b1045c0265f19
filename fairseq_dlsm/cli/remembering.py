"""A model that is asked about each text only once, so that a command goes on where it stopped.

The cache holds no readable text. An entry is named by a hash of its source text, the model and the options, and is
enciphered with a second hash of them. So only someone who has the source text can read what became of it.
"""

import contextlib
import dataclasses
import hashlib
import json
import logging
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from fairseq_dlsm.documents.terms import Lists
from fairseq_dlsm.rewriting.result import Result, Rewrites

logger = logging.getLogger(__name__)

KEPT_DAYS = 30
SMALL_FILE = 20_000_000
"""A model's files of up to so many bytes are recognised by their content, and larger ones by their size and date."""
FULL_BATCH, LARGEST_BATCH = 16, 512
BATCH_SECONDS = 4.0
PARAGRAPH = 5
"""A batch takes up to so many more sentences to finish their paragraph, which a language model reads as one."""
SENTENCE_LENGTH = 120
"""In characters. A longer text counts as several sentences towards a batch."""
_SALT = 16


class Pace:
    """How many sentences to ask about at once.

    The first batch is one sentence, so that output starts at once. Batches then double up to `FULL_BATCH`, which any
    model needs to be efficient, and beyond that for as long as one takes under `BATCH_SECONDS`.
    """

    size = 1

    def note(self, sentences: int, seconds: float, edited: bool = True) -> None:
        """A batch in which nothing was `edited` may not have reached the network, so its speed promises nothing."""
        in_time = int(BATCH_SECONDS * sentences / max(seconds, 1e-6))
        in_time = in_time if edited else min(in_time, self.size)
        self.size = min(2 * self.size, max(in_time, FULL_BATCH), LARGEST_BATCH)


def weight(text: str) -> int:
    """About how many sentences the text is."""
    return max(1, round(len(text) / SENTENCE_LENGTH))


def cache_folder() -> Path | None:
    """`DLSM_CACHE` names another than the usual one, or if it is empty, none."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "fairseq_dlsm", "rewrites")
    named = os.environ.get("DLSM_CACHE", usual)
    return Path(named) if named else None


def fingerprint(model: Path, settings: Mapping[str, Any]) -> bytes:
    """It changes with the model's files, with the `settings`, and with this package's code."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode())
    for path in sorted(path for kind in ("*.py", "*.json") for path in Path(__file__).parents[1].rglob(kind)):
        digest.update(path.read_bytes())
    for path in sorted(filter(Path.is_file, model.rglob("*"))):
        if (name := path.relative_to(model)).parts[0] != "work":
            about = path.stat()
            digest.update(os.fsencode(f"{name} {about.st_size}"))
            digest.update(path.read_bytes() if about.st_size <= SMALL_FILE else b"%d" % about.st_mtime_ns)
    return digest.digest()


class Cache:
    """Results by their secrets. If the folder cannot be used, the work goes on without it."""

    def __init__(self, folder: Path | None) -> None:
        self.folder, self.today = folder, int(time.time() // 86400)
        self._table: sqlite3.Connection | None = None
        if folder:
            with self._or_without():
                folder.mkdir(0o700, parents=True, exist_ok=True)
                self._table = sqlite3.connect(folder / "version-1.sqlite", timeout=30)
                self._table.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                    "CREATE TABLE IF NOT EXISTS results (name BLOB PRIMARY KEY, used INTEGER, sealed BLOB);"
                    "CREATE INDEX IF NOT EXISTS by_use ON results (used);"
                    f"DELETE FROM results WHERE used < {self.today - KEPT_DAYS};"
                )

    def __bool__(self) -> bool:
        return self._table is not None

    @contextlib.contextmanager
    def _or_without(self) -> Iterator[None]:
        try:
            with self._table or contextlib.nullcontext():
                yield
        except (OSError, sqlite3.Error) as error:
            logger.warning("cannot use the cache in %s (%s), so a second run will start afresh", self.folder, error)
            self.close()

    def find(self, secrets: Iterable[bytes]) -> dict[bytes, Result]:
        found = {}
        with self._or_without():
            for secret in secrets if (table := self._table) else ():
                assert table is not None
                name = hashlib.sha256(secret).digest()
                for used, sealed in table.execute("SELECT used, sealed FROM results WHERE name = ?", [name]).fetchall():
                    with contextlib.suppress(ValueError, TypeError):  # A damaged entry is made anew.
                        fields = json.loads(_cipher(sealed[_SALT:], secret, sealed[:_SALT]))
                        values: list[Any] = [tuple(field) if isinstance(field, list) else field for field in fields]
                        found[secret] = Result(*values)
                    if used != self.today:
                        table.execute("UPDATE results SET used = ? WHERE name = ?", [self.today, name])
        return found

    def keep(self, results: Mapping[bytes, Result]) -> None:
        with self._or_without():
            for secret, result in results.items() if (table := self._table) else ():
                assert table is not None
                salt, fields = os.urandom(_SALT), json.dumps(dataclasses.astuple(result)).encode()
                row = [hashlib.sha256(secret).digest(), self.today, salt + _cipher(fields, secret, salt)]
                table.execute("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", row)

    def close(self) -> None:
        if self._table:
            self._table.close()
        self._table = None


def _cipher(data: bytes, secret: bytes, salt: bytes) -> bytes:
    """SHAKE-256 as a stream cipher, which is its own inverse."""
    stream = hashlib.shake_256(secret + salt).digest(len(data))
    return (int.from_bytes(data, "big") ^ int.from_bytes(stream, "big")).to_bytes(len(data), "big")


class Remembering:
    """In place of a `Model`, for calls with the same options. The model is loaded once a text needs it."""

    def __init__(self, load: Callable[[], Rewrites], cache: Cache, fingerprint: bytes, lists: Lists) -> None:
        self._load, self.cache, self._fingerprint, self.pace = load, cache, fingerprint, Pace()
        self.lists = lists
        self.asked = self.recalled = 0
        self._known: dict[bytes, Result] = {}

    @cached_property
    def model(self) -> Any:
        return self._load()

    def unknown(self, texts: Sequence[str]) -> int:
        """About how many sentences of the texts the model would have to be asked about."""
        secrets = self._recall(texts)
        return sum(weight(text) for secret, text in zip(secrets, texts, strict=True) if secret not in self._known)

    def forget(self) -> None:
        """Free the results so far, which are held until then. The cache still has them."""
        self._known.clear()

    def rewrite(self, texts: Sequence[str], *args: Any, first_line: int = 1, **options: Any) -> list[Result]:
        """As `Model.rewrite`. Each batch is in the cache before the next one starts."""
        secrets, known = self._recall(texts), self._known
        batch: dict[bytes, str] = {}
        size = start = 0
        for at, (secret, text) in enumerate(zip(secrets, texts, strict=True)):
            if secret not in known:
                batch[secret], size, start = text, size + weight(text), start if batch else at
            room = self.pace.size + PARAGRAPH * bool(getattr(text, "after", ""))
            if batch and (size >= room or at == len(texts) - 1):
                model, began = self.model, time.monotonic()
                found = model.rewrite(list(batch.values()), *args, first_line=first_line + start, **options)
                self.pace.note(size, time.monotonic() - began, any(result.outcome != "left" for result in found))
                self.cache.keep(new := dict(zip(batch, found, strict=True)))
                self.asked += len(new)
                known |= new
                batch, size = {}, 0
        return [known[secret] for secret in secrets]

    def _recall(self, texts: Sequence[str]) -> list[bytes]:
        """The texts' secrets. What the cache has of them is known from now on."""
        secrets = list(map(self._secret, texts))
        self._known |= (recalled := self.cache.find({secret for secret in secrets if secret not in self._known}))
        self.recalled += len(recalled)
        return secrets

    def _secret(self, text: str) -> bytes:
        parts = (getattr(text, "before", ""), text, getattr(text, "after", ""))
        return hashlib.sha256(self._fingerprint + json.dumps(parts).encode()).digest()
