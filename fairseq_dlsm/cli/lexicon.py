"""`dlsm lexicon`: induce or open a lexicon, and print it or translate with it word by word."""

import argparse
import itertools
import json
import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from fairseq_dlsm.cli.corpus_options import add_corpus_arguments, open_corpus
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.tasks.data.layout import DESCRIPTION, read_prepared
from fairseq_dlsm.text.writing import table_line

if TYPE_CHECKING:
    from fairseq_dlsm.lexicon import Lexicon
    from fairseq_dlsm.text.codec import Codec

logger = logging.getLogger(__name__)

Texts = dict[str, Iterable[list[str]]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's flags."""
    parser.epilog = "CORPUS may also be a folder from dlsm prepare, a model folder, or a file from --out."
    add_corpus_arguments(parser)
    parser.add_argument("--from", dest="source", metavar="DOMAIN", help="only the table from this domain")
    parser.add_argument("--to", dest="target", metavar="DOMAIN", help="only the table to this domain")
    parser.add_argument("--no-spelling", action="store_true", help="treat words as opaque ids, as for a cipher")
    parser.add_argument(
        "--tokenize",
        choices=("auto", "raw", "none"),
        default="auto",
        help="raw: ordinary prose; none: split at spaces (default: detect it; none with --no-spelling)",
    )
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="chooses the sample of a large corpus")
    parser.add_argument("--out", type=Path, metavar="FILE", help="save the lexicon as JSON instead of printing it")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--letters", action="store_true", help="print the rules for letters, not the table of words")
    output.add_argument("--apply", metavar="FILE", help="translate FILE word by word; - is standard input")


def run(args: argparse.Namespace) -> None:
    """Print the table, the letter rules or a translation. The flags are checked before the slow induction."""
    from fairseq_dlsm.lexicon import Lexicon, induce

    _check_files(args)
    codec: Codec | None = None
    if saved := _saved_lexicon(args):
        lexicon = Lexicon.load(saved)
        if args.no_spelling and lexicon.spelling:
            raise UserError(f"{saved} was induced with spelling; for --no-spelling, give its corpus instead")
        directions = _directions(lexicon.domains, args)
    else:
        texts, codec = _texts(args)
        directions = _directions(list(texts), args)
        lexicon = induce(texts, spelling=not args.no_spelling, seed=args.seed)
    if args.out:
        lexicon.save(args.out)
        logger.info("wrote %s", args.out)
    if args.apply:
        lines = _translations(lexicon, *directions[0], codec, args)
    elif args.letters:
        lines = _letter_rows(lexicon, directions)
    else:
        lines = iter(()) if args.out else _word_rows(lexicon, directions)
    sys.stdout.writelines(f"{line}\n" for line in lines)


def _check_files(args: argparse.Namespace) -> None:
    if args.apply not in (None, "-") and (os.path.isdir(args.apply) or not os.path.exists(args.apply)):
        raise UserError(f"--apply {args.apply} is not a file; check the path")
    if args.out is None:
        return
    if not args.out.parent.is_dir() or (args.out.exists() and not args.out.is_file()):
        raise UserError(f"--out {args.out} cannot be written; name a file in a folder that exists")
    if args.out.exists() and args.out.stat().st_size and not _is_lexicon(args.out):
        raise UserError(f"--out {args.out} exists and is no lexicon; choose another name, or remove it")


def _is_lexicon(path: Path) -> bool:
    """A corpus may be JSON too, so look at how the file starts."""
    with path.open("rb") as file:
        head = file.read(4096)
    text = head.decode(json.detect_encoding(head), "ignore")
    return bool(re.search(r'"directions"\s*:\s*\[\s*\{\s*"from"\s*:', text))


def _saved_lexicon(args: argparse.Namespace) -> Path | None:
    """The lexicon file that CORPUS is or holds. A corpus's folder is read as a corpus even if it holds one."""
    if not args.corpus or args.domain:
        return None
    path = Path(args.corpus)
    if path.is_file():
        return path if path.name == "lexicon.json" or _is_lexicon(path) else None
    if (path / "lexicon.json").is_file() and not (any(path.glob("train.*")) or (path / DESCRIPTION).exists()):
        return path / "lexicon.json"
    if (path / "model.json").is_file():
        raise UserError(f"the model {path} was trained without a lexicon; give its corpus instead")
    return None


def _texts(args: argparse.Namespace) -> tuple[Texts, "Codec"]:
    """The training tokens of each domain, not yet read, and the codec that makes them."""
    from fairseq_dlsm.text.codec import Codec
    from fairseq_dlsm.text.learning import learn_codec
    from fairseq_dlsm.text.reading import read_lines

    if args.corpus and not args.domain and Path(args.corpus, DESCRIPTION).is_file():
        prepared = read_prepared(Path(args.corpus))
        files = {domain: Path(args.corpus, domain, "train.tok") for domain in prepared["domains"]}
        texts: Texts = {domain: map(str.split, read_lines(file)) for domain, file in files.items()}
        return texts, Codec.from_state(prepared["codec"])
    corpus = open_corpus(args)
    codec = learn_codec(corpus, tokenize="none" if args.no_spelling and args.tokenize == "auto" else args.tokenize)
    verbatim = replace(codec, mode="none") if codec.mode == "tokenized" else codec
    return {
        domain: (sentence.tokens for line in corpus.lines("train", domain) for sentence in verbatim.split(line))
        for domain in corpus.domains
    }, codec


def _directions(domains: Sequence[str], args: argparse.Namespace) -> list[tuple[str, str]]:
    """The ordered pairs of domains that --from and --to leave."""
    for flag, name in (("--from", args.source), ("--to", args.target)):
        if name is not None and name not in domains:
            raise UserError(f"{flag} {name} is not a domain; choose from {', '.join(domains)}")
    if len(domains) < 2:
        raise UserError(f"there is only the domain {', '.join(domains)}; give text of at least two")
    pairs = [
        (a, b) for a, b in itertools.permutations(domains, 2) if args.source in (None, a) and args.target in (None, b)
    ]
    if not pairs:
        raise UserError(f"--from and --to are both {args.source}; name two different domains")
    if args.apply and len(pairs) > 1:
        raise UserError(f"--apply needs a direction; add --from and --to, out of {', '.join(domains)}")
    return pairs


def _word_rows(lexicon: "Lexicon", directions: list[tuple[str, str]]) -> Iterator[str]:
    yield "from\tto\tword\ttranslation\tprobability"
    for source, target in directions:
        for word, candidates in lexicon.direction(source, target).words.items():
            yield from (table_line((source, target, word, other, f"{chance:.3f}")) for other, chance in candidates)


def _letter_rows(lexicon: "Lexicon", directions: list[tuple[str, str]]) -> Iterator[str]:
    yield "from\tto\tbefore\tletter\tafter\tbecomes"
    for source, target in directions:
        for (before, letter, after), new in lexicon.direction(source, target).letters.rules.items():
            yield table_line((source, target, before.replace(" ", "^"), letter, after.replace(" ", "$"), new))


def _translations(
    lexicon: "Lexicon", source: str, target: str, codec: "Codec | None", args: argparse.Namespace
) -> Iterator[str]:
    """One line for each line of the --apply file."""
    from fairseq_dlsm.text.reading import read_lines

    lines = read_lines(args.apply, args.encoding)
    if codec is None:
        head = list(itertools.islice(lines, 2000))
        codec, lines = _codec_of_saved(lexicon, head, args), itertools.chain(head, lines)
    for line in lines:
        sentences = codec.split(line)
        outputs = [[lexicon.translate(token, source, target) for token in sentence.tokens] for sentence in sentences]
        yield codec.restore(line, sentences, outputs, target)


def _codec_of_saved(lexicon: "Lexicon", head: list[str], args: argparse.Namespace) -> "Codec":
    """A model's own codec, or for a lone lexicon one that suits the first lines of the text."""
    from fairseq_dlsm.text.corpus import Corpus
    from fairseq_dlsm.text.learning import learn_codec

    if (model := Path(args.corpus, "model.pt")).is_file():
        from fairseq_dlsm.models.checkpoints import read_checkpoint
        from fairseq_dlsm.tasks.transfer_state import TransferState

        return TransferState.from_checkpoint(read_checkpoint(model)["task_state"]).codec
    tokenize = "none" if args.tokenize == "auto" and not lexicon.spelling else args.tokenize
    codec = learn_codec(Corpus.from_texts({"input": head}), tokenize=tokenize)
    return replace(codec, mode="none") if codec.mode == "tokenized" else codec
