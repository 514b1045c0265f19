"""Give a converted model a corpus's whole words in place of its subwords."""

import math
from collections import Counter
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.latent.sentences import EOS, UNK
from fairseq_dlsm.models.xlm.source import Pretrained, Stack
from fairseq_dlsm.text.corpus import Corpus
from fairseq_dlsm.text.learning import learn_codec
from fairseq_dlsm.text.subwords import CONTINUES

FOREIGN_SHARE = 0.05
"""A word is foreign to a domain that uses it at less than this share of its rate in another."""
FOREIGN_BIAS = -30.0
"""It must outweigh the lead of a copied word's logit, and be finite, since a text has some foreign words."""


def count_words(corpus: Corpus, domains: list[str], most: int) -> tuple[dict[str, int], Tensor]:
    """The `most` commonest training words with their counts, and (D, V) the count of each symbol in each domain."""
    codec = learn_codec(corpus)
    reader = replace(codec, mode="none") if codec.mode == "tokenized" else codec  # As `dlsm prepare` reads train.
    texts, sentences = [Counter[str]() for _ in domains], [0 for _ in domains]
    for index, domain in enumerate(domains):
        for line in corpus.lines("train", domain):
            for sentence in reader.split(line):
                texts[index].update(sentence.tokens)
                sentences[index] += 1
    ranked = sum(texts, Counter[str]()).most_common()
    words = dict([(word, count) for word, count in ranked if not codec.is_copied(word)][:most])
    if len(words) < 2:
        raise UserError(f"{corpus.origin} has too few words for --words; check --trim")
    counts = torch.tensor([[0] * (UNK + 1) + [text[word] for word in words] for text in texts])
    counts[:, UNK] = torch.tensor([text.total() for text in texts]) - counts.sum(1)
    counts[:, EOS] = torch.tensor(sentences)
    return words, counts


def domain_bias(counts: Tensor) -> Tensor:
    """(D, V) each domain's log-frequencies, from its `counts`. Its foreign words lie far below."""
    totals = counts.sum(1, keepdim=True)
    rates = counts / totals
    foreign = rates < FOREIGN_SHARE * rates.amax(0)
    foreign[:, : UNK + 1] = False
    return ((counts + 1) / totals).log() + FOREIGN_BIAS * foreign


def with_whole_words(model: Pretrained, words: list[str]) -> Pretrained:
    """`model` with a vector for each of the `words`, and without its output bias, which was for subwords."""
    uncased = not any(word[0].isupper() for word in words)
    spellings = [_pieces(model, [word, word.capitalize()] if uncased else [word]) for word in words]

    def rebuilt(stack: Stack) -> Stack:
        table = stack.embeddings["words"].float()
        mean = table.mean(0)
        sums = [torch.tensor(letters).float() @ (table[rows] - mean) for rows, letters in spellings]
        size = (table[sorted({row for rows, _ in spellings for row in rows})] - mean).norm(dim=1).median()
        specials = normalize(table[[*model.specials, model.opening]] - mean)
        vectors = mean + size * torch.cat([specials, _spread(torch.stack(sums))])
        return replace(stack, embeddings={**stack.embeddings, "words": vectors})

    encoder = rebuilt(model.encoder)
    return replace(
        model,
        encoder=encoder,
        decoder=encoder if model.decoder is model.encoder else rebuilt(model.decoder),
        head={name: tensor for name, tensor in model.head.items() if name != "output_bias"},
        words={word: row for row, word in enumerate(words, 5)},
        specials=(0, 1, 2, 3),
        opening=4,
    )


def _pieces(model: Pretrained, spellings: list[str]) -> tuple[list[int], list[int]]:
    """The row and the length of each subword of the likeliest spelling. Rows go by frequency, so Zipf's law tells."""

    def rows(pieces: list[str]) -> list[int]:
        return [model.words.get(piece, model.specials[UNK]) for piece in pieces]

    def surprise(pieces: list[str]) -> float:
        return sum(math.log(10 * (1 + model.words.get(piece, len(model.words)))) for piece in pieces)

    pieces = min((list(model.subwords.split(spelling)) for spelling in spellings), key=surprise)
    return rows(pieces), [len(piece.removesuffix(CONTINUES)) for piece in pieces]


def _spread(vectors: Tensor) -> Tensor:
    """Unit vectors whose strongest directions are damped. Those tell the language and the ending, not the meaning."""
    vectors = normalize(vectors)
    vectors = vectors - vectors.mean(0)
    variances, directions = torch.linalg.eigh(vectors.t() @ vectors)
    return normalize(vectors @ (directions * (variances + variances.mean()).rsqrt()) @ directions.t())
