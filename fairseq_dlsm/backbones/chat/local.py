"""A chat model on this machine: greedy decoding of many answers at once, each checked against its draft."""

import math
from collections import OrderedDict, deque
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from fairseq_dlsm.backbones.chat import Answer, Preamble, Question, Token, conversations, defuse, most_tokens, restore
from fairseq_dlsm.backbones.chat.streams import Stream, advance
from fairseq_dlsm.backbones.integers import has_only_avx2
from fairseq_dlsm.backbones.precision import has_bfloat16

Value = TypeVar("Value")
Job = Generator[tuple[Sequence[int], int], Tensor, Value]
"""It yields tokens to feed and how many of the last it wants log-probabilities after, and is sent those."""
Noted = deque[tuple[list[int], list[float]]]
"""The tokens that the latest conversations start with, and their log-probabilities."""

STEP_TOKENS = 320
"""A step takes on no further question once it has so many tokens. Larger products are no faster."""
LIVE_TOKENS = 4096
"""The keys and values of so many tokens are held for the open questions, and as many for the preambles."""
IDLE_TOKENS = {"cpu": 3 if has_only_avx2() else 20, "cuda": 200, "mps": 60}
"""Reading all the weights for a step takes as long as computing about so many tokens."""
COPYING = 0.85
"""About how often an answer goes on as its draft does."""
RECALLED = 512
"""The log-probabilities of so many questions are kept, since `read` is mostly asked for those that were answered."""
_SLOT = "\ue000"
_FIXED_DATE = "{% macro strftime_now(format) %}1 January 2026{% endmacro %}"
"""Some templates state today's date, which would change the answers from one day to the next."""


class _Opening(NamedTuple):
    """A preamble that has been read, the template's text after a question, and its tokens after an answer."""

    stream: Stream
    closing: str
    between: list[int]
    noted: Noted


class LocalChat:
    def __init__(self, network: Any, tokenizer: Any) -> None:
        """`network` is a causal model of transformers that attends by `streams.attend`."""
        self.network, self.tokenizer = network, tokenizer
        ends = network.generation_config.eos_token_id
        self.ends = [tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
        self.tokens_read = 0
        self._openings: OrderedDict[Preamble, _Opening] = OrderedDict()
        self._open_jobs = 1

    def write(self, preamble: Preamble, questions: Sequence[Question]) -> list[Answer]:
        def conversing(stream: Stream, turns: list[tuple[list[int], list[int], list[list[int]]]]) -> Job[list[Answer]]:
            answers, unread = [], list[int]()
            for asked, draft, banned in turns:
                answer, unread = yield from self._writing(stream, unread + asked, draft, banned, noted)
                answers.append(answer)
                unread += between
            return answers

        def asking(question: Question) -> list[int]:
            said = question.after and self._question(preamble, question.after) + self._ids(defuse(question.after))
            return (said + between if said else []) + self._question(preamble, question.text)

        jobs, (_, _, between, noted) = [], self._opening(preamble)
        for run in conversations(questions):
            turns = [(asking(q), self._ids(defuse(q.draft)), self._spellings(q.banned)) for q in run]
            stream = Stream(sum(len(asked + between) + most_tokens(len(draft)) for asked, draft, _ in turns))
            jobs.append((stream, conversing(stream, turns)))
        return [answer for answers in self._run(preamble, jobs) for answer in answers]

    def choose(self, preamble: Preamble, questions: Sequence[str], words: Sequence[str]) -> list[list[float]]:
        firsts = [self._ids(word)[0] for word in words]

        def choosing(asked: list[int]) -> Job[list[float]]:
            return (yield asked, 1)[0, firsts].tolist()

        prompts = [self._question(preamble, question) for question in questions]
        return self._run(preamble, [(Stream(len(asked)), choosing(asked)) for asked in prompts])

    def score(self, preamble: Preamble, exchanges: Sequence[tuple[str, str]]) -> list[tuple[Answer, Answer]]:
        closing = self._ids(self._opening(preamble).closing)

        def scoring(asked: list[int], given: list[int]) -> Job[tuple[Answer, Answer]]:
            ids = asked + closing + given
            rows = yield ids, len(ids)
            scores = _scores(rows, [*ids, self.ends[0]])
            return self._answer(asked, scores[: len(asked) + 1]), self._answer(given, scores[-len(given) - 1 :])

        pairs = [(self._ids(defuse(asked)), self._ids(defuse(given))) for asked, given in exchanges]
        return self._run(preamble, [(Stream(len(a + closing + b)), scoring(a, b)) for a, b in pairs])

    def read(self, preamble: Preamble, starts: Sequence[str]) -> list[Answer]:
        def reading(ids: list[int]) -> Job[list[float]]:
            return _scores((yield ids, len(ids)), ids)

        noted, texts = self._opening(preamble).noted, [self._ids(defuse(start)) for start in starts]
        known = {at: scores for at, ids in enumerate(texts) for other, scores in noted if other[: len(ids)] == ids}
        jobs = {at: (Stream(len(ids)), reading(ids)) for at, ids in enumerate(texts) if ids and at not in known}
        known |= zip(jobs, self._run(preamble, list(jobs.values())), strict=True)
        return [self._answer(ids, [*known.get(at, ())[: len(ids)], 0.0]) for at, ids in enumerate(texts)]

    def _writing(
        self, stream: Stream, pending: list[int], draft: list[int], banned: list[list[int]], noted: Noted
    ) -> Job[tuple[Answer, list[int]]]:
        """An answer, and what the stream has yet to read of it.

        A guess from the draft stands as far as the model agrees with it, so the answer is the greedy one.
        """
        written, scores, place = list[int](), list[float](), 0
        while room := most_tokens(len(draft)) - len(written):
            place, matched = follow(draft, written, place)
            guess = draft[place : place + min(room - 1, self._guess_length() if matched else 0)]
            opens = not stream.length
            rows = yield pending + guess, len(guess) + (len(pending) if opens else 1)
            if opens:
                noted.append((pending, _scores(rows, pending)))
                rows = rows[len(pending) - 1 :]
            if banned:
                rows = _without(rows, written, guess, banned)
            best = rows.max(-1)
            del rows  # It is a view of a whole step's, which would live through the next.
            tokens = best.indices.tolist()
            agreed = next(at for at, token in enumerate(tokens) if guess[at : at + 1] != [token])
            stream.length -= len(guess) - agreed
            scores += best.values[: agreed + 1].tolist()
            written, pending, place = written + tokens[: agreed + 1], [tokens[agreed]], place + agreed
            if written[-1] in self.ends:
                return self._answer(written[:-1], scores), []
        return self._answer(written, [*scores, 0.0], finished=False), pending

    def _guess_length(self) -> int:
        """A further token is worth guessing while it is likely enough to save its share of a step."""
        saved = IDLE_TOKENS.get(self.network.device.type, 20) / self._open_jobs
        return round(math.log(1 + saved) / -math.log(COPYING))

    def _run(self, preamble: Preamble, jobs: Sequence[tuple[Stream, Job[Value]]]) -> list[Value]:
        """Each step advances all open jobs, and opens as many more as there is room for."""
        results: dict[int, Value] = {}
        waiting = deque(sorted(range(len(jobs)), key=lambda index: -jobs[index][0].capacity))
        feeds: dict[int, tuple[Sequence[int], int]] = {}
        while waiting or feeds:
            self._open_jobs = len(waiting) + len(feeds)
            while waiting and sum(len(tokens) for tokens, _ in feeds.values()) < STEP_TOKENS:
                if feeds and sum(jobs[index][0].capacity for index in (*feeds, waiting[0])) > LIVE_TOKENS:
                    break
                index = waiting.popleft()
                feeds[index] = next(jobs[index][1])
            rows = self._advance(self._opening(preamble).stream, [(jobs[i][0], *feed) for i, feed in feeds.items()])
            for index, found in zip(list(feeds), rows, strict=True):
                try:
                    feeds[index] = jobs[index][1].send(found)
                except StopIteration as end:
                    results[index] = end.value
                    jobs[index][0].layers.clear()
                    del feeds[index]
            del rows, found
        return [results[index] for index in range(len(jobs))]

    def _advance(self, prefix: Stream, feeds: list[tuple[Stream, Sequence[int], int]]) -> list[Tensor]:
        self.tokens_read += sum(len(tokens) for _, tokens, _ in feeds)
        return advance(self.network, prefix, feeds)

    def _opening(self, preamble: Preamble) -> _Opening:
        if preamble not in self._openings:
            before, _, closing = self._render(preamble).rpartition(_SLOT)
            between = self._ids(self._render(Preamble("", (("", _SLOT),))).split(_SLOT)[1])
            ids = self._ids(before)
            while self._openings and len(ids) + sum(o.stream.length for o in self._openings.values()) > LIVE_TOKENS:
                self._openings.popitem(last=False)
            stream = Stream(len(ids))
            for start in range(0, len(ids), STEP_TOKENS):
                self._advance(Stream(0), [(stream, ids[start : start + STEP_TOKENS], 0)])
            halved = self.network.device.type == "cpu" and has_bfloat16("cpu")
            self._openings[preamble] = _Opening(
                stream.freeze(torch.bfloat16 if halved else stream.layers[0].dtype),
                closing,
                between,
                deque([], RECALLED),
            )
        self._openings.move_to_end(preamble)
        return self._openings[preamble]

    def _render(self, preamble: Preamble) -> str:
        options = {"chat_template": _FIXED_DATE + self.tokenizer.get_chat_template(), "enable_thinking": False}
        messages = preamble.messages(_SLOT)
        return str(self.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True, **options))

    def _question(self, preamble: Preamble, text: str) -> list[int]:
        return self._ids(defuse(text) + self._opening(preamble).closing)

    def _spellings(self, words: Sequence[str]) -> list[list[int]]:
        forms = {
            space + form for word in words for form in (word, word.capitalize(), word.upper()) for space in ("", " ")
        }
        return [ids for form in sorted(forms) if (ids := self._ids(defuse(form)))]

    def _ids(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def _answer(self, ids: list[int], scores: list[float], finished: bool = True) -> Answer:
        starts = [ids[:count] for count in (*range(1, len(ids) + 1), len(ids))]
        texts = [restore(self.tokenizer.decode(start, clean_up_tokenization_spaces=False)) for start in starts]
        return Answer(texts[-1], [Token(len(t), score) for t, score in zip(texts, scores, strict=True)], finished)


def _scores(rows: Tensor, ids: list[int]) -> list[float]:
    """Of `ids`, given the rows after each. That of the first is not computed, and counts as 0."""
    return [0.0, *rows[range(len(ids) - 1), ids[1:]].tolist()]


def _without(rows: Tensor, written: list[int], guess: list[int], banned: list[list[int]]) -> Tensor:
    """Rule out each token that would begin a banned word of one piece, or go on with a longer one."""
    rows = rows.clone()
    for at in range(len(rows)):
        before = (written + guess[:at])[-1:]
        rows[at, [ids[:2][-1] for ids in banned if len(ids) == 1 or before == ids[:1]]] = -math.inf
    return rows


def follow(draft: Sequence[int], written: Sequence[int], place: int) -> tuple[int, bool]:
    """Where the draft goes on after what was written, looking on from `place`, and whether it has that token at all."""
    if not written:
        return 0, True
    ends = [at + 1 for at, token in enumerate(draft) if token == written[-1]]
    if not ends:
        return place, False
    return min(
        ends, key=lambda end: (draft[max(0, end - 2) : end] != written[-2:], end <= place, abs(end - place))
    ), True
