"""From the scorers' numbers to a pretrained model's confidence and choice."""

import math

from fairseq_dlsm.rewriting.confidence import Logistic
from fairseq_dlsm.rewriting.weights import CONFIDENCE, NETWORK, Scores, Weights

SOUND = Logistic(
    5.65,
    {
        "doubt": -1.12,
        "opposed": 0.77,
        "ease": 0.45,
        "stumble": -0.12,
        "lost": -0.52,
        "gained": -1.65,
        "farthest": -1.95,
        "bad_cut": -0.65,
        "repeats": -0.44,
        "lengthening": 0.66,
    },
)
SOUND_BY_MASKED = Logistic(
    2.4,
    {
        "doubt": -1.7,
        "opposed": 1.5,
        "edit_stumble": -0.41,
        "lost": -0.37,
        "gained": -1.2,
        "farthest": -1.4,
        "repeats": -0.32,
        "lengthening": 0.48,
    },
)
"""With a masked language model."""
WEIGHTS = Weights({"style": 1.0, CONFIDENCE: 3.0, NETWORK: 0.001})
"""The network's score counts through the confidence, and by itself only at strength 0."""


def confidence(opposed: bool, scores: Scores, source: Scores) -> float:
    """`doubt` grows ever more slowly as the network's probability falls, since many edits have many right forms.

    Between `opposed` domains, such as sentiments, words are meant to turn into unlike ones, which the scorers fear.
    """
    sound = SOUND_BY_MASKED if "edit_stumble" in scores else SOUND
    return sound({**scores, "opposed": opposed, "doubt": math.log1p(-min(0.0, scores.get(NETWORK, 0.0)))}, source)
