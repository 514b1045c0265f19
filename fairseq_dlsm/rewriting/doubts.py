"""Signs that a small edit has spoiled a sentence."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from fairseq_dlsm.rewriting.counting import CountingScorer, find_edits
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Words
from fairseq_dlsm.rewriting.scoring import Choice

SURELY_STYLE = 3.0
"""A word that leans so many nats towards a domain is hardly there for its subject."""


def _content(words: Counter[str], domain: int, other: int, profile: Profile) -> float:
    leans = (
        profile.lean(w, domain, other) for w in words.elements() if not profile.is_function_word(w) and w[-1].isalpha()
    )
    return sum(max(0.0, 1 - lean / SURELY_STYLE) for lean in leans)


def content_dropped(choice: Choice, words: Words, profile: Profile) -> float:
    """The dropped words other than function words, each counting the more the less it marks its domain."""
    return _content(Counter(choice.words) - Counter(words), choice.source, choice.target, profile)


def content_added(choice: Choice, words: Words, profile: Profile) -> float:
    """Likewise the added words."""
    return _content(Counter(words) - Counter(choice.words), choice.target, choice.source, profile)


def bystanders(choice: Choice, words: Words, profile: Profile) -> float:
    """The dropped and added words that mark neither domain."""
    before, after = Counter(choice.words), Counter(words)
    changed = ((before - after) + (after - before)).elements()
    return sum(abs(profile.lean(word, choice.source, choice.target)) < 0.5 for word in changed)


def unseen_neighbours(choice: Choice, words: Words, profile: Profile) -> float:
    """The edits beside a word that the corpus hardly has, and that may have had to agree with them."""
    beside = (at for _, new in find_edits(choice.words, words) for at in (new.start - 1, new.stop))
    return sum(profile.rates.occurrences(words[at]) < 3 for at in beside if 0 <= at < len(words))


def old_style(choice: Choice, words: Words, profile: Profile) -> float:
    """The words that still mark the source's domain, each counting the more the clearer it does."""
    leans = (profile.lean(word, choice.source, choice.target) for word in words)
    return sum(min(1.0, max(0.0, lean - 0.5) / (SURELY_STYLE - 0.5)) for lean in leans)


def leftovers(choice: Choice, words: Words, profile: Profile) -> float:
    """The old style that stays beside the new, and may clash with it."""
    return min(2.0, old_style(choice, words, profile)) if words != choice.words else 0.0


def shortening(choice: Choice, words: Words, profile: Profile) -> float:
    """The words dropped with nothing in their place."""
    return sum(max(0, len(old) - len(new)) for old, new in find_edits(choice.words, words))


def deletion(choice: Choice, words: Words, profile: Profile) -> float:
    """Whether words are only dropped. The network never learns to, so its low opinion of that says little."""
    return profile.negation != "free" and len(words) < len(choice.words) and not Counter(words) - Counter(choice.words)


def lengthening(choice: Choice, words: Words, profile: Profile) -> float:
    """The words added in the place of nothing."""
    return sum(max(0, len(new) - len(old)) for old, new in find_edits(choice.words, words))


@dataclass(frozen=True)
class Doubt(CountingScorer):
    """One of the signs as a scorer, under its function's name."""

    sign: Callable[[Choice, Words, Profile], float]
    profile: Profile

    @property
    def name(self) -> str:
        return self.sign.__name__

    def score(self, choice: Choice, words: Words) -> float:
        return self.sign(choice, words, self.profile)


SIGNS = (
    content_dropped,
    content_added,
    bystanders,
    unseen_neighbours,
    old_style,
    leftovers,
    shortening,
    deletion,
    lengthening,
)
