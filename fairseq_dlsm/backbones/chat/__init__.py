"""Talk to a frozen instruction-tuned language model, on this machine (`local`) or behind a server (`endpoint`).

Every request is many short questions after one long `Preamble`, so that a runtime reads the preamble once.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import regex

MOST_TURNS = 6
_CONTROL = regex.compile(r"(?<=<)(?=[|｜/\w])|(?<=\[)(?=/?[A-Z_]{3,20}\])|(?<=/)(?=(?:no_)?think|system_override)")
_BREAK = "\u2060"
_BROKEN = regex.compile(rf"(?<=[<\[/]){_BREAK}")


class Preamble(NamedTuple):
    """An instruction, and questions with the answers that they should get."""

    instruction: str
    examples: tuple[tuple[str, str], ...] = ()

    def messages(self, question: str) -> list[dict[str, str]]:
        """The conversation up to the answer to `question`."""
        turns = [("system", self.instruction)]
        for asked, answer in self.examples:
            turns += [("user", asked), ("assistant", answer)]
        return [{"role": role, "content": defuse(text)} for role, text in [*turns, ("user", question)]]


class Question(NamedTuple):
    text: str
    draft: str = ""
    """What most of the answer is expected to be. It saves time, and bounds the answer's length."""
    follows: bool = False
    """The question before it, with its answer, is part of the conversation."""
    after: str = ""
    """Or else this text is, as a question that was answered with itself."""
    banned: tuple[str, ...] = ()
    """Words that the answer may not have, where the runtime can see to that."""


class Token(NamedTuple):
    """A piece of an answer, which ends before the character `end`. An answer's last one is empty and closes it."""

    end: int
    log_probability: float


class Answer(NamedTuple):
    text: str
    tokens: Sequence[Token] = ()
    finished: bool = True
    """Whether the model ended it, and not the bound on its length."""


class Chat(Protocol):
    def write(self, preamble: Preamble, questions: Sequence[Question]) -> list[Answer]:
        """The greedy answer to each question."""

    def choose(self, preamble: Preamble, questions: Sequence[str], words: Sequence[str]) -> list[list[float]]:
        """For each question, the log-probability that its answer starts with each of `words`."""

    def score(self, preamble: Preamble, exchanges: Sequence[tuple[str, str]]) -> list[tuple[Answer, Answer]] | None:
        """Each question and its given answer, with their tokens' log-probabilities; None if the runtime cannot tell."""

    def read(self, preamble: Preamble, starts: Sequence[str]) -> list[Answer] | None:
        """The same for the starts of questions, with no end. It costs nothing for those that were just answered."""


def conversations(questions: Sequence[Question]) -> list[list[Question]]:
    """The questions in order, in runs of those that follow each other. A run is short, since it is answered in turn."""
    runs: list[list[Question]] = []
    for question in questions:
        if not (question.follows and runs and len(runs[-1]) < MOST_TURNS):
            runs.append([])
        runs[-1].append(question)
    return runs


def most_tokens(draft_tokens: int) -> int:
    """An answer that runs past this is no rewrite of its draft. A translation can take twice the tokens."""
    return 2 * draft_tokens + 16


def defuse(text: str) -> str:
    """The text with an invisible character in whatever a chat template or tokeniser could take for a command."""
    return _CONTROL.sub(_BREAK, text)


def restore(text: str) -> str:
    """The text as it was before `defuse`."""
    return _BROKEN.sub("", text)
