"""Put together the parts that rewrite text with a pretrained network."""

from functools import partial

from fairseq_dlsm.data.stored_state import StoredState
from fairseq_dlsm.hf import scorers
from fairseq_dlsm.hf.network import PretrainedTransducer
from fairseq_dlsm.hf.parts import Parts
from fairseq_dlsm.hf.proposer import PretrainedProposer
from fairseq_dlsm.hf.scorers import Measured
from fairseq_dlsm.rewriting.choosing import Chooser
from fairseq_dlsm.rewriting.confidence import Logistic
from fairseq_dlsm.rewriting.doubts import SIGNS, Doubt
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.rewriter import Rewriter
from fairseq_dlsm.rewriting.weights import Weights
from fairseq_dlsm.scorers.counting import Edits, Repeats

CONFIDENCE = Logistic(
    2.5,
    {"fluency": 0.12, "posterior": 0.1, "channel": 0.1, "similarity": 2.0, "lost": -2.0, "gained": -1.5, "repeats": -2},
)
WEIGHTS = {"style": 1.0, "old_style": -0.5, "confidence": 3.0}
MIN_CONFIDENCE = 0.0


def make_rewriter(network: PretrainedTransducer, parts: Parts, state: StoredState) -> Rewriter:
    """A rewriter with the defaults that `state` holds."""
    profile = Profile(state.rates)
    parts.device = network.rows.device
    chooser = Chooser(
        PretrainedProposer(network, parts, profile),
        [
            *Measured(partial(scorers.style, parts)).scorers("style", "old_style"),
            *Measured(partial(scorers.fluency, parts)).scorers("fluency", "log_prob", "oddness"),
            *Measured(partial(scorers.meaning, parts)).scorers("similarity", "lost", "gained"),
            *Measured(partial(scorers.likelihoods, network, parts)).scorers("posterior", "channel"),
            Edits(),
            Repeats(),
            *(Doubt(sign, profile) for sign in SIGNS if sign.__name__ != "old_style"),
        ],
        Weights(WEIGHTS),
        CONFIDENCE,
        profile,
    )
    return Rewriter(state.domains, state.codec, chooser, state.strength, MIN_CONFIDENCE).with_settings(state.settings)
