"""Fit a `Codec` to a corpus's training text."""

import itertools
from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import replace
from pathlib import Path

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text import bpe
from fairseq_dlsm.text.casing import MAX_COMMON_WORDS, Casing, is_capitalized, learn_casing
from fairseq_dlsm.text.codec import Codec
from fairseq_dlsm.text.corpus import Corpus
from fairseq_dlsm.text.sentences import split_sentences
from fairseq_dlsm.text.subwords import MAX_WORD_LENGTH, SUBWORDS
from fairseq_dlsm.text.words import CLITICS, count_punctuation, is_literal, is_unspaced, split_prose

_SAMPLE_LINES = 5000
_RAW_CLITICS = ("'s",)  # Other contractions stay whole, so that a model cannot write half of one.


def learn_codec(
    corpus: Corpus,
    *,
    tokenize: str = "auto",
    subwords: str = "none",
    subword_model: Path | None = None,
    vocab_size: int = 16000,
    max_tokens: int = 100,
    private: Container[str] = (),
) -> Codec:
    """A codec for the corpus. No subword that it learns spells a `private` word; see `PrepareOptions` for the rest."""
    given = SUBWORDS[subwords].load(Path(subword_model)) if subword_model else None
    if tokenize == "none":
        codec = Codec("none", max_tokens)
    elif tokenize == "raw" or any(_is_raw(corpus, domain) for domain in corpus.domains):
        codec = Codec("raw", max_tokens, learn_casing(_raw_sentences(corpus)), _RAW_CLITICS)
    else:
        codec = _describe_tokenized(corpus, max_tokens)
    if subwords == "none":
        return codec
    if given is None:
        given = SUBWORDS[subwords].learn(_broken_up(_words_to_split(corpus, codec), private, vocab_size), vocab_size)
    return replace(codec, subwords=given)


def _training_lines(corpus: Corpus) -> Iterator[str]:
    return itertools.chain.from_iterable(corpus.lines("train", domain) for domain in corpus.domains)


def _telling_lines(corpus: Corpus, domain: str) -> Iterator[str]:
    """The lines that show how a domain is tokenised. Pairs may be prose beside tokenised text, so they count last."""
    paired = {"", *(pair.get(domain, "") for pair in corpus.pairs)}
    own = (line for line in corpus.lines("train", domain) if line.strip() not in paired)
    first = next(own, None)
    return corpus.lines("train", domain) if first is None else itertools.chain([first], own)


def _is_raw(corpus: Corpus, domain: str) -> bool:
    """Punctuation decides. Text without any is raw if its lines start with capitals."""
    sample = [
        line[:2000] for line in itertools.islice(filter(str.strip, _telling_lines(corpus, domain)), _SAMPLE_LINES)
    ]
    attached, detached = count_punctuation(sample)
    if 50 * (attached + detached) > len(sample):
        return 2 * attached > detached
    firsts = [line.split()[0] for line in sample if line.strip()]
    return 2 * sum(word.isalpha() and len(word) > 1 and is_capitalized(word) for word in firsts) > len(sample)


def _raw_sentences(corpus: Corpus) -> Iterator[tuple[str, list[str]]]:
    for domain in corpus.domains:
        for line in corpus.lines("train", domain):
            for sentence in split_sentences(split_prose(line, _RAW_CLITICS)):
                yield domain, [word.token for word in sentence]


def _describe_tokenized(corpus: Corpus, max_tokens: int) -> Codec:
    """Note the conventions of tokenised text, so that a raw line can later be brought into them."""
    lines = (line for domain in corpus.domains for line in _telling_lines(corpus, domain))
    counts = Counter(token for line in lines for token in line.split())
    frequent = [token for token, count in counts.most_common(MAX_COMMON_WORDS) if count > 1]
    cased = sum(count for token, count in counts.items() if token != token.lower() and not _is_placeholder(token))
    lowercase = 1000 * cased <= counts.total()
    abbreviations = [t for t in frequent if t.endswith(".") and t[0].isalpha() and counts[t] > counts[t[:-1]]]
    placeholders = [t for t in frequent if lowercase and t != t.lower() and counts[t] > counts[t.lower()]]
    return Codec(
        "tokenized",
        max_tokens,
        Casing(frozenset(filter(str.islower, frequent)) if lowercase else frozenset(), lowercase=lowercase),
        tuple(c for c in CLITICS if 2 * counts[c] > sum(count for token, count in counts.items() if token.endswith(c))),
        frozenset(abbreviations + placeholders),
    )


def _is_placeholder(token: str) -> bool:
    """Tokens such as `-LRB-` or `<NUM>` do not make lower-case text cased."""
    return token.isupper() and token[0] in "-<[_"


def _words_to_split(corpus: Corpus, codec: Codec) -> dict[str, int]:
    counts: Counter[str] = Counter()
    raw = codec.mode == "raw"
    for line in _training_lines(corpus):
        if raw:
            for sentence in split_sentences(split_prose(line, codec.clitics, by_character=False)):
                counts.update(word.token for word in codec.casing.normalize(sentence))
        else:
            counts.update(line.split())
    words = {w: n for w, n in counts.items() if len(w) <= MAX_WORD_LENGTH and not (raw and is_literal(w))}
    if not words:
        raise UserError(f"{corpus.origin} has no words to learn subwords from; use --subwords none")
    return words


def _broken_up(counts: dict[str, int], private: Container[str], size: int) -> Counter[str]:
    """The counts with each private word in pieces, since merging would otherwise go on until it spells them.

    The pieces are letters. In a script without spaces nearly every run is private, so there they are what runs share.
    """
    runs = {word: 1 for word in counts if word in private and is_unspaced(word[0])}
    ranks = {(left, right): rank for rank, (left, right, _) in enumerate(bpe.learn_merges(runs, size))}
    pieces: Counter[str] = Counter()
    for word, count in counts.items():
        for piece in bpe.apply_merges(word, ranks) if word in private else [word]:
            pieces[piece] += count
    return pieces
