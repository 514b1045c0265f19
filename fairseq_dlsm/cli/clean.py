"""`dlsm clean`."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="the model folder, which is changed in place")


def run(args: argparse.Namespace) -> None:
    from fairseq_dlsm.pipeline.cleaning import clean_folder

    clean_folder(args.model)
