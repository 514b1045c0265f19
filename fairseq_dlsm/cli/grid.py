"""`dlsm grid`: draw the alignment of one sentence pair."""

import argparse
import logging
import warnings

from fairseq_dlsm.alignment.links import Lengths, Links, read_links
from fairseq_dlsm.alignment.reading import read_pairs, tokens
from fairseq_dlsm.cli.align import load_aligner
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.reading import display_name

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags."""
    parser.add_argument("source", metavar="SOURCE", help="tokenised text, or lines of 'source ||| target'; - for stdin")
    parser.add_argument("target", metavar="TARGET", nargs="?", help="its translation, line by line")
    origin = parser.add_mutually_exclusive_group(required=True)
    origin.add_argument("--links", metavar="FILE", help="any aligner's i-j links")
    origin.add_argument("--model", metavar="FILE", help="align with this model, and shade each link's probability")
    parser.add_argument("--raw", action="store_true", help="split the text into words, as dlsm align --raw does")
    parser.add_argument("--line", type=int, default=1, metavar="N", help="which pair, from 1 (default: 1)")
    parser.add_argument("--gold", metavar="FILE", help="frame these gold links")
    parser.add_argument("--gold-base", type=int, choices=(0, 1), help="first position (default: 0 if there is a 0)")
    parser.add_argument("--encoding", help="of input without a byte order mark (default: UTF-8)")
    parser.add_argument("--out", required=True, metavar="FILE", help="a .png, .svg or .pdf")


def _links_of(path: str, base: int | None, lengths: Lengths, args: argparse.Namespace) -> Links:
    links = read_links(path, base, lengths, None if base is None else args.line, args.encoding)
    if len(links) < args.line:
        raise UserError(f"{display_name(path)} covers only {len(links)} pairs; choose an earlier --line")
    return links[args.line - 1]


def run(args: argparse.Namespace) -> None:
    """Write the picture."""
    from fairseq_dlsm.alignment.grid import draw_grid, save_grid
    from fairseq_dlsm.alignment.splitting import split_tokens

    lengths, source, target = [], tokens(""), tokens("")
    for number, pair in enumerate(read_pairs(args.source, args.target, args.encoding, args.raw), 1):
        left, right = (split_tokens(line, args.raw) for line in pair)
        lengths.append((len(left), len(right)))
        if number == args.line:
            source, target = left, right
    if not (source and target):
        name = display_name(args.source)
        raise UserError(f"--line {args.line} is no pair with two sides; choose another of the {len(lengths)} in {name}")
    gold = _links_of(args.gold, args.gold_base, lengths, args) if args.gold else None
    if args.model:
        aligner = load_aligner(args.model, 1)
        links, posteriors = (
            aligner.align(source, target, raw=False).links,
            aligner.posteriors(source, target, raw=False),
        )
        figure = draw_grid(source, target, links, posteriors, gold)
    else:
        figure = draw_grid(source, target, _links_of(args.links, 0, lengths, args).possible, gold=gold)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        save_grid(figure, args.out)
    if any("missing from" in str(warning.message) for warning in caught) and not args.out.lower().endswith(".svg"):
        logger.warning("the font lacks some of these letters; write a .svg, which uses the viewer's fonts")
