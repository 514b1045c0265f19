"""What every request passes first: the Host header, the type and size of the body. Every answer gets strict headers."""

import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fairseq_dlsm.cli.server import limits

_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}


class Refusal(HTTPException):
    """A request that is not served. `field` names the part of it that is at fault."""

    def __init__(self, status: int, field: str, problem: str) -> None:
        super().__init__(status, f"{field}: {problem}", {"retry-after": "1"} if status == 429 else None)
        self.field = field

    def response(self) -> JSONResponse:
        detail = self.detail.encode(errors="replace").decode()  # It may quote half of a character from the request.
        return JSONResponse({"detail": detail, "field": self.field}, self.status_code, self.headers)


class Guard:
    """Middleware that keeps other sites' pages from using the server through a visitor's browser.

    Such a page can point its own name at this machine, which the Host header shows. It can also post a form here, but
    not with the type of JSON.
    """

    def __init__(self, app: ASGIApp, hosts: Iterable[str], any_address: bool) -> None:
        self._app, self._any_address = app, any_address
        self._hosts = {"localhost", *(host.lower() for host in hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received = 0
        most = limits.DOCUMENT_BODY_BYTES if scope["path"].startswith("/document/") else limits.BODY_BYTES

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            _check_size(received, most)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            self._check(scope["method"], Headers(scope=scope), most)
        except Refusal as refusal:
            return await refusal.response()(scope, receive, send_with_headers)
        return await self._app(scope, receive_within_limit, send_with_headers)

    def _check(self, method: str, headers: Headers, most: int) -> None:
        if not self._is_ours(headers.get("host", "")):
            raise Refusal(400, "Host", "this server does not go by that name; start it with --allow-host NAME")
        if method == "POST" and headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise Refusal(415, "Content-Type", "it must be application/json")
        _check_size(int(headers.get("content-length", 0)), most)

    def _is_ours(self, header: str) -> bool:
        try:
            name = urlsplit(f"//{header}").hostname or ""
            return name in self._hosts or ipaddress.ip_address(name).is_loopback or self._any_address
        except ValueError:
            return False


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise Refusal(413, "body", f"it is over the limit of {most:,} bytes; send less at a time")
