"""Preparing a corpus for a pretrained base."""

import dataclasses
import logging
from itertools import islice

from fairseq_dlsm.hf import languages, sources
from fairseq_dlsm.text.codec import Codec
from fairseq_dlsm.text.corpus import Corpus
from fairseq_dlsm.text.tokenizers import open_tokenizer

logger = logging.getLogger(__name__)

SAMPLE = 400
"""The lines of each domain that show its language."""


def sample(corpus: Corpus, domain: str) -> list[str]:
    lines = (line for line in corpus.lines("train", domain) if line.strip())
    return list(islice(lines, SAMPLE))


def choose_models(corpus: Corpus, base: str) -> dict[str, str]:
    """The model of each role, for the language of the corpus."""
    language = languages.language_of([line for domain in corpus.domains for line in sample(corpus, domain)])
    return {
        sources.BASE: languages.base_for(language) if base == "auto" else sources.locate(base),
        sources.EMBEDDER: languages.embedder_for(language),
        sources.LANGUAGE_MODEL: languages.LANGUAGE_MODEL,
    }


def adopt_base(corpus: Corpus, codec: Codec, base: str) -> tuple[Codec, dict[str, str]]:
    """The codec with the base's tokeniser, and the models that the data is prepared for."""
    models = choose_models(corpus, base)
    tokenizer = sources.load_tokenizer(models[sources.BASE])
    for domain in corpus.domains:
        languages.check_spelling(models[sources.BASE], tokenizer, sample(corpus, domain))

    from fairseq_dlsm.text.pieces import describe

    model = describe(tokenizer.backend_tokenizer.to_str(), codec.clitics)
    return dataclasses.replace(codec, tokenizer=open_tokenizer("pretrained", model)), models
