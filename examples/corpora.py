"""How each public set's original files become a corpus folder. Every shuffle is seeded."""

import random
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.words import CLITICS, split_prose

Files = dict[str, list[str]]
"""Lines by file name."""
Item = TypeVar("Item")

DECIPHER_HELD_OUT = {"test": 10_000, "valid": 2_000}
FORMALITY_HELD_OUT = {"test": 300, "valid": 300}
FORMALITY_MARGIN = 0.5
"""Sentences whose mean rating, from -3 to 3, lies nearer to 0 are left out."""

_CYRILLIC = {"lj": "љ", "nj": "њ", "dž": "џ"} | dict(
    zip("abcčćdđefghijklmnoprsštuvzž", "абцчћдђефгхијклмнопрсштувзж", strict=True)
)


def yelp(originals: Files) -> Files:
    """Li et al.'s valid and test, four references, and Shen et al.'s dev and test less all those lines to train on."""
    files = {}
    for label, (source, target) in enumerate([("neg", "pos"), ("pos", "neg")]):
        files[f"valid.{source}"] = originals[f"li.sentiment.dev.{label}"]
        files[f"test.{source}"] = originals[f"li.sentiment.test.{label}"]
        files[f"test.{source}-{target}.li_raw"] = _last_cells(originals[f"li.reference.{label}"])
        for number in range(4):
            lines = _last_cells(originals[f"luo.reference{number}.{label}"])
            files[f"test.{source}-{target}.ref{number}"] = [line.lower() for line in lines]
    held_out = {line for lines in files.values() for line in lines}
    for label, domain in enumerate(["neg", "pos"]):
        lines = originals[f"shen.sentiment.dev.{label}"] + originals[f"shen.sentiment.test.{label}"]
        files[f"train.{domain}"] = [line for line in lines if line and line not in held_out]
    return files


def shakespeare(originals: Files) -> Files:
    """The split of Jhamtani et al., with each training side shuffled on its own."""
    files = {name.removesuffix(".nltktok"): lines for name, lines in originals.items()}
    for domain in ("modern", "original"):
        files[f"train.{domain}"] = shuffled(files[f"train.{domain}"], domain)
    return files | _test_references(files, "modern", "original")


def decipher(originals: Files) -> Files:
    """Distinct Yelp sentences: parallel valid and test, and disjoint halves to train on. The cipher of w is __w__."""

    def encipher(lines: list[str]) -> list[str]:
        return [" ".join(f"__{word}__" for word in line.split()) for line in lines]

    parts = _hold_out((line for lines in originals.values() for line in lines), DECIPHER_HELD_OUT)
    plain, hidden = _halves(parts.pop("train"))
    files = {"train.plain": plain, "train.cipher": encipher(hidden)}
    for split, lines in parts.items():
        files |= {f"{split}.plain": lines, f"{split}.cipher": encipher(lines)}
    return files | _test_references(files, "cipher", "plain")


def sr_bs(originals: Files) -> Files:
    """DSLCC news to train on, FLORES-200 as valid, and NTREX as test. DSLCC's Serbian is respelt in Cyrillic."""
    news = [line.rpartition("\t") for line in originals["test-gold.txt"] + originals["test-ne-gold.txt"]]
    texts = {
        "train.srcyr": [_cyrillic(text) for text, _, label in news if label == "sr" and "#NE#" not in text],
        "train.bs": [text for text, _, label in news if label == "bs" and "#NE#" not in text],
        "valid.srcyr": originals["srp_Cyrl.devtest"],
        "valid.bs": originals["bos_Latn.devtest"],
        "test.srcyr": originals["newstest2019-ref.srp-Cyrl.txt"],
        "test.bs": originals["newstest2019-ref.bos.txt"],
    }
    files = {name: [_tokenized(line) for line in lines] for name, lines in texts.items()}
    files |= {f"ntrex.{domain}": files[f"test.{domain}"] for domain in ("srcyr", "bs")}
    return files | _test_references(files, "srcyr", "bs")


def formality(originals: Files) -> Files:
    """Sentences of clear formality, from rows that start with the mean rating and end with the sentence."""
    rows = [line.split("\t") for lines in originals.values() for line in lines if line]
    ratings = {_tokenized(row[-1]).lower(): float(row[0]) for row in rows if len(row) > 1}
    files = {}
    for domain, sign in (("formal", 1), ("informal", -1)):
        lines = (line for line, rating in ratings.items() if sign * rating >= FORMALITY_MARGIN)
        files |= {f"{split}.{domain}": part for split, part in _hold_out(lines, FORMALITY_HELD_OUT).items()}
    return files


def en_de(originals: Files) -> Files:
    """English from one half of Multi30k's pairs and German from the other; newstest2016 stays raw."""
    pairs = list(zip(originals["train.lc.norm.tok.en"], originals["train.lc.norm.tok.de"], strict=True))
    halves = _halves(shuffled(range(len(pairs)), "pairs"))
    files = {}
    for side, (domain, code) in enumerate([("en", "eng"), ("de", "deu")]):
        files[f"train.{domain}"] = [pairs[index][side] for index in halves[side]]
        files[f"valid.{domain}"] = originals[f"val.lc.norm.tok.{domain}"]
        files[f"test.{domain}"] = originals[f"test_2016_flickr.lc.norm.tok.{domain}"]
        files[f"newstest2016.{domain}"] = originals[f"newstest2016.{code}"]
    return files | _test_references(files, "en", "de")


BUILDERS: dict[str, Callable[[Files], Files]] = {
    build.__name__: build for build in (yelp, shakespeare, decipher, sr_bs, formality, en_de)
}


def write_corpus(files: Files, folder: Path) -> None:
    """Write each file whole, and none if one of them would replace other text."""
    contents = {folder / name: "".join(f"{line}\n" for line in files[name]).encode() for name in sorted(files)}
    for path, content in contents.items():
        if not content:
            raise UserError(f"the originals give no lines for {path.name}; check that they are complete")
        if path.exists() and path.read_bytes() != content:
            raise UserError(f"{path} exists and holds other text; remove it, or choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in contents.items():
        partial = folder / f".{path.name}.partial"
        partial.write_bytes(content)
        partial.replace(path)
    sizes = ", ".join(f"{len(lines):,} lines in {name}" for name, lines in files.items() if name.startswith("train."))
    print(f"wrote {folder}: {sizes}", file=sys.stderr)


def shuffled(items: Iterable[Item], seed: str) -> list[Item]:
    """The items in an order that depends only on `seed` and their number."""
    result = list(items)
    random.Random(seed).shuffle(result)
    return result


def _hold_out(lines: Iterable[str], sizes: dict[str, int]) -> Files:
    """Deal the distinct lines into splits of the given sizes, and the rest into train."""
    rest = shuffled(dict.fromkeys(filter(None, lines)), "splits")
    parts = {}
    for split, size in sizes.items():
        parts[split], rest = rest[:size], rest[size:]
    return parts | {"train": rest}


def _halves(items: list[Item]) -> tuple[list[Item], list[Item]]:
    half = len(items) // 2
    return items[:half], items[half : 2 * half]


def _test_references(files: Files, first: str, second: str) -> Files:
    """In a parallel test set, each side is the other's reference."""
    return {f"test.{a}-{b}.ref0": files[f"test.{b}"] for a, b in ((first, second), (second, first))}


def _last_cells(lines: list[str]) -> list[str]:
    return [line.rpartition("\t")[2] for line in lines]


def _tokenized(line: str) -> str:
    return " ".join(word.token for word in split_prose(line, CLITICS))


def _cyrillic(line: str) -> str:
    def respell(match: re.Match[str]) -> str:
        letter = _CYRILLIC[match[0].lower()]
        return letter.upper() if match[0][0].isupper() else letter

    spellings = (form for latin in _CYRILLIC for form in (latin, latin.title(), latin.upper()))
    return re.sub("|".join(spellings), respell, line)
