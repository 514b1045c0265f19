"""Choosing and fetching pretrained models for a corpus, and giving its codec the base's tokeniser."""

import dataclasses
import logging
from collections.abc import Mapping
from itertools import combinations, islice
from typing import Any

from fairseq_dlsm.backbones import languages, sources
from fairseq_dlsm.lexicon.counts import needs_lexicon
from fairseq_dlsm.text.codec import Codec
from fairseq_dlsm.text.corpus import Corpus
from fairseq_dlsm.text.pieces import describe
from fairseq_dlsm.text.tokenizers import open_tokenizer

logger = logging.getLogger(__name__)

SAMPLE = 400
"""The lines of each domain that show its language."""


def sample(corpus: Corpus, domain: str) -> list[str]:
    lines = (line for line in corpus.lines("train", domain) if line.strip())
    return list(islice(lines, SAMPLE))


def language(corpus: Corpus) -> str:
    return languages.language_of([line for domain in corpus.domains for line in sample(corpus, domain)])


def choose_models(corpus: Corpus, named: Mapping[str, str]) -> dict[str, str]:
    """The model of each role, as named or else for the language of the corpus."""
    code = language(corpus)
    return {
        sources.BASE: languages.base_for(code),
        sources.EMBEDDER: languages.embedder_for(code),
        sources.LANGUAGE_MODEL: languages.language_model_for(code),
        **{role: sources.locate(name) for role, name in named.items()},
    }


def _tokenizer_for(corpus: Corpus, base: str) -> Any:
    tokenizer = sources.load_tokenizer(base)
    for domain in corpus.domains:
        languages.check_spelling(base, tokenizer, sample(corpus, domain))
    return tokenizer


def adopt_base(corpus: Corpus, codec: Codec, named: Mapping[str, str]) -> tuple[Codec, dict[str, str]]:
    """The codec with the base's tokeniser, and the models and the language that the data is prepared for."""
    models = choose_models(corpus, named)
    model = describe(_tokenizer_for(corpus, models[sources.BASE]).backend_tokenizer.to_str(), codec.clitics)
    return dataclasses.replace(codec, tokenizer=open_tokenizer("pretrained", model)), {
        **models,
        "language": language(corpus),
    }


def suits(corpus: Corpus) -> bool:
    """Whether the domains are styles of one language that a default base knows."""
    samples = [
        [line for line in islice(corpus.lines("train", domain), 5000) if line.strip()] for domain in corpus.domains
    ]
    if not all(samples):
        return False
    found = {languages.language_of(lines[:SAMPLE]) for lines in samples}
    words = [[line.lower().split() for line in lines] for lines in samples]
    apart = min(map(len, samples)) >= SAMPLE and any(needs_lexicon(*pair) for pair in combinations(words, 2))
    return len(found) == 1 and found <= languages.BASES.keys() and not apart


def fetch(corpus: Corpus, named: Mapping[str, str]) -> None:
    """Say which models are needed, and get them now, while no time has gone into training."""
    models = choose_models(corpus, named)
    logger.info("pretrained models, downloaded unless they are here already:")
    for role, name in models.items():
        logger.info("  %s: %s", role.replace("_", " "), sources.announce(name))
    _tokenizer_for(corpus, models[sources.BASE])
    for role, name in models.items():
        sources.load_tokenizer(name, role)
        sources.load_model(name, role)
