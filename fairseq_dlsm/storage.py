"""What all stored formats share: versions, upgrades, and writing a file or a folder whole or not at all."""

import errno
import fcntl
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_dlsm.errors import UserError

Record = dict[str, Any]


@dataclass(frozen=True)
class Format:
    """A stored record with its version under the key `format`.

    To change a format, append a step to `upgrades`. The first step turns version 1 into version 2, and so on.
    """

    upgrades: tuple[Callable[[Record], Record], ...] = ()

    @property
    def version(self) -> int:
        """The version that is written today."""
        return len(self.upgrades) + 1

    def stamp(self, record: Mapping[str, Any]) -> Record:
        """`record` as it is to be stored."""
        return {"format": self.version, **record}

    def upgrade(self, stored: Mapping[str, Any], name: object) -> Record:
        """A copy of `stored` in today's version. Errors call it by `name`, such as its path."""
        version = stored.get("format") if isinstance(stored, Mapping) else None
        if type(version) is not int or version < 1:
            raise UserError(f"{name} is damaged: it does not state its format; copy it again, or make it anew")
        if version > self.version:
            raise UserError(f"{name} has the newer format {version}; upgrade fairseq_dlsm")
        record = dict(stored)
        for step in self.upgrades[version - 1 :]:
            try:
                record = step(record)
            except KeyError as error:
                raise UserError(f"{name} is damaged: it lacks {error}; copy it again, or make it anew") from None
        return {**record, "format": self.version}


def read_record(path: Path, kind: Format, keys: Iterable[str] = (), remedy: str = "copy it again") -> Record:
    """The record in `path`, in today's version of its `kind`. If it is damaged or lacks a key, say the `remedy`."""
    try:
        stored = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        raise UserError(f"{path} is damaged: it is not valid JSON; {remedy}") from None
    record = kind.upgrade(stored, path)
    if missing := [key for key in keys if key not in record]:
        raise UserError(f"{path} is damaged: it lacks {missing[0]!r}; {remedy}")
    return record


NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
ELSEWHERE = "choose another place for it"


class NoRoom(UserError, OSError):
    """A write met a full disk, a quota or a limit on the size of files. `filename` is what was being written."""

    remedy = ELSEWHERE

    def __str__(self) -> str:
        return f"cannot write {self.filename} ({self.strerror}); make room on its disk, or {self.remedy}"


@contextmanager
def naming_full_disk(path: Path, remedy: str = ELSEWHERE) -> Iterator[None]:
    """The system's error for a full disk names no file. Within this block, it names `path`."""
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        full = NoRoom()
        full.remedy = remedy
        full.errno, full.strerror, full.filename = error.errno, error.strerror, os.fspath(path)
        raise full from None


@contextmanager
def whole_file(path: Path, *, sole_writer: bool = False) -> Iterator[Path]:
    """A file to write, which takes the place of `path` if the block succeeds, and is removed if not.

    For a `sole_writer` it is always `<name>.tmp`, so that the next write clears what a killed one left.
    """
    partial = path.with_name(f"{path.name}.tmp" if sole_writer else f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with naming_full_disk(path):
            yield partial
            os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Wait until no other process holds the folder, and hold it. A kill leaves no lock behind."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def whole_folder(out: Path, check: Callable[[Path], None]) -> Iterator[Path]:
    """An empty folder to fill, which takes the place of `out` if the block succeeds.

    `check` raises if what lies at `out` must not be replaced. It is asked before the block and again after it.
    Meanwhile the new folder lies in a locked one beside `out`, where the next write clears what a killed one left.
    """
    target = out.resolve()
    check(out)
    work = target.with_name(f".{target.name}.preparing")
    with naming_full_disk(out), ExitStack() as stack:
        work.mkdir(parents=True, exist_ok=True)
        lock = os.open(work, os.O_RDONLY)
        stack.callback(os.close, lock)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another process is writing {out}; wait for it, or choose another --out") from None
        stack.callback(shutil.rmtree, work, ignore_errors=True)
        for leftover in work.iterdir():
            shutil.rmtree(leftover)
        (work / "new").mkdir()
        yield work / "new"
        check(out)
        if target.exists():
            target.rename(work / "old")
        (work / "new").rename(target)
