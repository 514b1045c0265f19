"""Fit a model of the `llm` preset into a folder, or add corrections to one."""

import dataclasses
import logging
import math
import random
import time
from collections.abc import Container
from pathlib import Path, PureWindowsPath

from fairseq_dlsm.backbones import sources
from fairseq_dlsm.backbones.chat import Chat, Preamble, bases
from fairseq_dlsm.backbones.integers import SAMPLE
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.pipeline.llm import inputs
from fairseq_dlsm.pipeline.llm.learning import learn
from fairseq_dlsm.pipeline.options import FitOptions
from fairseq_dlsm.pipeline.workspace import SAMPLES_FILE, write_text
from fairseq_dlsm.rewriting.description import write_description
from fairseq_dlsm.rewriting.languages import UNLISTED
from fairseq_dlsm.rewriting.llm import files, loading
from fairseq_dlsm.rewriting.llm.checkpoint import write_stub
from fairseq_dlsm.rewriting.llm.edits import Text
from fairseq_dlsm.rewriting.llm.knowledge import Knowledge
from fairseq_dlsm.rewriting.proposing import Domain
from fairseq_dlsm.text.codec import Codec
from fairseq_dlsm.text.corpus import Corpus
from fairseq_dlsm.text.domains import check_domains
from fairseq_dlsm.text.learning import learn_codec
from fairseq_dlsm.text.privacy import find_private_words, holds_secret

logger = logging.getLogger(__name__)

MOST_SENTENCES = 20_000
"""So many of a domain's sentences are counted."""
MOST_DOMAINS = 16
"""The time of a fit grows with the number of pairs of domains."""
MOST_PAIRS = 200
"""So many of the pairs are stored. The others are only counted."""
LONGEST_SENTENCE = 150
SAMPLES = 3
SAMPLES_A_FIT = 110
"""A fit of two domains reads some 12,000 tokens, which is so many times `SAMPLE` in a chat template."""


def check(corpus: Corpus, _out: Path, options: FitOptions) -> None:
    """Refuse what cannot be fitted, before any folder is made."""
    check_domains(inputs.domain_names(corpus, options), corpus.origin, MOST_DOMAINS)
    if flags := options.network_flags:
        raise UserError(f"the llm preset trains no network; drop {flags[0]}, or choose another --preset")


def fit(corpus: Corpus, out: Path, work: Path, options: FitOptions, cpu: bool) -> None:
    """Write the model's files into `out`. `model.json` comes last, and marks the model as whole."""
    started = time.monotonic()
    knowledge, domains, private = read_corpus(corpus, options)
    base = _get_base(options)
    chat = bases.chat_of(base, options.serving, "cpu" if cpu else None)
    if any(domains) and not options.endpoint:
        _announce_time(chat, math.comb(len(domains), 2))
    knowledge, latents = learn(chat, knowledge, domains, private, options.seed)
    files.write_knowledge(out, knowledge)
    write_stub(out)
    names = [domain.name for domain in knowledge.domains]
    shown = [latent for latent in latents if latent.confidence >= loading.MIN_CONFIDENCE]
    samples = random.Random(options.seed).sample(shown, min(len(shown), 2 * SAMPLES))
    lines = (f"  {names[x.domain]}: {x.real.prose}\n  {names[x.target]}: {x.inferred.prose}\n\n" for x in samples)
    write_text(work / SAMPLES_FILE, "".join(lines))
    description = {
        "kind": "llm",
        "base": base._asdict(),
        "domains": names,
        **loading.rewriter_of(chat, knowledge).settings(),
        "verdict": _summary(knowledge, len(shown), len(latents)),
        "warnings": _warnings(knowledge),
    }
    write_description(out, description)
    logger.info("fitted in %.0f seconds", time.monotonic() - started)


def read_corpus(corpus: Corpus, options: FitOptions) -> tuple[Knowledge, list[list[Text]], Container[str]]:
    """What the user gave, each domain's sentences in random order, and the words that the model may not keep."""
    names = inputs.domain_names(corpus, options)
    private = find_private_words(corpus)
    codec = _codec(corpus, options, private)
    domains = [_sentences(corpus, name, codec, options.seed) if name in corpus.domains else [] for name in names]
    examples = loading.as_examples(corpus.pairs, names)
    if len(examples) > MOST_PAIRS:
        examples = random.Random(options.seed).sample(examples, MOST_PAIRS)
    guides = {None if name is None else names.index(name): text for name, text in options.guides.items()}
    if not (any(domains) or guides or options.describe):
        raise UserError(f"{corpus.origin} has no text; add some, or say what you want with --describe or --guide")
    knowledge = Knowledge(
        [Domain(name, options.describe.get(name, "")) for name in names],
        codec,
        examples=examples,
        guides=guides,
        translates=inputs.are_languages(corpus),
        negation=options.negation,
    )
    return knowledge, domains, private


def _announce_time(chat: Chat, pairs_of_domains: int) -> None:
    """Processors differ tenfold. The first instruction loads the model, and the second is timed."""
    chat.write(Preamble(""), [])
    started = time.monotonic()
    chat.write(Preamble(SAMPLE), [])
    minutes = math.ceil(SAMPLES_A_FIT * pairs_of_domains * (time.monotonic() - started) / 60)
    logger.info("on this machine the fit will take roughly %d minute%s", minutes, "s" * (minutes != 1))


def _get_base(options: FitOptions) -> bases.Base:
    name = str(options.prepare.get("base") or "auto")
    if options.endpoint:
        logger.info("preset llm: sentences of your text go to %s at the --endpoint", name)
        is_path = Path(name).is_absolute() or name.startswith((".", "~")) or name.count("/") > 1 or "\\" in name
        return bases.Base(PureWindowsPath(name).name if is_path else name, bases.SERVER)
    name = bases.DEFAULT if name == "auto" else name
    logger.info("preset llm: its language model is %s, downloaded unless it is here already", sources.announce(name))
    try:
        return bases.fetch(name)
    except sources.Unavailable as error:
        others = "--preset pretrained --teacher none needs less and --preset light no download, but both rewrite worse"
        raise UserError(f"{error}. {others}") from error


def _codec(corpus: Corpus, options: FitOptions, private: Container[str]) -> Codec:
    texts = any(inputs.sample(corpus, domain) for domain in corpus.domains)
    tokenize = options.prepare.get("tokenize") or "auto" if texts else "raw"
    codec = learn_codec(corpus, tokenize=tokenize, max_tokens=options.prepare.get("max_tokens") or LONGEST_SENTENCE)

    def public(words: frozenset[str]) -> frozenset[str]:
        return frozenset(word for word in words if word not in private and not holds_secret(word))

    casing = dataclasses.replace(codec.casing, common=public(codec.casing.common))
    return dataclasses.replace(codec, casing=casing, exceptions=public(codec.exceptions))


def _sentences(corpus: Corpus, domain: str, codec: Codec, seed: int) -> list[Text]:
    lines = list(dict.fromkeys(filter(None, map(str.strip, corpus.lines("train", domain)))))
    random.Random(seed).shuffle(lines)
    sentences: dict[str, None] = {}
    for line in lines:
        sentences |= dict.fromkeys(line[sentence.place] for sentence in codec.split_protecting(line))
        if len(sentences) >= MOST_SENTENCES:
            break
    return [Text(sentence) for sentence in sentences]


def _summary(knowledge: Knowledge, sound: int, inferred: int) -> list[str]:
    lines = [f"{name}: {description}" for name, description in knowledge.domains if description]
    lines.append(f"{files.STYLES} lists {len(knowledge.style_words)} style words, which you may edit.")
    if not knowledge.translates and knowledge.profile.language is UNLISTED and knowledge.counts:
        lines.append("There is no list of this language's negations and numerals, so only the judge guards those.")
    if knowledge.examples:
        lines.append(
            f"{files.EXAMPLES} holds {len(knowledge.examples)} examples. They quote your text: read before sharing."
        )
    if sound:
        lines.append(f"Of {inferred} counterparts that were inferred, {sound} passed the checks. Some, at random:\n")
    return lines


def _warnings(knowledge: Knowledge) -> list[str]:
    if knowledge.examples or knowledge.style_words or knowledge.guides or any(d.description for d in knowledge.domains):
        return []
    return ["the fit found no difference between the domains; add text or --pairs, or name one with --describe"]
