"""The classifier and language models that score outputs. Each is trained on first use, then read from a cache."""

import hashlib
import json
import logging
import math
import os
import random
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.evaluation.ngrams import ORDER, Level, NgramModel
from fairseq_dlsm.evaluation.words import Vocabulary, split_words
from fairseq_dlsm.storage import whole_file
from fairseq_dlsm.text.corpus import AnyCorpus, as_corpus

if TYPE_CHECKING:
    from fairseq_dlsm.evaluation.classifier import Classifier

logger = logging.getLogger(__name__)

FORMAT = 1
"""Part of the cache's path. Raise it whenever the judges, or the way they are stored, change."""
MAX_LINES = 200_000
"""A larger domain is sampled down to this."""

Arrays = dict[str, np.ndarray]


def default_cache() -> Path:
    """The folder that holds the judges of all corpora."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fairseq_dlsm" / "judges"


class Judges:
    """A domain classifier and one language model a domain, learned from `training`: the lines of each domain."""

    def __init__(self, training: Mapping[str, Iterable[str]], cache: str | Path | None = None) -> None:
        self.domains = sorted(training)
        self._training = [_sample(training[domain]) for domain in self.domains]
        for domain, lines in zip(self.domains, self._training, strict=True):
            if not lines:
                raise UserError(f"the judges have no training text of domain '{domain}'; add some")
        digest = hashlib.sha256(json.dumps(self._training).encode()).hexdigest()[:24]
        self.folder = Path(cache or default_cache()) / f"v{FORMAT}-{digest}"
        self._language_models: dict[str, NgramModel] = {}

    @classmethod
    def load(cls, corpus: AnyCorpus, cache: str | Path | None = None) -> "Judges":
        """The judges of a corpus's training text."""
        corpus = as_corpus(corpus)
        return cls({domain: corpus.lines("train", domain) for domain in corpus.domains}, cache)

    @property
    def training(self) -> dict[str, list[str]]:
        """The lines that the judges learn from, by domain."""
        return dict(zip(self.domains, self._training, strict=True))

    def accuracy(self, lines: Sequence[str], domain: str) -> float:
        """The percentage of `lines` that the classifier puts in `domain`."""
        return 100 * float(self.hits(lines, domain).mean())

    def perplexity(self, lines: Sequence[str], domain: str) -> float:
        """Perplexity per word, sentence ends included, under the language model of `domain`."""
        loss, words = self.losses(lines, domain).sum(axis=0)
        return math.exp(loss / words)

    def hits(self, lines: Sequence[str], domain: str) -> np.ndarray:
        """For each line, whether the classifier puts it in `domain`. An empty line is in no domain."""
        index, sentences = self._index(domain), self._encode(lines)
        return (self._classifier.predict(sentences) == index) & np.array([bool(words) for words in sentences], bool)

    def losses(self, lines: Sequence[str], domain: str) -> np.ndarray:
        """(N, 2): each line's negative log-likelihood under the model of `domain`, and its words and end counted."""
        sentences = self._encode(lines)
        return np.column_stack([self._language_model(domain).losses(sentences), [len(s) + 1 for s in sentences]])

    def _index(self, domain: str) -> int:
        if domain not in self.domains:
            raise UserError(f"no domain '{domain}'; choose from {', '.join(self.domains)}")
        return self.domains.index(domain)

    def _encode(self, lines: Sequence[str]) -> list[list[int]]:
        return [self._vocabulary.encode(split_words(line)) for line in lines]

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        def count() -> Arrays:
            words = Vocabulary.count(split_words(line) for lines in self._training for line in lines).words
            return {"json": np.frombuffer(json.dumps(words).encode(), dtype=np.uint8)}

        return Vocabulary(json.loads(self._cached("vocabulary", count)["json"].tobytes()))

    @cached_property
    def _classifier(self) -> "Classifier":
        import torch

        from fairseq_dlsm.evaluation.classifier import Classifier, train_classifier

        def train() -> Arrays:
            logger.info("training the classifier, once for this corpus")
            trained = train_classifier([self._encode(lines) for lines in self._training], len(self._vocabulary))
            return {name: weight.numpy() for name, weight in trained.state_dict().items()}

        with torch.random.fork_rng(devices=[]):
            model = Classifier(len(self._vocabulary), len(self.domains))
        model.load_state_dict({name: torch.tensor(array) for name, array in self._cached("classifier", train).items()})
        return model

    def _language_model(self, domain: str) -> NgramModel:
        index = self._index(domain)

        def train() -> Arrays:
            logger.info("training the language model of %s, once for this corpus", domain)
            levels = NgramModel.train(self._encode(self._training[index]), len(self._vocabulary)).levels
            return {f"{name}{n}": array for n, level in enumerate(levels) for name, array in level._asdict().items()}

        if domain not in self._language_models:
            arrays = self._cached(f"ngrams{index}", train)
            levels = [Level(*(arrays[f"{name}{n}"] for name in Level._fields)) for n in range(ORDER)]
            self._language_models[domain] = NgramModel(levels, len(self._vocabulary))
        return self._language_models[domain]

    def _cached(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        """Stored arrays, computed again if they are missing or damaged."""
        path = self.folder / f"{name}.npz"
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                return dict(stored)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            arrays = compute()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with whole_file(path) as partial, partial.open("wb") as archive:
                np.savez(archive, **arrays)  # type: ignore[arg-type]
        except (OSError, UserError) as error:
            logger.warning("cannot keep %s (%s); choose another folder with --cache", path, error)
        return arrays


def _sample(lines: Iterable[str]) -> list[str]:
    """The lines that hold text, or a seeded uniform sample of `MAX_LINES` of them."""
    generator = random.Random(0)
    kept: list[str] = []
    for seen, line in enumerate(filter(str.strip, lines)):
        if seen < MAX_LINES:
            kept.append(line)
        elif (place := generator.randrange(seen + 1)) < MAX_LINES:
            kept[place] = line
    return kept
