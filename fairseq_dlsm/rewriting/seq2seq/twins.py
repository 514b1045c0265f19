"""A first guess at a sentence's latent counterpart, made by editing its words.

The network starts by learning to restore real sentences from these guesses. A guess is only ever an input, so a poor
one teaches no poor sentence.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from os.path import commonprefix

from fairseq_dlsm.rewriting.profile import STYLE_WORD
from fairseq_dlsm.rewriting.seq2seq.word_styles import DELETE, Text, WordStyles

GAP = "\0"
"""Stands for words that the network is to fill in."""
EDGE = ""
STRONG_MARK = 1.6
"""From this log-ratio on, a word without a counterpart is blanked out."""
EDITS = 1.3
"""Chances are raised until a sentence can expect so many edits, since a copy teaches nothing."""
MOST_RAISED = 5.0
SHORTEST_STEM = 3

Options = list[tuple[tuple[str, ...], float]]
"""Word sequences, each with its chance."""


def _endings(counterparts: dict[str, list[tuple[str, float]]]) -> list[tuple[str, str]]:
    """The changes of ending, such as "st" to "en", that lead to the counterparts of many words, longest first."""
    counts: Counter[tuple[str, str]] = Counter()
    for word, options in counterparts.items():
        stem = len(commonprefix([word, options[0][0]]))
        if stem >= SHORTEST_STEM and 2 <= len(word) - stem <= 4 and len(options[0][0]) - stem <= 3:
            counts[word[stem:], options[0][0][stem:]] += 1
    regular = [change for change, count in counts.most_common() if count >= max(4, len(counterparts) / 20)]
    return sorted(regular, key=lambda change: -len(change[0]))


def _inflections(word: str, endings: list[tuple[str, str]]) -> Iterator[str]:
    return (word[: -len(old)] + new for old, new in endings if word[SHORTEST_STEM:].endswith(old))


class Twins:
    """Rewrites sentences of the domain `own` towards `other` by chance."""

    def __init__(self, styles: WordStyles, texts: Sequence[Text], own: int, other: int) -> None:
        self.styles, self.own, self.other = styles, own, other
        self.swaps = self._swaps()
        self.insertions = self._insertions(texts[own], texts[other])

    def __call__(self, words: Sequence[str], rng: random.Random) -> list[str]:
        keys = [EDGE, *map(self.styles.key, words), EDGE]
        places: list[tuple[tuple[str, ...], Options]] = []
        for word, frame in zip([*words, None], pairwise(keys), strict=True):
            places.append(((), self.insertions.get(frame, []) + self.insertions.get((frame[0], GAP), [])))
            if word is not None:
                places.append(((word,), self.swaps.get(frame[1], [])))
        totals = [sum(chance for _, chance in options) for _, options in places]
        raised = min(MOST_RAISED, max(1.0, EDITS / max(sum(totals), 1e-9)))
        twin: list[str] = []
        for (kept, options), total in zip(places, totals, strict=True):
            edited = rng.random() < min(0.95, total * raised)
            twin += rng.choices(*zip(*options, strict=True))[0] if edited else kept
        return [word for word, before in zip(twin, [EDGE, *twin], strict=False) if not word == before == GAP]

    def _swaps(self) -> dict[str, Options]:
        """A marked word gives way to its counterparts, and any word to the marked words whose counterpart it is.

        A marked word that is too rare to have counterparts of its own changes its ending as other words do.
        """
        styles, own, other = self.styles, self.own, self.other
        shares = (styles.counts / styles.counts.sum(1, keepdim=True)).tolist()
        chances: dict[str, dict[str, float]] = defaultdict(dict)
        for word, options in styles.counterparts[f"{own}>{other}"].items():
            chances[word].update(options)
        for marked, options in styles.counterparts[f"{other}>{own}"].items():
            for word, chance in options:
                if word != DELETE:
                    back = chance * shares[other][styles.index[marked]] / shares[own][styles.index[word]]
                    chances[word][marked] = max(chances[word].get(marked, 0), min(back, 0.7))
        endings = _endings(styles.counterparts[f"{own}>{other}"])
        for word in styles.words:
            if (new := next(_inflections(word, endings), None)) and styles.mark(word, own, other) > STYLE_WORD / 2:
                left = 1 - shares[other][styles.index[word]] / max(shares[own][styles.index[word]], 1e-9)
                chances[word][new] = chances[word].get(new, 0) + max(0.0, 0.9 * left - sum(chances[word].values()))
            if styles.mark(word, own, other) > STRONG_MARK:
                left = styles.rate(word, own, other) - sum(chances[word].values())
                chances[word][GAP] = max(0.12, 0.6 * left)
        return {
            word: [((new,) if new != DELETE else (), chance) for new, chance in options.items()]
            for word, options in chances.items()
        }

    def _insertions(self, own_text: Text, other_text: Text) -> dict[tuple[str, str], Options]:
        """What `other` puts between two words that are neighbours in `own`: a marked word, perhaps with a common one.

        The key `(word, GAP)` holds what may follow `word` whatever comes next.
        """
        styles, own, other = self.styles, self.own, self.other
        optional = {}
        for word in styles.words:
            if styles.mark(word, other, own) > STRONG_MARK:
                options = dict(styles.of(word, other, own))
                left = max(0.0, styles.rate(word, other, own) - sum(options.values()))
                optional[word] = (options.get(DELETE, 0.0), left)
        frames = Counter(pair for line in own_text for pair in pairwise([EDGE, *map(styles.key, line), EDGE]))
        singles: Counter[str] = Counter()
        for (first, _), count in frames.items():
            singles[first] += count
        common, scale, total = set(styles.words[:40]), len(own_text) / len(other_text), singles.total()
        found: dict[tuple[str, str], dict[tuple[str, ...], float]] = defaultdict(lambda: defaultdict(float))
        for line in other_text:
            keys = [EDGE, *map(styles.key, line), EDGE]
            for at in (at for at, key in enumerate(keys) if key in optional):
                deleted, left = optional[keys[at]]
                spans = [(at, at + 1)]
                spans += [(at - 1, at + 1)] * (keys[at - 1] in common) + [(at, at + 2)] * (keys[at + 1] in common)
                fits = [self._lift(frames, singles, total, keys[a - 1], keys[b]) / 3 ** (b - a) for a, b in spans]
                if max(fits) > 0.5:
                    start, stop = spans[fits.index(max(fits))]
                    frame = (keys[start - 1], keys[stop])
                    found[frame][tuple(keys[start:stop])] += (deleted + 0.4 * left) * scale / (frames[frame] + 3)
                else:
                    found[keys[at - 1], GAP][(keys[at],)] += deleted * scale / (singles[keys[at - 1]] + 10)
        return {frame: [(span, min(0.5, p)) for span, p in spans.items() if p] for frame, spans in found.items()}

    @staticmethod
    def _lift(frames: Counter[tuple[str, str]], singles: Counter[str], total: int, first: str, second: str) -> float:
        """How much more often than by chance the two words stand side by side."""
        return (
            frames[first, second] / (1 + singles[first] * singles[second] / total) if (first, second) in frames else 0
        )
