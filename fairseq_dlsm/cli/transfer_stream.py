"""The lines of a pipe or a terminal, which `dlsm transfer` answers as they arrive."""

import atexit
import contextlib
import os
import queue
import stat
import sys
import threading
from collections.abc import Callable, Iterator

from fairseq_dlsm.documents.kinds import format_of
from fairseq_dlsm.documents.passages import Piece
from fairseq_dlsm.documents.plain import read_text
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.reading import read_lines

READ_AHEAD = 200_000
"""So many lines are read, and so checked, ahead of the model."""


def is_stream() -> bool:
    """Whether standard input is a pipe or a terminal, and not a file that can be read whole."""
    try:
        return not stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)
    except (OSError, ValueError):
        return True


class ArrivingLines:
    """Reads standard input in a thread of its own. A fault shows as soon as it is read, however far ahead."""

    def __init__(self, encoding: str | None, is_text: bool) -> None:
        """Unless it `is_text`, input that looks like a document of another kind is refused."""
        self._arrived: queue.Queue[str | None] = queue.Queue(READ_AHEAD)
        self._error: Exception | None = None
        self._is_text = is_text
        atexit.register(_leave_input_open)
        threading.Thread(target=self._read, args=[read_lines("-", encoding)], daemon=True).start()

    def _read(self, lines: Iterator[str]) -> None:
        try:
            for line in lines:
                self._arrived.put(line)
        except Exception as error:
            self._error = error
        self._arrived.put(None)

    def batches(self, size: Callable[[], int]) -> Iterator[list[Piece]]:
        """Up to `size()` of the lines that are there: one at a time from a person or a slow pipe."""
        if sys.stdin.isatty():
            print("Type a line and press Enter; Ctrl-D ends.", file=sys.stderr)
        number, waiting, ended = 1, list[str](), False
        while waiting or not ended:
            while not ended and (not waiting or (len(waiting) < 1000 and not self._arrived.empty())):
                line = self._arrived.get()
                ended = line is None
                waiting += [] if line is None else [line]
            if self._error:
                raise self._error
            if number == 1 and not self._is_text and (kind := format_of("", "\n".join(waiting))) != "text":
                raise UserError(f"standard input looks like {kind}; give --format {kind}, or --format text")
            lines, waiting = waiting[: size()], waiting[size() :]
            yield list(read_text((f"{line}\n" for line in lines), number))
            number += len(lines)


def _leave_input_open() -> None:
    """After Ctrl-C or a closed pipe the reading thread still holds standard input: closing it would abort Python."""
    with contextlib.suppress(AttributeError, ValueError):
        sys.stdin.detach()  # type: ignore[union-attr]
