"""`dlsm report`: one self-contained HTML page about a run."""

import argparse
import logging
from pathlib import Path

from fairseq_dlsm.cli.evaluate import add_scoring_arguments, evaluate_arguments
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.storage import whole_file

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    add = parser.add_argument
    add("--out", required=True, type=Path, metavar="PAGE", help="the .html file to write")
    add("--model", metavar="MODEL", help="a folder from dlsm fit, for its training curves and strengths")
    add("--examples", type=int, default=100, metavar="N", help="sentences shown a direction (default: %(default)s)")
    add_scoring_arguments(parser, bootstrap=1000)


def run(args: argparse.Namespace) -> None:
    """Write the page."""
    from fairseq_dlsm.evaluation.report import read_history, render_report

    if args.out.suffix.lower() not in (".html", ".htm") or args.out.is_dir():
        raise UserError(f"--out must name a file that ends in .html, not {args.out}")
    if args.examples < 0:
        raise UserError(f"--examples must be 0 or more, not {args.examples}")
    history = read_history(args.model) if args.model else None
    page = render_report(evaluate_arguments(args), history, args.examples)
    args.out.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(args.out) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")
    logger.info("wrote %s", args.out)
