"""A language model that follows instructions, asked to rewrite sentences in a style that is described in words."""

import copy
import functools
from collections.abc import Sequence
from os.path import commonprefix
from typing import Any

import torch
from jinja2 import TemplateError
from torch import Tensor

from fairseq_dlsm.backbones import sources
from fairseq_dlsm.backbones.integers import SAMPLE, prefers_int8, use_int8_products
from fairseq_dlsm.backbones.precision import has_bfloat16
from fairseq_dlsm.errors import UserError

ROLE = "You rewrite sentences in another style."
REQUEST = "Rewrite this {source} sentence so that it is {target}. Keep its meaning.\n{sentence}"
EXAMPLES = (
    (
        ("Shut the door, it's freezing in here.", "rude", "polite"),
        "Could you please close the door? It is rather cold in here.",
    ),
    (
        ("The device terminates operation upon depletion of its 12 V battery.", "technical", "plain"),
        "The device stops working when its 12 V battery runs out.",
    ),
    (("We walked home when it got dark.", "plain", "poetic"), "As darkness fell, we wandered homeward."),
)
"""They are the same for every corpus. Without any, a small model mostly copies its sentence or answers it."""
SHARED = -1
"""The owner of the pieces that all requests start with."""


class Teacher:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model, self.tokenizer = model, tokenizer
        # A bound method here would form a cycle, and keep the model in memory into the training.
        self._cache_of = functools.lru_cache(4)(functools.partial(_read, model.base_model))

    @classmethod
    def open(cls, name: str, device: str) -> "Teacher":
        """In the device's fast arithmetic. Opening it in bf16 halves the peak of memory where that is not fp32."""
        tokenizer = sources.load_tokenizer(name, sources.TEACHER)
        if not tokenizer.chat_template:
            raise UserError(f"{name} has no chat template; give --teacher a model that follows instructions")
        model = sources.load_model(name, sources.TEACHER, "bfloat16")
        if prefers_int8(device):
            sample = torch.tensor([cls(model, tokenizer)._request(SAMPLE, "plain", "polite")])
            use_int8_products(model, lambda: model(sample))
        return cls((model if has_bfloat16(device) else model.float()).to(device), tokenizer)

    def __call__(self, sentences: Sequence[str], source: str, target: str) -> list[str]:
        """The first line of each greedy answer, or "" for one that runs on."""
        requests = [self._request(sentence, source, target) for sentence in sentences]
        limits = [int(1.5 * len(self.tokenizer.tokenize(sentence))) + 8 for sentence in sentences]
        answers = self.tokenizer.batch_decode(self.continuations(requests, limits), skip_special_tokens=True)
        return [_unquoted(answer.strip(), sentence) for answer, sentence in zip(answers, sentences, strict=True)]

    def _request(self, sentence: str, source: str, target: str) -> list[int]:
        chat = [{"role": "system", "content": ROLE}]
        for question, answer in EXAMPLES:
            chat += [_asking(*question), {"role": "assistant", "content": answer}]
        chat.append(_asking(sentence, source, target))
        try:
            request = self.tokenizer.apply_chat_template(chat, add_generation_prompt=True)
        except TemplateError:  # Some families have no system role.
            request = self.tokenizer.apply_chat_template(chat[1:], add_generation_prompt=True)
        return list(request["input_ids"])

    @torch.no_grad()
    def continuations(self, requests: Sequence[list[int]], limits: Sequence[int]) -> list[list[int]]:
        """The likeliest next pieces of each request, up to the end of a line; none if that takes over its limit.

        All requests go into one row, where each piece sees only its own request. So their common start is read and
        kept once, and nothing is spent on padding or on answers that have ended.
        """
        start = len(commonprefix([request[:-1] for request in requests]))  # type: ignore[type-var]
        new = [(row, at, ids[at]) for row, ids in enumerate(requests) for at in range(start, len(ids))]
        answers: list[list[int]] = [[] for _ in requests]
        seen = torch.full((start,), SHARED, device=self.model.device)
        cache = copy.deepcopy(self._cache_of(tuple(requests[0][:start])))
        while new:
            owners, positions, pieces = seen.new_tensor(new).t()
            seen = torch.cat([seen, owners])
            output = self.model.base_model(
                input_ids=pieces[None],
                position_ids=positions[None],
                attention_mask=self._mask(owners, seen),
                use_cache=True,
                **{sources.cache_keyword(self.model.base_model): cache},
            )
            last = {row: at for at, (row, _, _) in enumerate(new)}
            logits = self.model.get_output_embeddings()(output.last_hidden_state[0, list(last.values())])
            cache, new = output.past_key_values, []
            for row, piece in zip(last, logits.argmax(1).tolist(), strict=True):
                if piece == self.tokenizer.eos_token_id or "\n" in self.tokenizer.decode([piece]):
                    continue
                answers[row].append(piece)
                if len(answers[row]) > limits[row]:
                    answers[row].clear()
                else:
                    new.append((row, len(requests[row]) + len(answers[row]) - 1, piece))
        return answers

    def _mask(self, owners: Tensor, seen: Tensor) -> Tensor:
        visible = ((seen == owners[:, None]) | (seen == SHARED)).tril(len(seen) - len(owners))
        return (~visible)[None, None].to(self.model.dtype) * torch.finfo(self.model.dtype).min


def _read(network: Any, pieces: tuple[int, ...]) -> Any:
    """A cache that keeps every key, also under a sliding window, since the row is far longer than any request."""
    from transformers import DynamicCache

    cache = DynamicCache()
    network(torch.tensor([pieces], device=network.device), use_cache=True, **{sources.cache_keyword(network): cache})
    return cache


def _asking(sentence: str, source: str, target: str) -> dict[str, str]:
    return {"role": "user", "content": REQUEST.format(source=source, target=target, sentence=sentence)}


def _unquoted(answer: str, sentence: str) -> str:
    return answer[1:-1] if answer[:1] == answer[-1:] == '"' and not sentence.startswith('"') else answer
