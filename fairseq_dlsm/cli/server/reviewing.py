"""The review page's requests. The page holds the work; the server takes documents apart and puts them together."""

import base64
import hashlib
import secrets
import threading
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool

from fairseq_dlsm.cli.server import limits, opening, schemas
from fairseq_dlsm.cli.server.carrying import carry
from fairseq_dlsm.cli.server.guard import Refusal
from fairseq_dlsm.cli.server.reviewed import Reviewed
from fairseq_dlsm.documents import Document
from fairseq_dlsm.rewriting.result import Result

ALTERNATIVES = 3

Rewrite = Callable[[Request, Sequence[str], Mapping[str, Any]], Awaitable[list[Result]]]


class _Shelf:
    """The documents that were used last, so that a keystroke or a batch does not have one sent and read again."""

    def __init__(self) -> None:
        self._documents: dict[str, Reviewed] = {}
        self._salt = secrets.token_bytes(16)  # A key from another run, which may read in another way, is unknown.
        self._lock = threading.Lock()

    def key(self, document: Document) -> str:
        content = document.content if isinstance(document.content, bytes) else document.content.encode()
        return hashlib.sha256(self._salt + repr((document.layout, document.encoding)).encode() + content).hexdigest()

    def put(self, key: str, document: Reviewed) -> None:
        with self._lock:
            self._documents[key] = document
            while len(self._documents) > limits.OPEN_DOCUMENTS:
                del self._documents[next(iter(self._documents))]

    def find(self, key: str) -> Reviewed | None:
        with self._lock:
            if key in self._documents:
                self._documents[key] = self._documents.pop(key)
            return self._documents.get(key)

    def get(self, key: str, indices: Sequence[int] = ()) -> Reviewed:
        if (document := self.find(key)) is None:
            raise Refusal(410, "key", "the server does not have this document; open it again")
        if max(indices, default=-1) >= len(document.sentences):
            raise Refusal(422, "index", f"the document has only {len(document.sentences)} sentences")
        return document


def routes(rewrite: Rewrite) -> APIRouter:
    """The routes under /document. `rewrite` takes the options of `Model.rewrite`."""
    router, shelf = APIRouter(prefix="/document", include_in_schema=False), _Shelf()

    @router.get("")
    async def offer() -> schemas.Offer:
        """What the page can open."""
        return schemas.Offer(formats=opening.KINDS, most_bytes=limits.DOCUMENT_BYTES)

    @router.post("/open")
    def open_document(body: schemas.Document) -> schemas.Opened:
        """The sentences of a document, or the columns of a table to choose from."""
        unread = opening.identify(body)
        key, kind = shelf.key(unread), unread.layout.format
        document = shelf.find(key) or opening.read(unread)
        if not isinstance(document, Reviewed):
            return schemas.Opened(format=kind, columns=document)
        shelf.put(key, document)
        return schemas.Opened(
            format=kind, encoding=unread.encoding, key=key, sentences=document.sentences, skipped=document.skipped
        )

    @router.post("/propose", response_model_exclude_none=True)
    async def propose(body: schemas.Asked, request: Request) -> schemas.Proposals:
        """The model's result for each of these sentences."""
        document = shelf.get(body.key, body.sentences)
        options = {"to": body.to, "source": body.source, "strength": body.strength, "alternatives": ALTERNATIVES}
        results = await rewrite(request, document.texts(body.sentences), options)
        return schemas.Proposals(results=await run_in_threadpool(document.proposals, body.sentences, results))

    @router.post("/try")
    def try_text(body: schemas.Attempt) -> schemas.Tried:
        """Whether a text can stand for a sentence, and where its links and emphasis would be."""
        marks = shelf.get(body.key, [body.index]).attempt(body.index, body.text)
        return schemas.Tried(fits=marks is not None, marks=marks or [])

    @router.post("/write")
    def write(body: schemas.Finished) -> schemas.Written:
        """The document with other texts in place of some sentences."""
        edits = {edit.index: edit.text for edit in body.edits}
        data, text, misfits = shelf.get(body.key, list(edits)).write(edits)
        return schemas.Written(data=base64.b64encode(data).decode(), text=text, misfits=misfits)

    @router.post("/carry")
    def carry_decisions(body: schemas.Saved) -> schemas.Carried:
        """The decisions of a review that an earlier release saved, as decisions on today's sentences."""
        if any(decision.index >= len(body.sentences) for decision in body.decisions):
            raise Refusal(422, "decisions", "one is for a sentence that is not given")
        return carry(body.sentences, shelf.get(body.key).sentences, body.decisions)

    return router
