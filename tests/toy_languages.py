"""Made-up languages for the lexicon's tests, whose true word correspondences are known."""

import random

import numpy as np

TO_GREEK = str.maketrans("abdeiklmnoprstu", "αβδεικλμνοπρϛτυ")


def vocabulary(size: int, seed: int = 0) -> list[str]:
    """Distinct words of two to four syllables, whose letters differ in rate and in company."""
    generator = random.Random(seed)
    syllables = [c + v for c in [*"tnsrklmdpb", "sh"] for v in "aeiou"]
    weights = [generator.random() ** 3 / (1 + index // 10) for index in range(len(syllables))]
    words: dict[str, None] = {}
    while len(words) < size:
        words["".join(generator.choices(syllables, weights, k=generator.randint(2, 4)))] = None
    return list(words)


def sentences(words: list[str], count: int, seed: int) -> list[list[str]]:
    """A sample of one fixed Markov chain with Zipfian rates, spelt with `words`."""
    chain = np.random.default_rng(0)
    rates = 1 / np.arange(3, len(words) + 3)
    weights = np.cumsum(rates * chain.gamma(0.2, size=(len(words) + 1, len(words))), axis=1)
    generator = random.Random(seed)
    text = []
    for _ in range(count):
        state, line = len(words), []
        for _ in range(generator.randint(4, 12)):
            state = int(np.searchsorted(weights[state], generator.random() * weights[state, -1]))
            line.append(words[state])
        text.append(line)
    return text


def greek(word: str) -> str:
    """The word in another script, where one letter stands for "sh"."""
    return word.replace("sh", "ψ").translate(TO_GREEK)
