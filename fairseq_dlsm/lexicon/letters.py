"""Rules that respell a word letter by letter, and the handling of capitals."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

WINDOWS = ((0, 0), (0, 1), (1, 0), (1, 1), (2, 1), (1, 2), (2, 2), (3, 1), (3, 2))
"""How many letters a rule may look at before and after its own. A later window overrides an earlier one."""
_MARGIN = " " * 3

Context = tuple[str, str, str]


def fold(word: str) -> str:
    """Lower case of the same length."""
    lower = word.lower()
    return lower if len(lower) == len(word) else "".join(letter.lower()[0] for letter in word)


def copy_case(model: str, word: str) -> str:
    """`word` with the capitals of `model`: all, the first, or letter for letter if mixed and equally long."""
    if model == fold(model):
        return word
    if model.isupper() and sum(map(str.isupper, model)) > 1:
        return word.upper()
    first = next(place for place, letter in enumerate(model) if letter != fold(letter))
    if len(model) == len(word):
        return "".join(new if old == fold(old) else new.upper() for old, new in zip(model, word, strict=True))
    if any(map(str.isalpha, model[:first])):
        return word
    start = next((place for place, letter in enumerate(word) if letter.isalpha()), 0)
    return word[:start] + word[start : start + 1].upper() + word[start + 1 :]


@dataclass(frozen=True)
class LetterRules:
    """What a letter becomes, by (letters before, letter, letters after); a space stands for the word's edge.

    A letter may become several, or none: two letters stand for one when a rule for each names the other.
    """

    rules: dict[Context, str] = field(default_factory=dict)

    @classmethod
    def learn(cls, examples: Iterable[tuple[str, int, str]]) -> "LetterRules":
        """Learn from (word, place, what that letter became), keeping each rule that mends more than it breaks."""
        items = [(f"{_MARGIN}{word}{_MARGIN}", place + len(_MARGIN), output) for word, place, output in examples]
        guesses = [word[place] for word, place, _ in items]
        rules = {}
        for before, after in WINDOWS:
            groups = defaultdict(list)
            for index, (word, place, _) in enumerate(items):
                groups[word[place - before : place + after + 1]].append(index)
            for span, members in groups.items():
                right = sum(guesses[index] == items[index][2] for index in members)
                if right == len(members):
                    continue
                output, count = Counter(items[index][2] for index in members).most_common(1)[0]
                if count - right >= (2 if before or after else 1) and 2 * count > len(members):
                    rules[span[:before], span[before], span[before + 1 :]] = output
                    for index in members:
                        guesses[index] = output
        return cls(rules)

    @cached_property
    def plain(self) -> "LetterRules":
        """Only the rules that look at no other letter."""
        return LetterRules({context: new for context, new in self.rules.items() if not context[0] + context[2]})

    def respell(self, word: str) -> str:
        """The word in the other spelling, with its capitals. A letter without a rule stays, and no word vanishes."""
        if not self.rules:
            return word
        padded = f"{_MARGIN}{fold(word)}{_MARGIN}"
        shouted = word.isupper() and sum(map(str.isupper, word)) > 1
        parts, capital = [], False
        for place, letter in enumerate(word, len(_MARGIN)):
            new = self._output(padded, place)
            capital = capital or letter != padded[place]
            if new == padded[place] and letter != new:
                new = letter
            elif capital:
                new = new.upper() if shouted else new[:1].upper() + new[1:]
            capital = capital and not new
            parts.append(new)
        return "".join(parts) or word

    def _output(self, padded: str, place: int) -> str:
        for before, after in reversed(WINDOWS):
            context = padded[place - before : place], padded[place], padded[place + 1 : place + after + 1]
            if context in self.rules:
                return self.rules[context]
        return padded[place]
