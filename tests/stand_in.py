"""A model whose rewrites are a plain function, and a server around it, for the tests of documents and serving."""

import contextlib
import re
import socket
import threading
import time

from fairseq_dlsm.rewriting.result import Result


class StandIn:
    domains, strength, min_confidence, teachable = ["casual", "formal"], 0.5, 0.0, True

    def __init__(self, change=str):
        self.change, self.calls, self.taught = change, [], []

    def rewrite(self, texts, to, **options):
        self.calls.append((list(texts), {"to": to, **options}))
        return [self.result(text, **options) for text in texts]

    def teach(self, pairs):
        new = [pair for pair in pairs if pair not in self.taught]
        self.taught += new
        return len(new)

    def result(self, source, /, **_):
        text = self.change(source)
        return Result(source, text, text != source, 1.0)


def swapping(**words):
    return StandIn(lambda text: re.sub(r"\w+", lambda word: words.get(word[0], word[0]), text))


@contextlib.contextmanager
def serving(model, port=0):
    """The address of a server on loopback, by default on a free port."""
    import uvicorn

    from fairseq_dlsm.cli.server import create_app

    server = uvicorn.Server(uvicorn.Config(create_app(model), log_config=None, access_log=False, ws="none"))
    with socket.create_server(("127.0.0.1", port)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            while thread.is_alive() and not server.started:
                time.sleep(0.01)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
