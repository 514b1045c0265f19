"""Dispatch to a subcommand. Only the chosen one is imported, so that help is instant."""

import argparse
import importlib
import logging
import os
import sys
import traceback
from collections.abc import Sequence

from fairseq_dlsm import __version__
from fairseq_dlsm.errors import UserError

COMMANDS = {
    "fit": "train a model on text of two or more domains",
    "transfer": "rewrite text or a document into another domain",
    "check": "find the sentences that are not in a domain's style, and change nothing",
    "serve": "keep a model loaded, behind an HTTP API and a page for reviewing its edits",
    "clean": "take the private text out of a model folder of version 0.1, before you share it",
    "evaluate": "score any system's output",
    "report": "write an HTML page about a run",
    "prepare": "tokenise and binarise a corpus for fairseq-train",
    "lexicon": "print word correspondences induced from non-parallel text",
    "convert": "turn an XLM or XLM-R model into a starting checkpoint",
    "align": "align the words of a bitext",
    "aer": "score alignment links against gold links",
    "grid": "draw the alignment of a sentence pair",
}


def parse(words: list[str]) -> argparse.Namespace:
    """The command line. A command's flags may stand between its files."""
    parser = argparse.ArgumentParser(prog="dlsm", description="Rewrite text without parallel data, and align words.")
    parser.add_argument("--version", action="version", version=f"dlsm {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if words[:1] == [name]:
            module = importlib.import_module(f"fairseq_dlsm.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run, command=name, error_status=getattr(module, "ERROR_STATUS", 1))
            return command.parse_intermixed_args(words[1:])
    return parser.parse_args(words)


def log_to_stderr() -> None:
    """Send our progress to standard error, and keep fairseq from logging among the results."""
    logging.basicConfig(stream=sys.stderr, level=logging.WARNING, format="%(message)s")
    logging.getLogger("fairseq_dlsm").setLevel(logging.INFO)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    args = parse(words)
    log_to_stderr()
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        status = args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        print(f"dlsm {args.command}: interrupted", file=sys.stderr)
        return 130
    except (UserError, OSError) as error:
        print(f"dlsm {args.command}: error: {error}", file=sys.stderr)
        return int(args.error_status)
    except Exception:
        if args.error_status == 1:
            raise
        traceback.print_exc()  # Python's own status of 1 would mean something else to this command's caller.
        return int(args.error_status)
    return status or 0
