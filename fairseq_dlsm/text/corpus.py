"""A corpus: the text of each domain by split, and any references, wherever the user keeps them."""

import difflib
import hashlib
import itertools
import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.domains import check_domains, is_domain_name
from fairseq_dlsm.text.reading import read_lines
from fairseq_dlsm.text.tables import read_table

logger = logging.getLogger(__name__)

SPLITS = ("train", "valid", "test")
_FILE_NAME = re.compile(r"(train|valid|dev|test)\.([^.]+(?:\.ref\d+)?)(?:\.txt)?(?:\.gz)?")
_NOT_DOMAINS = {"txt", "gz", "csv", "tsv", "json", "jsonl", "log", "bak", "bin", "idx", "zip", "py", "sh"}

_Source = Path | list[str]


class Corpus:
    """Non-parallel text of named domains. Make one with `open`, `from_files` or `from_texts`.

    Attributes:
        domains: the names, sorted.
        origin: what messages call this corpus.
    """

    def __init__(self, sources: Mapping[tuple[str, str], _Source], origin: str, encoding: str | None = None) -> None:
        """`sources` is keyed by (split, domain), and by (split, `<from>-<to>.ref<N>`) for references."""
        names = [name for split, name in sources if split == "train"]
        if not names:
            raise UserError(
                f"{origin} has no training text; give a file train.<domain> or labelled rows for each domain"
            )
        check_domains(names, origin)
        self.domains = tuple(sorted(names))
        self.origin = origin
        self._sources = dict(sources)
        self._encoding = encoding
        self._warn_of_strays()

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        *,
        text_column: str | int | None = None,
        label_column: str | int | None = None,
        encoding: str | None = None,
    ) -> "Corpus":
        """Open a folder of `train.<domain>` files, or one CSV, TSV or JSON Lines file. Columns count from 1."""
        if not isinstance(path, str | os.PathLike):
            raise UserError(f"{path!r:.40} is no corpus; give a path, or a dictionary of sentences by domain")
        if not Path(path).is_dir():
            text, label = (None if column is None else str(column) for column in (text_column, label_column))
            return cls(read_table(path, text, label, encoding), os.fspath(path))
        if text_column or label_column:
            raise UserError(f"{path} is a folder; --text-column and --label-column are for a table, so drop them")
        files: dict[tuple[str, str], Path] = {}
        for file in sorted(Path(path).iterdir()):
            match = _FILE_NAME.fullmatch(file.name)
            if not match or file.is_dir() or match[2] in _NOT_DOMAINS:
                continue
            if match[1] == "train" and not is_domain_name(match[2]):
                logger.warning("ignored %s: a domain's name is letters, digits, _ and -", file)
                continue
            if (other := files.setdefault((match[1], match[2]), file)) != file:
                raise UserError(f"{path} has both {other.name} and {file.name}; remove one")
        return cls(_dev_as_valid(files), os.fspath(path), encoding)

    @classmethod
    def from_files(cls, files: Mapping[str, str | os.PathLike[str]], *, encoding: str | None = None) -> "Corpus":
        """One file of training text for each domain. A pipe is read at once, since it cannot be read twice."""
        sources: dict[tuple[str, str], _Source] = {
            ("train", domain): Path(path) if Path(path).is_file() else list(read_lines(path, encoding))
            for domain, path in files.items()
        }
        return cls(sources, "the corpus", encoding)

    @classmethod
    def from_texts(cls, texts: Mapping[str, Iterable[str]]) -> "Corpus":
        """A list of training sentences or paragraphs for each domain."""
        sources = {}
        for domain, items in texts.items():
            lines = list(items) if isinstance(items, Iterable) and not isinstance(items, str) else None
            if lines is None or not all(isinstance(line, str) for line in lines):
                raise UserError(f"the texts of domain {domain!r} must be a list of strings")
            sources["train", domain] = [re.sub(r"\r?\n", " ", line.rstrip("\r\n")) for line in lines]
        return cls(sources, "the corpus")

    def has(self, split: str, domain: str) -> bool:
        """Whether the corpus holds this split of this domain."""
        return domain in self.domains and (split, domain) in self._sources

    def lines(self, split: str, domain: str) -> Iterator[str]:
        """Stream the lines of one split of one domain, blank ones included."""
        self._check_domain(domain)
        if not self.has(split, domain):
            raise UserError(f"{self.origin} has no {split} text for {domain}; add {split}.{domain}")
        return self._read(self._sources[split, domain])

    def references(self, split: str, source: str, target: str) -> list[list[str]]:
        """Each reference for rewriting `source` as `target`, in order of its number; [] if there is none."""
        self._check_domain(source)
        self._check_domain(target)
        prefix = f"{source}-{target}.ref"
        names = [name for part, name in self._sources if part == split and name.startswith(prefix)]
        if not names or not self.has(split, source):
            return []
        sources = list(self.lines(split, source))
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
        """A hash of the train and valid text, the same wherever and however that text is saved."""
        digest = hashlib.sha256()
        for domain in self.domains:
            for split in ("train", "valid"):
                if self.has(split, domain):
                    digest.update(f"\0{split}.{domain}\0".encode())
                    for line in self.lines(split, domain):
                        digest.update(f"{line}\n".encode(errors="replace"))
        return digest.hexdigest()

    def _read(self, source: _Source) -> Iterator[str]:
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


def as_corpus(corpus: AnyCorpus, encoding: str | None = None) -> Corpus:
    """The `Corpus` that an argument of the Python API stands for."""
    if isinstance(corpus, Corpus):
        return corpus
    return Corpus.from_texts(corpus) if isinstance(corpus, Mapping) else Corpus.open(corpus, encoding=encoding)


def pair_lines(lines: Sequence[str], sources: Sequence[str]) -> list[str] | None:
    """One of `lines` for each source, or None if their numbers differ by more than blank lines at the end."""
    if any(map(str.strip, [*lines[len(sources) :], *sources[len(lines) :]])):
        return None
    return [*lines[: len(sources)], *[""] * (len(sources) - len(lines))]


def _suggest(name: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(name, known, n=1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"


def _dev_as_valid(files: Mapping[tuple[str, str], Path]) -> dict[tuple[str, str], Path]:
    """`dev.<domain>` and its references stand in for a missing `valid.<domain>`."""
    kept = {key: file for key, file in files.items() if key[0] != "dev"}
    validated = tuple(f"{name}-" for split, name in kept if split == "valid")
    for (split, name), file in files.items():
        if split == "dev" and not (".ref" in name and name.startswith(validated)):
            kept.setdefault(("valid", name), file)
    return kept
