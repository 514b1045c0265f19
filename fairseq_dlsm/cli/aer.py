"""`dlsm aer`: score any aligner's links against gold links."""

import argparse
import json

from fairseq_dlsm.alignment.links import read_links
from fairseq_dlsm.alignment.reading import read_pairs, tokens
from fairseq_dlsm.alignment.scoring import score
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.reading import display_name


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags."""
    parser.add_argument(
        "links", metavar="LINKS", help="i-j links from 0; lines past the gold's are ignored; - for stdin"
    )
    parser.add_argument("gold", metavar="GOLD", help="i-j with i?j or ipj, or NAACL's '0001 5 1 S'")
    parser.add_argument("--gold-base", type=int, choices=(0, 1), help="first position (default: 0 if there is a 0)")
    parser.add_argument("--source", metavar="FILE", help="the source text, or 'source ||| target', to check positions")
    parser.add_argument("--target", metavar="FILE", help="the target text")
    parser.add_argument("--encoding", help="of input without a byte order mark (default: UTF-8)")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> None:
    """Print AER, precision and recall."""
    if args.target and not args.source:
        raise UserError("--target needs --source; give both")
    lengths = None
    if args.source:
        pairs = read_pairs(args.source, args.target, args.encoding)
        lengths = [(len(tokens(source)), len(tokens(target))) for source, target in pairs]
    gold = read_links(args.gold, args.gold_base, lengths, encoding=args.encoding)
    if not any(links.possible for links in gold):
        raise UserError(f"{display_name(args.gold)} has no links; give the gold file second")
    found = read_links(args.links, 0, lengths, len(gold), args.encoding)
    while len(gold) > len(found) and not gold[-1].possible:  # Blank lines at the end of the file.
        gold.pop()
    if len(found) < len(gold):
        raise UserError(
            f"{display_name(args.links)} covers {len(found)} pairs but {display_name(args.gold)} covers {len(gold)}; "
            "align every gold pair, and put those first"
        )
    result = score((links.possible for links in found), gold)
    figures = {"aer": result.aer, "precision": result.precision, "recall": result.recall, "pairs": len(gold)}
    print(json.dumps(figures | result._asdict()) if args.json else f"{result}  pairs {len(gold)}")
