"""Where the results of `dlsm transfer` go: documents, JSON, the edits, and the closing count."""

import argparse
import json
import logging
import os
import shutil
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from fairseq_dlsm.cli.inputs import Input, is_many
from fairseq_dlsm.documents import word_diff
from fairseq_dlsm.documents.transferring import Batch, check_target, whole_document
from fairseq_dlsm.errors import UserError

logger = logging.getLogger(__name__)

PLAIN = ("text", "lines")


class Output:
    """Takes each input's batches in order. A file is written whole, once its last batch is there."""

    def __init__(self, args: argparse.Namespace, inputs: list[Input]) -> None:
        """Whatever would keep the results from being written is refused now."""
        self.args, self.inputs, self.many = args, inputs, is_many(args.paths)
        self.lists = bool(args.json or args.nbest)
        self.counts = Counter[str]()
        self._parts: list[str] = []
        self._in_place: list[tuple[Path, bytes]] = []
        named_folder = bool(args.out) and (args.out.endswith(os.sep) or os.path.isdir(args.out))
        self.into_folder = bool(args.out) and not self.lists and (self.many or named_folder)
        if self.into_folder:
            self._check_folder()
        elif args.out:
            check_target(args.out)
            if self.lists and (same := [i.path for i in inputs if _is_same(i.path, args.out)]):
                raise UserError(f"--out would replace the text of {same[0]} with JSON; name another file")
        elif not (args.diff or self.lists):
            if self.many:
                raise UserError("several files need somewhere to go; give --out FOLDER, --diff or --json")
            if (document := inputs[0].document) and document.encoding is None:
                raise UserError(f"{inputs[0].path} is no text to print; give --out FILE, or --diff")

    def _check_folder(self) -> None:
        out, taken = Path(self.args.out), dict[Path, str]()
        sources = {Path(found.path).resolve(): found.path for found in self.inputs}
        for found in self.inputs:
            target = out / found.place
            if found.path == "-":
                raise UserError(f"standard input has no name in the folder {out}; give --out a file")
            if (first := taken.setdefault(target, found.path)) != found.path:
                raise UserError(f"{first} and {found.path} would both become {target}; name the folder that holds both")
            if not _is_same(found.path, target) and target.resolve() in sources:
                raise UserError(f"{found.path} would replace the input {target}; choose another --out")
            there = next(path for path in target.absolute().parents if path.exists())
            if target.is_dir() or not there.is_dir() or not os.access(there, os.W_OK):
                raise UserError(f"cannot write {target}; give --out a folder that is new or can be written to")

    def add(self, found: Input, batch: Batch) -> None:
        document = found.document
        prefix = f"{found.path}:" if self.many else ""
        if self.args.json:
            placed = self.many or (document is not None and document.layout.format not in PLAIN)
            file = {"file": found.path} if self.many else {}
            self._write(json_lines(file | ({"line": n} if placed else {}) | r.to_json() for n, r in batch.results))
        elif self.args.out or not self.args.diff:
            if document and self.args.encoding and not (self.args.out or self.lists):
                sys.stdout.buffer.write(document.to_bytes(batch.text))
            else:
                self._write(batch.text)
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        for line, result in batch.results:
            self.counts.update([result.outcome, *["off style"] * result.off_style])
            if self.args.diff and result.changed:
                print(f"{prefix}{line}: {word_diff(result.source, result.text, colour)}")
            if self.args.diff and result.withheld is not None:
                print(f"{prefix}{line}: withheld ({result.reason}): {word_diff(result.text, result.withheld, colour)}")
            for term in result.unavoided:
                place = f"{prefix}{line}" if self.many else f"line {line}"
                logger.warning("%s: %r is still there, as no sound rewrite does without it", place, term)
        sys.stdout.flush()

    def _write(self, text: str) -> None:
        (self._parts.append if self.args.out else sys.stdout.write)(text)

    def end(self, found: Input) -> None:
        """The input has no more batches. One that is no document is copied, so that the folder is whole."""
        if not self.args.out or self.lists:
            return
        target = Path(self.args.out, found.place) if self.into_folder else Path(self.args.out)
        target.parent.mkdir(parents=True, exist_ok=True)
        if found.document is None:
            if not _is_same(found.path, target):
                shutil.copy(found.path, target)
            return
        content, self._parts = found.document.to_bytes("".join(self._parts)), []
        if _is_same(found.path, target):  # It waits for the others, or going on after a stop would rewrite it twice.
            self._in_place.append((target, content))
        else:
            _save(target, content)

    def close(self) -> None:
        """All inputs have ended."""
        if self.args.out and self.lists:
            _save(Path(self.args.out), "".join(self._parts).encode())
        for target, content in self._in_place:
            _save(target, content)
        if self.args.json or not self.args.nbest:
            print(self._summary(), file=sys.stderr)

    def _summary(self) -> str:
        documents = [found.document for found in self.inputs if found.document]
        units = {"sentence" if document.layout.by_sentence else "line" for document in documents} or {"line"}
        counts = {outcome: self.counts[outcome] for outcome in ("changed", "left", "withheld")}
        total = counted(sum(counts.values()), units.pop() if len(units) == 1 else "passage")
        files = f" in {counted(len(documents), 'file')}" if self.many else ""
        off_style = f"; {self.counts['off style']:,} still off style" if self.counts["off style"] else ""
        return f"{total}{files}: {', '.join(f'{count:,} {outcome}' for outcome, count in counts.items())}{off_style}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def json_lines(records: Iterable[object]) -> str:
    return "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records)


def _is_same(path: str, other: str | Path) -> bool:
    return path != "-" and os.path.realpath(path) == os.path.realpath(other)


def _save(target: Path, content: bytes) -> None:
    with whole_document(target) as stream:
        stream.write(content)
