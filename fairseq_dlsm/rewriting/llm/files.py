"""The files of an `llm` model's folder. People may edit all but the counts."""

import dataclasses
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.rewriting.llm.contrast import Contrast
from fairseq_dlsm.rewriting.llm.edits import Text
from fairseq_dlsm.rewriting.llm.knowledge import Boundary, Detector, Example, Knowledge, StyleWord
from fairseq_dlsm.rewriting.proposing import Domain
from fairseq_dlsm.storage import Format, read_record, whole_file
from fairseq_dlsm.text.codec import Codec
from fairseq_dlsm.text.reading import bare_lines, decode, read_bytes

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

COUNTS, EXAMPLES, STYLES = "counts.json", "examples.toml", "styles.toml"
_COUNTS, _EXAMPLES, _STYLES = Format(), Format(), Format()
_EXAMPLES_HEAD = """\
# The pairs that the language model is shown. They quote your text: read them before you share the folder.
# `inferred` names the side that the model wrote. A pair without it is your own, and goes before those.
"""
_STYLES_HEAD = """\
# `descriptions` tell the language model what each domain is like. A table [from.A.to.B] lists words of A that do not
# belong in B: those in `change` are the model's to reword, those in `suggest` come with a counterpart, and those in
# `allow` may change or stay. Those in `always` are replaced by rule, if the style is nothing but such words.
"""


def guide_file(folder: Path, domain: str | None) -> Path:
    return folder / ("guide.md" if domain is None else f"guide.{domain}.md")


def write_knowledge(folder: Path, knowledge: Knowledge) -> None:
    names = [domain.name for domain in knowledge.domains]
    counted = {
        "codec": knowledge.codec.to_state(),
        "translates": knowledge.translates,
        "boundaries": [[*ends, *boundary] for ends, boundary in knowledge.boundaries.items()],
        "counts": knowledge.counts,
        "detectors": [[*ends, *detector] for ends, detector in knowledge.detectors.items()],
    }
    _write(folder / COUNTS, json.dumps(_COUNTS.stamp(counted), ensure_ascii=False, separators=(",", ":")))
    _write(folder / STYLES, _STYLES_HEAD + "\n".join([f"format = {_STYLES.version}", *_style_lines(knowledge)]))
    _write(folder / EXAMPLES, f"{_EXAMPLES_HEAD}format = {_EXAMPLES.version}{_blocks(knowledge.examples, names)}")
    for domain, guide in knowledge.guides.items():
        _write(guide_file(folder, None if domain is None else names[domain]), guide.rstrip())


def append_examples(folder: Path, examples: Sequence[Example], names: Sequence[str]) -> None:
    """What people have written in the file stays as it is."""
    written = _read(folder / EXAMPLES).rstrip() if (folder / EXAMPLES).exists() else ""
    _write(folder / EXAMPLES, (written or f"{_EXAMPLES_HEAD}format = {_EXAMPLES.version}") + _blocks(examples, names))


def read_knowledge(folder: Path, names: Sequence[str]) -> Knowledge:
    counted = read_record(folder / COUNTS, _COUNTS, ("codec", "translates", "boundaries", "counts"))
    with _naming(folder / COUNTS, "copy it again"):
        codec = Codec.from_state(counted["codec"])
        boundaries = {(one, other): Boundary(*rest) for one, other, *rest in counted["boundaries"]}
        detectors = {(one, other): Detector(*rest) for one, other, *rest in counted.get("detectors", ())}
        if any(len(counts) != len(names) for counts in counted["counts"].values()):
            raise ValueError("it does not fit the domains of model.json")
    guides = {at: guide_file(folder, name) for at, name in [(None, None), *enumerate(names)]}
    knowledge = Knowledge([], codec, counted["counts"], boundaries, detectors=detectors)
    with _naming(folder / STYLES, "mend it as its first lines say"):
        styles = _read_table(folder / STYLES, _STYLES)
        _only(styles, "format", "descriptions", "from")
        described = {_index(name, names): _string(words) for name, words in _table(styles, "descriptions").items()}
        style_words = list(_style_words(_table(styles, "from"), names))
    return dataclasses.replace(
        knowledge,
        domains=[Domain(name, described.get(at, "")) for at, name in enumerate(names)],
        style_words=style_words,
        examples=read_examples(folder, names),
        guides={at: _read(path) for at, path in guides.items() if path.is_file()},
        translates=counted["translates"],
    )


def read_examples(folder: Path, names: Sequence[str]) -> list[Example]:
    with _naming(folder / EXAMPLES, 'give each [[example]] a line text.DOMAIN = "..." for two domains'):
        stored = _read_table(folder / EXAMPLES, _EXAMPLES)
        _only(stored, "format", "example")
        examples = []
        if not isinstance(blocks := stored.get("example", []), list):
            raise ValueError("example must be in double brackets")
        for number, block in enumerate(blocks, 1):
            _only(block, "text", "inferred")
            texts = {_index(name, names): " ".join(_string(t).split()) for name, t in _table(block, "text").items()}
            if len(texts) < 2 or not all(texts.values()):
                raise ValueError(f"example {number} lacks a text")
            examples.append(Example(texts, _index(block["inferred"], names) if "inferred" in block else None))
    return examples


def _blocks(examples: Sequence[Example], names: Sequence[str]) -> str:
    blocks = []
    for texts, inferred in examples:
        lines = [f"text.{_key(names[domain])} = {_quote(text)}" for domain, text in sorted(texts.items())]
        lines += [] if inferred is None else [f"inferred = {_quote(names[inferred])}"]
        blocks.append("\n".join(["\n\n[[example]]", *lines]))
    return "".join(blocks)


def _style_lines(knowledge: Knowledge) -> Iterator[str]:
    yield "\n[descriptions]"
    yield from (f"{_key(name)} = {_quote(description)}" for name, description in knowledge.domains)
    for ends, group in groupby(sorted(knowledge.style_words, key=lambda word: word[:2]), lambda word: word[:2]):
        words, contrast = list(group), Contrast(knowledge, *ends)
        needed = [word for word in words if word.required or contrast.is_own(word.phrase)]
        yield "\n[from.{}.to.{}]".format(*(_key(knowledge.domains[end].name) for end in ends))
        for word in (word for word in needed if word.counterpart):
            yield f"{'always' if word.always else 'suggest'}.{_quote(word.phrase)} = {_quote(word.counterpart)}"
        lists = {"change": [w for w in needed if not w.counterpart], "allow": [w for w in words if w not in needed]}
        for name, listed in lists.items():
            yield from [f"{name} = [", *(f"  {_quote(word.phrase)}," for word in listed), "]"]


def _style_words(tables: Mapping[str, Any], names: Sequence[str]) -> Iterator[StyleWord]:
    for domain in tables:
        _only(_table(tables, domain), "to")
        for target in (targets := _table(tables[domain], "to")):
            _only(lists := _table(targets, target), "always", "suggest", "change", "allow")
            ends = _index(domain, names), _index(target, names)
            rows = [(kind, *row) for kind in ("always", "suggest") for row in _table(lists, kind).items()]
            for kind in ("change", "allow"):
                if isinstance(listed := lists.get(kind, ()), str):
                    raise ValueError(f'{kind} must be a list, such as ["{listed}"]')
                rows += [(kind, phrase, "") for phrase in listed]
            for kind, phrase, counterpart in rows:
                if keys := Text(_string(phrase).strip()).keys:
                    spelt = phrase if phrase == keys[0].capitalize() else " ".join(keys)
                    always = bool(_string(counterpart).strip()) and kind == "always"
                    yield StyleWord(*ends, spelt, counterpart, always, required=kind != "allow")


@contextmanager
def _naming(path: Path, remedy: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except (ValueError, TypeError, AttributeError, KeyError) as error:
        raise UserError(f"{path} cannot be read ({error}); {remedy}") from None


def _table(table: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    if not isinstance(value := table.get(key, {}), dict):
        raise ValueError(f'{key} must be followed by a dot and a name, as in {key}.NAME = "..."')
    return value


def _only(table: Mapping[str, Any], *keys: str) -> None:
    if unknown := sorted(table.keys() - keys):
        raise ValueError(f"{unknown[0]!r} is none of {', '.join(keys)}")


def _index(name: str, names: Sequence[str]) -> int:
    if name not in names:
        raise ValueError(f"{name!r} is none of the domains {', '.join(names)}")
    return names.index(name)


def _string(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{value!r} lacks its quotes")
    return value


def _key(name: str) -> str:
    return name if name.isascii() else _quote(name)


def _quote(text: str) -> str:
    """JSON's strings are TOML's too, but for one character."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _read(path: Path) -> str:
    return "\n".join(bare_lines(decode(read_bytes(path), str(path))[0]))


def _read_table(path: Path, kind: Format) -> dict[str, Any]:
    """Who empties or deletes a file means that it holds nothing."""
    return kind.upgrade({"format": 1, **tomllib.loads(_read(path) if path.exists() else "")}, path)


def _write(path: Path, text: str) -> None:
    with whole_file(path) as partial:
        partial.write_bytes(f"{text}\n".encode())
