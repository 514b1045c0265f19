"""The Python API of transfer: `fit`, `load`, and the `Model` that they return."""

import contextlib
import logging
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, overload

from fairseq_dlsm.backbones.chat.bases import Serving
from fairseq_dlsm.documents.terms import Lists, read_lists
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.rewriting.draft import Draft
from fairseq_dlsm.rewriting.escalating import with_teacher
from fairseq_dlsm.rewriting.kinds import open_folder
from fairseq_dlsm.rewriting.options import Search, check_count, check_glossary, check_share, check_terms
from fairseq_dlsm.rewriting.result import Finding, Result, Rewrite
from fairseq_dlsm.rewriting.rewriter import Rewriter
from fairseq_dlsm.text.corpus import AnyCorpus, Corpus, as_corpus
from fairseq_dlsm.text.pairs import AnyPairs
from fairseq_dlsm.text.protecting import Terms

logger = logging.getLogger(__name__)

_KERNEL_CACHES = ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY")
"""On a CPU torch keeps a kernel for each of 1,024 shapes of batch. That grows by hundreds of MB, and saves no time."""


class Model:
    """A model that `fit` trained, ready to rewrite text. Get one from `load`. Threads may share it."""

    def __init__(
        self, rewriter: Rewriter, description: dict[str, Any] | None = None, lists: Lists | None = None
    ) -> None:
        self.rewriter = rewriter
        self.lists = lists or Lists()
        """The folder's own terms, which hold beside those of a call."""
        self.description = description or {}
        """What `model.json` says."""
        self._lock = threading.Lock()  # The parts keep state for the length of a call.

    @property
    def domains(self) -> list[str]:
        """The names that `to` and `source` take."""
        return self.rewriter.names

    @property
    def strength(self) -> float:
        """The default strength."""
        return self.rewriter.strength

    @property
    def min_confidence(self) -> float:
        """The default confidence below which a rewrite is withheld."""
        return self.rewriter.min_confidence

    @property
    def teachable(self) -> bool:
        """Whether the model learns from `teach`, as an `llm` model does."""
        return self.rewriter.learn is not None

    def teach(self, pairs: Iterable[Mapping[str, str]]) -> int:
        """Store `{domain: text}` pairs in the model's folder, use them from now on, and count the new ones.

        A pair whose two texts are the same says that the text needs no edit.
        """
        if (learn := self.rewriter.learn) is None:
            raise UserError("only an llm model learns while it runs; give the pairs to dlsm fit --pairs instead")
        with self._lock:
            return learn([dict(pair) for pair in pairs])

    @overload
    def transfer(self, texts: Iterable[str], to: str, *, nbest: None = ..., **options: Any) -> list[str]: ...

    @overload
    def transfer(self, texts: Iterable[str], to: str, *, nbest: int, **options: Any) -> list[list[Rewrite]]: ...

    def transfer(  # type: ignore[misc]
        self,
        texts: Iterable[str],
        to: str,
        *,
        source: str | None = None,
        strength: float | None = None,
        beam: int = 5,
        nbest: int | None = None,
        first_line: int = 1,
        checks: bool = True,
        min_confidence: float | None = None,
        keep: Iterable[str] = (),
        avoid: Iterable[str] = (),
        replace: Mapping[str, str] | None = None,
    ) -> list[str] | list[list[Rewrite]]:
        """Rewrite each text into the domain `to`, in order.

        Args:
            texts: lines or paragraphs. A single string counts as one text.
            source: their domain. By default it is the other one, or of several the likeliest for each sentence.
            strength: from 0, which keeps the most content, to 1, which changes the style the most.
            beam: the width of the search.
            nbest: give for each text up to so many `Rewrite`s, best first, instead of one string.
            first_line: the number of the first text, for warnings.
            checks: refuse rewrites that change a name, a number or a negation, and withhold doubtful ones.
            min_confidence: from 0 to 1; a sentence whose rewrite is more doubtful comes back unchanged.
            keep: words and phrases that must come through as they are, in any inflected form.
            avoid: words and phrases that no rewrite may contain. If none does without one, its sentence stays.
            replace: words and phrases, and what each must become.
        """
        count = 1 if nbest is None else check_count(nbest, "--nbest")
        search = self._search(strength, beam, count, checks, min_confidence, avoid, replace, rated=False)
        drafts = self._drafts(texts, to, source, search, keep, first_line)
        best = [draft.best(count) for draft in drafts]
        for number, (draft, rewrites) in enumerate(zip(drafts, best, strict=True), first_line):
            for term in draft.unavoided(rewrites[0].text):
                logger.warning("line %d: %r is still there, as no sound rewrite does without it", number, term)
        return best if nbest else [rewrites[0].text for rewrites in best]

    def rewrite(
        self,
        texts: Iterable[str],
        to: str,
        *,
        source: str | None = None,
        strength: float | None = None,
        beam: int = 5,
        first_line: int = 1,
        checks: bool = True,
        min_confidence: float | None = None,
        keep: Iterable[str] = (),
        avoid: Iterable[str] = (),
        replace: Mapping[str, str] | None = None,
        alternatives: int = 0,
    ) -> list[Result]:
        """As `transfer`, with each text's confidence, what was withheld and why, and up to so many `alternatives`."""
        count = 1 + check_count(alternatives, "alternatives", least=0)
        search = self._search(strength, beam, count, checks, min_confidence, avoid, replace, rated=True)
        return [draft.result(alternatives) for draft in self._drafts(texts, to, source, search, keep, first_line)]

    def check(
        self,
        texts: Iterable[str],
        to: str,
        *,
        source: str | None = None,
        keep: Iterable[str] = (),
        avoid: Iterable[str] = (),
        replace: Mapping[str, str] | None = None,
    ) -> list[list[Finding]]:
        """For each text, its sentences that are not in the domain `to` and its terms to avoid or to replace."""
        search = self._search(None, 1, 1, True, None, avoid, replace, rated=True)
        lines, origin, target, kept = self._request(texts, to, source, search, keep, 1)
        with self._lock:
            return self.rewriter.find(lines, origin, target, search, kept)

    def _search(
        self,
        strength: Any,
        beam: Any,
        count: int,
        checks: bool,
        min_confidence: Any,
        avoid: Any,
        replace: Any,
        rated: bool,
    ) -> Search:
        return Search(
            self.strength if strength is None else check_share(strength, "--strength"),
            check_count(beam, "--beam"),
            count,
            bool(checks),
            check_terms(avoid, "--avoid", self.lists.avoid),
            self.min_confidence if min_confidence is None else check_share(min_confidence, "--min-confidence"),
            rated,
            check_glossary(replace, self.rewriter.chooser.profile.language_code, self.lists.replace),
        )

    def _drafts(
        self, texts: Iterable[str], to: str, source: str | None, search: Search, keep: Any, first_line: int
    ) -> list[Draft]:
        lines, origin, target, kept = self._request(texts, to, source, search, keep, first_line)
        with self._lock:
            return self.rewriter(lines, origin, target, search, kept, first_line)

    def _request(
        self, texts: Iterable[str], to: str, source: str | None, search: Search, keep: Any, first_line: int
    ) -> tuple[list[str], int | None, int, Terms]:
        target = self.rewriter.index(to, "--to")
        origin = None if source is None else self.rewriter.index(source, "--from")
        if origin == target:
            raise UserError(f"--from and --to are both {to!r}; name two different domains")
        kept = check_terms(keep, "--keep", self.lists.keep)
        for flag, terms in (("--avoid", search.avoid), ("--replace", search.replace.terms)):
            if both := kept.shared_with(terms):
                raise UserError(f"{both[0].lower()!r} is in both --keep and {flag}; take it out of one")
        lines = [texts] if isinstance(texts, str) else list(texts)
        for number, line in enumerate(lines, first_line):
            if not isinstance(line, str):
                raise UserError(f"text {number} is {line!r:.40}, not a string; give '' for a missing one")
        return lines, origin, target, kept


def load(
    folder: str | os.PathLike[str],
    device: str | None = None,
    *,
    network: bool = True,
    endpoint: str | None = None,
    base: str | os.PathLike[str] | None = None,
    escalate: bool = False,
    teacher: str | os.PathLike[str] | None = None,
) -> Model:
    """Open a model folder, on a GPU if there is one and no `device` is named. No code from the folder runs.

    Without its `network`, a model opens quickly and is good only for `check`. For an `llm` model, `endpoint` is the
    URL of a server to ask in place of the local language model, and `base` names another one than it was fitted with.
    With `escalate`, a pretrained model hands the sentences that it doubts to its teacher, or to the `llm` model in the
    folder `teacher`. Then `endpoint` and `base` are the teacher's.
    """
    for name in _KERNEL_CACHES:
        os.environ.setdefault(name, "64")
    serving = Serving(endpoint, os.fspath(base) if base else None)
    if network and (escalate or teacher):
        opened = with_teacher(Path(folder), Path(teacher) if teacher else None, device, serving)
    else:
        opened = open_folder(Path(folder), device, network, serving)
    return Model(*opened, read_lists(Path(folder)))


def fit(
    corpus: AnyCorpus | None,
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
    pairs: AnyPairs | None = None,
    negation: str = "auto",
    teacher: str | os.PathLike[str] | None = "auto",
    describe: dict[str, str] | None = None,
    guide: str | os.PathLike[str] | Mapping[str | None, str | os.PathLike[str]] | None = None,
    endpoint: str | None = None,
    **prepare: Any,
) -> Model:
    """Train a model into the folder `out`, or go on with the one that is there, and load it.

    `corpus` is a `Corpus`, the path of one, or the sentences of each domain. The other arguments are named after the
    flags of `dlsm fit`, with `spelling=False` for `--no-spelling`. `prepare` takes those about tokenising: `tokenize`,
    `subwords`, `subword_model`, `vocab_size`, `min_count`, `dictionary` and `max_tokens`, and those that name
    pretrained models: `base`, `embedder` and `sentence_prior`. `pairs` is as for `Corpus.with_pairs`; without other
    text, `corpus` is None. `describe` maps domains to words for a language model, and `guide` is the path of a style
    guide, or maps domains to such paths.
    """
    from fairseq_dlsm.pipeline import fit as fitting  # A model can rewrite without these.
    from fairseq_dlsm.pipeline.llm.inputs import corpus_without_text, read_guides

    training = (minutes, updates, prior_updates, spelling, seed, train_flags)
    told = (str(teacher or "none"), describe or {}, read_guides(guide, encoding), endpoint)
    options = fitting.FitOptions(preset, *training, prepare, negation, *told)
    if corpus is None and pairs is None and (describe or guide):
        corpus = corpus_without_text(options)
    elif isinstance(corpus, str | os.PathLike):
        corpus = Corpus.open(corpus, text_column=text_column, label_column=label_column, encoding=encoding)
    elif (text_column, label_column, None if pairs is not None else encoding) != (None, None, None):
        raise UserError("text_column, label_column and encoding are for a corpus given as a path; drop them")
    with _showing_progress():
        fitting.fit(as_corpus(corpus, encoding, pairs), Path(out), options, cpu)
    return load(out, "cpu" if cpu else None, endpoint=options.serving.endpoint, base=options.serving.base)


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
