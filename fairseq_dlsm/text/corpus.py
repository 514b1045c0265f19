"""A corpus: the text of each domain by split, and any references, wherever the user keeps them."""

import copy
import difflib
import hashlib
import itertools
import json
import logging
import os
import random
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.domains import check_domains, is_domain_name
from fairseq_dlsm.text.pairs import AnyPairs, Pair, read_pairs
from fairseq_dlsm.text.protecting import without_emphasis
from fairseq_dlsm.text.reading import read_lines
from fairseq_dlsm.text.sources import Source, folder_sources
from fairseq_dlsm.text.tables import read_table

logger = logging.getLogger(__name__)

MAX_HELD_OUT = 500
SPLITS = ("train", "valid", "test")
_REFERENCE = re.compile(r".+-.+\.ref\d+")


def hold_out(count: int, seed: int, domain: str) -> list[int]:
    """Which of a domain's `count` training texts to validate on: a tenth, and at most `MAX_HELD_OUT`."""
    return random.Random(f"{seed} {domain}").sample(range(count), min(MAX_HELD_OUT, count // 10))


class Corpus:
    """The text of named domains, and any pairs. Make one with `open`, `from_texts` or `from_pairs`.

    Attributes:
        domains: the names, sorted.
        origin: what messages call this corpus.
    """

    def __init__(self, sources: Mapping[tuple[str, str], Source], origin: str, encoding: str | None = None) -> None:
        """`sources` is keyed by (split, domain), and by (split, `<from>-<to>.ref<N>`) for references."""
        training = [name for split, name in sources if split == "train"]
        references = [name for name in training if _REFERENCE.fullmatch(str(name))]
        names = [name for name in training if name not in references]
        if not names:
            raise UserError(
                f"{origin} has no training text; give a file train.<domain> or labelled rows for each domain"
            )
        if len(names) == 1:  # The other domains may have no text but their references.
            stems = {name.partition(".")[0] for name in references if name.startswith(f"{names[0]}-")}
            names += filter(is_domain_name, sorted(stem.removeprefix(f"{names[0]}-") for stem in stems))
        check_domains(names, origin)
        self.domains = tuple(sorted(names))
        self.origin = origin
        self._sources = {("train", name): list[str]() for name in names} | dict(sources)
        self._encoding = encoding
        self._given_pairs: list[Pair] = []
        self._warn_of_strays()

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        *,
        text_column: str | int | None = None,
        label_column: str | int | None = None,
        encoding: str | None = None,
        only_domains: Sequence[str] = (),
    ) -> "Corpus":
        """Open a folder of `train.<domain>` files, or one CSV, TSV, JSON or Excel file. Columns count from 1.

        `only_domains` names the domains to read, however few rows they have. Other text is left out.
        """
        if not isinstance(path, str | os.PathLike):
            raise UserError(f"{path!r:.40} is no corpus; give a path, or a dictionary of sentences by domain")
        if not Path(path).is_dir():
            text, label = (None if column is None else str(column) for column in (text_column, label_column))
            return cls(read_table(path, text, label, encoding, only_domains), os.fspath(path))
        if text_column or label_column:
            raise UserError(f"{path} is a folder; --text-column and --label-column are for a table, so drop them")
        files = folder_sources(Path(path))
        if missing := [domain for domain in only_domains if ("train", domain) not in files]:
            raise UserError(f"{path} has no file train.{missing[0]}; check --only-domains")
        wanted = {*only_domains, *map("-".join, itertools.permutations(only_domains, 2))}
        files = {key: file for key, file in files.items() if not wanted or key[1].partition(".")[0] in wanted}
        return cls(files, os.fspath(path), encoding)

    @classmethod
    def from_texts(cls, texts: Mapping[str, Iterable[str]]) -> "Corpus":
        """A list of training sentences or paragraphs for each domain."""
        check_domains(texts, "the corpus")
        sources = {}
        for domain, items in texts.items():
            lines = list(items) if isinstance(items, Iterable) and not isinstance(items, str) else None
            if lines is None or not all(isinstance(line, str) for line in lines):
                raise UserError(f"the texts of domain {domain!r} must be a list of strings")
            sources["train", domain] = [re.sub(r"\r?\n", " ", line.rstrip("\r\n")) for line in lines]
        return cls(sources, "the corpus")

    @classmethod
    def from_pairs(cls, pairs: AnyPairs, *, encoding: str | None = None, only_domains: Sequence[str] = ()) -> "Corpus":
        """Pairs and no other text. Each column of text is a domain, unless `only_domains` names some."""
        found = read_pairs(pairs, only_domains, encoding)
        origin = os.fspath(pairs) if isinstance(pairs, str | os.PathLike) else "the corpus"
        return cls({("train", domain): [] for pair in found["train"] for domain in pair}, origin)._with(found)

    def with_pairs(self, pairs: AnyPairs, *, encoding: str | None = None) -> "Corpus":
        """This corpus with more pairs: texts that say the same thing in different domains.

        `pairs` is the path of a table with a column for each domain, a list of `{domain: text}`, or
        `{domain: [texts]}`. Rows that a column `split` calls valid or test serve a corpus that lacks that split.
        """
        return self._with(read_pairs(pairs, self.domains, encoding or self._encoding))

    def _with(self, found: Mapping[str, list[Pair]]) -> "Corpus":
        corpus = copy.copy(self)
        vars(corpus).pop("pairs", None)
        corpus._given_pairs = [*self._given_pairs, *found["train"]]
        corpus.domains = tuple(sorted({*self.domains, *itertools.chain(*found["train"])}))
        if not any(self.domains[0] in pair for pair in found["train"]) and corpus.domains != self.domains:
            raise UserError(f"the pairs have no column for the domain {self.domains[0]}; rename a column to that")
        check_domains(corpus.domains, self.origin)
        corpus._sources = {("train", domain): list[str]() for domain in corpus.domains} | self._sources
        for split in ("valid", "test"):
            domains = [domain for domain in corpus.domains if any(domain in pair for pair in found.get(split, ()))]
            if any(self.has(split, domain) for domain in domains):
                logger.warning("ignored the %s rows of the pairs: %s has %s text", split, self.origin, split)
                continue
            for source, target in itertools.product(domains, domains):
                name = source if source == target else f"{source}-{target}.ref0"
                corpus._sources[split, name] = [pair.get(target, "") for pair in found[split] if source in pair]
        return corpus

    def with_valid(self, seed: int) -> "Corpus":
        """This corpus, with some of the unpaired lines moved to valid in each domain that has none."""
        corpus = copy.copy(self)
        corpus._sources = dict(self._sources)
        for domain in (domain for domain in self.domains if not self.has("valid", domain)):
            lines = list(self._read(self._sources["train", domain]))
            paired = {"", *(pair.get(domain, "") for pair in self.pairs)}
            free = list(dict.fromkeys(line for line in lines if line.strip() not in paired))
            if held := dict.fromkeys(free[at] for at in hold_out(len(free), seed, domain)):
                corpus._sources["valid", domain] = list(held)
                corpus._sources["train", domain] = ["" if line in held else line for line in lines]
        return corpus

    @cached_property
    def pairs(self) -> list[Pair]:
        """The pairs to train on, each once: those that were given, and the references of the train split."""
        pairs = list(self._given_pairs)
        for source, target in itertools.permutations(self.domains, 2):
            for reference in self.references("train", source, target):
                rows = zip(map(str.strip, self._read(self._sources["train", source])), reference, strict=True)
                pairs += [{source: old, target: new.strip()} for old, new in rows if old and new.strip()]
        return list({frozenset(pair.items()): pair for pair in pairs}.values())

    @property
    def has_only_pairs(self) -> bool:
        """Whether there are pairs, and no other training text."""
        return bool(self._given_pairs) and not any(self._sources["train", domain] for domain in self.domains)

    def has(self, split: str, domain: str) -> bool:
        """Whether the corpus holds this split of this domain."""
        return domain in self.domains and (split, domain) in self._sources

    def lines(self, split: str, domain: str) -> Iterator[str]:
        """Stream the lines of one split of one domain, blank ones included. Train ends with the pairs' texts."""
        self._check_domain(domain)
        if not self.has(split, domain):
            raise UserError(f"{self.origin} has no {split} text for {domain}; add {split}.{domain}")
        own = self._read(self._sources[split, domain])
        paired = [pair[domain] for pair in self.pairs if domain in pair] if split == "train" else []
        lines = _followed_by(own, paired) if paired else own
        return map(without_emphasis, lines) if split == "train" else lines

    def name_of(self, split: str, domain: str) -> str:
        """What messages call this split of this domain: its file, if it has one."""
        source = self._sources.get((split, domain))
        return os.fspath(source) if isinstance(source, Path) else self.origin

    def references(self, split: str, source: str, target: str) -> list[list[str]]:
        """Each reference for rewriting `source` as `target`, in order of its number; [] if there is none."""
        self._check_domain(source)
        self._check_domain(target)
        prefix = f"{source}-{target}.ref"
        names = [name for part, name in self._sources if part == split and name.startswith(prefix)]
        if not names or not self.has(split, source):
            return []
        sources = list(self._read(self._sources[split, source]))
        references = []
        for name in sorted(names, key=lambda name: int(name.removeprefix(prefix))):
            lines = list(self._read(self._sources[split, name]))
            if (paired := pair_lines(lines, sources)) is None:
                raise UserError(
                    f"{self._sources[split, name]} has {len(lines)} lines and {split}.{source} has "
                    f"{len(sources)}; a reference needs one line for each source line"
                )
            references.append(paired)
        return references

    def fingerprint(self) -> str:
        """A hash of the train and valid text, the same wherever and however it is saved. Pairs have their own."""
        digest = hashlib.sha256()
        for domain in self.domains:
            for split in ("train", "valid"):
                if self.has(split, domain):
                    digest.update(f"\0{split}.{domain}\0".encode())
                    for line in self._read(self._sources[split, domain]):
                        digest.update(f"{line}\n".encode(errors="replace"))
        return digest.hexdigest()

    def pair_fingerprints(self) -> dict[str, str | None]:
        """Hashes of the `pairs` that were given and of the train split's `references`, or None where there are none."""
        given = {frozenset(pair.items()) for pair in self._given_pairs}
        parts = {"pairs": self._given_pairs, "references": [p for p in self.pairs if frozenset(p.items()) not in given]}
        return {
            name: hashlib.sha256(json.dumps(pairs, sort_keys=True).encode()).hexdigest() if pairs else None
            for name, pairs in parts.items()
        }

    def _read(self, source: Source) -> Iterator[str]:
        return read_lines(source, self._encoding) if isinstance(source, Path) else iter(source)

    def _check_domain(self, domain: str) -> None:
        if domain not in self.domains:
            raise UserError(f"{self.origin} has no domain {domain!r}; {_suggest(domain, self.domains)}")

    def _warn_of_strays(self) -> None:
        """Held-out text of an unknown domain is most often misspelt."""
        directions = list(map("-".join, itertools.permutations(self.domains, 2)))
        for (split, name), source in self._sources.items():
            stem, is_reference, _ = name.partition(".ref")
            known, kind = (directions, "pair of domains") if is_reference else (list(self.domains), "domain")
            if stem not in known:
                what = source if isinstance(source, Path) else f"{len(source)} {split} rows of {self.origin}"
                logger.warning(
                    "ignored %s: the training text has no %s %r; %s", what, kind, stem, _suggest(stem, known)
                )


AnyCorpus = Corpus | Mapping[str, Iterable[str]] | str | os.PathLike[str]
"""A corpus, the sentences of each domain, or a path."""


def as_corpus(corpus: AnyCorpus | None, encoding: str | None = None, pairs: AnyPairs | None = None) -> Corpus:
    """The `Corpus` that arguments of the Python API stand for."""
    if corpus is None:
        if pairs is None:
            raise UserError("there is no corpus; give a path, a dictionary of sentences by domain, or pairs")
        return Corpus.from_pairs(pairs, encoding=encoding)
    if isinstance(corpus, Mapping):
        corpus = Corpus.from_texts(corpus)
    elif not isinstance(corpus, Corpus):
        corpus = Corpus.open(corpus, encoding=encoding)
    return corpus if pairs is None else corpus.with_pairs(pairs, encoding=encoding)


def pair_lines(lines: Sequence[str], sources: Sequence[str]) -> list[str] | None:
    """One of `lines` for each source, or None if their numbers differ by more than blank lines at the end."""
    if any(map(str.strip, [*lines[len(sources) :], *sources[len(lines) :]])):
        return None
    return [*lines[: len(sources)], *[""] * (len(sources) - len(lines))]


def _suggest(name: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(name, known, n=1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"


def _followed_by(lines: Iterator[str], more: Iterable[str]) -> Iterator[str]:
    """`lines`, and then each text of `more` that was not among them, once."""
    unseen = dict.fromkeys(more)
    for line in lines:
        unseen.pop(line.strip(), None)
        yield line
    yield from unseen
