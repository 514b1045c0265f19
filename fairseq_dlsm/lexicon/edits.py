"""A learned model of how a word's spelling changes: each source letter writes none to three target letters."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numba
import numpy as np

LONGEST = 3
MAX_LETTERS = 250
MAX_UNITS = 6000
MAX_WORD = 40
PRIOR_WEIGHT = 20.0
ENDING = 2
"""The last letters of a word have their own table, since endings change more freely than stems."""

Words = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Where each source word starts, its letters' states, where each target word starts, and the units that end at each
of its letters."""


class EditModel:
    """P(target word | source word) between two fixed word lists, summed over all ways to line them up."""

    def __init__(self, source: list[str], target: list[str], letters: Mapping[str, str]) -> None:
        """Start from the guess that a letter stays itself, or becomes what `letters` says."""
        self.source, self.target = ([word[:MAX_WORD] for word in words] for words in (source, target))
        alphabet = [letter for letter, _ in Counter("".join(self.source)).most_common(MAX_LETTERS)]
        letter_ids = {letter: index for index, letter in enumerate(alphabet)}
        states = [
            2 * letter_ids.get(letter, len(alphabet)) + (len(word) - place <= ENDING)
            for word in self.source
            for place, letter in enumerate(word)
        ]
        pieces = [
            word[end - size : end] if size <= end else None
            for word in self.target
            for end in range(1, len(word) + 1)
            for size in range(1, LONGEST + 1)
        ]
        units = ["", *(piece for piece, _ in Counter(filter(None, pieces)).most_common(MAX_UNITS))]
        unit_ids: dict[str | None, int] = {unit: index for index, unit in enumerate(units)}
        self._words = (
            _starts(self.source),
            np.array(states, np.int32),
            _starts(self.target),
            np.array([unit_ids.get(piece, len(units)) for piece in pieces], np.int32).reshape(-1, LONGEST),
        )
        self.prior = np.repeat(_prior([letters.get(letter, letter) for letter in alphabet], units, self.target), 2, 0)
        self.table = self.prior
        self.background = _log_probabilities(self.target)

    def log_likelihoods(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(P,) log P(target word | source word); next to nothing for an id beyond its list."""
        listed = (rows < len(self.source)) & (columns < len(self.target))
        result = np.full(len(listed), -1000.0)
        result[listed] = _log_likelihoods(self._words, self.table, rows[listed], columns[listed])
        return result

    def log_ratios(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(P,) how much likelier, in nats, each target word is as a respelling of its source than by chance."""
        return self.log_likelihoods(rows, columns) - self.background.take(columns, mode="clip")

    def fit(self, rows: np.ndarray, columns: np.ndarray) -> None:
        """Viterbi training on pairs of words that translate each other."""
        _, states, _, units = self._words
        for _ in range(2):
            _, letter, end, size = _best_paths(self._words, self.table, rows, columns).T
            counts = PRIOR_WEIGHT * self.prior
            np.add.at(counts, (states[letter], np.where(size > 0, units[end - 1, size - 1], 0)), 1)
            self.table = counts / counts.sum(1, keepdims=True)

    def align(self, rows: np.ndarray, columns: np.ndarray) -> Iterator[tuple[str, int, str]]:
        """For each letter of the pairs: its source word, its place, and what it became."""
        source_starts, target = self._words[0].tolist(), "".join(self.target)
        for row, letter, end, size in _best_paths(self._words, self.table, rows, columns).tolist():
            yield self.source[row], letter - source_starts[row], target[end - size : end]


def _starts(words: list[str]) -> np.ndarray:
    return np.cumsum([0, *map(len, words)])


def _prior(images: list[str], units: list[str], target: list[str]) -> np.ndarray:
    """(letters + 1, units + 1) a first guess, with a last row and column for whatever is too rare to list."""
    counts = Counter("".join(target))
    total = max(counts.total(), 1)
    chance = np.array([np.prod([counts[letter] / total for letter in unit]) for unit in units])
    sizes = np.array([len(unit) for unit in units])
    table = np.full((len(images) + 1, len(units) + 1), 1e-7)
    table[:, :-1] += chance * np.array([0.05, 0.2, 0.02, 0.001])[sizes]
    for row, image in enumerate(images):
        holds = np.flatnonzero([image in unit for unit in units])
        if len(holds):
            table[row, holds] += chance[holds] * total / counts[image] * np.array([0, 0.65, 0.04, 0.004])[sizes[holds]]
    return table / table.sum(1, keepdims=True)


def _log_probabilities(words: list[str]) -> np.ndarray:
    """(V,) each word's log probability under a letter bigram model of the list."""
    bigrams = [list(zip(f" {word}", f"{word} ", strict=True)) for word in words]
    counts = Counter(bigram for word in bigrams for bigram in word)
    singles = Counter("".join(words) + " " * len(words))
    total = singles.total()
    logs = {(x, y): np.log((n - 1 + 5 * singles[y] / total) / (singles[x] + 4)) for (x, y), n in counts.items()}
    return np.array([sum(logs[bigram] for bigram in word) for word in bigrams])


@numba.njit(cache=True)
def _fill(chart: np.ndarray, states: np.ndarray, units: np.ndarray, table: np.ndarray, best: bool) -> float:
    """chart[i, j]: the first i letters wrote the first j; the sum over the ways, or the `best` one."""
    chart[0, : len(units) + 1] = 0
    chart[0, 0] = 1
    for i in range(len(states)):
        for j in range(len(units) + 1):
            value = chart[i, j] * table[states[i], 0]
            for size in range(1, min(j, LONGEST) + 1):
                step = chart[i, j - size] * table[states[i], units[j - 1, size - 1]]
                value = max(value, step) if best else value + step
            chart[i + 1, j] = value
    return chart[len(states), len(units)]


@numba.njit(cache=True)
def _log_likelihoods(words: Words, table: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    source_starts, states, target_starts, units = words
    result = np.empty(len(rows))
    chart = np.empty((MAX_WORD + 1, MAX_WORD + 1))
    for pair in range(len(rows)):
        word = states[source_starts[rows[pair]] : source_starts[rows[pair] + 1]]
        other = units[target_starts[columns[pair]] : target_starts[columns[pair] + 1]]
        result[pair] = np.log(_fill(chart, word, other, table, False) + 1e-300)
    return result


@numba.njit(cache=True)
def _best_paths(words: Words, table: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(letters, 4): the source word, the letter's index, and the end and length of what it wrote."""
    source_starts, states, target_starts, units = words
    result = np.empty(((source_starts[rows + 1] - source_starts[rows]).sum(), 4), np.int64)
    chart = np.empty((MAX_WORD + 1, MAX_WORD + 1))
    filled = 0
    for pair in range(len(rows)):
        first, other_first = source_starts[rows[pair]], target_starts[columns[pair]]
        word = states[first : source_starts[rows[pair] + 1]]
        other = units[other_first : target_starts[columns[pair] + 1]]
        _fill(chart, word, other, table, True)
        j = len(other)
        for i in range(len(word) - 1, -1, -1):
            chosen, top = 0, chart[i, j] * table[word[i], 0]
            for size in range(1, min(j, LONGEST) + 1):
                step = chart[i, j - size] * table[word[i], other[j - 1, size - 1]]
                if step > top:
                    chosen, top = size, step
            result[filled] = rows[pair], first + i, other_first + j, chosen
            filled += 1
            j -= chosen
    return result
