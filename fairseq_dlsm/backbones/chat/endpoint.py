"""A chat model behind a server that speaks OpenAI's chat completions, such as vLLM, llama.cpp or Ollama."""

import logging
import math
import os
import time
from collections.abc import Callable, Sequence
from multiprocessing.pool import ThreadPool
from typing import Any, TypeVar

import regex
import urllib3

from fairseq_dlsm.backbones.chat import Answer, Preamble, Question, conversations, most_tokens, restore
from fairseq_dlsm.errors import UserError

logger = logging.getLogger(__name__)

Item = TypeVar("Item")
Value = TypeVar("Value")


class _Retry(urllib3.Retry):
    """The HTTP client does not log these, which would be 32 long lines before the one that names the fault."""


logging.getLogger("urllib3.connectionpool").addFilter(lambda line: _Retry not in map(type, line.args or ()))

KEY_VARIABLE = "DLSM_API_KEY"
CONCURRENT = 8
PASSING, NOT_READY = (408, 429, 500, 502, 504), 503
TIMEOUT = urllib3.Timeout(connect=10, read=300)
RETRY = _Retry(
    total=4, read=2, backoff_factor=0.5, status_forcelist=PASSING, allowed_methods=None, raise_on_status=False
)
LOADING, PAUSE = 300, 1.0
"""For so many seconds, and so often, a server is asked again that is not ready. llama.cpp's says so while it loads."""
UNLISTED = math.log(0.02)
"""The log-probability of a word that the server did not write, if it gives no probabilities."""
_CHECK = "check it and --endpoint, and try again"


class EndpointFault(UserError):
    """The server gave no answer, whatever the text was."""


class EndpointChat:
    def __init__(self, url: str, name: str) -> None:
        try:
            address = urllib3.util.parse_url(url)
        except ValueError:
            address = urllib3.util.Url()
        if address.scheme not in ("http", "https") or not address.host:
            raise UserError("--endpoint needs the URL of a server, such as http://localhost:8080/v1")
        if address.auth:
            raise UserError(f"--endpoint holds a password; take it out, and put the server's key in {KEY_VARIABLE}")
        path = (address.path or "").rstrip("/").removesuffix("/chat/completions") or "/v1"
        self.address, self.name = address._replace(path=f"{path}/chat/completions"), name
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):  # The HTTP client's own error would quote it.
            raise UserError(f"{KEY_VARIABLE} has a line break or another character that no key has; set it again")
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        self._pool = urllib3.PoolManager(maxsize=CONCURRENT, headers=headers, timeout=TIMEOUT)
        self._where, self._waited = f"the server at {address.netloc}", False

    def write(self, preamble: Preamble, questions: Sequence[Question]) -> list[Answer]:
        def converse(run: list[Question]) -> list[Answer]:
            answers, said = [], preamble
            for question in run:
                if question.after:
                    said = said._replace(examples=(*said.examples, (question.after, question.after)))
                # No tokeniser is at hand, and a token has at least two bytes on average.
                choice = self._ask(said, question.text, max_tokens=most_tokens(len(question.draft.encode()) // 2))
                answers.append(Answer(_text(choice), (), choice.get("finish_reason") != "length"))
                said = said._replace(examples=(*said.examples, (question.text, answers[-1].text)))
            return answers

        return [answer for answers in _concurrently(converse, conversations(questions)) for answer in answers]

    def choose(self, preamble: Preamble, questions: Sequence[str], words: Sequence[str]) -> list[list[float]]:
        def scores(question: str) -> list[float]:
            choice = self._ask(preamble, question, max_tokens=1, logprobs=True, top_logprobs=10)
            first = ((choice.get("logprobs") or {}).get("content") or [{}])[0]
            listed = {each["token"]: each["logprob"] for each in first.get("top_logprobs") or ()}
            least = min(listed.values()) if len(listed) > 1 else UNLISTED
            starts = [(token.strip(), score) for token, score in (listed or {_text(choice): 0.0}).items()]
            return [
                max((s for start, s in starts if start and word.startswith(start)), default=least) for word in words
            ]

        return _concurrently(scores, questions)

    def score(self, preamble: Preamble, exchanges: Sequence[tuple[str, str]]) -> None:
        """The protocol cannot score a given text."""

    def read(self, preamble: Preamble, starts: Sequence[str]) -> None:
        """Nor the start of one."""

    def _ask(self, preamble: Preamble, question: str, **options: Any) -> dict[str, Any]:
        body = {"model": self.name, "messages": preamble.messages(question), "temperature": 0, **options}
        body["chat_template_kwargs"] = {"enable_thinking": False}
        response = self._post(body)
        if response.status in (401, 403):
            raise EndpointFault(f"{self._where} refuses the request ({response.status}); put its key in {KEY_VARIABLE}")
        try:
            choice = response.json()["choices"][0]
            _text(choice)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._fault(response) from None
        return dict(choice)

    def _post(self, body: dict[str, Any]) -> urllib3.BaseHTTPResponse:
        deadline = time.monotonic() + LOADING
        while True:
            try:  # A redirect could take the text and the key to an address that the user did not name.
                response = self._pool.request("POST", self.address.url, json=body, retries=RETRY, redirect=False)
            except urllib3.exceptions.HTTPError as error:
                raise EndpointFault(f"{self._where} does not answer ({_cause(error):.160}); {_CHECK}") from None
            if response.status != NOT_READY or time.monotonic() > deadline:
                return response
            if not self._waited:
                self._waited = True
                logger.info("waiting for %s, which is not ready", self._where)
            time.sleep(PAUSE)

    def _fault(self, response: urllib3.BaseHTTPResponse) -> EndpointFault:
        """The server's own words, without the key, and what to do about them."""
        try:
            said = str(response.json()["error"]["message"])
        except (ValueError, LookupError, TypeError):
            said = response.data.decode(errors="replace")
        said = " ".join((said.replace(self._key, "…") if self._key else said).split())
        if regex.search(r"(?i)context (size|length|window)", said):
            fault, remedy = "has no room for the examples and the text", "start it with a larger context"
        elif response.status in (*PASSING, NOT_READY):
            fault, remedy = "does not answer", _CHECK
        else:
            fault, remedy = "gives no chat completion", "check --endpoint and --base"
        return EndpointFault(f"{self._where} {fault} ({response.status}: {said!r:.200}); {remedy}")


def _cause(error: BaseException) -> str:
    """The innermost reason, since the HTTP client's own words are mostly the names of its objects."""
    while isinstance(error, urllib3.exceptions.HTTPError) and error.__cause__:
        error = error.__cause__
    return getattr(error, "strerror", None) or str(error)


def _text(choice: dict[str, Any]) -> str:
    """A server that cannot turn a model's thinking off may put that before the answer."""
    return restore((choice["message"]["content"] or "").rpartition("</think>")[2].lstrip())


def _concurrently(work: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
    """Unlike an executor's, these threads let the process end while they wait, after Ctrl-C or another's fault."""
    with ThreadPool(CONCURRENT) as pool:
        return list(pool.imap(work, items))
