"""One model for many requests: those that wait with the same options are rewritten together."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from fairseq_dlsm.cli.server import limits
from fairseq_dlsm.cli.server.guard import Refusal
from fairseq_dlsm.rewriting.result import Result

LINGER = 0.02
"""The most seconds that a batch waits for the clients of the last one to come back."""


@dataclass(eq=False)
class _Job:
    texts: Sequence[str]
    options: Mapping[str, Any]
    answer: "asyncio.Future[list[Result]]"
    characters: int


def _fits(jobs: Sequence[_Job], batches: int = 1) -> bool:
    return (
        sum(len(job.texts) for job in jobs) <= batches * limits.TEXTS
        and sum(job.characters for job in jobs) <= batches * limits.CHARACTERS
    )


class Batcher:
    """A bounded queue in front of `rewrite(texts, **options)`, which runs in one thread. It serves one event loop."""

    def __init__(self, rewrite: Callable[..., list[Result]]) -> None:
        self._rewrite = rewrite
        self._thread = ThreadPoolExecutor(1, "dlsm-model")
        self._waiting: list[_Job] = []
        self._clients = 1
        self._gathered: asyncio.Event | None = None
        self._worker: asyncio.Task[None] | None = None

    @property
    def waiting(self) -> int:
        """The number of requests in the queue."""
        return len(self._waiting)

    async def rewrite(self, texts: Sequence[str], options: Mapping[str, Any]) -> list[Result]:
        """The results of `texts`, once it is their turn."""
        job = _Job(texts, options, asyncio.get_running_loop().create_future(), sum(map(len, texts)))
        if not _fits([job]):
            most = f"{limits.TEXTS} texts or {limits.CHARACTERS:,} characters"
            raise Refusal(413, "texts", f"they are over the limit of {most}; send fewer at a time")
        if self.waiting >= limits.WAITING_REQUESTS or not _fits([*self._waiting, job], limits.WAITING_BATCHES):
            raise Refusal(429, "queue", "it is full; try again in a moment")
        self._waiting.append(job)
        if self._gathered and self.waiting >= self._clients:
            self._gathered.set()
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await job.answer

    async def _work(self) -> None:
        while self._waiting:
            # Without this, the first client to come back would run alone, while all others wait for a whole search.
            if self.waiting < self._clients:
                self._gathered = asyncio.Event()
                with contextlib.suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(self._gathered.wait(), LINGER)
            batch = [self._waiting.pop(0)]
            for job in list(self._waiting):
                if job.options == batch[0].options and _fits([*batch, job]):
                    self._waiting.remove(job)
                    batch.append(job)
            await self._run(batch)
            self._clients = len(batch) + self.waiting

    async def _run(self, batch: Sequence[_Job]) -> None:
        texts = [text for job in batch for text in job.texts]
        try:
            results = await asyncio.wrap_future(self._thread.submit(self._rewrite, texts, **batch[0].options))
        except Exception as error:
            if len(batch) > 1:  # Only the request that caused it is to fail.
                for job in batch:
                    await self._run([job])
            elif not batch[0].answer.done():
                batch[0].answer.set_exception(error)
            return
        for job in batch:
            own, results = results[: len(job.texts)], results[len(job.texts) :]
            if not job.answer.done():
                job.answer.set_result(own)
