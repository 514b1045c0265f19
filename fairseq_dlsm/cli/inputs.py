"""What `dlsm transfer` and `dlsm check` share: their flags, their files and folders, and their model."""

import argparse
import contextlib
import dataclasses
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_dlsm.cli.remembering import Cache, Remembering, cache_folder, fingerprint
from fairseq_dlsm.documents import FORMATS, SUFFIXES, Document, read_document, read_glossary, read_terms
from fairseq_dlsm.documents.columns import NoColumn
from fairseq_dlsm.documents.kinds import UnknownFormat, suffix_of
from fairseq_dlsm.documents.terms import read_lists
from fairseq_dlsm.documents.transferring import SETTINGS
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.rewriting.description import read_description, teacher_folder, work_folder

logger = logging.getLogger(__name__)

MOST_NAMED = 10
_BESIDE_THE_MODEL = {"model", "paths", "run", "command", "error_status", "cpu", *SETTINGS}
_BESIDE_THE_MODEL |= {"out", "diff", "json", "sarif", "suggest"}
"""The arguments that do not change what a model makes of a text."""


class Input(NamedTuple):
    path: str
    place: Path
    """Where it belongs within a folder of outputs."""
    document: Document | None
    """None for a file of a folder that is no document."""


def add_running_flags(parser: argparse.ArgumentParser) -> None:
    """The flags that `load_model` reads."""
    parser.add_argument("--cpu", action="store_true", help="use no GPU")
    parser.add_argument("--endpoint", metavar="URL", help="for an llm model: an OpenAI-compatible server to ask")
    parser.add_argument("--base", metavar="NAME", help="for an llm model: another language model, or the server's name")
    parser.add_argument("--escalate", action="store_true", help="for a pretrained model: ask its teacher when in doubt")
    parser.add_argument("--teacher", type=Path, metavar="FOLDER", help="the llm model to escalate to, if not its own")


def load_model(args: argparse.Namespace) -> Any:
    from fairseq_dlsm import hub

    flags = {name: getattr(args, name) for name in ("endpoint", "base", "escalate", "teacher")}
    return hub.load(args.model, "cpu" if args.cpu else None, **flags)


def add_model_flags(parser: argparse.ArgumentParser, wanted: str) -> None:
    parser.add_argument("--to", required=True, metavar="DOMAIN", help=wanted)
    parser.add_argument("--from", dest="source", metavar="DOMAIN", help="the text's domain (default: the likeliest)")
    add_running_flags(parser)
    parser.add_argument("--no-cache", action="store_true", help="neither recall earlier rewrites nor keep these")
    add = parser.add_argument_group("terms").add_argument
    add("--keep", action="append", default=[], metavar="FILE", help="terms that must stay as they are, one a line")
    add("--avoid", action="append", default=[], metavar="FILE", help="terms that the text must not have, one a line")
    add("--replace", action="append", default=[], metavar="FILE", help="a table of terms and what each must become")


def add_document_flags(parser: argparse.ArgumentParser) -> Any:
    """Returns their group, for a command to add its own."""
    add = (group := parser.add_argument_group("documents")).add_argument
    add("--format", choices=FORMATS, help="the kind of document (default: by the file's suffix or content)")
    add("--column", metavar="NAME", help="the column of a table that holds the text")
    add("--headings", action="store_true", help="read Markdown's headings too")
    add("--encoding", metavar="NAME", help="such as cp1252 (default: told from the file)")
    return group


def model_options(args: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `Model.check`, which `Model.rewrite` takes too."""
    if "-" in args.keep + args.avoid + args.replace and "-" in args.paths:
        raise UserError("standard input cannot hold both the text and the terms; put the terms in a file")
    options = {"to": args.to, "source": args.source}
    for name in ("keep", "avoid"):
        lists = (read_terms(path, args.encoding, header=name == "avoid") for path in getattr(args, name))
        options[name] = tuple(term for terms in lists for term in terms)
    entries = (entry for path in args.replace for entry in read_glossary(path, args.encoding).items())
    return options | {"replace": dict(entries)}


@contextlib.contextmanager
def remembering(args: argparse.Namespace, options: dict[str, Any], cached: bool = True) -> Iterator[Remembering]:
    """The command's model, for calls with these `options`."""

    def load() -> Any:
        model = load_model(args)
        model.rewrite([], **options)  # It refuses bad flags before anything is typed.
        return model

    read_description(Path(args.model))
    with contextlib.closing(Cache(cache_folder() if cached and not args.no_cache else None)) as cache:
        settings = {name: value for name, value in vars(args).items() if name not in _BESIDE_THE_MODEL} | options
        if cache and (args.escalate or args.teacher):
            settings["teacher"] = fingerprint(teacher_folder(Path(args.model), args.teacher), {}).hex()
        known_as = fingerprint(Path(args.model), settings) if cache else b""
        yield Remembering(load, cache, known_as, read_lists(Path(args.model)))


def is_many(paths: Sequence[str]) -> bool:
    """Whether the paths are several, or a folder."""
    return len(paths) > 1 or os.path.isdir(paths[0])


def read_inputs(args: argparse.Namespace, out: str | None = None) -> list[Input]:
    """Every file that the paths name, read through, so that a fault in any shows before work starts on the first.

    Of a folder, hidden files are left out, and so are the model, its working files and the folder `out`.
    """
    settings = {name: value for name, value in vars(args).items() if name in SETTINGS}
    if not is_many(args.paths):
        (document := read_document(args.paths[0], **settings)).check()
        return [Input(args.paths[0], Path(Path(args.paths[0]).name), document)]
    inputs: dict[Path, Input] = {}
    leave_out = [Path(other).resolve() for other in (args.model, work_folder(Path(args.model)), out) if other]
    for path in args.paths:
        if not os.path.isdir(path):
            inputs[Path(path).resolve()] = Input(path, Path(Path(path).name), _read(path, settings))
            continue
        root = Path(os.path.abspath(path)).name if len(args.paths) > 1 else ""
        for file in _files(Path(path), leave_out):
            found = Input(str(file), Path(root, file.relative_to(path)), _read_if_document(file, settings))
            inputs.setdefault(file.parent.resolve() / file.name, found)
    if others := [found.path for found in inputs.values() if found.document is None]:
        more = f", and {len(others) - MOST_NAMED:,} more" if len(others) > MOST_NAMED else ""
        logger.info("not read as documents: %s%s", ", ".join(others[:MOST_NAMED]), more)
    if len(others) == len(inputs):
        raise UserError(f"{', '.join(args.paths)} has no document that ends in {', '.join(SUFFIXES)}; check the path")
    return list(inputs.values())


def _files(folder: Path, leave_out: list[Path]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$")):  # The latter is Word's lock on an open file.
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink() and path.resolve() not in leave_out:
            yield from _files(path, leave_out)


def _read(path: str, settings: dict[str, Any]) -> Document:
    """One of several documents. A flag such as `--column` holds for the kinds that it fits."""
    own = dict(settings)
    document = read_document(path, format=own.pop("format"), encoding=own.pop("encoding"))
    for name, value in own.items():
        with contextlib.suppress(UserError):
            document = dataclasses.replace(document, layout=dataclasses.replace(document.layout, **{name: value}))
    document.check()
    return document


def _read_if_document(file: Path, settings: dict[str, Any]) -> Document | None:
    try:
        return _read(str(file), settings) if suffix_of(file) in SUFFIXES else None
    except (UnknownFormat, NoColumn):
        return None
