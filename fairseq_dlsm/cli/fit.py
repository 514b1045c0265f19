"""`dlsm fit`."""

import argparse
from pathlib import Path

from fairseq_dlsm.cli import corpus_options
from fairseq_dlsm.pipeline.presets import PRESETS
from fairseq_dlsm.rewriting.negation import NEGATIONS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    corpus_options.add_corpus_arguments(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL", help="the model folder; rerun to resume")
    parser.add_argument(
        "--minutes",
        type=float,
        help="fit the schedule into this time (default: what the corpus needs, up to 30, or 50 with a teacher)",
    )
    presets = "; ".join(f"{name}: {preset.summary}" for name, preset in PRESETS.items())
    parser.add_argument(
        "--preset",
        default="auto",
        metavar="NAME",
        help=f"auto (the default): one of the next three, by the corpus and the time; {presets}",
    )
    parser.add_argument(
        "--negation",
        choices=NEGATIONS,
        default="auto",
        help="keep: no rewrite gains or loses a negation; free: it may, as between sentiments (default: by the corpus)",
    )
    group = parser.add_argument_group("a teacher, which writes pairs for the pretrained preset")
    group.add_argument(
        "--teacher",
        default="auto",
        metavar="NAME",
        help="a Hugging Face chat model, by name or folder, or none (default: one where no few words mark the styles)",
    )
    group.add_argument(
        "--describe",
        action="append",
        default=[],
        metavar="NAME=WORDS",
        help="tell it a domain's style, as in a='plain and short' (default: the domain's name); repeat it",
    )
    group = parser.add_argument_group("training")
    group.add_argument("--updates", type=int, metavar="N", help="train the model this long, whatever the time")
    group.add_argument("--prior-updates", type=int, metavar="N", help="likewise for all the priors together")
    group.add_argument("--no-spelling", action="store_true", help="induce a lexicon without looking at letters")
    group.add_argument("--seed", type=int, default=1, help="the random seed (default: 1)")
    group.add_argument("--cpu", action="store_true", help="use no GPU")
    group.add_argument(
        "--train-flags",
        default="",
        metavar="FLAGS",
        help="more flags for the model's fairseq-train, as in --train-flags='--kl-weight 0.05'",
    )
    corpus_options.add_prepare_arguments(parser)


def run(args: argparse.Namespace) -> None:
    corpus = corpus_options.open_corpus(args)

    from fairseq_dlsm.pipeline.fit import FitOptions, fit

    prepare = {name: value for name, value in corpus_options.prepare_options(args).items() if name != "seed"}
    training = (args.minutes, args.updates, args.prior_updates, not args.no_spelling, args.seed, args.train_flags)
    describe = {name: words.strip() for name, _, words in (item.partition("=") for item in args.describe)}
    options = FitOptions(args.preset, *training, prepare, args.negation, args.teacher, describe)
    fit(corpus, args.out, options, args.cpu)
