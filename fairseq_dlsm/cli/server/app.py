"""The routes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from starlette.exceptions import HTTPException

from fairseq_dlsm import __version__
from fairseq_dlsm.backbones.chat.endpoint import EndpointFault
from fairseq_dlsm.cli.server import limits, reviewing
from fairseq_dlsm.cli.server.batching import Batcher, while_connected
from fairseq_dlsm.cli.server.guard import Guard, Refusal
from fairseq_dlsm.cli.server.schemas import Health, Lesson, Problem, Results, Taught, Transfer
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.rewriting.result import Result

if TYPE_CHECKING:
    from fairseq_dlsm.hub import Model

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_PAGE = {path.name: path for path in Path(__file__).with_name("page").iterdir() if path.suffix in _TYPES}
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    413: {"model": Problem, "description": "The body or its texts are over their limit."},
    422: {"model": Problem, "description": "A field is missing or wrong."},
    429: {"model": Problem, "description": "The queue is full."},
    502: {"model": Problem, "description": "The server at --endpoint gives no answer."},
}


def create_app(
    model: "Model", hosts: Iterable[str] = (), *, any_address: bool = False, thread: Executor | None = None
) -> FastAPI:
    """The ASGI application. It answers to loopback and to `hosts`, and with `any_address` to every IP address.

    The model runs in `thread`, or else in one of its own.
    """
    # FastAPI's own pages of documentation load scripts from elsewhere.
    app = FastAPI(title="dlsm", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(Guard, hosts=hosts, any_address=any_address)
    batcher = Batcher(model.rewrite, thread or ThreadPoolExecutor(1, "dlsm-model"))

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> JSONResponse:
        field = {404: "path", 405: "method"}.get(error.status_code, "body")
        return (error if isinstance(error, Refusal) else Refusal(error.status_code, field, error.detail)).response()

    @app.exception_handler(RequestValidationError)
    async def refuse_invalid(_: Request, invalid: RequestValidationError) -> JSONResponse:
        error = invalid.errors()[0]
        path = [] if error["type"] == "json_invalid" else error["loc"][1:]
        field = "".join(f"[{part}]" if isinstance(part, int) else part[:100] for part in path) or "body"
        return Refusal(422, field, error["msg"]).response()

    async def rewrite(request: Request, texts: Sequence[str], options: Mapping[str, Any]) -> list[Result]:
        for field in ("to", "source"):
            if (domain := options[field]) is not None and domain not in model.domains:
                raise Refusal(422, field, f"there is no domain {domain!r:.60}; choose from {', '.join(model.domains)}")
        if options["source"] == options["to"]:
            raise Refusal(422, "source", "it must be another domain than to")
        try:
            return await while_connected(request, batcher.rewrite(texts, options))
        except EndpointFault as error:
            raise Refusal(502, "endpoint", str(error)) from None
        except UserError as error:
            flag = re.search(r"--([a-z-]+)", str(error))
            raise Refusal(422, flag[1].replace("-", "_") if flag else "texts", str(error)) from None

    app.include_router(reviewing.routes(rewrite))

    @app.post("/transfer", response_model=Results, responses=_PROBLEMS)
    async def transfer(body: Transfer, request: Request) -> JSONResponse:
        """Rewrite each text into the domain `to`, in order."""
        results = await rewrite(request, body.texts, body.options())
        return JSONResponse({"results": [result.to_json() for result in results]})

    @app.post("/teach", responses=_PROBLEMS)
    async def teach(body: Lesson) -> Taught:
        """Add pairs to the examples of an `llm` model. They are saved in its folder, and take effect at once."""
        for index, pair in enumerate(body.pairs):
            if len(pair) < 2 or not pair.keys() <= set(model.domains) or not all(map(str.strip, pair.values())):
                raise Refusal(422, f"pairs[{index}]", f"it needs a text for two of {', '.join(model.domains)}")
        if sum(len(text) for pair in body.pairs for text in pair.values()) > limits.CHARACTERS:
            raise Refusal(413, "pairs", f"they have over {limits.CHARACTERS:,} characters; send fewer at a time")
        try:
            return Taught(added=await batcher.call(model.teach, body.pairs))
        except UserError as error:
            raise Refusal(422, "pairs", str(error)) from None
        except OSError as error:
            raise Refusal(409, "pairs", f"they cannot be saved in the model's folder ({error.strerror})") from None

    @app.get("/health")
    async def health() -> Health:
        """The model's domains and defaults. It answers at once, however busy the model is."""
        defaults = {"strength": model.strength, "min_confidence": model.min_confidence}
        return Health(
            status="ok", domains=model.domains, teachable=model.teachable, waiting=batcher.waiting, **defaults
        )

    @app.get("/", include_in_schema=False)
    async def index() -> FileResponse:
        return await page("index.html")

    @app.get("/page/{name}", include_in_schema=False)
    async def page(name: str) -> FileResponse:
        if name not in _PAGE:
            raise Refusal(404, "path", "there is no such file")
        return FileResponse(_PAGE[name], media_type=_TYPES[_PAGE[name].suffix])

    return app
