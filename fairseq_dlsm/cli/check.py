"""`dlsm check`."""

import argparse
import json
import logging
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from fairseq_dlsm import __version__
from fairseq_dlsm.cli.inputs import Input, add_document_flags, add_model_flags, model_options, read_inputs, remembering
from fairseq_dlsm.cli.transfer_output import counted, json_lines
from fairseq_dlsm.documents import word_diff
from fairseq_dlsm.documents.passages import Passage
from fairseq_dlsm.documents.transferring import batches, listed_terms, sentences_of
from fairseq_dlsm.rewriting.proposing import Excerpt
from fairseq_dlsm.text.reading import display_name

logger = logging.getLogger(__name__)

ERROR_STATUS = 2
RULES = {
    "style": ("The sentence is not in the wanted style.", "Reword it; dlsm check --suggest proposes a rewrite."),
    "avoid": ("The term is to be avoided.", "Reword the sentence without it."),
    "replace": ("The glossary has another term for this one.", "Write that term; dlsm transfer replaces them all."),
}
"""What each finds, and the remedy."""
NEIGHBOUR = 300
"""In characters, how much of the line on either side of a sentence a model sees for a suggestion."""

Position = tuple[int, int]
"""A line and a column, both counted from 1, the latter in characters."""


class Problem(NamedTuple):
    file: str
    start: Position
    end: Position
    """Just past its last character."""
    rule: str
    message: str
    text: str
    sentence: Excerpt
    show: Callable[[str], str]
    """Spells out the placeholders of the sentence or of its rewrite."""
    replacement: str | None = None
    suggestion: str | None = None
    """The sentence, rewritten."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a folder from dlsm fit")
    parser.add_argument("paths", nargs="+", metavar="PATH", help="files and folders, or - for standard input")
    add_model_flags(parser, "the domain that the text should be in")
    add_document_flags(parser)
    group = parser.add_argument_group("output")
    group.add_argument(
        "--suggest", action="store_true", help="also rewrite each sentence that is found, which is slower"
    )
    add = group.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="print a JSON record for each finding")
    add("--sarif", action="store_true", help="print a SARIF 2.1.0 log, as code scanning reads")
    parser.epilog = "The exit status is 0 if nothing is found, 1 if something is, and 2 after an error."


def run(args: argparse.Namespace) -> int:
    from fairseq_dlsm import hub

    options = model_options(args)
    inputs = _documents(args)
    finder = hub.load(args.model, network=False)
    finder.check([], **options)
    problems = [problem for found in inputs for problem in _find(finder, found, options)]
    if args.suggest and problems:
        with remembering(args, options) as model:
            results = model.rewrite([problem.sentence for problem in problems], **options)
        problems = [
            p._replace(suggestion=p.show(r.text)) if r.changed else p for p, r in zip(problems, results, strict=True)
        ]
    if args.sarif:
        print(json.dumps(_sarif(problems), ensure_ascii=False, indent=1))
    else:
        sys.stdout.write(json_lines(map(_record, problems)) if args.json else "".join(map(_lines, problems)))
    print(f"{counted(len(problems), 'finding')} in {counted(len(inputs), 'file')}", file=sys.stderr)
    return int(bool(problems))


def _documents(args: argparse.Namespace) -> list[Input]:
    """All but the model's files and the lists of terms, which a hook or a shell's pattern names among the others."""
    own = {Path(path).resolve() for path in (args.model, *args.keep, *args.avoid, *args.replace)}
    left = [path for path in args.paths if (file := Path(path).resolve()).is_file() and own & {file, file.parent}]
    paths = [path for path in args.paths if path not in left]
    if left:
        logger.info("not checked, as the model's files or lists of terms: %s", ", ".join(left))
    inputs = read_inputs(argparse.Namespace(**vars(args) | {"paths": paths})) if paths else []
    return [found for found in inputs if found.document and Path(found.path).resolve() not in own]


def _find(finder: Any, found: Input, options: dict[str, Any]) -> Iterator[Problem]:
    assert found.document is not None
    for pieces in batches(found.document.pieces()):
        passages = sentences_of(pieces, found.document.layout, listed_terms(finder, options))
        texts = [Excerpt.among([passage.text[span] for span in spans]) for passage, spans in passages]
        findings = iter(finder.check([text for own in texts for text in own], **options))
        for (passage, spans), own in zip(passages, texts, strict=True):
            for span, text in zip(spans, own, strict=True):
                for start, end, rule, (first, last), replacement in next(findings):
                    sentence, shown = Excerpt(text[first:last]), passage.show(text[start:end])
                    sentence.before = text[max(0, first - NEIGHBOUR) : first].strip() or text.before
                    sentence.after = text[last : last + NEIGHBOUR].strip() or text.after
                    message = {
                        "style": f"not {options['to']}: {shown}",
                        "avoid": f"avoid {shown!r}",
                        "replace": f"write {replacement!r} for {shown!r}",
                    }[rule]
                    where = _place(passage, span.start + start, span.start + end)
                    file = display_name(found.path)
                    yield Problem(file, *where, rule, message, shown, sentence, passage.show, replacement)


def _place(passage: Passage, start: int, end: int) -> tuple[Position, Position]:
    """Where a span of the passage's text starts and ends in its file."""
    line, column = passage.place(end - 1)
    return passage.place(start), (line, column + 1)


def _lines(problem: Problem) -> str:
    """`word_diff` spells out control characters, which a terminal would obey."""
    first = "{}:{}:{}: {}".format(problem.file, *problem.start, problem.message)
    edits = problem.suggestion and word_diff(problem.show(problem.sentence), problem.suggestion)
    return f"{word_diff(first, first)}\n" + (f"    {edits}\n" if edits else "")


def _record(problem: Problem) -> dict[str, Any]:
    names = ("file", "line", "column", "end_line", "end_column")
    record = dict(zip(names, (problem.file, *problem.start, *problem.end), strict=True))
    given = {name: getattr(problem, name) for name in ("rule", "message", "text", "replacement", "suggestion")}
    return record | {name: value for name, value in given.items() if value is not None}


def _sarif(problems: list[Problem]) -> dict[str, Any]:
    rules = [  # GitHub requires all three texts.
        {"id": rule, "shortDescription": {"text": text}, "fullDescription": {"text": text}, "help": {"text": remedy}}
        for rule, (text, remedy) in RULES.items()
    ]
    run = {
        "tool": {"driver": {"name": "dlsm", "version": __version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": list(map(_sarif_result, problems)),
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _sarif_result(problem: Problem) -> dict[str, Any]:
    path = Path(problem.file)
    region = dict(zip(("startLine", "startColumn", "endLine", "endColumn"), problem.start + problem.end, strict=True))
    place = {"artifactLocation": {"uri": path.as_uri() if path.is_absolute() else quote(path.as_posix())}}
    text = problem.message + (f"\nSuggestion: {problem.suggestion}" if problem.suggestion else "")
    # In a SARIF message, braces mark placeholders and brackets mark links.
    text = text.translate(str.maketrans({"{": "{{", "}": "}}", "\\": "\\\\", "[": "\\[", "]": "\\]"}))
    location = {"physicalLocation": place | {"region": region}}
    return {"ruleId": problem.rule, "level": "warning", "message": {"text": text}, "locations": [location]}
