"""Take out of a model what would give its corpus or its maker's machine away: paths, and the private words.

Every list of words is also sorted, since words that are equally common would otherwise stand in the order of the text.
"""

import argparse
import dataclasses
import itertools
import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import regex

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.checkpoints import read_checkpoint, write_checkpoint
from fairseq_dlsm.models.latent.sentences import UNK
from fairseq_dlsm.models.stored_state import StoredState
from fairseq_dlsm.pipeline.workspace import LEXICON_FILE, has_work_inside, locked, move_work_out, write_text
from fairseq_dlsm.rewriting.description import read_description, write_description
from fairseq_dlsm.text.privacy import PrivateWords, holds_secret, is_cipher

logger = logging.getLogger(__name__)

_PATH_FLAG = regex.compile(r"data|priors|lexicon|base|embedder|sentence_prior|.*(dir|path|log_file|_model|_once)")
_PLAIN_WORD = regex.compile(r"\p{L}[\p{L}\p{M}--\p{Lu}]*(?:['’-]\p{L}[\p{L}\p{M}--\p{Lu}]*)?", regex.V1)
_STAND_IN = "x "
"""With its space and a number, it is no word of any text."""

IsPrivate = Callable[[str], bool]


def clean_checkpoint(checkpoint: dict[str, Any], private: PrivateWords, own_dictionary: bool = True) -> StoredState:
    """Clean `checkpoint` in place, and give its new state. A dictionary that the user gave is left as it is."""
    state = StoredState.from_checkpoint(checkpoint["task_state"])

    def is_private(word: str) -> bool:
        return word in private or holds_secret(word)

    changes: dict[str, Any] = {}
    if own_dictionary and not (state.codec.subwords or state.codec.tokenizer):
        changes["symbols"] = _clean_symbols(state.symbols, private)
    if state.codec_state:
        lists = {name: state.codec_state[name].split() for name in ("common_words", "exceptions")}
        kept = {name: " ".join(itertools.filterfalse(is_private, words)) for name, words in lists.items()}
        changes["codec_state"] = {**state.codec_state, **kept}
    if state.whole_word_rates:
        changes["whole_word_rates"] = _clean_rates(state.whole_word_rates, is_private)
    if state.lexicon_state:
        directions = [_clean_direction(each, private, state.symbols) for each in state.lexicon_state["directions"]]
        changes["lexicon_state"] = {**state.lexicon_state, "directions": directions}
    if state.pretrained:
        changes["pretrained"] = {
            **{name: None if os.path.isabs(str(value)) else value for name, value in state.pretrained.items()},
            "styles": _clean_styles(state.pretrained["styles"], is_private),
            "classifier": _clean_classifier(state.pretrained["classifier"], is_private),
        }
    state = dataclasses.replace(state, **changes)
    checkpoint["task_state"] = state.to_checkpoint()
    _forget_paths(checkpoint["cfg"])
    return state


def write_word_lists(state: StoredState, dictionary: Path, out: Path) -> None:
    """Write the dict.txt and the lexicon of a cleaned `state` into `out`. The counts come from `dictionary`."""
    lines = zip(dictionary.read_bytes().decode().split("\n"), state.symbols[UNK + 1 :], strict=False)
    write_text(out / "dict.txt", "".join(f"{old if old.startswith(f'{new} ') else f'{new} 0'}\n" for old, new in lines))
    if state.lexicon is not None:
        state.lexicon.save(out / LEXICON_FILE)


def clean_folder(folder: Path) -> None:
    """Make a model folder of version 0.1 safe to hand over. With no corpus at hand, its own counts say what is rare."""
    description = read_description(folder)
    if has_work_inside(folder):
        with locked(folder / "work", folder):
            move_work_out(folder)
    if (folder / "work").exists():
        raise UserError(f"{folder / 'work'} holds no whole fit, but may hold your text; move it away, or delete it")
    if not description.pop("uncleaned", False):
        logger.info("%s needs no cleaning", folder)
        return
    checkpoint = read_checkpoint(folder / "model.pt")
    old = StoredState.from_checkpoint(checkpoint.get("task_state") or {})
    state = clean_checkpoint(checkpoint, _private_by_counts(old, folder / "dict.txt"))
    write_checkpoint(checkpoint, folder / "model.pt")
    write_word_lists(state, folder / "dict.txt", folder)
    description["sources"] = [{**source, "name": public_name(source["name"])} for source in description["sources"]]
    description["verdict"] = [line for line in description.get("verdict", ()) if not line.startswith(" ")]
    description["warnings"] = [line for line in description.get("warnings", ()) if " gain " not in line]
    write_description(folder, description)
    if old.codec.subwords:
        logger.warning("warning: the subwords of %s can spell whole rare words; only a new fit removes those", folder)
    logger.info("cleaned %s", folder)


def public_name(model: str) -> str:
    """A pretrained model's name on the hub, or else the last part of its path."""
    return os.path.basename(model) if os.path.isabs(model) else model


def _forget_paths(settings: Any) -> None:
    settings = vars(settings) if isinstance(settings, argparse.Namespace) else settings
    for name, value in settings.items():
        if isinstance(value, dict | argparse.Namespace):
            _forget_paths(value)
        elif isinstance(value, str) and (os.sep in value or _PATH_FLAG.fullmatch(name)):
            settings[name] = ""


def _clean_symbols(symbols: Sequence[str], private: PrivateWords) -> list[str]:
    """Only data from version 0.1 has private symbols. Each keeps its id, as one of fairseq's filler words."""
    taken = set(symbols)
    fillers = (filler for number in itertools.count() if (filler := f"madeupword{number:04d}") not in taken)
    return [next(fillers) if at > UNK and symbol in private else symbol for at, symbol in enumerate(symbols)]


def _clean_rates(rates: dict[str, Any], is_private: IsPrivate) -> dict[str, Any]:
    """A private word leaves its rates and its capital behind, since the checks go by shares of the whole text."""
    columns = zip(rates["words"], zip(*rates["log_rates"], strict=True), strict=True)
    ranked = sorted(columns, key=lambda item: (-max(item[1]), item[1], item[0]))
    numbers: dict[str, int] = {}

    def shown(word: str) -> str:
        if not is_private(word):
            return word
        stand_in = f"{_STAND_IN}{numbers.setdefault(word.lower(), len(numbers))}"
        return stand_in.capitalize() if word[0].isupper() else stand_in

    return {
        "words": [word if word.lower().startswith(_STAND_IN) else shown(word) for word, _ in ranked],
        "log_rates": [list(row) for row in zip(*(column for _, column in ranked), strict=True)],
    }


def _clean_styles(styles: dict[str, Any], is_private: IsPrivate) -> dict[str, Any]:
    words, totals = styles["words"], styles["counts"].sum(0).tolist()
    kept = sorted((at for at, word in enumerate(words) if not is_private(word)), key=lambda n: (-totals[n], words[n]))
    counterparts = {
        direction: {
            word: options
            for word in sorted(table)
            if not is_private(word) and (options := [option for option in table[word] if not is_private(option[0])])
        }
        for direction, table in styles["counterparts"].items()
    }
    marks = {direction: marks[kept] for direction, marks in styles["marks"].items()}
    columns = {"words": [words[at] for at in kept], "counts": styles["counts"][:, kept], "marks": marks}
    return {**styles, **columns, "counterparts": counterparts}


def _clean_classifier(classifier: dict[str, Any], is_private: IsPrivate) -> dict[str, Any]:
    """Its features are words, pairs of words and, after two spaces, lengths. The last row of weights is the bias."""
    features = classifier["features"]
    kept = [at for at, text in enumerate(features) if text.startswith("  ") or not any(map(is_private, text.split()))]
    kept.sort(key=features.__getitem__)
    return {**classifier, "features": [features[at] for at in kept], "weights": classifier["weights"][[*kept, -1]]}


def _clean_direction(direction: dict[str, Any], private: PrivateWords, symbols: Sequence[str]) -> dict[str, Any]:
    """A lexicon keeps its rare words if they are plain ones. In a cipher, where most are not, any shape will do."""
    table = direction["words"]
    odd = [2 * sum(not _PLAIN_WORD.fullmatch(word) for word in side) > len(side) for side in _sides(table)]

    def may_stay(word: str, side: int) -> bool:
        plain = odd[side] or _PLAIN_WORD.fullmatch(word) is not None
        return word not in private or (plain and word.lower() not in private.secret)

    ranks = {symbol.lower(): rank for rank, symbol in reversed(list(enumerate(symbols)))}
    words = {
        word: found
        for word in sorted(table, key=lambda word: (ranks.get(word.lower(), len(symbols)), word))
        if may_stay(word, 0) and (found := [entry for entry in table[word] if may_stay(entry[0], 1)])
    }
    return {**direction, "words": words}


def _sides(table: dict[str, Any]) -> tuple[set[str], set[str]]:
    return set(table), {word for found in table.values() for word, _ in found}


def _private_by_counts(state: StoredState, dictionary: Path) -> PrivateWords:
    counts: Counter[str] = Counter()
    for word, count in _counted_words(state, dictionary):
        counts[word.lower()] += round(count)
    listed = set(_listed_words(state))
    secret = set() if is_cipher(state.symbols) else {word.lower() for word in listed if holds_secret(word)}
    return PrivateWords(frozenset(word.lower() for word in listed if counts[word.lower()] < 2), frozenset(secret))


def _counted_words(state: StoredState, dictionary: Path) -> Iterator[tuple[str, float]]:
    """Each word with about how often it was seen."""
    if not (state.codec.subwords or state.codec.tokenizer):
        rows = (line.split(" ") for line in dictionary.read_bytes().decode().split("\n") if line)
        yield from ((row[0], 2 if row[0].startswith("madeupword") else int(row[1])) for row in rows)
        return
    styles = (state.pretrained or {}).get("styles")
    exact = dict(zip(styles["words"], styles["counts"].sum(0).tolist(), strict=True)) if styles else {}
    yield from exact.items()
    yield from ((word, state.rates.occurrences(word)) for word in state.rates.words if word.lower() not in exact)


def _listed_words(state: StoredState) -> Iterator[str]:
    yield from (*state.codec.casing.common, *state.codec.exceptions, *state.rates.words)
    if not (state.codec.subwords or state.codec.tokenizer):
        yield from state.symbols[UNK + 1 :]
    for direction in (state.lexicon_state or {}).get("directions", ()):
        yield from itertools.chain(*_sides(direction["words"]))
    if state.pretrained:
        yield from state.pretrained["styles"]["words"]
        yield from (word for text in state.pretrained["classifier"]["features"] for word in text.split())
