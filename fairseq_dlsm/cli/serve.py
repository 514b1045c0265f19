"""`dlsm serve`."""

import argparse
import importlib.util
import signal

from fairseq_dlsm.cli.inputs import add_running_flags, load_model
from fairseq_dlsm.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a folder from dlsm fit")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: this machine only)")
    parser.add_argument("--port", type=int, default=8000, help="the port, or 0 for any free one (default: 8000)")
    parser.add_argument(
        "--allow-host", action="append", default=[], metavar="NAME", help="a host name by which clients may reach it"
    )
    add_running_flags(parser)


def run(args: argparse.Namespace) -> None:
    if not all(map(importlib.util.find_spec, ("fastapi", "uvicorn"))):
        raise UserError("serving needs FastAPI and uvicorn; in the project's folder, run pip install '.[serve]'")
    from fairseq_dlsm.cli.server import serve

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A container's first process would ignore it.
    model = load_model(args)
    model.rewriter.prepare()
    serve(model, args.host, args.port, args.allow_host)
