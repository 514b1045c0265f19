"""Tokenise the English and German files of a corpus folder as XLM does: Moses' rules, with case and without escapes."""

import argparse
import functools
import multiprocessing
import re
import sys
from pathlib import Path

import regex
from sacremoses import MosesPunctNormalizer, MosesTokenizer

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.reading import read_lines

NAME = re.compile(r"((?:train|valid|test)\.(?:(?:en|de)-)?(en|de)(?:\.ref0)?)(?:\.gz)?")
LINES_A_JOB = 2000


@functools.cache
def _rules(language: str) -> tuple[MosesPunctNormalizer, MosesTokenizer]:
    return MosesPunctNormalizer(language, pre_replace_unicode_punct=True, perl_parity=True), MosesTokenizer(language)


def tokenize(language: str, line: str) -> str:
    """Moses' script makes a space of a character that does not print, where sacremoses would drop it."""
    normalizer, tokenizer = _rules(language)
    return tokenizer.tokenize(regex.sub(r"\p{C}", " ", normalizer.normalize(line)), return_str=True, escape=False)


def main() -> None:
    """Write each file that OUT lacks."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", metavar="CORPUS", type=Path)
    parser.add_argument("out", metavar="OUT", type=Path)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    with multiprocessing.Pool() as pool:
        for path in sorted(args.corpus.iterdir()):
            if (name := NAME.fullmatch(path.name)) and not (args.out / name[1]).exists():
                lines = pool.imap(functools.partial(tokenize, name[2]), read_lines(path), LINES_A_JOB)
                with (args.out / "unfinished").open("w", encoding="utf-8") as file:
                    file.writelines(f"{line}\n" for line in lines)
                (args.out / "unfinished").rename(args.out / name[1])


if __name__ == "__main__":
    try:
        main()
    except (UserError, OSError) as error:
        sys.exit(f"moses.py: error: {error}")
