"""A model behind an HTTP API, and a page for reviewing its edits. It needs the extra `serve`."""

from fairseq_dlsm.cli.server.app import create_app
from fairseq_dlsm.cli.server.listening import serve

__all__ = ["create_app", "serve"]
