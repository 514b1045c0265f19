"""Which capitals show a name or a defined term."""

from functools import cached_property

from fairseq_dlsm.rewriting import facts
from fairseq_dlsm.rewriting.foreign import with_language
from fairseq_dlsm.rewriting.llm.edits import Text
from fairseq_dlsm.rewriting.llm.leans import Leans

VERSE, VERSE_WORDS = 0.04, 15
"""If so many of the commonest words have a capital inside a sentence in this share of uses, a capital shows no name."""


class Names:
    def __init__(self, leans: Leans) -> None:
        self.leans = leans

    def __call__(self, text: Text) -> set[int]:
        """Their places in a sentence."""
        words = [word.token for word in text.words]
        lettered, profile = [word for word in words if word[0].isalpha()], self.leans.knowledge.profile
        if not profile.language_code and with_language(profile, text.prose).language_code == "de":
            return {at for at, word in enumerate(words) if self._is_name_at(word, opens=True)}  # Every noun has one.
        if len(lettered) > 2 and all(word[0].isupper() for word in lettered):  # A heading, or shouting.
            return {at for at, word in enumerate(words) if self.is_name(word.capitalize())}
        return {at for at, word in enumerate(words) if self._is_name_at(word, text.opens_sentence(at))}

    def is_inside(self, word: str) -> bool:
        """Whether the word, so spelt, is a name where it does not open a sentence."""
        return self._is_name_at(word, opens=False)

    def _is_name_at(self, word: str, opens: bool) -> bool:
        stem = word.partition("'")[0]
        if stem == stem.lower() or len(stem) < 2 or facts.is_placeholder(word):
            return False
        if stem[1:] != stem[1:].lower() and not stem.isupper():
            return True
        if opens or stem.isupper() or self._capitalizes_nouns:
            return self.is_name(stem)
        if self._is_verse:
            return self.is_name(stem) or not self.leans.knows(stem.lower())
        # A capital on a common word may be a polite form of address, such as the Italian "Lei".
        polite = self.leans.is_function_word(stem.lower()) or (
            self.leans.closed and stem.lower() in self.leans.knowledge.counts
        )
        return not (len(stem) <= 5 and polite) or self.is_name(stem)

    @cached_property
    def _is_verse(self) -> bool:
        """Whether capitals come and go inside sentences, even on the commonest words, which are no defined terms."""
        words = [word for word in self.leans.function_words if len(word) > 1][:VERSE_WORDS]
        capitals = (sum(self.leans.counts(word.capitalize())[side] for word in words) for side in (0, 1))
        return any(n > VERSE * sum(self.leans.counts(word)[side] for word in words) for side, n in enumerate(capitals))

    @property
    def _capitalizes_nouns(self) -> bool:
        return self.leans.knowledge.profile.language_code == "de" or self.leans.knowledge.profile.capitalizes_nouns

    def is_name(self, word: str) -> bool:
        """Whether the corpus nearly always gives the word its capital, also inside a sentence."""
        own, lower = (sum(self.leans.knowledge.counts.get(form, ())) for form in (word, word.lower()))
        return own > 4 * lower and not self._capitalizes_nouns
