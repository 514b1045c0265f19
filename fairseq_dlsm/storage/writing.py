"""Write a file or a folder whole or not at all."""

import errno
import fcntl
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fairseq_dlsm.errors import UserError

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
