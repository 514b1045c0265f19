"""The order in which a teacher is given a domain's sentences: first those that show the most that is new of a style."""

import random
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex

RIVALS = 8
"""Each sentence is the best of so many. The best of all would be an oddity, such as a list of style words."""
DECAY = 0.5
"""What is left of a word's worth each time that the teacher has seen it."""
OVERHEAD = 10
"""What a question costs beside its sentence, in words."""


def most_telling(sentences: Sequence[str], others: Sequence[str], rng: random.Random) -> Iterator[str]:
    """All `sentences`, by feature decay (Biçici and Yuret 2011)."""
    worth = _worth(sentences, others)
    waiting = deque(rng.sample(sentences, len(sentences)))
    while waiting:
        rivals = [waiting.popleft() for _ in range(min(RIVALS, len(waiting)))]
        best = max(rivals, key=lambda s: sum(worth.get(gram, 0) for gram in _grams(s)) / (len(s.split()) + OVERHEAD))
        waiting.extend(rival for rival in rivals if rival is not best)
        worth |= {gram: DECAY * worth[gram] for gram in _grams(best) if gram in worth}
        yield best


def _worth(sentences: Sequence[str], others: Sequence[str]) -> dict[str, float]:
    """For words and word pairs, the root of how many uses a rewrite into the domain of `others` has to remove."""
    own, other = (Counter(gram for text in texts for gram in _grams(text)) for texts in (sentences, others))
    scale = own.total() / max(1, other.total())
    # Less the difference's standard deviation, so that a word is worth little by chance.
    excess = ((g, n - scale * other[g] - (n + scale**2 * other[g]) ** 0.5) for g, n in own.items())
    return {gram: value**0.5 for gram, value in excess if value > 0}


def _grams(sentence: str) -> list[str]:
    words = regex.findall(r"[\w'’]+|\S", sentence.lower())
    return list(dict.fromkeys([*words, *map(" ".join, pairwise(words))]))
