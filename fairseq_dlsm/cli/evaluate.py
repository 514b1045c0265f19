"""`dlsm evaluate`: the table of metrics for any outputs."""

import argparse
from typing import TYPE_CHECKING

from fairseq_dlsm.cli.corpus_options import add_reading_arguments
from fairseq_dlsm.text.corpus import Corpus

if TYPE_CHECKING:
    from fairseq_dlsm.evaluation import Evaluation


def add_scoring_arguments(parser: argparse.ArgumentParser, bootstrap: int) -> None:
    """The flags that `evaluate` and `report` share."""
    add = parser.add_argument
    add("corpus", metavar="CORPUS", help="a folder of train.<domain> and test.<domain>, or a CSV, TSV or JSONL file")
    add(
        "outputs",
        metavar="OUTPUTS",
        nargs="+",
        help="a folder of <from>-<to> files, a prefix of .<from>-<to> files, or such files; NAME=PATH names the row",
    )
    add("--split", default="test", help="the outputs rewrite SPLIT.<from> (default: %(default)s)")
    add(
        "--references",
        metavar="NAME",
        help="use SPLIT.<from>-<to>.NAME in place of every .ref<N>; 'parallel' uses SPLIT.<to>",
    )
    add(
        "--metrics",
        metavar="A,B",
        help="some of usable, meaning, fluency, accuracy, bleu, bleu1, sari, self_bleu, joint, perplexity, unchanged, "
        "empty (default: all but bleu1)",
    )
    add(
        "--judges",
        default="auto",
        metavar="FOLDER",
        help="the pretrained judges of usable, meaning and fluency: auto (the default) downloads them, 4 to 5 GB; "
        "none does without",
    )
    add("--controls", action="store_true", help="add rows for the first reference and for cheap tricks")
    add("--tokenize", metavar="NAME", help="none, 13a, intl, zh or char, for BLEU (default: chosen from the corpus)")
    add(
        "--bootstrap",
        type=int,
        default=bootstrap,
        metavar="N",
        help="resamplings for 95%% intervals (default: %(default)s)",
    )
    add("--cache", metavar="FOLDER", help="where trained judges are kept (default: ~/.cache/fairseq_dlsm/judges)")
    add_reading_arguments(parser)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    add_scoring_arguments(parser, bootstrap=0)
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")


def evaluate_arguments(args: argparse.Namespace) -> "Evaluation":
    """Score what the shared flags name."""
    from fairseq_dlsm.evaluation import evaluate
    from fairseq_dlsm.evaluation.metrics import DEFAULT_METRICS

    corpus = Corpus.open(
        args.corpus, text_column=args.text_column, label_column=args.label_column, encoding=args.encoding
    )
    return evaluate(
        corpus,
        args.outputs,
        args.split,
        references=args.references,
        metrics=args.metrics.replace(",", " ").split() if args.metrics else DEFAULT_METRICS,
        tokenize=args.tokenize,
        bootstrap=args.bootstrap,
        cache=args.cache,
        encoding=args.encoding,
        judges=args.judges,
        controls=args.controls,
    )


def run(args: argparse.Namespace) -> None:
    """Print the table."""
    evaluation = evaluate_arguments(args)
    print(evaluation.to_json() if args.json else evaluation)
