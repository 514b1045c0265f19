"""One model for many requests. It gets their texts a few at a time, so that it takes turns and can drop the rest."""

import asyncio
import contextlib
import functools
import itertools
import re
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from starlette.requests import Request

from fairseq_dlsm.cli.server import limits
from fairseq_dlsm.cli.server.guard import Refusal
from fairseq_dlsm.rewriting.result import Result

LINGER = 0.02
"""The most seconds that a batch waits for the clients of the last one to come back."""
BATCH_SECONDS = 2.0
"""How long a batch should take, at the speed of the last one. It is the work that is lost when a client leaves."""
SMALLEST_BATCH = 16
"""In sentences. With fewer, a language model is much slower for each."""
SENTENCE_LENGTH = 120
"""A longer text counts as several sentences."""

T = TypeVar("T")


@dataclass(eq=False)
class _Job:
    texts: deque[str]
    """Those that the model has yet to get."""
    options: Mapping[str, Any]
    answer: "asyncio.Future[list[Result]]"
    results: list[Result] = field(default_factory=list)


def _size(text: str) -> float:
    return max(1, len(text) / SENTENCE_LENGTH)


def _parts(text: str) -> list[str]:
    """A long text as runs of whole lines that are each about a batch. The model reads each line by itself anyway."""
    parts = [""]
    for line in re.split(r"(?<=\n)", text):
        if line and _size(parts[-1]) >= SMALLEST_BATCH:
            parts.append("")
        parts[-1] += line
    return parts


def _joined(parts: Sequence[Result]) -> Result:
    """The result of a text from those of its parts."""
    if len(parts) == 1:
        return parts[0]
    changed = [part for part in parts if part.changed]
    doubtful = [part for part in parts if part.withheld or part.unavoided]
    telling = doubtful if doubtful or changed else parts  # Why one part was left says nothing of a changed text.
    reasons = dict.fromkeys(reason for part in telling if part.reason for reason in part.reason.split("; "))
    return Result(
        source="".join(part.source for part in parts),
        text="".join(part.text for part in parts),
        changed=bool(changed),
        confidence=min(part.confidence for part in changed or parts),
        reason="; ".join(reasons) or None,
        withheld="".join(p.withheld or p.text for p in parts) if any(p.withheld for p in parts) else None,
        off_style=any(part.off_style for part in parts),
        unavoided=tuple(dict.fromkeys(term for part in parts for term in part.unavoided)),
    )


def _fits(jobs: Sequence[_Job], requests: int = 1) -> bool:
    return (
        sum(len(job.texts) for job in jobs) <= requests * limits.TEXTS
        and sum(sum(map(len, job.texts)) for job in jobs) <= requests * limits.CHARACTERS
    )


async def while_connected(request: Request, work: Awaitable[T]) -> T:
    """The result of `work`, which is cancelled if the client hangs up first. The request's body must have been read."""
    working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise Refusal(499, "connection", "the client has left")
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()


class Batcher:
    """A bounded queue in front of `rewrite(texts, **options)`, which runs in `thread`. It serves one event loop."""

    def __init__(self, rewrite: Callable[..., list[Result]], thread: Executor) -> None:
        self._rewrite, self._thread = rewrite, thread
        self._waiting: list[_Job] = []
        self._batch_size: float = SMALLEST_BATCH
        self._clients = 1
        self._gathered: asyncio.Event | None = None
        self._worker: asyncio.Task[None] | None = None

    @property
    def waiting(self) -> int:
        """The number of requests with texts in the queue."""
        return len(self._waiting)

    async def call(self, function: Callable[..., T], *arguments: Any, **options: Any) -> T:
        """Run a function in the model's thread, between two batches."""
        return await asyncio.wrap_future(self._thread.submit(functools.partial(function, *arguments, **options)))

    async def rewrite(self, texts: Sequence[str], options: Mapping[str, Any]) -> list[Result]:
        """The results of `texts`. If this is cancelled, those that the model has not got yet are dropped."""
        job = _Job(deque(texts), options, asyncio.get_running_loop().create_future())
        if not _fits([job]):
            most = f"{limits.TEXTS} texts or {limits.CHARACTERS:,} characters"
            raise Refusal(413, "texts", f"they are over the limit of {most}; send fewer at a time")
        if self.waiting >= limits.WAITING_REQUESTS or not _fits([*self._waiting, job], limits.FULL_REQUESTS):
            raise Refusal(429, "queue", "it is full; try again in a moment")
        # Alternatives are ranked over a whole text.
        split = [[t] if options["alternatives"] or _size(t) <= SMALLEST_BATCH else _parts(t) for t in texts]
        job.texts = deque(itertools.chain.from_iterable(split))
        self._waiting.append(job)
        if self._gathered and self.waiting >= self._clients:
            self._gathered.set()
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        try:
            results = iter(await job.answer)
            return [_joined([next(results) for _ in parts]) for parts in split]
        finally:
            self._waiting = [other for other in self._waiting if other is not job]

    async def _work(self) -> None:
        while self._waiting:
            # Without this, the first client to come back would run alone, while all others wait for a whole search.
            if self.waiting < self._clients:
                self._gathered = asyncio.Event()
                with contextlib.suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(self._gathered.wait(), LINGER)
            if batch := self._take():
                await self._run(batch)
            self._waiting = [job for job in self._waiting if not job.answer.done()]
            self._waiting.sort(key=batch.__contains__)  # The others have the next turn.
            self._clients = len({*batch, *self._waiting})

    def _take(self) -> dict[_Job, list[str]]:
        """The next texts of the first request, and of those with the same options while there is room."""
        batch, room = dict[_Job, list[str]](), self._batch_size
        for job in self._waiting:
            if room > 0 and job.options == self._waiting[0].options:
                batch[job] = []
                while job.texts and room > 0:
                    room -= _size(job.texts[0])
                    batch[job].append(job.texts.popleft())
        self._waiting = [job for job in self._waiting if job.texts or job not in batch]
        return batch

    async def _run(self, batch: Mapping[_Job, Sequence[str]]) -> None:
        texts, start = [text for own in batch.values() for text in own], time.perf_counter()
        try:
            results = await self.call(self._rewrite, texts, **next(iter(batch)).options)
        except Exception as error:
            for job in (job for job in batch if not job.answer.done()):
                if len(batch) > 1:  # Only the request that caused it is to fail.
                    await self._run({job: batch[job]})
                else:
                    job.answer.set_exception(error)
            return
        # Blank or repeated texts take no time, so one quick batch must not bring on a huge one.
        size = sum(map(_size, texts))
        affordable = size * BATCH_SECONDS / (time.perf_counter() - start)
        self._batch_size = max(SMALLEST_BATCH, min(affordable, max(self._batch_size, 2 * size), limits.TEXTS))
        for job, own in batch.items():
            job.results += results[: len(own)]
            results = results[len(own) :]
            if not job.texts and not job.answer.done():
                job.answer.set_result(job.results)
