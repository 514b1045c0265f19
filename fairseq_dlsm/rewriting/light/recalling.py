"""Numbers that the proposer and then the scorers both need, computed once."""

from collections.abc import Callable, Hashable, Sequence

import torch
from torch import Tensor

from fairseq_dlsm.models.latent.interfaces import Prior, Transducer, select_rows
from fairseq_dlsm.models.latent.sentences import PAD, Sentences
from fairseq_dlsm.rewriting.light.reranking import Request, word_cost


class Recall:
    """It serves one network and its priors, and keeps each number until `forget`."""

    def __init__(self) -> None:
        self._known: dict[Hashable, float] = {}

    def forget(self) -> None:
        self._known.clear()

    def log_q(self, network: Transducer, request: Request, outputs: Sentences, rows: Tensor) -> Tensor:
        """(M,) the log-probability of the `outputs`, each given the source in its row of the request."""

        def compute(new: Tensor) -> Tensor:
            y = outputs.select(new)[0]
            return y.unpack(network.log_likelihood(select_rows(request.memory, rows[new]), y)).sum(1)

        sources = _keys(request.source)
        keys = [(sources[row], key) for row, key in zip(rows.tolist(), _keys(outputs), strict=True)]
        return self._look_up(keys, compute, rows.device)

    def word_cost(self, prior: Prior, source: Sentences) -> Tensor:
        """As `reranking.word_cost`."""
        return self._look_up(_keys(source), lambda new: word_cost(prior, source.select(new)[0]), source.tokens.device)

    def _look_up(self, keys: Sequence[Hashable], compute: Callable[[Tensor], Tensor], device: torch.device) -> Tensor:
        if new := [row for row, key in enumerate(keys) if key not in self._known]:
            values = compute(torch.tensor(new, device=device)).tolist()
            self._known.update(zip((keys[row] for row in new), values, strict=True))
        return torch.tensor([self._known[key] for key in keys], device=device)


def _keys(sentences: Sentences) -> list[tuple[int, ...]]:
    rows = zip(sentences.domain.tolist(), sentences.tokens.tolist(), strict=True)
    return [(domain, *(token for token in tokens if token != PAD)) for domain, tokens in rows]
