"""Take away the capital that only marks a sentence's start, and learn which domains write one."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from fairseq_dlsm.text.words import Word, is_literal

MAX_COMMON_WORDS = 100_000
_HABIT = 0.75  # A domain has a habit if this share of its sentences keep to it.
_CLEAR_DIFFERENCE = 0.4


@dataclass(frozen=True)
class Casing:
    """What the training text says about capitals.

    Attributes:
        common: words that are lower-case inside a sentence. Other words may be names, and keep their capital.
        capitalizes: whether most sentences start with a capital.
        habits: the same for each domain that has a habit; empty unless the domains clearly differ.
        lowercase: the training text had no capitals, so the model is shown none.
    """

    common: frozenset[str] = frozenset()
    capitalizes: bool = False
    habits: Mapping[str, bool] = field(default_factory=dict)
    lowercase: bool = False

    def normalize(self, sentence: Sequence[Word]) -> list[Word]:
        """The sentence with its tokens cased as the model knows them."""
        if self.lowercase:
            return [word._replace(token=word.token.lower()) for word in sentence]
        words = list(sentence)
        first = first_word([word.token for word in words])
        shouted = " ".join(word.token for word in words).isupper()
        if first is not None and not shouted:
            token = words[first].token
            words[first] = words[first]._replace(token=self.inside_sentence(token, token))
        return words

    def inside_sentence(self, text: str, token: str) -> str:
        """How a sentence's first word, spelt `text` and read as `token`, would be written elsewhere in it."""
        common = token.lower() in self.common and self.new_word(token.lower()).islower()
        return text.lower() if common and is_capitalized(text) else text

    def new_word(self, token: str) -> str:
        """A model's word as cased text spells it: a lower-case model of English cannot know about `I`."""
        pronoun = self.lowercase and token.partition("'")[0] == "i" and "the" in self.common
        return capitalize(token) if pronoun else token


def first_word(tokens: Sequence[str]) -> int | None:
    """The index of the first word or number, past any quotes, bullets, tags, emoji and list number."""
    numbered = len(tokens) > 2 and tokens[0].isdigit() and tokens[1] in (".", ")")
    for index in range(2 * numbered, len(tokens)):
        if tokens[index][0].isalnum() or is_literal(tokens[index]):
            return index
    return None


def is_capitalized(word: str) -> bool:
    """Whether the first letter, and no other, is a capital."""
    return word[0].istitle() and word[1:] == word[1:].lower()


def capitalize(word: str) -> str:
    """The word at a sentence's start. `iPhone` and addresses stay as they are."""
    return word[0].title() + word[1:] if word.islower() and not is_literal(word) else word


def learn_casing(sentences: Iterable[tuple[str, Sequence[str]]]) -> Casing:
    """Learn from the tokens of raw sentences, each with its domain."""
    lower: Counter[str] = Counter()
    votes: Counter[str] = Counter()  # lower-case less capitalised, among writers who use capitals
    starts: dict[str, Counter[bool]] = {}
    for domain, tokens in sentences:
        lower.update(filter(str.islower, tokens))
        first = first_word(tokens)
        if first is None or is_literal(tokens[first]) or tokens[first][0].lower() == tokens[first][0].upper():
            continue
        capital = not tokens[first][0].islower()
        starts.setdefault(domain, Counter())[capital] += 1
        for previous, token in zip(tokens[first:], tokens[first + 1 :], strict=False):
            if token.islower():
                votes[token] += capital
            elif previous not in "\"':(«" and is_capitalized(token):
                votes[token.lower()] -= 1
    common = [word for word, _ in lower.most_common(MAX_COMMON_WORDS) if votes[word] >= 0]
    shares = {domain: counts[True] / counts.total() for domain, counts in starts.items()}
    habits = {}
    if shares and max(shares.values()) - min(shares.values()) >= _CLEAR_DIFFERENCE:
        habits = {domain: share > 0.5 for domain, share in shares.items() if max(share, 1 - share) >= _HABIT}
    return Casing(frozenset(common), sum(shares.values()) >= len(shares) / 2 > 0, habits)
