"""The metrics, in the order of the table's columns. A new metric is one more function with `@metric`."""

import math
from collections.abc import Sequence

import numpy as np

from fairseq_dlsm.evaluation.bleu import bleu_counts, bleu_of, tokenize
from fairseq_dlsm.evaluation.registry import REGISTRY, Sample, combined, metric, needing
from fairseq_dlsm.evaluation.sari import sari_counts, sari_of


def joint(accuracy: float, bleu: float) -> float:
    """The geometric mean of style accuracy and BLEU (or self-BLEU), both in percent."""
    return math.sqrt(accuracy * bleu)


def self_bleu(outputs: Sequence[str], sources: Sequence[str], tokenizer: str = "none") -> float:
    """Corpus BLEU of the outputs against their own sources."""
    return bleu_of(bleu_counts(outputs, [sources], tokenizer).sum(axis=0))


@metric("usable", "sources", "judges", "panel")
def _usable(sample: Sample) -> np.ndarray:
    """Outputs that pass style, meaning and fluency together, in percent."""
    assert sample.panel
    return sample.panel.usable(sample.sources, sample.outputs, sample.rows("accuracy")[:, 0] > 0)


@metric("meaning", "sources", "panel")
def _meaning(sample: Sample) -> np.ndarray:
    """How much of what the source says is kept, apart from its style, from 0 to 100."""
    assert sample.panel
    return sample.panel.meaning(sample.sources, sample.outputs)


@metric("fluency", "panel")
def _fluency(sample: Sample) -> np.ndarray:
    """How grammatical and natural the outputs are, from 0 to 100."""
    assert sample.panel
    return sample.panel.fluency(sample.outputs)


@metric("accuracy", "judges")
def _accuracy(sample: Sample) -> np.ndarray:
    """Outputs that a classifier puts in the target domain, in percent."""
    assert sample.judges
    return sample.judges.hits(sample.outputs, sample.target)


@metric("bleu", "references", total=bleu_of, heading="BLEU")
def _bleu(sample: Sample) -> np.ndarray:
    """Overlap with the references, in runs of up to four words."""
    return bleu_counts(sample.outputs, sample.references, sample.tokenizer)


@metric("bleu1", "references", total=lambda sums: bleu_of(sums, order=1), heading="BLEU-1", default=False)
def _bleu1(sample: Sample) -> np.ndarray:
    """BLEU on single words."""
    return sample.rows("bleu")


@metric("sari", "sources", "references", total=sari_of, heading="SARI")
def _sari(sample: Sample) -> np.ndarray:
    """How well the outputs add, keep and delete the words that the references do."""
    return sari_counts(sample.outputs, sample.sources, sample.references, sample.tokenizer)


@metric("self_bleu", "sources", total=bleu_of, heading="self-BLEU")
def _self_bleu(sample: Sample) -> np.ndarray:
    """BLEU against the source."""
    return bleu_counts(sample.outputs, [sample.sources], sample.tokenizer)


@combined("joint", "accuracy", "self_bleu", optional=["bleu"])
def _joint(accuracy: float, self_bleu: float, bleu: float | None = None) -> float:
    """The geometric mean of accuracy and BLEU, or self-BLEU without references. It pays for nonsense in the style."""
    return joint(accuracy, self_bleu if bleu is None else bleu)


@metric("perplexity", "judges", total=lambda sums: math.exp(sums[0] / sums[1]), heading="PPL", by_domain=True)
def _perplexity(sample: Sample) -> np.ndarray:
    """Perplexity in the target domain; far below real text's, it means trivial outputs."""
    assert sample.judges
    return sample.judges.losses(sample.outputs, sample.target)


@metric("unchanged", "sources")
def _unchanged(sample: Sample) -> list[bool]:
    """Outputs with the same words as their source, in percent."""
    outputs, sources = (tokenize(side, sample.tokenizer) for side in (sample.outputs, sample.sources))
    return [output == source for output, source in zip(outputs, sources, strict=True)]


@metric("empty", "sources")
def _empty(sample: Sample) -> list[bool]:
    """Outputs without a word, in percent."""
    return [not line.strip() for line in sample.outputs]


DEFAULT_METRICS = tuple(name for name, entry in REGISTRY.items() if entry.default)
JUDGED = needing("judges")
"""The metrics that need judges trained on the corpus."""
PANELLED = needing("panel")
"""Those that need the pretrained judges."""
