"""Tables over the dictionary's ids: an induced lexicon, and the frequencies of words."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from fairseq_dlsm.models.latent.sentences import UNK
from fairseq_dlsm.models.latent.substitution import identity_table, quantise
from fairseq_dlsm.models.vocabulary import Vocabulary
from fairseq_dlsm.text.frequencies import log_frequencies

if TYPE_CHECKING:
    from fairseq_dlsm.lexicon import Lexicon


def copy_table(lexicon: "Lexicon", dictionary: Vocabulary, domains: list[str]) -> Tensor:
    """(D, D, V) the best translation of each word from one domain into another, or UNK if that is a rare word."""
    table = torch.arange(dictionary.size).repeat(len(domains), len(domains), 1)
    words = dictionary.symbols[UNK + 1 : dictionary.size]
    for row, source in enumerate(domains):
        for column, target in enumerate(domains):
            if source != target:
                ids = [dictionary.known_index(lexicon.translate(word, source, target)) for word in words]
                table[row, column, UNK + 1 :] = torch.tensor(ids)
    return table


def lexicon_table(lexicon: "Lexicon", dictionary: Vocabulary, source: str, target: str) -> Tensor:
    """The substitution table (V, M) that draws from each word's translations."""
    ids, weights = [], []
    for word in dictionary.symbols[UNK + 1 : dictionary.size]:
        candidates = lexicon.candidates(word, source, target) or [(lexicon.translate(word, source, target), 1.0)]
        ids.append(torch.tensor([dictionary.known_index(candidate) for candidate, _ in candidates]))
        weights.append(torch.tensor([weight for _, weight in candidates]))
    choices, chances = (torch.nn.utils.rnn.pad_sequence(rows, batch_first=True) for rows in (ids, weights))
    table = identity_table(dictionary.size)
    table[UNK + 1 :] = choices.gather(1, quantise(chances)).int()
    return table


def word_rates(streams: list[Tensor], size: int) -> Tensor:
    """(D, V) the smoothed log-frequency of each word in each domain's ids. Special symbols get 0 in all domains."""
    counts = torch.stack([torch.bincount(stream, minlength=size) for stream in streams])
    rates = torch.from_numpy(log_frequencies(counts.numpy())).float()
    rates[:, : UNK + 1] = 0
    return rates
