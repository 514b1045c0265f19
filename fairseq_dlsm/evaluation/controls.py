"""Cheap tricks that a score should not reward, made from any corpus. The table has its own row for copying."""

import math
import random
from collections.abc import Mapping, Sequence

from fairseq_dlsm.evaluation.inputs import Direction, Problem
from fairseq_dlsm.evaluation.markers import MAX_LINES, Markers
from fairseq_dlsm.evaluation.words import replace_words, split_words

REFERENCE = "first reference"
DELETE = "delete the style words"
NONSENSE = "a nonsense word for them"
STOCK = "append a stock phrase"
RANDOM = "a random target sentence"
NAMES = (REFERENCE, DELETE, NONSENSE, STOCK, RANDOM)

NONSENSE_WORD = "banana"
STYLE_RATIO = 3.0
"""A style word is at least this many times as frequent in the source domain as in the target."""
STOCK_WORDS = range(3, 9)


def make_controls(
    training: Mapping[str, Sequence[str]], problems: Mapping[Direction, Problem]
) -> dict[str, dict[Direction, list[str]]]:
    """The outputs of each trick, after the first reference where there is one."""
    markers = Markers(training)
    systems: dict[str, dict[Direction, list[str]]] = {name: {} for name in NAMES}
    for direction, problem in problems.items():
        targets = training[direction[1]]
        words = {word for line in problem.sources for word in split_words(line) if any(map(str.isalpha, word))}
        style = {word for word in words if markers.ratio(word, *direction) >= STYLE_RATIO}
        stock = stock_phrase(targets, direction, markers)
        outputs = {
            DELETE: [replace_words(line, dict.fromkeys(style, "")) for line in problem.sources],
            NONSENSE: [replace_words(line, dict.fromkeys(style, NONSENSE_WORD)) for line in problem.sources],
            STOCK: [f"{line} {stock}" for line in problem.sources],
            RANDOM: random.Random(0).choices(targets, k=len(problem.sources)),
        }
        if problem.references:
            outputs[REFERENCE] = list(problem.references[0])
        for name, lines in outputs.items():
            systems[name][direction] = lines
    return {name: lines for name, lines in systems.items() if lines}


def stock_phrase(targets: Sequence[str], direction: Direction, markers: Markers) -> str:
    """The short training line whose words speak most strongly for the target domain."""
    lines = {line: split_words(line) for line in targets[:MAX_LINES]}
    short = [line for line, words in lines.items() if len(words) in STOCK_WORDS] or [min(lines, key=len)]
    return max(short, key=lambda line: math.prod(markers.ratio(w, *direction[::-1]) for w in sorted(set(lines[line]))))
