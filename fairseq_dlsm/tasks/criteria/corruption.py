"""What self-reconstruction reads in place of a sentence: a twin of it in another domain, or the sentence with noise."""

import random
from functools import cached_property
from itertools import permutations
from typing import Any

import torch
from torch import Tensor

from fairseq_dlsm.models.latent.noise import Noise, add_noise, word_numbers
from fairseq_dlsm.models.latent.sentences import UNK, Sentences
from fairseq_dlsm.models.latent.substitution import style_table, substitute
from fairseq_dlsm.models.vocabulary import hide_rare
from fairseq_dlsm.models.word_tables import lexicon_table

TWIN_DRAWS = 6


class Corruption:
    def __init__(self, task: Any, twins: bool, noise: Noise) -> None:
        self.task, self.twins, self.noise = task, twins, noise
        self._tables: dict[tuple[int, int], Tensor] = {}

    def __call__(self, x: Sentences, latent_domain: Tensor) -> Sentences | None:
        """The input of self-reconstruction, or None if that is `x` itself."""
        tokens, domain = x.tokens, x.domain
        if self.twins and self.task.parts is not None:
            tokens, domain = self._pretrained_twins(x, latent_domain), latent_domain
        elif self.twins:
            tokens, domain = substitute(tokens, domain, latent_domain, self._substitutions(tokens)), latent_domain
        if self.noise:
            starts, ends = (mask.to(tokens.device) for mask in self._word_boundaries)
            tokens = add_noise(tokens, word_numbers(tokens, starts, ends), self.noise)
        return None if tokens is x.tokens else Sentences.of(tokens, domain)

    def _pretrained_twins(self, x: Sentences, latent_domain: Tensor) -> Tensor:
        """A twin that came out as a copy is drawn again, since a copy teaches only copying."""
        parts, rng = self.task.parts, random.Random(int(torch.randint(1 << 62, ())))
        twins = []
        for row, own, other in zip(x.tokens.tolist(), x.domain.tolist(), latent_domain.tolist(), strict=True):
            words = parts.speller.words(row)
            draws = (parts.twins[own, other](words, rng) for _ in range(TWIN_DRAWS))
            twins.append(next((twin for twin in draws if twin and twin != words), words))
        return hide_rare(parts.speller.batch(twins, x.tokens.device))

    def _substitutions(self, like: Tensor) -> dict[tuple[int, int], Tensor]:
        """The substitution table of each direction, made on first use."""
        if not self._tables:
            task, lexicon = self.task, self.task.stored.lexicon
            streams = [] if lexicon else [task.folder.token_stream(domain) for domain in task.domains]
            for own, other in permutations(range(len(task.domains)), 2):
                if lexicon:
                    table = lexicon_table(lexicon, task.dictionary, task.domains[own], task.domains[other])
                else:
                    table = style_table(streams[own], streams[other], task.dictionary.size)
                self._tables[own, other] = table.to(like.device)
        return self._tables

    @cached_property
    def _word_boundaries(self) -> tuple[Tensor, Tensor]:
        """(V,) the symbols that can start a word, and those that can end one."""
        state = self.task.stored
        if state.codec_state is None:  # Data from fairseq-preprocess: only the symbols tell of subwords.
            pieces = sum(symbol.startswith("▁") for symbol in state.symbols) > len(state.symbols) / 10
            starts = torch.tensor([symbol.startswith("▁") or not pieces for symbol in state.symbols])
            ends = torch.tensor([not symbol.endswith("@@") for symbol in state.symbols])
        else:
            starts, ends = (torch.tensor(f(state.symbols)) for f in (state.codec.word_starts, state.codec.word_ends))
        starts[: UNK + 1] = ends[: UNK + 1] = True
        return starts, ends
