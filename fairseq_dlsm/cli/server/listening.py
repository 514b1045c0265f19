"""Run the application on a port."""

import ipaddress
import socket
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import uvicorn

from fairseq_dlsm.cli.server.app import create_app
from fairseq_dlsm.errors import UserError

if TYPE_CHECKING:
    from fairseq_dlsm.hub import Model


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
        bound = ipaddress.ip_address(address)
        app = create_app(model, [host, *allow_hosts], any_address=bound.is_unspecified)
        if not bound.is_loopback:
            print("Anyone who can reach this address can use the model: there is no password.", file=sys.stderr)
        shown = "localhost" if bound.is_unspecified else f"[{host}]" if ":" in host else host
        print(f"Serving at http://{shown}:{port}/ until Ctrl-C.", file=sys.stderr, flush=True)
        uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none")).run([listener])
