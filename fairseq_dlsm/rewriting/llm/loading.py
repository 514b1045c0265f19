"""Open the folder of an `llm` model, and teach it pairs."""

import dataclasses
import functools
import logging
from collections.abc import Mapping, Sequence
from itertools import permutations
from pathlib import Path

from fairseq_dlsm.backbones.chat import Chat
from fairseq_dlsm.backbones.chat.bases import Base, Serving, chat_of
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.rewriting.choosing import Chooser
from fairseq_dlsm.rewriting.description import DESCRIPTION, read_description
from fairseq_dlsm.rewriting.llm import files
from fairseq_dlsm.rewriting.llm.judge import confidence
from fairseq_dlsm.rewriting.llm.knowledge import Example, Knowledge
from fairseq_dlsm.rewriting.llm.proposer import LEFT, Proposer
from fairseq_dlsm.rewriting.rewriter import Rewriter
from fairseq_dlsm.rewriting.weights import CONFIDENCE, Scores
from fairseq_dlsm.storage import holding
from fairseq_dlsm.text.privacy import holds_secret

logger = logging.getLogger(__name__)

MIN_CONFIDENCE = 0.6


def open_folder(folder: Path, device: str | None, serving: Serving) -> Rewriter:
    try:
        base = Base(**read_description(folder)["base"])
    except (KeyError, TypeError):
        raise UserError(f"{folder / DESCRIPTION} is damaged: it does not name its base; copy it again") from None
    return rewriter_of(chat_of(base, serving, device), _read(folder), folder)


def open_without_network(folder: Path) -> Rewriter:
    knowledge = _read(folder)
    off_style = Proposer(None, knowledge).is_off_style  # type: ignore[arg-type]
    return Rewriter.without_network(knowledge.domains, knowledge.codec, knowledge.profile, off_style)


def rewriter_of(chat: Chat, knowledge: Knowledge, folder: Path | None = None) -> Rewriter:
    """With a `folder` to store them in, it can be taught pairs."""
    proposer = Proposer(chat, knowledge)
    parts = {"checks": (), "gate": lambda *_: True, "retry": proposer.retry, "reads_glossary": True}
    chooser = Chooser(proposer, [], _rank, lambda scores, _: confidence(scores), knowledge.profile, **parts)  # type: ignore[arg-type]
    return Rewriter(
        knowledge.domains,
        knowledge.codec,
        chooser,
        min_confidence=MIN_CONFIDENCE,
        off_style=proposer.is_off_style,
        prepare=proposer.prepare,
        learn=functools.partial(_learn, proposer, folder) if folder else None,
    )


def add_pairs(folder: Path, pairs: Sequence[Mapping[str, str]]) -> int:
    """Add the user's pairs to a finished model's examples, and count the new ones."""
    names = read_description(folder)["domains"]
    given = as_examples(pairs, names)
    with holding(folder):
        known = [example for example in files.read_examples(folder, names) if example.inferred is None]
        changes = _rewrites(given).items() - _rewrites(known).items()
        new = [e for e in given if e not in known or not changes.isdisjoint(_rewrites([e]).items())]
        if new:
            files.append_examples(folder, new, names)
    return len(new)


def _rewrites(examples: Sequence[Example]) -> dict[tuple[int, str, int], str]:
    """What each text becomes in each other domain. The latest pair counts, so an earlier one can be taught again."""
    return {(one, e.texts[one], other): e.texts[other] for e in examples for one, other in permutations(e.texts, 2)}


def as_examples(pairs: Sequence[Mapping[str, str]], names: Sequence[str]) -> list[Example]:
    """Each pair once, but for those that a folder may not hold."""
    if odd := [item for pair in pairs for both in pair.items() for item in both if not isinstance(item, str)]:
        raise UserError(f"a pair maps domains to texts, and {odd[0]!r:.40} is no string")
    places = {name.casefold(): at for at, name in enumerate(names)}
    if unknown := [name for pair in pairs for name in pair if name.casefold() not in places]:
        raise UserError(f"the pairs have a column {unknown[0]!r}; the model's domains are {', '.join(names)}")
    rows = (
        {places[name.casefold()]: " ".join(text.split()) for name, text in p.items() if text.strip()} for p in pairs
    )
    distinct = list({frozenset(row.items()): row for row in rows if len(row) > 1}.values())
    safe = [row for row in distinct if not any(map(holds_secret, row.values()))]
    if left_out := len(distinct) - len(safe):
        logger.warning(
            "%d pairs are kept out of the examples, since they have an address, key or long number", left_out
        )
    return [Example(row) for row in safe]


def _learn(proposer: Proposer, folder: Path, pairs: Sequence[Mapping[str, str]]) -> int:
    added = add_pairs(folder, pairs)
    examples = files.read_examples(folder, [domain.name for domain in proposer.knowledge.domains])
    proposer.adopt(dataclasses.replace(proposer.knowledge, examples=examples))
    return added


def _read(folder: Path) -> Knowledge:
    description = read_description(folder)
    names = description.get("domains")
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise UserError(f"{folder / DESCRIPTION} is damaged: it does not list its domains; copy it again")
    settings = {name: description[name] for name in ("negation", "language") if name in description}
    return dataclasses.replace(files.read_knowledge(folder, names), **settings)


def _rank(scores: Scores, _strength: float) -> float:
    """The sentence itself comes last, since it is a candidate only where the model wrote nothing else."""
    return scores[CONFIDENCE] - scores[LEFT] if LEFT in scores else -100.0
