"""`dlsm align`: train an aligner, or load one, and print a line of links for each sentence pair."""

import argparse
import dataclasses
import gc
import logging
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairseq_dlsm.alignment.settings import ENCODER, MAX_LENGTH, Decoding, Settings
from fairseq_dlsm.errors import UserError

if TYPE_CHECKING:
    from fairseq_dlsm.alignment.aligner import Aligner
    from fairseq_dlsm.alignment.bitext import Bitext

_OUTPUTS = ("save", "forward_links", "reverse_links", "lexicon")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags. Those of training and decoding are the fields of `Settings` and `Decoding`."""
    parser.add_argument("source", metavar="SOURCE", help="tokenised text, or pairs parted by ||| or a tab; - for stdin")
    parser.add_argument("target", metavar="TARGET", nargs="?", help="its translation, line by line")
    parser.add_argument("--model", metavar="FILE", help="do not train: use what --save or fairseq-train wrote")
    parser.add_argument(
        "--raw",
        action=argparse.BooleanOptionalAction,
        help="the text is not tokenised: split it into words, Chinese and Japanese too (default: refuse plain cases)",
    )
    parser.add_argument(
        "--gold", metavar="FILE", help="learn from these links of the first pairs; a blank line skips one"
    )
    parser.add_argument("--gold-base", type=int, choices=(0, 1), help="first position (default: 0 if there is a 0)")
    parser.add_argument("--save", metavar="FILE", help="write the model")
    parser.add_argument("--threads", type=int, metavar="N", help="default: one for each core")
    parser.add_argument("--encoding", help="of input without a byte order mark (default: UTF-8)")
    parser.add_argument(
        "--max-length",
        type=int,
        default=MAX_LENGTH,
        metavar="N",
        help="longer sentences get a blank line (%(default)s)",
    )
    parser.add_argument("--split-whitespace", action="store_true", help="split at every kind of space, as fairseq does")
    parser.add_argument("--quiet", action="store_true", help="show only warnings")
    output = parser.add_argument_group("output")
    _add_fields(output, Decoding)
    output.add_argument("--json", action="store_true", help="a JSON line for each pair, with words and their offsets")
    output.add_argument("--probabilities", action="store_true", help="write each link as 0-1:0.97")
    output.add_argument("--scores", action="store_true", help="append '||| score'; higher is a likelier translation")
    output.add_argument("--forward-links", metavar="FILE", help="also write the forward links")
    output.add_argument("--reverse-links", metavar="FILE", help="also write the reverse links, source position first")
    output.add_argument("--lexicon", metavar="FILE", help="also write a table of linked words")
    _add_fields(parser.add_argument_group("training"), Settings)


def _add_fields(group: Any, record: Any) -> None:
    for field in dataclasses.fields(record):
        text, choices = field.metadata["help"], field.metadata["choices"]
        if isinstance(field.default, bool):
            options: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
        elif choices:
            options = {"choices": choices}
        elif field.name == "encoder":
            options = {"nargs": "?", "const": ENCODER, "metavar": "NAME"}
        else:
            options = (
                {"type": int, "metavar": "N"} if field.type in (int, int | None) else {"type": float, "metavar": "X"}
            )
        text += "" if field.default is None else f" (default: {field.default})"
        group.add_argument("--" + field.name.replace("_", "-"), help=text, **options)


def _given(args: argparse.Namespace, record: Any) -> dict[str, Any]:
    values = {field.name: getattr(args, field.name) for field in dataclasses.fields(record)}
    return {name: value for name, value in values.items() if value is not None}


def _check_outputs(args: argparse.Namespace) -> None:
    from fairseq_dlsm.alignment.files import check_writable

    taken = {os.path.realpath(path) for path in (args.source, args.target, args.model, args.gold) if path}
    for name in _OUTPUTS:
        if (path := getattr(args, name)) is not None:
            check_writable(path)
            if os.path.realpath(path) in taken:
                raise UserError(
                    f"--{name.replace('_', '-')} {path} would overwrite another file of this command; rename it"
                )
            taken.add(os.path.realpath(path))


def run(args: argparse.Namespace) -> None:
    """Read all the input first, so that a bad line is reported before any work."""
    training = _given(args, Settings)
    settings, decoding = Settings(**training), Decoding(**_given(args, Decoding))
    if args.model and (only_training := [name for name in training if name not in ("encoder", "encoder_pairs")]):
        raise UserError(f"--{only_training[0].replace('_', '-')} is for training; drop it or --model")
    if args.model and args.gold:
        raise UserError("--gold is for training; drop it or --model, or score links with dlsm aer")
    if args.gold_base is not None and not args.gold:
        raise UserError("--gold-base needs --gold; add that")
    if args.threshold is not None and decoding.links != "posterior":
        raise UserError(f"--threshold has no effect on --links {decoding.links}; drop one of them")
    _check_outputs(args)
    if args.quiet:
        logging.getLogger("fairseq_dlsm").setLevel(logging.WARNING)
    if not (args.encoder or args.model):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # No large matrices are multiplied, and idle threads spin.
    gc.disable()  # Aligning makes no garbage cycles, and the collector would keep walking numba's many objects.
    try:
        _align(args, settings, decoding)
    finally:
        gc.freeze()
        gc.enable()


def _align(args: argparse.Namespace, settings: Settings, decoding: Decoding) -> None:
    from fairseq_dlsm.alignment.aligner import Aligner
    from fairseq_dlsm.alignment.bitext import Bitext
    from fairseq_dlsm.alignment.links import read_links
    from fairseq_dlsm.alignment.untokenised import check_tokenised
    from fairseq_dlsm.cli.align_text import Text

    aligner = load_aligner(args.model, args.threads) if args.model else None
    if aligner:
        aligner.encoder_pairs = settings.encoder_pairs
        if settings.encoder_name:
            if aligner.model.evidence is None:
                raise UserError(f"{args.model} was trained without an encoder; drop --encoder or --model")
            if settings.encoder not in (True, "auto"):
                aligner.model.evidence.name = settings.encoder_name
    text = Text(args)
    bitext = Bitext(text.read(), args.max_length)
    if args.raw is None:
        check_tokenised(bitext)
    gold = read_links(args.gold, args.gold_base, bitext.lengths, encoding=args.encoding) if args.gold else None
    if aligner and aligner.model.evidence and bitext.size > aligner.encoder_pairs:
        logging.getLogger(__name__).warning(
            "the model's encoder reads none of the %d pairs; for better links, raise --encoder-pairs", bitext.size
        )
    aligner = aligner or Aligner.train(bitext, settings, args.threads, not args.quiet, gold=gold, raw=False)
    _write_files(args, aligner, bitext, decoding)
    for alignment in aligner.align_all(bitext, decoding, args.scores, not args.quiet and not sys.stdout.isatty()):
        sys.stdout.write(f"{text.next_json(alignment) if args.json else alignment.format(args.probabilities)}\n")


def load_aligner(path: str, threads: int | None) -> "Aligner":
    """What `--model` names. Only a checkpoint of fairseq-train brings in torch."""
    from fairseq_dlsm.alignment.aligner import Aligner
    from fairseq_dlsm.alignment.storage import is_checkpoint

    if not is_checkpoint(path):
        return Aligner.load(path, threads)
    from fairseq_dlsm.models.crf_autoencoder import aligner_from_checkpoint

    return Aligner(aligner_from_checkpoint(Path(path)), threads)


def _write_files(args: argparse.Namespace, aligner: "Aligner", bitext: "Bitext", decoding: Decoding) -> None:
    from fairseq_dlsm.alignment.aligner import LexiconEntry
    from fairseq_dlsm.alignment.files import replacing
    from fairseq_dlsm.text.writing import table_line

    if args.save:
        aligner.save(args.save)
    for direction, path in (("forward", args.forward_links), ("reverse", args.reverse_links)):
        if path:
            with replacing(path) as file:
                file.writelines(f"{alignment}\n" for alignment in aligner.align_all(bitext, Decoding(direction)))
    if args.lexicon:
        with replacing(args.lexicon) as file:
            file.write("\t".join(LexiconEntry._fields) + "\n")
            for source, target, links, forward, reverse in aligner.lexicon(bitext, decoding):
                file.write(table_line([source, target, str(links), f"{forward:.4g}", f"{reverse:.4g}"]) + "\n")
