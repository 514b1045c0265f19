"""From the user's text to what the `llm` preset knows."""

import dataclasses
import logging
import statistics
from collections import Counter
from collections.abc import Container, Sequence
from itertools import combinations, permutations

from fairseq_dlsm.backbones.chat import Chat
from fairseq_dlsm.pipeline.llm import inferring
from fairseq_dlsm.pipeline.llm.counting import count_terms, with_boundaries, with_triples
from fairseq_dlsm.pipeline.llm.describing import describe, describe_alone
from fairseq_dlsm.pipeline.llm.detecting import with_detectors
from fairseq_dlsm.pipeline.llm.inferring import Latent
from fairseq_dlsm.pipeline.llm.words import find_style_words
from fairseq_dlsm.rewriting.llm.contrast import Contrast
from fairseq_dlsm.rewriting.llm.edits import Text
from fairseq_dlsm.rewriting.llm.knowledge import Knowledge
from fairseq_dlsm.text.privacy import holds_secret

logger = logging.getLogger(__name__)

ROUNDS = (12, 18)
"""The sentences of each domain that get a latent: first without examples, and then with the best of those."""
SHORTEST, LONGEST = 6, 28
"""The words and marks of a sentence that may become an example."""
CONSIDERED = 2000


def learn(
    chat: Chat, knowledge: Knowledge, domains: Sequence[Sequence[Text]], private: Container[str], seed: int
) -> tuple[Knowledge, list[Latent]]:
    """`knowledge` has what the user gave, and `domains` are the sentences of each, in random order."""
    knowledge = with_boundaries(dataclasses.replace(knowledge, counts=count_terms(domains, private)), domains, seed)
    knowledge = with_detectors(with_triples(knowledge, domains), domains)
    for ends in combinations(range(len(domains)), 2):
        if ends in knowledge.boundaries and not knowledge.translates:
            logger.info("finding the style words of %s and %s", *(knowledge.domains[end].name for end in ends))
            knowledge = _with_styles(chat, knowledge, domains, private, *ends)
    if len(domains) == 2 and sum(map(bool, domains)) == 1 and not (knowledge.guides or knowledge.examples):
        knowledge = _with_opposite(chat, knowledge, domains, private)
    given, latents = knowledge.examples, list[Latent]()
    used = {Text(text).keys for example in given for text in example.texts.values()}
    covered = Counter[str]()
    for number, size in enumerate(ROUNDS, 1):
        for domain, target in permutations(range(len(domains)), 2):
            unused = [text for text in domains[domain][:CONSIDERED] if text.keys not in used]
            if sentences := _typical(Contrast(knowledge, domain, target), unused, size, covered):
                names = (knowledge.domains[end].name for end in (domain, target))
                logger.info("round %d of %d: inferring counterparts from %s to %s", number, len(ROUNDS), *names)
                used.update(text.keys for text in sentences)
                latents += inferring.infer(chat, knowledge, domain, target, sentences)
        knowledge = dataclasses.replace(knowledge, style_words=inferring.confirmed_words(knowledge, latents))
        knowledge = dataclasses.replace(knowledge, examples=[*inferring.best_examples(knowledge, latents), *given])
    style_words, latents = inferring.with_rules(chat, knowledge, latents)
    examples = [*inferring.best_examples(knowledge, latents), *given]
    return dataclasses.replace(knowledge, style_words=style_words, examples=examples), latents


def _with_styles(
    chat: Chat, knowledge: Knowledge, domains: Sequence[Sequence[Text]], private: Container[str], *ends: int
) -> Knowledge:
    if not all(knowledge.domains[end].description for end in ends):
        knowledge = _described(knowledge, ends, describe(chat, Contrast.both(knowledge, *ends), domains, private))
    found = find_style_words(chat, Contrast.both(knowledge, *ends))
    return dataclasses.replace(knowledge, style_words=[*knowledge.style_words, *found])


def _with_opposite(
    chat: Chat, knowledge: Knowledge, domains: Sequence[Sequence[Text]], private: Container[str]
) -> Knowledge:
    """Told only to write "other" text, the model swaps a word or two, and the pairs would teach no more than that."""
    own = int(not domains[0])
    if knowledge.domains[1 - own].description:
        return knowledge
    return _described(knowledge, (own, 1 - own), describe_alone(chat, knowledge, own, domains[own], private))


def _described(knowledge: Knowledge, ends: Sequence[int], descriptions: Sequence[str]) -> Knowledge:
    """A domain that has a description keeps it."""
    named = list(knowledge.domains)
    for end, description in zip(ends, descriptions, strict=True):
        named[end] = named[end]._replace(description=named[end].description or description)
    return dataclasses.replace(knowledge, domains=named)


def _typical(contrast: Contrast, texts: Sequence[Text], count: int, covered: Counter[str]) -> list[Text]:
    """Sentences that are plainly in their domain's style, of a fair length and safe to keep, with varied style words.

    `covered` counts the style words of those that have been chosen so far.
    """
    fair = [text for text in texts if SHORTEST <= len(text.keys) <= LONGEST]
    fair = fair or [text for text in texts if len(text.keys) <= 3 * LONGEST]
    safe = [text for text in fair if not holds_secret(text.written) and not holds_secret(text.prose)]
    if contrast.inflected:
        return safe[:count]
    plain = [text for text in safe if contrast.is_off_style(text)]
    if not contrast.closed and len(plain) >= 4 * count:
        middle = statistics.median(contrast.log_odds(text.keys) for text in plain)
        plain = [text for text in plain if contrast.log_odds(text.keys) >= middle]
    pool = {text: contrast.hints(text) for text in (plain if len(plain) >= count else safe)}
    if contrast.has_own_words and sum(map(bool, pool.values())) >= count:
        pool = {text: words for text, words in pool.items() if words}

    def familiarity(text: Text) -> int:
        """A closed style's words all need a counterpart. Of an open one, no word should fill the examples."""
        counts = [covered[word.phrase] + 2 * bool(word.counterpart) for word in pool[text]] or [0]
        return min(counts) if contrast.closed else max(counts) // 4

    chosen = []
    for _ in range(min(count, len(pool))):
        chosen.append(min(pool, key=familiarity))
        covered.update({word.phrase for word in pool.pop(chosen[-1])})
    return chosen
