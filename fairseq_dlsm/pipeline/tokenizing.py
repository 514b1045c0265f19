"""The first half of `dlsm prepare`: a corpus as files of tokens, a row on each line, with valid text held out."""

import itertools
import logging
import random
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.tasks.data.layout import pair_names
from fairseq_dlsm.text.codec import Codec
from fairseq_dlsm.text.corpus import MAX_HELD_OUT, Corpus, hold_out
from fairseq_dlsm.text.pairs import Pair

logger = logging.getLogger(__name__)

_FEWEST_PAIRS_TO_SPARE = 100

Rows = Iterable[list[str]]


def write_tokens(corpus: Corpus, codec: Codec, folder: Path, seed: int) -> int:
    """Write a `.tok` file for each dataset of the prepared `folder`. Returns the number of training pairs."""
    verbatim = replace(codec, mode="none") if codec.mode == "tokenized" else codec
    unvalidated = []
    for domain in corpus.domains:
        paired = {pair[domain] for pair in corpus.pairs if domain in pair}
        lines = ("" if line.strip() in paired else line for line in corpus.lines("train", domain))
        count = _write_rows(folder / domain / "train.tok", _sentences(lines, f"train.{domain}", verbatim))
        for split in ("valid", "test"):
            _write_held_out(corpus, split, domain, codec, folder)
        if not (folder / domain / "valid.tok").exists():
            if count < 10 or len(paired) >= max(count, _FEWEST_PAIRS_TO_SPARE):
                unvalidated.append(domain)
            else:
                _move_to_valid(folder / domain, set(hold_out(count, seed, domain)))
    pairs, held = _spare_pairs(corpus.pairs, unvalidated, random.Random(seed))
    for domain in corpus.domains:
        texts = dict.fromkeys(pair[domain] for pair in pairs if domain in pair)
        _write_rows(folder / domain / "train.tok", _sentences(texts, f"the pairs of {domain}", codec), "a")
    for domain in unvalidated:
        _validate_on(held, domain, corpus.domains, codec, folder)
    return _write_pairs(pairs, corpus.domains, codec, folder)


def read_rows(path: Path) -> Iterator[list[str]]:
    """Stream the rows of a `.tok` file."""
    with path.open(encoding="utf-8", newline="\n") as file:
        yield from map(str.split, file)


def has_text(corpus: Corpus, split: str, domain: str) -> bool:
    """Whether the split is there and has a line that is not blank."""
    return corpus.has(split, domain) and any(line.strip() for line in corpus.lines(split, domain))


def _write_rows(path: Path, rows: Rows, mode: str = "w") -> int:
    path.parent.mkdir(exist_ok=True)
    count = 0
    with path.open(mode, encoding="utf-8", errors="replace", newline="\n") as file:
        for tokens in rows:
            file.write(" ".join(tokens) + "\n")
            count += 1
    return count


def _sentences(lines: Iterable[str], name: str, codec: Codec) -> Rows:
    long_lines = []
    for number, line in enumerate(lines, 1):
        sentences = codec.split(line)
        if any(sentence.cut for sentence in sentences):
            long_lines.append(number)
        yield from (sentence.tokens for sentence in sentences)
    if long_lines:
        logger.warning(
            "%s: cut sentences of over %d tokens into chunks, on line %d and %d more",
            *(name, codec.max_tokens, long_lines[0], len(long_lines) - 1),
        )


def _write_held_out(corpus: Corpus, split: str, domain: str, codec: Codec, folder: Path) -> None:
    """The domain's own valid or test text, and its references."""
    if not has_text(corpus, split, domain):
        return
    aligned = split == "test"
    for target in corpus.domains:
        if references := corpus.references(split, domain, target):
            _write_rows(folder / f"{domain}-{target}" / f"{split}.tok", map(codec.encode, references[0]))
            aligned = True
    lines = corpus.lines(split, domain)
    rows = map(codec.encode, lines) if aligned else _sentences(lines, f"{split}.{domain}", codec)
    _write_rows(folder / domain / f"{split}.tok", rows)


def _move_to_valid(folder: Path, held: set[int]) -> None:
    everything = (folder / "train.tok").rename(folder / "all.tok")
    _write_rows(folder / "valid.tok", (row for index, row in enumerate(read_rows(everything)) if index in held))
    _write_rows(folder / "train.tok", (row for index, row in enumerate(read_rows(everything)) if index not in held))
    everything.unlink()


def _spare_pairs(pairs: list[Pair], domains: list[str], generator: random.Random) -> tuple[list[Pair], list[Pair]]:
    """The pairs to train on, and those held out for the `domains` that have little other text to validate on.

    Pairs that share a text stay together, so that a second reference does not give a held-out source away.
    """
    useful = [index for index, pair in enumerate(pairs) if not pair.keys().isdisjoint(domains)]
    if len(useful) < _FEWEST_PAIRS_TO_SPARE:
        return pairs, []

    from scipy.cluster.hierarchy import DisjointSet

    first_use: dict[tuple[str, str], int] = {}
    families = DisjointSet(range(len(pairs)))
    for index, pair in enumerate(pairs):
        for item in pair.items():
            families.merge(index, first_use.setdefault(item, index))
    held: set[int] = set()
    for index in generator.sample(useful, len(useful)):
        if len(held) + families.subset_size(index) <= min(MAX_HELD_OUT, len(useful) // 10):
            held |= families.subset(index)
    return [pair for index, pair in enumerate(pairs) if index not in held], [pairs[index] for index in sorted(held)]


def _validate_on(held: list[Pair], domain: str, domains: Iterable[str], codec: Codec, folder: Path) -> None:
    """Give the domain valid text from the `held` pairs, or as a last resort from its training text."""
    held = [pair for pair in held if domain in pair]
    if not held:
        logger.warning("%s has too few sentences to spare any, so it is validated on its training text", domain)
        shutil.copyfile(folder / domain / "train.tok", folder / domain / "valid.tok")
        return
    _write_rows(folder / domain / "valid.tok", (codec.encode(pair[domain]) for pair in held))
    for target in domains:
        if target != domain and all(target in pair for pair in held):
            _write_rows(folder / f"{domain}-{target}" / "valid.tok", (codec.encode(pair[target]) for pair in held))


def _write_pairs(pairs: list[Pair], domains: Iterable[str], codec: Codec, folder: Path) -> int:
    count = too_long = 0
    for first, second in itertools.combinations(domains, 2):
        aligned = [_align(pair[first], pair[second], codec) for pair in pairs if first in pair and second in pair]
        too_long += aligned.count([])
        rows = [row for rows in aligned for row in rows]
        for name, side in zip(pair_names(first, second), zip(*rows, strict=True), strict=False):
            _write_rows(folder / f"{name}.tok", side)
        count += len(rows)
    if too_long and not count:
        raise UserError(f"every pair has over {codec.max_tokens} tokens; pair sentences, or raise --max-tokens")
    if too_long:
        logger.warning("%d pairs of over %d tokens count only as unpaired text", too_long, codec.max_tokens)
    if count:
        logger.info("train: %d pairs", count)
    return count


def _align(first: str, second: str, codec: Codec) -> list[tuple[list[str], list[str]]]:
    """Sentence by sentence, as a model rewrites, if both texts have equally many. Else whole, if they fit."""
    one, other = codec.split(first), codec.split(second)
    if len(one) == len(other) and not any(sentence.cut for sentence in (*one, *other)):
        return [(a.tokens, b.tokens) for a, b in zip(one, other, strict=True)]
    whole = codec.encode(first), codec.encode(second)
    return [whole] if all(0 < len(tokens) <= codec.max_tokens for tokens in whole) else []
