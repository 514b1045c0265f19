"""A house style, and a language model that follows a script: in this process, or behind a server on loopback."""

import contextlib
import http.server
import json
import random
import re
import threading
from unittest import mock

from fairseq_dlsm.backbones.chat import Answer, Token

HOUSE = {"customers": "clients", "purchase": "buy", "utilise": "use", "commence": "start"}
"""The words of the domain `a`, and those of `b`."""
WHIMS = {"big": "large", "quick": "fast"}
"""Both domains have all four words."""
_SWAPS = HOUSE | {new: old for old, new in HOUSE.items()} | WHIMS
_SLOTS = (
    ["Our", "The", "Some", "Their", "Most", "Your"],
    ["customers", "customers", "teams", "workers", "drivers", "teachers", "farmers", "visitors"],
    ["will", "can", "should", "often", "must", "may"],
    ["purchase", "utilise", "commence", "check", "clean", "move", "paint", "repair"],
    ["the", "this", "that", "every"],
    ["big", "large", "quick", "fast", "old", "green", "small", "heavy"],
    ["engine", "printer", "tractor", "machine", "boat", "pump", "camera", "heater"],
    ["in the morning.", "after lunch.", "at the office.", "with a friend.", "during the week.", "for the school."],
)


def swap(text, words=_SWAPS):
    return re.sub(r"\w+", lambda word: words.get(word[0], word[0]), text)


def sentences(domain, count=200, seed=0):
    choose = random.Random(f"{domain} {seed}").choice
    return [swap(" ".join(map(choose, _SLOTS)), HOUSE if domain == "b" else {}) for _ in range(count)]


def pairs(count=10):
    olds = [old for old in sentences("a", 10 * count, 1) if swap(old, HOUSE) != old]
    return [{"a": old, "b": swap(old, HOUSE)} for old in olds[:count]]


class Script:
    """It exchanges the two domains' words, has its whims, and finds nothing wrong with any rewrite.

    `answers` has other answers for some sentences. Of a list, each is given once, and the last for ever.
    """

    def __init__(self):
        self.answers, self.surprisal = {}, 0.01
        self.asked = []
        """The messages of each conversation."""

    def answer(self, messages):
        self.asked.append(messages)
        question = messages[-1]["content"]
        for sentence, given in self.answers.items():
            if sentence in question:
                return given if isinstance(given, str) else given.pop(0) if len(given) > 1 else given[0]
        lines = [line for line in question.splitlines() if not line.startswith("[") and not line.endswith(":")]
        return swap(re.sub(r"^([a-z ]+): .*", r"\1", lines[0]))  # The fit asks for synonyms as "word: context".

    def was_told(self, text):
        return any(text in message["content"] for messages in self.asked for message in messages)

    def write(self, preamble, questions):
        return [self._scored(self.answer(preamble.messages(question.text))) for question in questions]

    def choose(self, preamble, questions, words):
        return [[-0.01, *[-5.0] * (len(words) - 1)] for _ in questions]

    def score(self, preamble, exchanges):
        return [tuple(map(self._scored, exchange)) for exchange in exchanges]

    def read(self, preamble, starts):
        return list(map(self._scored, starts))

    def _scored(self, text):
        ends = [*(word.end() for word in re.finditer(r"\w+|\S", text)), len(text)]
        return Answer(text, [Token(end, -self.surprisal) for end in ends])


def write_base(folder):
    """A folder that passes for a language model's, as long as a script stands in for it."""
    folder.mkdir(parents=True)
    for name in ("config.json", "tokenizer_config.json", "model.safetensors"):
        (folder / name).write_text("{}")
    return folder


@contextlib.contextmanager
def as_local_model(script):
    with mock.patch("fairseq_dlsm.backbones.chat.loading.open_chat", lambda *_: script):
        yield script


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append({"path": self.path, "key": self.headers["Authorization"], **body})
        status, headers, reply = server.intercept() or (200, {}, None)
        if reply is None:
            text = "Yes" if body.get("logprobs") else server.script.answer(body["messages"])
            reply = {"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}
        data = json.dumps(reply).encode()
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Length": len(data), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    """OpenAI's chat completions at `url`. `intercept` may give the status, headers and JSON of another reply."""

    request_queue_size = 64

    def __init__(self, script=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests, self.intercept = script or Script(), [], lambda: None
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
