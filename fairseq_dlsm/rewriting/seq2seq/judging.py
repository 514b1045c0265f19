"""From the scorers' numbers to a pretrained model's confidence and choice."""

from fairseq_dlsm.rewriting.confidence import Logistic
from fairseq_dlsm.rewriting.seq2seq.scorers import doubt
from fairseq_dlsm.rewriting.weights import CONFIDENCE, NETWORK, Scores, Weights

SOUND = Logistic(
    6.7,
    {
        "doubt": -1.0,
        "doubt_back": -0.66,
        "urge": 0.3,
        "opposed": 0.79,
        "ease": 0.45,
        "stumble": -0.09,
        "jolt": -0.28,
        "lost": -0.6,
        "gained": -0.6,
        "farthest": -1.1,
        "drift": -0.33,
        "bad_cut": -0.53,
        "repeats": -0.97,
        "lengthening": 0.11,
        "deletion": 0.9,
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
    """Between `opposed` domains, such as sentiments, words should turn into unlike ones, which the scorers fear."""
    sound = SOUND_BY_MASKED if "edit_stumble" in scores else SOUND
    return sound({**scores, "opposed": opposed, "doubt": doubt(scores.get(NETWORK, 0.0))}, source)
