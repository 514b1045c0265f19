"""Pretrained judges of meaning and fluency, and the verdict `usable` that joins them with style."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.special import logit

from fairseq_dlsm.backbones.languages import language_of
from fairseq_dlsm.backbones.sources import Unavailable
from fairseq_dlsm.evaluation.markers import Markers
from fairseq_dlsm.evaluation.panel import judges
from fairseq_dlsm.evaluation.panel.networks import Network, locate
from fairseq_dlsm.evaluation.panel.prose import as_prose
from fairseq_dlsm.evaluation.panel.readings import Readings
from fairseq_dlsm.evaluation.words import replace_words, split_words
from fairseq_dlsm.rewriting.checks import names, negation, numbers
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Source
from fairseq_dlsm.text.words import CLITICS, split_prose

FLUENCY_LANGUAGES = ("en", "de", "fr", "ro")
STYLE_RATIO = 4.0
CHANGED_FACT = 0.7
"""What is left of `meaning` when a name, a number or a negation has changed. Networks tend to overlook those."""
LEAST_MEANING = 0.4
"""People's rewrites are free, and mostly lie above this. Unrelated sentences lie below 0.2."""
LEAST_FLUENCY = 2.0
"""In log-odds. The judge is lenient, and gives even odds to a sentence with a nonsense word in it."""
MOST_FLUENCY_LOST = 0.3
"""An output that is not fluent still passes if its source was hardly more so."""
PADDING = 3
"""So many words, added to a source that is kept whole, say something that it did not."""
PROFILE_LINES = 20_000


class Panel:
    """The judges for a corpus, given the training lines of each domain.

    Raises:
        Unavailable: a judge cannot be had, or none reads the language.
    """

    def __init__(self, training: Mapping[str, Sequence[str]], cache: Path, folder: Path | None = None) -> None:
        self._training = training
        languages = {language_of(lines[:400]) for lines in training.values()}
        if len(languages) > 1 or not languages <= set(FLUENCY_LANGUAGES):
            raise Unavailable("the judges read styles of one language: English, German, French or Romanian")
        readings = Readings(cache)

        def judge(kind: type[Network]) -> Network:
            return kind(kind.source, locate(kind.source, folder), readings)

        english = languages == {"en"}
        self.embedding = judge(judges.Embedding if english else judges.MultilingualEmbedding)
        self.similarity = judge(judges.Similarity) if english else None
        self.acceptability = judge(judges.Acceptability)

    @property
    def names(self) -> list[str]:
        return [judge.name for judge in (self.embedding, self.similarity, self.acceptability) if judge]

    @cached_property
    def _profile(self) -> Profile:
        return Profile.learn(map(_words, lines[:PROFILE_LINES]) for lines in self._training.values())

    @cached_property
    def _markers(self) -> Markers:
        return Markers(self._training)

    def meaning(self, sources: Sequence[str], outputs: Sequence[str]) -> np.ndarray:
        """From 0 to 1 for each output."""
        pairs = [(as_prose(source), as_prose(output)) for source, output in zip(sources, outputs, strict=True)]
        scores = np.array([float(source == output) for source, output in pairs])
        if rows := [row for row, (source, output) in enumerate(pairs) if output and source != output]:
            changed = [pairs[row] for row in rows]
            bare = [(self._unstyled(source), self._unstyled(output)) for source, output in changed]
            alike = (self._cosines(changed) + self._cosines(bare)) / 2
            if self.similarity:
                alike = (alike + np.maximum(self.similarity(changed), self.similarity(bare))[:, 0]) / 2
            scores[rows] = alike.clip(0, 1) * [CHANGED_FACT if self._changes_a_fact(*pair) else 1 for pair in changed]
        return scores

    def _cosines(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        first, second = (self.embedding(side) for side in zip(*pairs, strict=True))
        return np.asarray((first * second).sum(1))

    def _unstyled(self, line: str) -> str:
        """The line without its style words, since a change in those, such as a flipped opinion, is asked for."""
        style = {word for word in split_words(line) if self._markers.largest_ratio(word) >= STYLE_RATIO}
        return as_prose(replace_words(line, dict.fromkeys(style, ""))) or "."

    def _changes_a_fact(self, source: str, output: str) -> bool:
        before, after = (self._known_case(_words(line)) for line in (source, output))
        # Rewriting must be free to change a rare first word. A score does better to take it for a name.
        for word in before[:1]:
            if word.istitle() and word not in after and not any(w in self._profile.rates for w in (word, word.lower())):
                return True
        return any(check(Source(before, 0, 1), after, self._profile) for check in (names, numbers, negation))

    def _known_case(self, words: tuple[str, ...]) -> tuple[str, ...]:
        """The first word and stressed ones lose their capitals, if the corpus knows them without."""
        return tuple(
            word.lower() if (at == 0 or word.isupper()) and word.lower() in self._profile.rates else word
            for at, word in enumerate(words)
        )

    def fluency(self, outputs: Sequence[str]) -> np.ndarray:
        """From 0 to 1 for each output."""
        lines = [as_prose(line) for line in outputs]
        if not lines:
            return np.zeros(0)
        return (1 + np.tanh(self.acceptability(lines)[:, 0] / 2)) / 2 * [bool(line) for line in lines]

    def usable(self, sources: Sequence[str], outputs: Sequence[str], styled: np.ndarray) -> np.ndarray:
        """Whether each output is `styled` and passes meaning and fluency. A judge reads only those still standing."""
        before, after = np.array(sources, object), np.array(outputs, object)
        passed, rows = np.zeros(len(outputs), bool), np.flatnonzero(styled)
        rows = rows[[not self._makes_up(as_prose(before[row]), as_prose(after[row])) for row in rows]]
        rows = rows[self.meaning(list(before[rows]), list(after[rows])) >= LEAST_MEANING]
        odds = logit(self.fluency(list(after[rows])))
        passed[rows] = fluent = odds >= LEAST_FLUENCY
        passed[rows[~fluent]] = odds[~fluent] >= logit(self.fluency(list(before[rows[~fluent]]))) - MOST_FLUENCY_LOST
        return passed

    def _makes_up(self, source: str, output: str) -> bool:
        before, after = (Counter(split_words(line.lower())) for line in (source, output))
        padded = not before - after and (after - before).total() >= PADDING
        return padded or self._changes_a_fact(source, output)


def _words(line: str) -> tuple[str, ...]:
    return tuple(word.token for word in split_prose(line, CLITICS, by_character=False))
