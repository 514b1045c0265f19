"""Find what is to be compared: each system's outputs, their sources and the references."""

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.evaluation.bleu import choose_tokenizer
from fairseq_dlsm.text.corpus import SPLITS, Corpus, pair_lines
from fairseq_dlsm.text.reading import read_lines

Direction = tuple[str, str]
"""The source domain and the target domain."""
Location = str | os.PathLike[str]
Outputs = Location | Mapping[Direction, Location | Sequence[str]]
"""A folder of `<from>-<to>` files, a prefix of `.<from>-<to>` files, or each direction's file or lines."""
Systems = Mapping[str, Outputs] | Location | Iterable[Location]
"""Outputs by name, or their paths as on the command line."""

PARALLEL = "parallel"
"""As `references`: the target domain's own file of the split is the reference."""


class Problem(NamedTuple):
    """The sentences to rewrite in one direction."""

    sources: list[str]
    references: list[list[str]]
    tokenizer: str


def name_systems(systems: Systems, domains: Sequence[str]) -> Mapping[str, Outputs]:
    """Each system's outputs under its name."""
    if isinstance(systems, Mapping):
        if all(isinstance(name, str) for name in systems):
            return systems
    else:
        paths = [systems] if isinstance(systems, str) or not isinstance(systems, Iterable) else list(systems)
        if all(isinstance(path, str | os.PathLike) for path in paths):
            return find_systems([os.fspath(path) for path in paths], domains)
    raise UserError("the systems must be paths, or outputs by name, as in {'mine': {(from, to): lines}}")


def find_systems(locations: Sequence[str], domains: Sequence[str]) -> dict[str, dict[Direction, Path]]:
    """Name the systems at folders, prefixes or files, each written as `PATH` or `NAME=PATH`."""
    systems: dict[str, dict[Direction, Path]] = {}
    for location in locations:
        given, _, path = location.partition("=")
        if not path or os.sep in given or os.path.exists(location):
            given, path = "", location
        found = _files_by_system(Path(path), domains)
        if given and len(found) > 1:
            raise UserError(f"{path} holds {len(found)} systems, so it cannot be named {given}; name one by its prefix")
        for stem, files in found.items():
            folder = next(iter(files.values())).absolute().parent
            name = given or stem or (folder.parent if folder.name == "outputs" else folder).name
            for direction, file in files.items():
                if not systems.setdefault(name, {}).setdefault(direction, file).samefile(file):
                    raise UserError(f"two systems are called {name}; name them, as in other={path}")
    return systems


def read_outputs(
    name: str, outputs: Outputs, domains: Sequence[str], encoding: str | None
) -> dict[Direction, list[str]]:
    """One system's lines, by direction."""
    if not isinstance(outputs, Mapping | str | os.PathLike):
        raise UserError(f"{name}: the outputs must be a path, or lines by direction, as in {{(from, to): lines}}")
    if not isinstance(outputs, Mapping):
        found = _files_by_system(Path(outputs), domains)
        if len(found) > 1:
            raise UserError(f"{outputs} holds {len(found)} systems; give the prefix of one")
        outputs = next(iter(found.values()))
    if not outputs:
        raise UserError(f"{name} has no outputs; give the lines of at least one direction")
    for direction in outputs:
        if direction not in itertools.permutations(domains, 2):
            raise UserError(f"{name}: {direction!r} is no direction; give a pair (from, to) of {', '.join(domains)}")
    return {d: _output_lines(f"{name}, {'-'.join(d)}", outputs[d], encoding) for d in sorted(outputs)}


def read_split(corpus: Corpus, split: str, domain: str, encoding: str | None) -> list[str] | None:
    """The lines of `<split>.<domain>`, which in a folder may be a further test set of any name; None if absent."""
    if split in SPLITS:
        return list(corpus.lines(split, domain)) if corpus.has(split, domain) else None
    path = Path(corpus.origin, f"{split}.{domain}")
    return list(read_lines(path, encoding)) if path.is_file() else None


def read_problem(
    corpus: Corpus, split: str, direction: Direction, references: str | None, encoding: str | None
) -> Problem:
    """The sources of a direction and its references: all the numbered ones, or the one of the given name."""
    source, target = direction
    sources = read_split(corpus, split, source, encoding)
    if sources is None or not any(map(str.strip, sources)):
        raise UserError(
            f"{corpus.origin} has no text in {split}.{source}; put the sources there, or choose another --split"
        )
    if references is None:
        wanted = corpus.references(split, source, target)
    else:
        name = f"{split}.{target}" if references == PARALLEL else f"{split}.{source}-{target}.{references}"
        if references == PARALLEL:
            lines = read_split(corpus, split, target, encoding) or []
        else:
            lines = list(read_lines(Path(corpus.origin, name), encoding))
        if (paired := pair_lines(lines, sources)) is None:
            raise UserError(
                f"{name} has {len(lines)} lines and {split}.{source} has {len(sources)}; "
                f"--references {references} needs one line for each source line"
            )
        wanted = [paired]
    # The target's training text decides, so that neither the output nor the choice of reference changes the rules.
    sample = [line[:500] for line in itertools.islice(filter(str.strip, corpus.lines("train", target)), 1000)]
    return Problem(sources, wanted, choose_tokenizer(sample))


def _output_lines(name: str, given: Location | Sequence[str], encoding: str | None) -> list[str]:
    if isinstance(given, str | os.PathLike):
        return list(read_lines(given, encoding))
    if not isinstance(given, Iterable):
        raise UserError(f"{name}: {given!r:.40} is no output; give a file or a list of strings")
    lines = list(given)
    for number, line in enumerate(lines, 1):
        if not isinstance(line, str):
            raise UserError(f"{name}: line {number} is {line!r:.40}, not a string; give '' for a missing one")
    return lines


def _files_by_system(path: Path, domains: Sequence[str]) -> dict[str, dict[Direction, Path]]:
    """Files named `[<system>.]<from>-<to>[.txt][.gz]` that are `path`, lie in it, or have it as their prefix."""
    directions = {f"{source}-{target}": (source, target) for source, target in itertools.permutations(domains, 2)}
    is_prefix = not path.exists()
    folder = path.parent if is_prefix else path
    found: dict[str, dict[Direction, Path]] = {}
    for file in sorted(folder.iterdir()) if folder.is_dir() else [path]:
        stem, _, last = file.name.removesuffix(".gz").removesuffix(".txt").rpartition(".")
        is_hidden = file.name.startswith(".")
        if last not in directions or not file.is_file() or is_hidden or (is_prefix and stem != path.name):
            continue
        if (other := found.setdefault(stem, {}).setdefault(directions[last], file)) != file:
            raise UserError(f"{folder} has both {other.name} and {file.name}; remove one")
    if not found:
        example = next(iter(directions))
        raise UserError(f"no outputs at {path}; name each file <from>-<to>, as in FOLDER/{example} or PREFIX.{example}")
    return found
