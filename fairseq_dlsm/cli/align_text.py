"""The text that `dlsm align` reads, and its words in the lines of `--json`."""

import argparse
import json
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fairseq_dlsm.alignment.aligner import Alignment
from fairseq_dlsm.alignment.reading import read_pairs
from fairseq_dlsm.alignment.splitting import split, split_tokens
from fairseq_dlsm.storage import naming_full_disk
from fairseq_dlsm.text.words import split_at_spaces


class Text:
    """A pipe can be read only once, so for `--json` the lines wait in a temporary file."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.raw = args, bool(args.raw)
        self.at_spaces = args.split_whitespace and not self.raw
        if args.json:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)

    def read(self) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
        """The tokens of each pair."""
        args = self.args
        with naming_full_disk(Path(tempfile.gettempdir()), "set TMPDIR to another folder"):
            for source, target in read_pairs(args.source, args.target, args.encoding, self.raw or self.at_spaces):
                if args.json:
                    self._file.write(json.dumps([source, target]).encode() + b"\n")
                yield self._tokens(source), self._tokens(target)
            if args.json:
                self._file.seek(0)

    def _tokens(self, line: str) -> Sequence[str]:
        return line.split() if self.at_spaces else split_tokens(line, self.raw)

    def _words(self, line: str) -> list[dict[str, Any]]:
        words = split_at_spaces(line) if self.at_spaces else split(line, self.raw)
        return [{"index": k, "word": line[a:b], "start": a, "end": b} for k, (_, a, b) in enumerate(words)]

    def next_json(self, alignment: Alignment) -> str:
        """The next pair, with these links."""
        source, target = json.loads(self._file.readline())
        sources, targets = self._words(source), self._words(target)
        record = {
            "source": source,
            "target": target,
            "source_words": [word["word"] for word in sources],
            "target_words": [word["word"] for word in targets],
            "links": [
                {"source": sources[i], "target": targets[j], "probability": round(probability, 4)}
                for (i, j), probability in zip(alignment.links, alignment.probabilities, strict=True)
            ],
        }
        if self.args.scores:
            record["score"] = None if alignment.score is None else round(alignment.score, 4)
        return json.dumps(record, ensure_ascii=False).translate(_LINE_BREAKS)


_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
"""JSON allows them in a string, but some readers of lines would split there."""
