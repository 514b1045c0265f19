"""`dlsm convert`: turn an XLM or XLM-R model into a starting checkpoint."""

import argparse
import shlex
from pathlib import Path

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.corpus import Corpus
from fairseq_dlsm.text.domains import check_domains

_NEXT_COMMANDS = """\
dlsm prepare {corpus} --out DATA --tokenize {tokenize} --dictionary {dictionary}{splitting}
for domain in {domains}; do
  fairseq-train DATA/$domain --user-dir fairseq_dlsm --task language_modeling --sample-break-mode eos \\
    --arch lstm_lm --optimizer adam --lr 1e-3 --max-tokens 4000 --max-epoch 5 --save-dir PRIORS/$domain
done
fairseq-train DATA --user-dir fairseq_dlsm --task latent_style_transfer --criterion elbo \\
  --arch dlsm_transformer --finetune-from-model {checkpoint} --priors 'PRIORS/{{domain}}/checkpoint_best.pt' \\
  --word-shuffle {shuffle} --word-dropout 0.1 --word-blanking 0.1 --optimizer adam --lr 1e-4 --clip-norm 5 \\
  --lr-scheduler inverse_sqrt --warmup-updates 4000 --max-tokens 2000 --max-update 100000 --save-dir RUN"""
_SPLITTING = " \\\n  --subwords {subwords} --subword-model {subword_model}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's flags."""
    parser.add_argument(
        "source", metavar="SOURCE", help="an XLM checkpoint, or the name or folder of a Hugging Face XLM or XLM-R model"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write")
    parser.add_argument(
        "--domains",
        metavar="A,B",
        help="the domains; write NAME=LANGUAGE for one not named after its language in XLM (default: those of --trim)",
    )
    parser.add_argument("--trim", metavar="CORPUS", help="keep only the subwords of this corpus's train and valid text")
    parser.add_argument("--codes", type=Path, metavar="FILE", help="the fastBPE codes of an XLM checkpoint")
    group = parser.add_argument_group("a small start, for a CPU")
    group.add_argument("--layers", type=int, metavar="N", help="keep only the first N layers")
    group.add_argument(
        "--words", type=int, metavar="N", help="in place of subwords, the N commonest whole words of --trim"
    )
    group.add_argument("--copy", action="store_true", help="the decoder starts by copying the source, word by word")


def _languages(flag: str) -> dict[str, str]:
    """The language of each domain."""
    items = [item.strip().partition("=") for item in flag.split(",")]
    languages = {name: language or name for name, _, language in items}
    if len(languages) < max(2, len(items)):
        raise UserError("--domains must name two or more distinct domains; write it like --domains en,de")
    check_domains(languages, "--domains")
    return languages


def run(args: argparse.Namespace) -> None:
    """Write the folder, and print the commands that train from it."""
    corpus = Corpus.open(args.trim) if args.trim else None
    domains = _languages(args.domains or ",".join(corpus.domains if corpus else ()))

    from fairseq_dlsm.pipeline.convert import convert

    converted = convert(
        args.source, args.out, domains, corpus, args.codes, layers=args.layers, words=args.words, copy=args.copy
    )
    values = {"corpus": args.trim or "CORPUS", **converted._asdict()}
    quoted = {name: shlex.quote(str(value)) for name, value in values.items()}
    splitting = _SPLITTING.format(**quoted) if converted.subword_model else ""
    shuffle = 0 if args.copy else 3  # Shuffled words would undo the attention that --copy has set.
    print(_NEXT_COMMANDS.format(domains=" ".join(domains), splitting=splitting, shuffle=shuffle, **quoted))
