"""What a fit of the `llm` preset may start from, and when `--preset auto` chooses it."""

import os
from collections.abc import Mapping
from itertools import combinations, islice
from typing import Any

from fairseq_dlsm.backbones import languages
from fairseq_dlsm.backbones.chat import bases
from fairseq_dlsm.documents.corpus import prose_of
from fairseq_dlsm.documents.formats import AnyPath, read_document
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.lexicon.counts import needs_lexicon
from fairseq_dlsm.pipeline.options import FitOptions
from fairseq_dlsm.pipeline.pretrained import SAMPLE, sample
from fairseq_dlsm.text.corpus import Corpus
from fairseq_dlsm.text.domains import check_domains
from fairseq_dlsm.text.privacy import is_cipher
from fairseq_dlsm.text.reading import bare_lines

OTHER = ("other", "any")
"""The first free one names all text that is not in the one domain that the user gave."""
LEAST_MEMORY = 7e9
"""In bytes. A computer of 8 GB reports a little less than that."""
FEWEST_MINUTES = 8
GUIDED = "house"
"""The domain of a guide, if nothing else names one."""
LONGEST_GUIDE = 12_000
AnyGuides = AnyPath | Mapping[str | None, AnyPath]


def read_guides(guides: AnyGuides | None, encoding: str | None = None) -> dict[str | None, str]:
    """The text of each guide. One that has no domain's name holds for whichever domain is asked for."""
    paths: Mapping[Any, AnyPath] = guides if isinstance(guides, Mapping) else {None: guides} if guides else {}
    texts = {}
    for name, path in paths.items():
        document = read_document(path, encoding=encoding)
        plain = document.layout.format in ("text", "markdown")
        texts[name] = "\n".join(bare_lines(str(document.content)) if plain else prose_of(path, encoding)).strip()
        if not texts[name]:
            raise UserError(f"the guide {path} is empty; say in it how to write")
        if len(texts[name]) > LONGEST_GUIDE:
            raise UserError(
                f"the guide {path} has {len(texts[name]):,} characters, and a small model follows at most "
                f"{LONGEST_GUIDE:,}; cut it to its rules of wording, and give its lists of terms to --replace"
            )
    return texts


def corpus_without_text(options: FitOptions) -> Corpus:
    """That of a fit from descriptions and guides alone."""
    names = [name for name in (*options.describe, *options.guides) if name is not None]
    return Corpus.from_texts({name: [] for name in names or [GUIDED]})


def domain_names(corpus: Corpus, options: FitOptions) -> list[str]:
    """A description or a guide can name a domain that has no text, unless two have some."""
    names = list(corpus.domains)
    for flag, named in (("--describe", options.describe), ("--guide", options.guides)):
        for name in (name for name in named if name is not None and name not in names):
            if len(corpus.domains) > 1:
                raise UserError(f"{flag} names no domain {name!r}; choose from {', '.join(corpus.domains)}")
            names.append(name)
    if len(names) == 1:
        names.append(next(name for name in OTHER if name != names[0].casefold()))
    check_domains(names, corpus.origin)
    return names


def is_needed(corpus: Corpus, options: FitOptions) -> bool:
    """Whether no other preset can start from these inputs."""
    described = options.describe and not all(sample(corpus, domain) for domain in corpus.domains)
    return bool(options.endpoint or options.guides or described or len(corpus.domains) < 2)


def is_best(corpus: Corpus, options: FitOptions) -> bool:
    """Whether the default base knows the corpus's languages, and the machine and the user have room for it."""
    if os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") < LEAST_MEMORY:
        return False
    samples = [sample(corpus, domain) for domain in corpus.domains]
    if not all(samples):
        return False
    found = set(map(languages.language_of, samples))
    unreadable = any(map(is_cipher, samples)) or (len(found) == 1 and _share_few_words(corpus))
    return found <= bases.DEFAULT_LANGUAGES and not unreadable and (options.minutes or FEWEST_MINUTES) >= FEWEST_MINUTES


def are_languages(corpus: Corpus) -> bool:
    samples = [lines for domain in corpus.domains if (lines := sample(corpus, domain))]
    if len(samples) < 2 or min(map(len, samples)) >= SAMPLE:
        return len(samples) > 1 and _share_few_words(corpus)
    texts = [(languages.language_of(lines), " ".join(lines)) for lines in samples]
    return any(languages.lead_over([one], text) > len(text) / 5 for (one, _), (_, text) in combinations(texts, 2))


def _share_few_words(corpus: Corpus) -> bool:
    lines = (filter(str.strip, islice(corpus.lines("train", domain), 5000)) for domain in corpus.domains)
    words = [[line.lower().split() for line in text] for text in lines]
    return any(needs_lexicon(*pair) for pair in combinations(words, 2) if min(map(len, pair)) >= SAMPLE)
