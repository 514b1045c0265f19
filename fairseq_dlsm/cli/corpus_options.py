"""The flags that name a corpus and say how to prepare it, shared by the commands that read one."""

import argparse
from pathlib import Path
from typing import Any

from fairseq_dlsm.documents import corpus as documents
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.corpus import Corpus

_PREPARE_FLAGS: dict[str, dict[str, Any]] = {
    "tokenize": {
        "choices": ("auto", "raw", "none"),
        "help": "raw: ordinary prose; none: already tokenised, left as it is (default: auto, which detects it)",
    },
    "subwords": {"choices": ("none", "sentencepiece", "fastbpe"), "help": "split words (default: none, whole words)"},
    "subword_model": {
        "type": Path,
        "metavar": "FILE",
        "help": "apply this SentencePiece model or these fastBPE codes (default: learn them)",
    },
    "vocab_size": {"type": int, "metavar": "N", "help": "the most words or subwords to keep (default: 16000)"},
    "min_count": {"type": int, "metavar": "N", "help": "keep whole words seen at least N times (default: 2)"},
    "dictionary": {"type": Path, "metavar": "FILE", "help": "use this fairseq dictionary, as from dlsm convert"},
    "max_tokens": {"type": int, "metavar": "N", "help": "cut longer sentences into chunks (default: 100)"},
    "base": {
        "metavar": "NAME",
        "help": "a Hugging Face model, by name or folder: a chat model for --preset llm, or else an encoder-decoder to "
        "start from; auto chooses by the language",
    },
    "embedder": {"metavar": "NAME", "help": "the sentence encoder that goes with it (default: by the language)"},
    "sentence_prior": {"metavar": "NAME", "help": "the language model that goes with it (default: by the language)"},
}


def add_corpus_arguments(parser: argparse.ArgumentParser) -> None:
    """Add CORPUS and the flags that `open_corpus` reads."""
    parser.add_argument(
        "corpus", nargs="?", metavar="CORPUS", help="a folder of train.<domain> files, or a CSV, TSV or JSON Lines file"
    )
    group = parser.add_argument_group("corpus")
    group.add_argument(
        "--domain",
        action="append",
        metavar="NAME=FILE",
        help="instead of CORPUS: the text of one domain, as a file, a document or a folder of documents; repeat it",
    )
    group.add_argument(
        "--pairs",
        action="append",
        metavar="FILE",
        help="texts with their rewrites, as a table with a column for each domain; beside other text, or alone",
    )
    group.add_argument(
        "--only-domains", metavar="A,B", help="read only these domains of CORPUS, or these columns of --pairs alone"
    )
    add_reading_arguments(group)


def add_reading_arguments(group: argparse._ActionsContainer) -> None:
    """Add the flags that say how to read CORPUS."""
    group.add_argument("--text-column", metavar="NAME", help="a table's column of text, by name or number from 1")
    group.add_argument("--label-column", metavar="NAME", help="a table's column of domains, by name or number from 1")
    group.add_argument("--encoding", metavar="NAME", help="such as cp1252 (default: told from each file)")


def open_corpus(args: argparse.Namespace) -> Corpus:
    """The corpus that the command line names."""
    pairs = list(getattr(args, "pairs", None) or ())
    only = [name.strip() for name in (getattr(args, "only_domains", None) or "").split(",") if name.strip()]
    if (args.corpus and args.domain) or not (args.corpus or args.domain or pairs):
        raise UserError("give either CORPUS or --domain NAME=FILE for each domain, or --pairs FILE alone")
    if args.corpus:
        columns = {"text_column": args.text_column, "label_column": args.label_column}
        corpus = Corpus.open(args.corpus, **columns, encoding=args.encoding, only_domains=only)
    elif args.label_column or (args.text_column and not args.domain):
        raise UserError("--text-column and --label-column are for a table of labelled text given as CORPUS; drop them")
    elif args.domain:
        if only:
            raise UserError("--only-domains chooses among the domains of CORPUS or of --pairs; drop it with --domain")
        files = _domain_files(args.domain)
        corpus = documents.Corpus.from_files(files, encoding=args.encoding, text_column=args.text_column)
    else:
        corpus = Corpus.from_pairs(pairs.pop(0), encoding=args.encoding, only_domains=only)
    for path in pairs:
        corpus = corpus.with_pairs(path, encoding=args.encoding)
    return corpus


def _domain_files(items: list[str]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for item in items:
        name, _, path = item.partition("=")
        if not name or not path:
            raise UserError(f"--domain {item} is not NAME=FILE; write it like --domain formal=letters.txt")
        if name in files:
            raise UserError(f"--domain {name} is given twice; put its files in one folder, and name that")
        files[name] = Path(path).expanduser()  # Shells leave a ~ after = as it is.
    return files


def add_prepare_arguments(parser: argparse.ArgumentParser) -> None:
    """Add a flag for each field of `PrepareOptions` but the seed, which a command shares with its other stages."""
    group = parser.add_argument_group("tokenising")
    for field, settings in _PREPARE_FLAGS.items():
        group.add_argument(f"--{field.replace('_', '-')}", **settings)


def prepare_options(args: argparse.Namespace) -> dict[str, Any]:
    """The fields of `PrepareOptions` that the user set, with `--seed` if the command has that flag."""
    return {field: value for field in (*_PREPARE_FLAGS, "seed") if (value := getattr(args, field, None)) is not None}
