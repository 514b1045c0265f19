"""Tokenise a corpus and write it as fairseq's datasets.

    prepared.json                       the domains, the codec and the sizes
    dict.txt                            the joint dictionary
    <domain>/{train,valid,test}         .bin and .idx, with dict.txt: also a language model's data folder
    <domain>/train.tok                  the training tokens as text
    all.domains/{train,valid}           every domain together, for a shared prior
    <from>-<to>/{valid,test}            the first reference, row for row with <from>
    <a>-<b>/pairs.{<a>,<b>}             the two sides of the training pairs, row for row

Beside each valid and test dataset, `<split>.rare` lists the words that became `<unk>`, in order.
"""

import dataclasses
import itertools
import json
import logging
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from fairseq_dlsm.backbones.sources import ROLES
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.pipeline import pretrained, tokenizing
from fairseq_dlsm.pipeline.tokenizing import has_text, read_rows, write_tokens
from fairseq_dlsm.storage import whole_folder
from fairseq_dlsm.tasks.data.layout import ALL_DOMAINS, DESCRIPTION, PREPARED
from fairseq_dlsm.text.codec import RESERVED, Codec
from fairseq_dlsm.text.corpus import SPLITS, Corpus
from fairseq_dlsm.text.learning import learn_codec
from fairseq_dlsm.text.names import count_words, find_names
from fairseq_dlsm.text.privacy import PrivateWords, find_private_words
from fairseq_dlsm.text.reading import read_lines
from fairseq_dlsm.text.subwords import SUBWORDS, FastBPE

if TYPE_CHECKING:
    from fairseq.data import Dictionary

logger = logging.getLogger(__name__)

MAX_HELD_OUT = tokenizing.MAX_HELD_OUT
SHORT_PIECE = 4
"""A subword of no more letters is a part of many words, even if it is also a rare one."""
_OUR_FILE = re.compile(r"prepared\.json|([^/]+/)?dict\.txt|[^/]+/(train|valid|test|pairs\.[^/]+)\.(bin|idx|rare|tok)")


@dataclass(frozen=True)
class PrepareOptions:
    """How to turn text into ids.

    Attributes:
        tokenize: `raw` for prose, `none` for tokenised text, `auto` to detect which.
        subwords: `none` for whole words, `sentencepiece` or `fastbpe`.
        subword_model: a SentencePiece model or fastBPE codes to apply; without one they are learned.
        vocab_size: the most whole words to keep, or subwords to learn.
        min_count: a whole word seen less often is a rare word.
        dictionary: a fairseq dictionary to use instead of building one.
        max_tokens: longer sentences are cut into chunks.
        seed: chooses the held-out sentences of a domain without valid text.
        base: a Hugging Face encoder-decoder, by name or folder, whose pieces to use; `auto` goes by the language.
        embedder: the sentence encoder that goes with the base, if not the one for the language.
        sentence_prior: likewise the language model.
    """

    tokenize: str = "auto"
    subwords: str = "none"
    subword_model: str | Path | None = None
    vocab_size: int = 16000
    min_count: int = 2
    dictionary: str | Path | None = None
    max_tokens: int = 100
    seed: int = 1
    base: str | Path | None = None
    embedder: str | Path | None = None
    sentence_prior: str | Path | None = None

    def __post_init__(self) -> None:
        for name, choices in (("tokenize", ("auto", "raw", "none")), ("subwords", ("none", *SUBWORDS))):
            if getattr(self, name) not in choices:
                raise UserError(f"--{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}")
        for name in ("vocab_size", "min_count", "max_tokens"):
            if getattr(self, name) < 1:
                raise UserError(f"--{name.replace('_', '-')} must be at least 1, not {getattr(self, name)}")
        if self.base and (self.subwords != "none" or self.dictionary):
            raise UserError("--base brings its own pieces; drop --subwords and --dictionary")
        if self.subword_model and self.subwords == "none":
            raise UserError("--subword-model needs its kind; add --subwords sentencepiece or --subwords fastbpe")

    @property
    def named_models(self) -> dict[str, str]:
        """The pretrained models that were named, by role."""
        named = zip(ROLES, (self.base, self.embedder, self.sentence_prior), strict=True)
        return {role: str(name) for role, name in named if name and name != "auto"}


def prepare(corpus: Corpus, out: Path, options: PrepareOptions) -> None:
    """Write the folder `out`, whole or not at all. An earlier result there is replaced; anything else is refused."""
    check_inputs(corpus, options)
    with whole_folder(Path(out), _check_replaceable) as folder:
        given = _copy_dictionary(Path(options.dictionary), folder) if options.dictionary else None
        private = private_words(corpus, options)
        codec = learn_codec(
            corpus,
            tokenize=options.tokenize,
            subwords=options.subwords,
            subword_model=Path(options.subword_model) if options.subword_model else None,
            vocab_size=options.vocab_size,
            max_tokens=options.max_tokens,
            private=private,
        )
        models = None
        if options.base:
            codec, models = pretrained.adopt_base(corpus, codec, options.named_models)
        if given and isinstance(codec.subwords, FastBPE):
            codec = dataclasses.replace(codec, subwords=FastBPE(codec.subwords.model, given.symbols))
        logger.info("reading the text as %s", "raw prose" if codec.mode == "raw" else "already tokenised")
        pairs = write_tokens(corpus, codec, folder, options.seed)
        dictionary = given or _build_dictionary(corpus, codec, folder, options, private)
        sizes = _binarize_all(corpus, dictionary, folder)
        summary = {
            "domains": list(corpus.domains),
            "sentences": {domain: {split: n for split, (n, _) in sizes[domain].items()} for domain in sizes},
            "tokens": {domain: {split: n for split, (_, n) in sizes[domain].items()} for domain in sizes},
            "vocabulary": len(dictionary),
            "pairs": pairs,
            "codec": codec.to_state(),
            **({"pretrained": models} if models else {}),
        }
        (folder / DESCRIPTION).write_text(json.dumps(PREPARED.stamp(summary), indent=1) + "\n", encoding="utf-8")


def private_words(corpus: Corpus, options: PrepareOptions) -> PrivateWords:
    """The words that stay out of a model. A `min_count` of 1 asks for the rare ones to stay in."""
    found = find_private_words(corpus)
    return found if options.min_count > 1 else PrivateWords(secret=found.secret)


def training_tokens(folder: Path, domain: str) -> Iterator[list[str]]:
    """Stream a domain's training sentences from a prepared folder."""
    return read_rows(folder / domain / "train.tok")


def check_inputs(corpus: Corpus, options: PrepareOptions) -> None:
    """Refuse what cannot be prepared, before any work is spent on it."""
    if len(corpus.domains) < 2:
        raise UserError(f"{corpus.origin} has only the domain {corpus.domains[0]}; give text of at least two")
    for domain in corpus.domains:
        if not has_text(corpus, "train", domain):
            raise UserError(f"{corpus.name_of('train', domain)} has no training text for the domain {domain}; add some")
    if options.named_models and not options.base:
        raise UserError("--embedder and --sentence-prior go with a pretrained network; add --base auto")
    for flag, path in (("--subword-model", options.subword_model), ("--dictionary", options.dictionary)):
        if path and not Path(path).is_file():
            raise UserError(f"{flag} {path} is not a file; check the path")


def _check_replaceable(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file; choose a new or empty folder for --out")
    ours = (out / DESCRIPTION).is_file()
    for path in out.rglob("*"):
        name = path.relative_to(out).as_posix()
        if not ours or not (path.is_dir() or _OUR_FILE.fullmatch(name)):
            raise UserError(f"{out} holds {name}, which dlsm prepare did not write; choose a new or empty folder")


def _copy_dictionary(path: Path, folder: Path) -> "Dictionary":
    """The file is copied, since fairseq's own saving would lose a mark such as `#fairseq:overwrite`."""
    from fairseq.data import Dictionary

    (folder / "dict.txt").write_text("".join(f"{line}\n" for line in read_lines(path) if line), encoding="utf-8")
    try:
        dictionary = Dictionary.load(str(folder / "dict.txt"))
    except (ValueError, RuntimeError, IndexError):
        dictionary = Dictionary()
    if len(dictionary) == dictionary.nspecial:
        raise UserError(
            f"--dictionary {path} is not a fairseq dictionary; it needs `symbol count` once for each symbol"
        )
    return dictionary


def _build_dictionary(
    corpus: Corpus, codec: Codec, folder: Path, options: PrepareOptions, private: PrivateWords
) -> "Dictionary":
    domains = [count_words(training_tokens(folder, domain)) for domain in corpus.domains]
    counts = sum((domain.anywhere for domain in domains), Counter[str]())
    whole_words = codec.subwords is None and codec.tokenizer is None
    if whole_words and codec.mode != "none" and not codec.casing.lowercase:
        for name in find_names(domains):
            del counts[name]
    ranked = sorted((item for item in counts.items() if not codec.is_copied(item[0])), key=lambda i: (-i[1], i[0]))
    if codec.tokenizer:
        inventory = (piece for piece in codec.tokenizer.tokenizer.inventory() if not codec.is_copied(piece))
        for one, other in _pair_rows(folder):  # What a pair copies, it adds to the text of both domains.
            counts.subtract(2 * list((Counter(one) & Counter(other)).elements()))
        told = ((piece, counts[piece] * (counts[piece] > 1)) for piece in inventory)  # One use would show in its rank.
        ranked = sorted(told, key=lambda item: -item[1])
    elif codec.subwords:
        ranked = [item for item in ranked if not _spells_private_word(item[0], codec, private)]
    else:
        edits = _edited_words(folder)
        ranked = [item for item in ranked if item[1] >= options.min_count or item[0] in edits]
        ranked = [item for item in ranked if item[0] not in private][: options.vocab_size]
    if not ranked:
        raise UserError(
            f"no word of {corpus.origin} occurs {options.min_count} times, in different sentences; "
            "add text, or lower --min-count"
        )

    from fairseq.data import Dictionary

    dictionary = Dictionary()
    for symbol, count in ranked:
        dictionary.add_symbol(symbol, count)
    dictionary.save(str(folder / "dict.txt"))
    return dictionary


def _spells_private_word(symbol: str, codec: Codec, private: PrivateWords) -> bool:
    """Whether a subword is a whole private word: one too long to split, or one that a given model has a piece for."""
    word = "".join(codec.join([symbol]))
    return word in private and len(word) > SHORT_PIECE and list(codec.tokenize([word], prose=False)) == [symbol]


def _edited_words(folder: Path) -> set[str]:
    """The words that stand on only one side of a pair. They cannot be copied, so a model must be able to write them."""
    return {word for one, other in _pair_rows(folder) for word in set(one) ^ set(other)}


def _pair_rows(folder: Path) -> Iterator[tuple[list[str], ...]]:
    for direction in filter(Path.is_dir, folder.iterdir()):
        yield from zip(*map(read_rows, sorted(direction.glob("pairs.*.tok"))), strict=True)


def _binarize_all(corpus: Corpus, dictionary: "Dictionary", folder: Path) -> dict[str, dict[str, tuple[int, int]]]:
    """Turn each `.tok` file into a dataset. Returns the sentences and tokens of each domain and split."""
    ids = {symbol: index for symbol, index in dictionary.indices.items() if symbol not in RESERVED}
    (folder / ALL_DOMAINS).mkdir()
    for split in ("train", "valid"):
        files = [folder / domain / f"{split}.tok" for domain in corpus.domains]
        _binarize(itertools.chain.from_iterable(map(read_rows, files)), ids, dictionary, folder / ALL_DOMAINS / split)
    sizes: dict[str, dict[str, tuple[int, int]]] = {domain: {} for domain in corpus.domains}
    for split in SPLITS:
        for file in sorted(folder.glob(f"*/{split}.tok")):
            rows, tokens, rare = _binarize(read_rows(file), ids, dictionary, file.with_suffix(""))
            if file.parent.name in sizes:
                sizes[file.parent.name][split] = rows, tokens
                share = 100 * rare / tokens
                logger.info("%s.%s: %d sentences, %d tokens, %.1f%% rare", split, file.parent.name, rows, tokens, share)
            if split != "train":
                file.unlink()
    for file in sorted(folder.glob("*/pairs.*.tok")):
        _binarize(read_rows(file), ids, dictionary, file.with_suffix(""))
        file.unlink()
    for name in (*corpus.domains, ALL_DOMAINS):
        shutil.copyfile(folder / "dict.txt", folder / name / "dict.txt")
    return sizes


def _binarize(
    rows: Iterable[list[str]], ids: Mapping[str, int], dictionary: "Dictionary", prefix: Path
) -> tuple[int, int, int]:
    """Write one dataset. Returns how many rows, tokens (without EOS) and rare tokens it has."""
    import torch
    from fairseq.data import indexed_dataset

    builder = indexed_dataset.make_builder(f"{prefix}.bin", "mmap", len(dictionary))
    unk, eos = dictionary.unk(), dictionary.eos()
    count = tokens = rare = 0
    with open(f"{prefix}.rare" if prefix.name in ("valid", "test") else os.devnull, "w", encoding="utf-8") as rare_file:
        for row in rows:
            numbers = [ids.get(token, unk) for token in row]
            builder.add_item(torch.IntTensor([*numbers, eos]))
            rare_file.writelines(f"{token}\n" for token in row if token not in ids)
            count, tokens, rare = count + 1, tokens + len(row), rare + numbers.count(unk)
    builder.finalize(f"{prefix}.idx")
    return count, tokens, rare
