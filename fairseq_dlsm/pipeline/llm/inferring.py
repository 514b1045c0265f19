"""Infer latent counterparts for real sentences, and keep the likeliest pairs as the examples that the model sees."""

import dataclasses
import logging
import math
from collections import Counter
from collections.abc import Sequence
from os.path import commonprefix
from typing import NamedTuple

from scipy.special import log_expit

from fairseq_dlsm.backbones.chat import Chat
from fairseq_dlsm.pipeline.llm.counterparts import Suggestion, with_counterparts, with_matches
from fairseq_dlsm.rewriting.llm.checks import refusal
from fairseq_dlsm.rewriting.llm.contrast import Contrast
from fairseq_dlsm.rewriting.llm.direction import Direction, Request
from fairseq_dlsm.rewriting.llm.edits import Text, find_edits
from fairseq_dlsm.rewriting.llm.judge import Judge, confidence
from fairseq_dlsm.rewriting.llm.knowledge import Example, Knowledge, StyleWord
from fairseq_dlsm.rewriting.llm.prompts import SHOWN_EXAMPLES
from fairseq_dlsm.rewriting.llm.pruning import word_by_word

logger = logging.getLogger(__name__)

LEAST_CONFIDENCE = 0.6
LEAST_GAIN = 0.5
"""In nats of the priors' log-odds."""
RECONSTRUCTION = 3.0
"""Its weight beside the prior's. The ELBO's KL term is weighted down likewise."""
OPEN_EXAMPLES = 8
"""So many of those that a direction of an open style is shown end in a sentence that a person wrote."""
ENDING = 3
ADAPTED = 0.07
"""The model has whims of its own, and may repeat a change of ending in this share of rewrites for no reason."""


class Latent(NamedTuple):
    """A real sentence of `domain`, and what the model wrote for it in `target`."""

    domain: int
    target: int
    real: Text
    inferred: Text
    confidence: float
    """It rests on the reconstruction p(x | y), and is 0 if a check refuses the pair."""


def infer(chat: Chat, knowledge: Knowledge, domain: int, target: int, sentences: Sequence[Text]) -> list[Latent]:
    """A latent for each sentence that the model rewrites at all."""
    direction = Direction(chat, knowledge, domain, target)
    answers = zip(sentences, direction.propose([Request(text) for text in sentences], once=True), strict=True)
    found = [(text, proposal, Text(proposal.text)) for text, proposal in answers if proposal]
    passing = [
        row for row in found if row[0].keys != row[2].keys and not refusal(Request(row[0]), row[2], direction.contrast)
    ]
    passing = [row for row in passing if not direction.contrast.foreign_words(row[2])]
    measures = Judge(direction).measure([text for text, _, _ in passing], [proposal for _, proposal, _ in passing])
    confidences = {text: confidence(row) for (text, _, _), row in zip(passing, measures, strict=True)}
    return [Latent(domain, target, text, inferred, confidences.get(text, 0.0)) for text, _, inferred in found]


def best_examples(knowledge: Knowledge, latents: Sequence[Latent]) -> list[Example]:
    """For each direction, the pairs of most weight: half from its shorter sentences, and half from the longer."""
    directions, examples = sorted({latent[:2] for latent in latents}), []
    for domain, target in directions:
        contrast = Contrast(knowledge, domain, target)
        room = OPEN_EXAMPLES if contrast.is_open else SHOWN_EXAMPLES // (1 + ((target, domain) in directions))
        own = [x for x in latents if x[:2] == (domain, target) and _is_exemplary(x, contrast)]
        own.sort(key=lambda latent: len(latent.real.keys))
        for half in (own[: len(own) // 2], own[len(own) // 2 :]):
            best = sorted(half, key=lambda latent: -_weight(latent, contrast))[: room // 2]
            examples += [Example({domain: x.real.prose, target: x.inferred.prose}, target) for x in best]
    return examples


def _is_exemplary(latent: Latent, contrast: Contrast) -> bool:
    """Whether the pair is sound, and its two sides differ in style as the domains do."""
    gain = contrast.log_odds(latent.real.keys) - contrast.log_odds(latent.inferred.keys)
    styled = contrast.boundary is None or gain >= LEAST_GAIN or (contrast.inflected and gain >= 0)
    return latent.confidence >= LEAST_CONFIDENCE and styled and not contrast.foreign_words(latent.inferred)


def _weight(latent: Latent, contrast: Contrast) -> float:
    """The log of the reconstruction's confidence, times the prior's belief that each side is in its own domain."""
    prior = log_expit(-contrast.log_odds(latent.inferred.keys)) + log_expit(contrast.log_odds(latent.real.keys))
    return RECONSTRUCTION * math.log(latent.confidence) + float(prior)


def confirmed_words(knowledge: Knowledge, latents: Sequence[Latent]) -> list[StyleWord]:
    """The style words, less those that rewrites mostly keep: the counts took a subject for a style there.

    Those of a closed style get their counterparts from the rewrites instead.
    """
    seen, kept, words = Counter[StyleWord](), Counter[StyleWord](), list(knowledge.style_words)
    for ends in sorted({tuple(sorted(latent[:2])) for latent in latents}):
        contrasts, swaps = Contrast.both(knowledge, *ends), Counter[Suggestion]()
        for contrast in contrasts:
            for *_, real, inferred, _ in (x for x in latents if x[:2] == (contrast.domain, contrast.target)):
                if contrast.closed:
                    edits = (part for edit in find_edits(real, inferred) for part in word_by_word(edit))
                    sides = ((real.keys[o.start : o.stop], inferred.keys[n.start : n.stop]) for o, n in edits)
                    swaps.update((contrast.domain, " ".join(old), " ".join(new)) for old, new in sides)
                elif real.keys != inferred.keys:
                    seen.update({word for _, word in contrast.find(real)})
                    kept.update({word for _, word in contrast.find(inferred)})
        words = with_counterparts(words, contrasts, swaps)
    return [word for word in words if seen[word] < 3 or 2 * kept[word] <= seen[word]]


def with_rules(chat: Chat, knowledge: Knowledge, latents: Sequence[Latent]) -> tuple[list[StyleWord], list[Latent]]:
    """Mark as `always` the counterparts of a closed style to which no word adapts, and redo its latents by rule."""
    words, redone = list(knowledge.style_words), list[Latent]()
    for ends in sorted({tuple(sorted(latent[:2])) for latent in latents}):
        contrasts, own = Contrast.both(knowledge, *ends), [x for x in latents if {*x[:2]} == {*ends}]
        if not contrasts[0].closed or contrasts[0].inflected or _adapts(knowledge, own):
            redone += own
            continue
        words = with_matches(chat, contrasts, words)
        for contrast in contrasts:
            way = contrast.domain, contrast.target
            ruled = {word for word in words if word[:2] == way and word.counterpart and contrast.is_own(word.phrase)}
            words = [word._replace(always=True) if word in ruled else word for word in words]
            by_rule = Contrast(dataclasses.replace(knowledge, style_words=words), *way)
            rewrites = [(latent, by_rule.substitute(latent.real)) for latent in own if latent[:2] == way]
            redone += [x._replace(inferred=Text(text), confidence=1.0) if text else x for x, text in rewrites]
    return words, redone


def _adapts(knowledge: Knowledge, latents: Sequence[Latent]) -> bool:
    """Whether words that the target lacks change their endings in a regular way, as a verb does for its subject.

    That shows an inflected style where the text is too short for its counts to.
    """
    endings = Counter[frozenset[str]]()
    for ends in {latent[:2] for latent in latents}:
        contrast = Contrast(knowledge, *ends)
        for *_, real, inferred, _ in (latent for latent in latents if latent[:2] == ends):
            marked = {at for span, _ in contrast.find(real) for at in span}
            swaps = (part for edit in find_edits(real, inferred) for part in word_by_word(edit) if all(part))
            for pair in ((real.keys[old[0]], inferred.keys[new[0]]) for old, new in swaps if old[0] not in marked):
                stem = len(commonprefix(pair))
                inflects = "".join(pair).isalpha() and stem >= max(ENDING, max(map(len, pair)) - ENDING)
                if inflects and contrast.is_own(pair[0]):
                    endings[frozenset(word[stem:] for word in pair)] += 1
    logger.debug("the endings that change in %d rewrites: %s", len(latents), endings)
    return sum(count for _, count in endings.most_common(3) if count > 1) > ADAPTED * len(latents)
