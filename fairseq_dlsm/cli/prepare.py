"""`dlsm prepare`: tokenise and binarise a corpus for fairseq-train."""

import argparse
from pathlib import Path

from fairseq_dlsm.cli.corpus_options import add_corpus_arguments, add_prepare_arguments, open_corpus, prepare_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's flags."""
    add_corpus_arguments(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DATA", help="the folder to write")
    parser.add_argument("--seed", type=int, metavar="N", help="chooses the held-out sentences (default: 1)")
    add_prepare_arguments(parser)


def run(args: argparse.Namespace) -> None:
    """Write the data folder."""
    from fairseq_dlsm.pipeline.prepare import PrepareOptions, prepare

    options = PrepareOptions(**prepare_options(args))
    prepare(open_corpus(args), args.out, options)
