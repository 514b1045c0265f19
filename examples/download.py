"""Fetch a public data set, check it against its SHA-256 sums, and lay it out as a corpus folder.

The originals stay in OUT/downloads. A file that is already there with the right sum is not fetched again.
"""

import argparse
import csv
import hashlib
import http.client
import sys
import urllib.request
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from corpora import BUILDERS, write_corpus

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.reading import read_lines

TIMEOUT_SECONDS = 60


class Source(NamedTuple):
    """A row of `sources.tsv`."""

    name: str
    url: str
    sha256: str


def read_sources(path: Path) -> list[Source]:
    """The files that a set is built from."""
    sources = []
    for number, row in enumerate(csv.reader(read_lines(path), delimiter="\t"), start=1):
        if not row or tuple(row) == Source._fields:
            continue
        if len(row) != len(Source._fields) or Path(row[0]).name != row[0]:
            raise UserError(f"{path}, line {number}: give a plain file name, a URL and a SHA-256 sum, parted by tabs")
        sources.append(Source(*row))
    return sources


def fetch(source: Source, folder: Path) -> bytes:
    """The checked content of a source, from `folder` if it is there."""
    path = folder / source.name
    if path.is_file() and hashlib.sha256(content := path.read_bytes()).hexdigest() == source.sha256:
        return content
    print(f"fetching {source.url}", file=sys.stderr)
    try:
        with urllib.request.urlopen(source.url, timeout=TIMEOUT_SECONDS) as response:
            content = response.read()
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise UserError(f"cannot fetch {source.url} ({error}); run again, or save it yourself as {path}") from None
    if (found := hashlib.sha256(content).hexdigest()) != source.sha256:
        raise UserError(f"{source.url} has SHA-256 {found}, not {source.sha256}; save a true copy as {path}")
    folder.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return content


def decode(content: bytes) -> list[str]:
    """The lines of a file, with single spaces between words. All is UTF-8 but for GBK in a Yelp reference."""
    lines = []
    for raw in content.removesuffix(b"\n").split(b"\n"):
        try:
            line = raw.decode("utf-8-sig")
        except UnicodeDecodeError:
            line = raw.decode("gbk", errors="replace")
        lines.append("\t".join(" ".join(cell.split()) for cell in line.strip().split("\t")))
    return lines


def main(argv: Sequence[str] | None = None) -> None:
    """Build one set."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", metavar="SET", choices=BUILDERS, help=", ".join(BUILDERS))
    parser.add_argument("out", metavar="OUT", type=Path, help="the folder to write")
    parser.add_argument("--sources", metavar="FILE", type=Path, help="a copy of SET/sources.tsv that names a mirror")
    args = parser.parse_args(argv)
    own = Path(__file__).parent / args.set / "sources.tsv"
    try:
        sources = read_sources(args.sources or own)
        if missing := {source.name for source in read_sources(own)} - {source.name for source in sources}:
            raise UserError(f"{args.sources} has no row for {min(missing)}; start from a copy of {own}")
        originals = {source.name: decode(fetch(source, args.out / "downloads")) for source in sources}
        write_corpus(BUILDERS[args.set](originals), args.out)
    except (UserError, OSError) as error:
        sys.exit(f"download.py: error: {error}")


if __name__ == "__main__":
    main()
