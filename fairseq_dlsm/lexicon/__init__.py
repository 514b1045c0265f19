"""Correspondences of words and letters between domains, induced from their non-parallel text alone."""

from collections.abc import Iterable, Mapping, Sequence

from fairseq_dlsm.lexicon.counts import needs_lexicon, overlap
from fairseq_dlsm.lexicon.table import Lexicon

__all__ = ["Lexicon", "induce", "needs_lexicon", "overlap"]


def induce(texts: Mapping[str, Iterable[Sequence[str]]], *, spelling: bool = True, seed: int = 1) -> Lexicon:
    """Find which words correspond, for every ordered pair of domains.

    Args:
        texts: each domain's sentences as lists of tokens. They are read once, and sampled if there are many.
        spelling: False treats words as opaque ids, so that renaming them only renames the result.
        seed: chooses the sample.
    """
    # Loading a model needs only `Lexicon`, and should not wait for numba and scipy.
    from fairseq_dlsm.lexicon.induction import induce_lexicon

    return induce_lexicon(texts, spelling, seed)
