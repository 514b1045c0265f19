"""Run the application on a port."""

import contextlib
import ipaddress
import queue
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, InvalidStateError
from typing import TYPE_CHECKING, Any

import uvicorn

from fairseq_dlsm.cli.server.app import create_app
from fairseq_dlsm.cli.server.guard import Refusal
from fairseq_dlsm.errors import UserError

if TYPE_CHECKING:
    from fairseq_dlsm.hub import Model

GRACE = 2
"""The most seconds that clients get to hear that the server is stopping."""


class _ThisThread(Executor):
    """Runs the model in the thread that calls `work`. Ctrl-C interrupts the main thread at once, but no other."""

    def __init__(self) -> None:
        self._calls = queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]]()
        self._open = set[Future[Any]]()
        self._stopped = False

    def submit(self, call: Callable[[], Any], /) -> Future[Any]:  # type: ignore[override]
        future = Future[Any]()
        self._open.add(future)
        future.add_done_callback(self._open.discard)
        self._calls.put((future, call))
        if self._stopped:
            self.stop()
        return future

    def work(self) -> None:
        """Make the next call, if one comes soon."""
        try:
            future, call = self._calls.get(timeout=0.2)
        except queue.Empty:
            return
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except Exception as error:
                future.set_exception(error)

    def stop(self) -> None:
        """Refuse every call that has no answer, now and from now on."""
        self._stopped = True
        for future in list(self._open):
            with contextlib.suppress(InvalidStateError):
                future.set_exception(Refusal(503, "server", "it is stopping"))


def serve(model: "Model", host: str = "127.0.0.1", port: int = 8000, allow_hosts: Sequence[str] = ()) -> None:
    """Answer requests until interrupted. The arguments are the flags of `dlsm serve`."""
    if not 0 <= port <= 65535:
        raise UserError(f"--port must be from 0 to 65535, not {port}")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UserError(f"cannot listen on {host}:{port} ({error.strerror}); set another --port or --host") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Else each answer waits 40 ms for an ACK.
        address, port = listener.getsockname()[:2]
        bound, here = ipaddress.ip_address(address), _ThisThread()
        app = create_app(model, [host, *allow_hosts], any_address=bound.is_unspecified, thread=here)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none", lifespan="off"))
        listening = threading.Thread(target=server.run, args=([listener],), name="dlsm-server", daemon=True)
        if not bound.is_loopback:
            can = "use and teach" if model.teachable else "use"
            print(f"Anyone who can reach this address can {can} the model: there is no password.", file=sys.stderr)
        shown = "localhost" if bound.is_unspecified else f"[{host}]" if ":" in host else host
        listening.start()
        try:
            print(f"Serving at http://{shown}:{port}/ until Ctrl-C.", file=sys.stderr, flush=True)
            while listening.is_alive():
                here.work()
        finally:
            server.should_exit = True
            here.stop()
            listening.join(GRACE)
