"""Put together the parts that rewrite text with a network trained on the user's corpus alone."""

import dataclasses
import math

from fairseq_dlsm.models.latent.interfaces import Prior, Transducer
from fairseq_dlsm.models.stored_state import StoredState
from fairseq_dlsm.models.vocabulary import Vocabulary
from fairseq_dlsm.rewriting.checks import CHECKS
from fairseq_dlsm.rewriting.choosing import Chooser
from fairseq_dlsm.rewriting.confidence import Logistic
from fairseq_dlsm.rewriting.counting import Edits
from fairseq_dlsm.rewriting.doubts import SIGNS, Doubt
from fairseq_dlsm.rewriting.light.generator import Decoding, Generator
from fairseq_dlsm.rewriting.light.proposer import SearchProposer
from fairseq_dlsm.rewriting.light.scorers import NAMES, NetworkScorer, Reader
from fairseq_dlsm.rewriting.light.small_edits import content
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Domain
from fairseq_dlsm.rewriting.rewriter import Rewriter
from fairseq_dlsm.rewriting.scoring import Scorer
from fairseq_dlsm.rewriting.weights import EDIT_WEIGHTS, LIGHT_WEIGHTS, Scores, Weights

CONFIDENCE = Logistic(
    0.8,
    {
        "posterior": 0.14,
        "channel": 0.115,
        "fluency": 0.085,
        "edits": -0.5,
        "content_dropped": -1.5,
        "content_added": -1.85,
        "bystanders": -1.0,
        "unseen_neighbours": -0.6,
        "leftovers": -1.4,
        "lengthening": -0.9,
        "shortening": 0.45,
        "deletion": 0.7,
    },
)
OPPOSED = 0.6
"""Added to the log-odds between domains such as sentiments, where many words would do and none is likely."""
MIN_CONFIDENCE = 0.3
"""For a model whose fit chose none."""


def make_generator(
    network: Transducer, dictionary: Vocabulary, state: StoredState, prior: Prior | None, decoding: Decoding
) -> Generator:
    """A generator with the lexicon and the word counts that `state` holds."""
    generator = Generator(network, dictionary, decoding, prior, state.copy_table)
    generator.word_rates = None if prior is None else state.word_rates
    if (lexicon := state.lexicon) is not None:
        generator.translate = lambda word, old, new: lexicon.translate(word, state.domains[old], state.domains[new])
    return generator


def make_rewriter(generator: Generator, state: StoredState) -> Rewriter:
    """A rewriter around `generator`, with the defaults that `state` holds."""
    generator = dataclasses.replace(generator, dictionary=Vocabulary(state.symbols))  # Its rare words are its own.
    profile, reader = Profile.of(state), Reader(generator, state.codec)
    scorers: list[Scorer] = [NetworkScorer(name, reader) for name in NAMES] if generator.prior else [Edits()]
    edits_only = bool(profile.rates.words) and not profile.translates
    scorers += [Doubt(sign, profile) for sign in SIGNS if edits_only]
    chooser = Chooser(
        SearchProposer(generator, state.codec, profile, reader.recall),
        scorers,
        Weights(EDIT_WEIGHTS if edits_only else LIGHT_WEIGHTS),
        _certainty if profile.translates else _confidence(profile),
        profile,
        (*CHECKS, content) if edits_only else CHECKS,
        unchecked_weights=Weights(LIGHT_WEIGHTS) if edits_only else None,
    )
    least = MIN_CONFIDENCE if generator.prior and not profile.translates else 0.0
    likeliest = reader.likeliest if generator.prior else None
    domains = list(map(Domain, state.domains))
    return Rewriter(domains, state.codec, chooser, state.strength, least, likeliest).with_settings(state.settings)


def _confidence(profile: Profile) -> Logistic:
    return dataclasses.replace(CONFIDENCE, bias=CONFIDENCE.bias + OPPOSED * (profile.negation == "free"))


def _certainty(scores: Scores, source: Scores) -> float:
    """A translation cannot be compared with its source, so its confidence is the mean probability of its words."""
    return math.exp(min(0.0, scores.get("certainty", scores["network"])))
