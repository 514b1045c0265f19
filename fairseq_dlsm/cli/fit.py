"""`dlsm fit`."""

import argparse
import os
from pathlib import Path

from fairseq_dlsm.cli import corpus_options
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.pipeline.presets import LLM, LLM_SUMMARY, PRESETS
from fairseq_dlsm.rewriting.negation import NEGATIONS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    corpus_options.add_corpus_arguments(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL", help="the model folder; rerun to resume")
    parser.add_argument(
        "--minutes",
        type=float,
        help="aim at this time (default: what the corpus needs, up to 30; with a teacher 55, or 110 on one core)",
    )
    presets = "; ".join(f"{name}: {preset.summary}" for name, preset in PRESETS.items())
    parser.add_argument(
        "--preset",
        default="auto",
        metavar="NAME",
        help=f"auto (the default): one of the next four, by the corpus, the time and the memory; {LLM}: {LLM_SUMMARY}; "
        f"{presets}",
    )
    parser.add_argument(
        "--negation",
        choices=NEGATIONS,
        default="auto",
        help="keep: no rewrite gains or loses a negation; free: it may, as between sentiments (default: by the corpus)",
    )
    group = parser.add_argument_group("a language model")
    group.add_argument(
        "--describe",
        action="append",
        default=[],
        metavar="NAME=WORDS",
        help="tell it a domain's style, as in a='plain and short' (default: what the text shows); repeat it",
    )
    group.add_argument(
        "--guide",
        action="append",
        default=[],
        metavar="[NAME=]FILE",
        help="a style guide, for that domain or else for whichever one is asked for",
    )
    group.add_argument("--endpoint", metavar="URL", help="an OpenAI-compatible server that runs --base or --teacher")
    group = parser.add_argument_group("a teacher, which writes pairs for the pretrained preset")
    group.add_argument(
        "--teacher",
        default="auto",
        metavar="NAME",
        help="a fitted llm model, a chat model to fit one from, or none (default: the llm preset's base)",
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
    textless = (args.describe or args.guide) and not (args.corpus or args.domain or args.pairs)
    corpus = None if textless else corpus_options.open_corpus(args)

    from fairseq_dlsm.pipeline.fit import fit
    from fairseq_dlsm.pipeline.llm.inputs import corpus_without_text, read_guides
    from fairseq_dlsm.pipeline.options import FitOptions

    prepare = {name: value for name, value in corpus_options.prepare_options(args).items() if name != "seed"}
    training = (args.minutes, args.updates, args.prior_updates, not args.no_spelling, args.seed, args.train_flags)
    describe = {name: words.strip() for name, _, words in (item.partition("=") for item in args.describe)}
    files = dict(map(_named_file, args.guide))
    if len(files) < len(args.guide):
        raise UserError("--guide is given twice for one domain; join the files, or give each as NAME=FILE")
    guides = read_guides(files, args.encoding)
    options = FitOptions(args.preset, *training, prepare, args.negation, args.teacher, describe, guides, args.endpoint)
    fit(corpus or corpus_without_text(options), args.out, options, args.cpu)


def _named_file(item: str) -> tuple[str | None, str]:
    name, _, path = item.partition("=")
    return (name, os.path.expanduser(path)) if path and not os.path.exists(item) else (None, item)
