"""A chat model behind a server that speaks OpenAI's chat completions, such as vLLM, llama.cpp or Ollama."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import urllib3

from fairseq_dlsm.backbones.chat import Answer, Preamble, Question, conversations, most_tokens, restore
from fairseq_dlsm.errors import UserError

Item = TypeVar("Item")
Value = TypeVar("Value")

KEY_VARIABLE = "DLSM_API_KEY"
CONCURRENT = 8
TIMEOUT = urllib3.Timeout(connect=10, read=300)
RETRY = urllib3.Retry(
    total=4, read=2, backoff_factor=0.5, status_forcelist=(408, 429, 500, 502, 503, 504), allowed_methods=None
)
UNLISTED = math.log(0.02)
"""The log-probability of a word that the server did not write, if it gives no probabilities."""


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

    def _ask(self, preamble: Preamble, question: str, **options: Any) -> dict[str, Any]:
        body = {"model": self.name, "messages": preamble.messages(question), "temperature": 0, **options}
        body["chat_template_kwargs"] = {"enable_thinking": False}
        where = f"the server at {self.address.netloc}"
        try:  # A redirect could take the text and the key to an address that the user did not name.
            response = self._pool.request("POST", self.address.url, json=body, retries=RETRY, redirect=False)
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", error)
            raise EndpointFault(
                f"{where} does not answer ({cause!s:.160}); check it and --endpoint, and try again"
            ) from None
        if response.status in (401, 403):
            raise EndpointFault(f"{where} refuses the request ({response.status}); put its key in {KEY_VARIABLE}")
        try:
            choice = response.json()["choices"][0]
            _text(choice)
        except (ValueError, LookupError, TypeError, AttributeError):
            said = " ".join(response.data.decode(errors="replace").split())
            said = said.replace(self._key, "…") if self._key else said
            raise EndpointFault(
                f"{where} gives no chat completion ({response.status}: {said!r:.200}); check --endpoint and --base"
            ) from None
        return dict(choice)


def _text(choice: dict[str, Any]) -> str:
    """A server that cannot turn a model's thinking off may put that before the answer."""
    return restore((choice["message"]["content"] or "").rpartition("</think>")[2])


def _concurrently(work: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
    pool = ThreadPoolExecutor(CONCURRENT)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
