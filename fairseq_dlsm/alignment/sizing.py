"""The settings that follow the corpus. Each was chosen on valid gold links, with 250 to 20,000 pairs."""

import numpy as np

from fairseq_dlsm.alignment.words import Spellings, Stems

MOSTLY_RARE = 0.1
"""Stems lose their fifth letter if more of the text than this has stems that occur only once or twice."""


def stem_length(spellings: Spellings, counts: np.ndarray) -> int:
    sides = [Stems.count(spellings, side, 5).counts for side in counts]
    return 4 if np.mean([side[side <= 2].sum() / side.sum() for side in sides]) > MOSTLY_RARE else 5


def smoothing(words: int) -> float:
    """For so many words a side. In a small corpus, ten pseudo-counts would drown the few real ones."""
    return round(float(np.clip((words / 1500) ** 0.5, 1.5, 10)), 2)
