"""The Python API of transfer: `fit`, `load`, and the `Model` that they return."""

import contextlib
import heapq
import logging
import os
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, overload

import torch

from fairseq_dlsm.data.checkpoints import read_checkpoint
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.generation.generator import Decoding, Hypothesis
from fairseq_dlsm.pipeline import fit as fitting
from fairseq_dlsm.pipeline.export import MODEL_FORMAT
from fairseq_dlsm.pipeline.workspace import read_json
from fairseq_dlsm.text.codec import Sentence
from fairseq_dlsm.text.corpus import AnyCorpus, Corpus, as_corpus
from fairseq_dlsm.transferring import Transferrer

logger = logging.getLogger(__name__)

SHORTEST_CHUNK = 0.75
"""A chunk of an overlong sentence is kept as it is if its rewriting is shorter than this share of it."""


class Rewrite(NamedTuple):
    """One of the n best outputs."""

    text: str
    score: float
    """Higher is better. It is the reranker's score, or at strength 0 the mean log-probability of a word."""


class Model:
    """A model that `fit` trained, ready to rewrite text. Get one from `load`."""

    def __init__(self, transferrer: Transferrer) -> None:
        self._transferrer, self._state = transferrer, transferrer.task.stored
        self._lock = threading.Lock()  # The ids of rare words last for one call.

    @property
    def domains(self) -> list[str]:
        """The names that `to` and `source` take."""
        return list(self._state.domains)

    @property
    def strength(self) -> float:
        """The default strength."""
        return self._state.strength

    @overload
    def transfer(
        self,
        texts: Iterable[str],
        to: str,
        *,
        source: str | None = ...,
        strength: float | None = ...,
        beam: int = ...,
        nbest: None = ...,
        first_line: int = ...,
    ) -> list[str]: ...

    @overload
    def transfer(
        self,
        texts: Iterable[str],
        to: str,
        *,
        source: str | None = ...,
        strength: float | None = ...,
        beam: int = ...,
        nbest: int,
        first_line: int = ...,
    ) -> list[list[Rewrite]]: ...

    def transfer(
        self,
        texts: Iterable[str],
        to: str,
        *,
        source: str | None = None,
        strength: float | None = None,
        beam: int = 5,
        nbest: int | None = None,
        first_line: int = 1,
    ) -> list[str] | list[list[Rewrite]]:
        """Rewrite each text into the domain `to`, in order.

        Args:
            texts: lines or paragraphs. A single string counts as one text.
            source: their domain. By default it is the other one, or of several the likeliest for each sentence.
            strength: from 0, which keeps the most content, to 1, which changes the style the most.
            beam: the width of the search.
            nbest: give for each text up to so many `Rewrite`s, best first, instead of one string.
            first_line: the number of the first text, for warnings.
        """
        target = self._state.index(to, "--to")
        origin = None if source is None else self._state.index(source, "--from")
        if origin == target:
            raise UserError(f"--from and --to are both {to!r}; name two different domains")
        if beam < 1 or (nbest is not None and nbest < 1):
            raise UserError(f"--beam and --nbest must be at least 1, not {beam if beam < 1 else nbest}")
        decoding = Decoding(self.strength if strength is None else strength, beam, nbest or 1)
        lines = [texts] if isinstance(texts, str) else list(texts)
        for number, line in enumerate(lines, first_line):
            if not isinstance(line, str):
                raise UserError(f"text {number} is {line!r:.40}, not a string; give '' for a missing one")
        codec = self._state.codec
        split = [codec.split(line) for line in lines]
        found = iter(
            self._rewrite([sentence for sentences in split for sentence in sentences], origin, target, decoding)
        )
        results = []
        for number, (line, sentences) in enumerate(zip(lines, split, strict=True), first_line):
            if any(sentence.cut for sentence in sentences):
                logger.warning("line %d: a sentence of over %d tokens is rewritten in chunks", number, codec.max_tokens)
            best: list[tuple[float, list[list[str]]]] = [(0.0, [])]
            for sentence in sentences:
                options = next(found) or [(0.0, sentence.tokens)]
                longer = ((total + score, [*outputs, tokens]) for total, outputs in best for score, tokens in options)
                best = heapq.nlargest(decoding.nbest, longer, key=lambda option: option[0])
            results.append([Rewrite(codec.restore(line, sentences, outputs, to), score) for score, outputs in best])
        return results if nbest else [rewrites[0].text for rewrites in results]

    def _rewrite(
        self, sentences: list[Sentence], source: int | None, target: int, decoding: Decoding
    ) -> list[list[tuple[float, list[str]]]]:
        """The scores and tokens of each sentence's outputs."""
        dictionary = self._transferrer.task.dictionary
        with self._lock:
            dictionary.forget_rare_words()
            ids = [dictionary.open_ids(sentence.tokens) for sentence in sentences]
            found = zip(sentences, self._transferrer.generate(ids, source, target, decoding), strict=True)
            return [[(h["score"], self._tokens(sentence, h)) for h in hypotheses] for sentence, hypotheses in found]

    def _tokens(self, sentence: Sentence, hypothesis: Hypothesis) -> list[str]:
        tokens = [self._transferrer.task.dictionary[word] for word in hypothesis["tokens"][:-1].tolist()]
        return sentence.tokens if sentence.cut and len(tokens) < SHORTEST_CHUNK * len(sentence.tokens) else tokens


def load(folder: str | os.PathLike[str], device: str | None = None) -> Model:
    """Open a model folder, on a GPU if there is one and no `device` is named. No code from the folder runs."""
    path = Path(folder)
    if not (path / "model.json").is_file():
        if (path / "work").is_dir():
            raise UserError(f"the fit in {path} has not finished; run its dlsm fit command again to go on")
        raise UserError(f"{path} is no model folder: it has no model.json; make one with dlsm fit")
    read_json(path / "model.json", MODEL_FORMAT)
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    if str(device).startswith("cuda") and not torch.cuda.is_available():
        raise UserError(f"the device {device} is not available, as torch finds no GPU; use 'cpu'")
    try:
        torch.empty(0, device=device)
    except (AssertionError, ImportError, RuntimeError, TypeError):  # Which one depends on the kind of device.
        raise UserError(f"torch has no device {device!r} here; use 'cpu', or 'cuda' for a GPU") from None
    return Model(Transferrer(read_checkpoint(path / "model.pt"), path, device))


def fit(
    corpus: AnyCorpus,
    out: str | os.PathLike[str],
    *,
    preset: str = "auto",
    minutes: float | None = None,
    updates: int | None = None,
    prior_updates: int | None = None,
    spelling: bool = True,
    seed: int = 1,
    train_flags: str = "",
    cpu: bool = False,
    text_column: str | int | None = None,
    label_column: str | int | None = None,
    encoding: str | None = None,
    **prepare: Any,
) -> Model:
    """Train a model into the folder `out`, or go on with the one that is there, and load it.

    `corpus` is a `Corpus`, the path of one, or the sentences of each domain. The other arguments are named after the
    flags of `dlsm fit`, with `spelling=False` for `--no-spelling`. `prepare` takes those about tokenising: `tokenize`,
    `subwords`, `subword_model`, `vocab_size`, `min_count`, `dictionary` and `max_tokens`.
    """
    options = fitting.FitOptions(preset, minutes, updates, prior_updates, spelling, seed, train_flags, prepare)
    if isinstance(corpus, str | os.PathLike):
        corpus = Corpus.open(corpus, text_column=text_column, label_column=label_column, encoding=encoding)
    elif (text_column, label_column, encoding) != (None, None, None):
        raise UserError("text_column, label_column and encoding are for a corpus given as a path; drop them")
    with _showing_progress():
        fitting.fit(as_corpus(corpus), Path(out), options, cpu)
    return load(out, "cpu" if cpu else None)


@contextlib.contextmanager
def _showing_progress() -> Iterator[None]:
    """Log our progress meanwhile: to the user's handlers, or else to standard error. A level that they set wins."""
    ours = logging.getLogger("fairseq_dlsm")
    with contextlib.ExitStack() as stack:
        if not ours.hasHandlers():
            handler = logging.StreamHandler()
            ours.addHandler(handler)
            stack.callback(ours.removeHandler, handler)
        if ours.level == logging.NOTSET:
            ours.setLevel(logging.INFO)
            stack.callback(ours.setLevel, logging.NOTSET)
        yield
