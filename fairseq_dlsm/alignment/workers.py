"""Threads for kernels that release the interpreter's lock."""

import collections
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from fairseq_dlsm.errors import UserError

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers:
    """A fixed number of threads: by default, one for each core that this process may use."""

    def __init__(self, threads: int | None = None) -> None:
        if threads is None:
            threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        if threads < 1:
            raise UserError(f"--threads is {threads}; give 1 or more")
        self.threads = threads
        self._pool = ThreadPoolExecutor(threads)

    def together(self, function: Callable[[], Result], most: int | None = None) -> list[Result]:
        """Call `function` once on each thread, or on the first `most` of them, and wait for all."""
        others = [self._pool.submit(function) for _ in range(min(self.threads, most or self.threads) - 1)]
        return [function(), *(future.result() for future in others)]

    def share(self, kernel: Callable[..., Result], *args: Any, most: int | None = None) -> list[Result]:
        """Run `kernel(cursor, *args)` on each thread. It claims its next item with `atomic_add(cursor, 0, 1)`.

        Which thread gets which item varies. So kernels sum in integers, whose total does not depend on the order.
        """
        cursor = np.zeros(1, np.int64)
        return self.together(lambda: kernel(cursor, *args), most)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Like `map`, in order, with only a few items in memory at a time."""
        if self.threads == 1:
            yield from map(function, items)
            return
        pending: collections.deque[Future[Result]] = collections.deque()
        for item in items:
            pending.append(self._pool.submit(function, item))
            if len(pending) > 2 * self.threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
