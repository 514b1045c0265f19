"""What the checks know about a corpus. All of it follows from the frequencies of its words."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fairseq_dlsm.backbones.languages import language_of
from fairseq_dlsm.rewriting.languages import HARD_TO_TELL_APART, LANGUAGES, UNLISTED, Language
from fairseq_dlsm.rewriting.negation import decide_negation
from fairseq_dlsm.storage import Format
from fairseq_dlsm.text.frequencies import WordRates

_FORMAT = Format()
FEW_SHARED = 0.3
"""Domains that share less of their running words are different languages, or a language and its cipher."""
FEWEST_WORDS = 500
"""A corpus with fewer different words may share few by chance."""
FUNCTION_WORD = 0.002
"""A word that makes up this share of every domain is taken for a function word."""
STYLE_WORD = 0.7
"""A word that leans so many nats towards a domain, and so is twice as frequent there, is one of its style words."""
MARKED = 1.0
"""One that leans so far marks the domain clearly enough for a network that knows no meanings to change it."""
STRONGLY_MARKED = 2.5
STYLED = 0.25
"""A domain has style words of its own if strongly marked ones make up this share of the use of its marked ones."""
CONSTANT = 0.005
"""A marked word with this share of one domain, and none of the other, would be strongly marked in a longer text."""
FAMILIAR = 0.0004
"""A word with this share of a domain's text is in everyday use there."""
NOUNS = 0.08
"""Where words with a capital and no lower-case form make up this share of the text, nouns have capitals."""


@dataclass(frozen=True)
class Profile:
    rates: WordRates
    negation_setting: str = "auto"
    lexicon: bool = False
    """The model translates with a lexicon."""
    language_setting: str = ""
    """The ISO 639-1 code of the corpus's language, if it is not to be told from its words."""

    @classmethod
    def learn(cls, domains: Iterable[Iterable[Sequence[str]]]) -> "Profile":
        """From the words of each domain's sentences."""
        return cls(WordRates.count(domains))

    @classmethod
    def of(cls, state: Any) -> "Profile":
        """From a checkpoint's `StoredState`."""
        language = state.settings.get("language", "")
        return cls(state.rates, lexicon=state.lexicon_state is not None, language_setting=language)

    def to_state(self) -> dict[str, Any]:
        """Everything, as JSON's types."""
        state = {"rates": self.rates.to_state(), "negation": self.negation_setting, "lexicon": self.lexicon}
        return _FORMAT.stamp(state)

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Profile":
        """The profile that `to_state` described."""
        state = _FORMAT.upgrade(state, "the model's word counts")
        return cls(WordRates.from_state(state["rates"]), state["negation"], state["lexicon"])

    @cached_property
    def translates(self) -> bool:
        """Whether nearly every word has to change, so that no word of a source can be expected in its rewrite."""
        return self.lexicon or (len(self.rates.words) >= FEWEST_WORDS and self.rates.shared < FEW_SHARED)

    @cached_property
    def language_code(self) -> str:
        """The ISO 639-1 code of the corpus's language, or "" if there is no text to tell it by."""
        return self.language_setting or self._language_of(self.rates.table.mean(0))

    @cached_property
    def languages(self) -> set[str]:
        """The codes of all the languages that the model reads."""
        found = {*(map(self._language_of, self.rates.table) if self.translates else [self.language_code])} - {""}
        return found.union(*(kin for kin in HARD_TO_TELL_APART if kin & found))

    @cached_property
    def language(self) -> Language:
        """Its negations and numerals, of which there are none if the language is not listed."""
        return LANGUAGES.get(self.language_code, UNLISTED)

    def _language_of(self, shares: Any) -> str:
        """From a text of the commonest words, each about as frequent as `shares` (V,) say."""
        common = ((self.rates.words[index], shares[index]) for index in (-shares).argsort(kind="stable")[:300])
        text = " ".join(f"{word} " * math.ceil(500 * share) for word, share in common if word.isalpha())
        return language_of([text]) if text else ""

    @cached_property
    def negation(self) -> str:
        """`keep` if a rewrite must negate as often as its source, or else `free`."""
        return decide_negation(self.negation_setting, self.rates, self.language)

    @cached_property
    def capitalizes_nouns(self) -> bool:
        """As German does."""
        counts = [(word, self.rates.occurrences(word)) for word in self.rates.words]
        return sum(n for word, n in counts if self._always_capital(word)) > NOUNS * sum(n for _, n in counts)

    @cached_property
    def styled(self) -> list[list[bool]]:
        """Whether each domain, against each other, has words that are all but its own, as `thou` or a swear word is.

        If it only uses many words somewhat more often, then those are its subject.
        """
        domains = range(self.rates.domains)
        return [[self._has_own_words(one, other) for other in domains] for one in domains]

    def _has_own_words(self, domain: int, other: int) -> bool:
        """A lean is shrunk by its word's count, so in a small corpus none would reach `STRONGLY_MARKED`."""
        leans, shares = self.rates.leans(domain, other), self.rates.table - self.rates.unseen
        marked, own = leans >= MARKED, shares[domain]
        strong = (leans >= STRONGLY_MARKED) | (marked & (own >= CONSTANT) & (own > 20 * shares[other]))
        return bool(own[strong].sum() > STYLED * own[marked].sum())

    def is_subject(self, word: str, domain: int, other: int) -> bool:
        """Whether it is not for its style that `domain` uses a word more than `other` does."""
        if self.lean(word, domain, other) < MARKED:
            return True
        return not self.styled[domain][other] and self.rates.of(word)[other] - self.rates.unseen < FAMILIAR

    def is_function_word(self, word: str) -> bool:
        """Whether every domain uses the word very often."""
        return max(min(self.rates.of(word)), min(self.rates.of(word.lower()))) - self.rates.unseen >= FUNCTION_WORD

    def lean(self, word: str, domain: int, other: int) -> float:
        """How much the word speaks for `domain` against `other`, in nats. An unknown capital is overlooked."""
        return self.rates.lean(word if word in self.rates else word.lower(), domain, other)

    def is_name(self, word: str) -> bool:
        """Whether the corpus hardly ever writes the word without a capital, and that is no mark of politeness."""
        if word.islower():  # Its capital may have been taken for that of a sentence's start.
            word = word.capitalize()
        if word not in self.rates or not self._always_capital(word):
            return False
        rates = self.rates.of(word)
        return not (self.capitalizes_nouns and max(rates) > 5 * min(rates))

    def _always_capital(self, word: str) -> bool:
        capital = word[0].isupper() and len(word.partition("'")[0]) > 1
        return capital and self.rates.occurrences(word.lower()) < 0.1 * self.rates.occurrences(word)
