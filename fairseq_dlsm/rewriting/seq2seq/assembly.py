"""Put together the parts that rewrite text with a pretrained network."""

from functools import partial

from fairseq_dlsm.models.pretrained_network import PretrainedTransducer
from fairseq_dlsm.models.stored_state import StoredState
from fairseq_dlsm.rewriting.checks import has_style
from fairseq_dlsm.rewriting.choosing import Chooser
from fairseq_dlsm.rewriting.counting import Repeats
from fairseq_dlsm.rewriting.doubts import Doubt, deletion, lengthening
from fairseq_dlsm.rewriting.profile import STYLE_WORD, Profile
from fairseq_dlsm.rewriting.proposing import Domain, Source
from fairseq_dlsm.rewriting.rewriter import Rewriter
from fairseq_dlsm.rewriting.scoring import Scorer
from fairseq_dlsm.rewriting.seq2seq import scorers
from fairseq_dlsm.rewriting.seq2seq.judging import WEIGHTS, confidence
from fairseq_dlsm.rewriting.seq2seq.masked_model import MaskedLanguageModel
from fairseq_dlsm.rewriting.seq2seq.parts import Parts
from fairseq_dlsm.rewriting.seq2seq.proposer import PretrainedProposer
from fairseq_dlsm.rewriting.seq2seq.scorers import Measured
from fairseq_dlsm.rewriting.seq2seq.search import Searcher
from fairseq_dlsm.rewriting.seq2seq.spelling import replain
from fairseq_dlsm.rewriting.seq2seq.splitting import find_cuts
from fairseq_dlsm.rewriting.seq2seq.twins import STRONG_MARK

MIN_CONFIDENCE = 0.5
"""For a checkpoint whose fit chose none."""
FINALISTS = 4
"""So many rewrites of a sentence go on to the costly scorers, unless the caller wants more."""
UNDECIDED = 0.5
"""A network that has learned from pairs gets every sentence whose log-odds for the target domain are below this."""


def make_rewriter(network: PretrainedTransducer, parts: Parts, state: StoredState) -> Rewriter:
    """A rewriter with the defaults that `state` holds."""
    profile, parts.device = parts.profile, network.rows.device
    proposer = PretrainedProposer(network, parts)
    chooser = Chooser(
        proposer,
        [
            *Measured(partial(scorers.style, parts)).scorers("style"),
            *_soundness(parts, proposer.searcher),
            *Measured(partial(scorers.meaning, parts)).scorers("lost", "gained", "farthest", "drift"),
            Repeats(),
            *(Doubt(sign, profile) for sign in (lengthening, deletion)),
        ],
        WEIGHTS,
        partial(confidence, profile.negation == "free"),
        profile,
        gate=partial(_has_style, parts),
        finalists=FINALISTS,
    )
    domains = list(map(Domain, state.domains))
    return Rewriter(domains, state.codec, chooser, state.strength, MIN_CONFIDENCE).with_settings(state.settings)


def _soundness(parts: Parts, searcher: Searcher) -> list[Scorer]:
    """The scorers that only one of the two confidences reads."""
    if isinstance(model := parts.language_model, MaskedLanguageModel):
        return Measured(partial(scorers.agreement, model)).scorers("edit_stumble")
    return [
        *Measured(partial(scorers.fluency, model)).scorers("stumble", "jolt", "bad_cut", "ease"),
        *Measured(partial(scorers.round_trip, searcher)).scorers("doubt_back", "urge"),
    ]


def _has_style(parts: Parts, source: Source, profile: Profile) -> bool:
    """A word that the corpus hardly has may still mark the source's domain by the words that it resembles."""
    words = replain(source.words)
    logits = parts.classifier.logits([words])[0]
    odds = float(logits[source.domain] - logits[source.target])
    mark = max((parts.styles.mark(word, source.domain, source.target) for word in words), default=0)
    long = find_cuts(source.words, *(parts.classifier.lengths[domain] for domain in (source.domain, source.target)))
    return (
        has_style(source, profile)
        or ((mark >= STYLE_WORD or bool(long)) and odds > 0)
        or (mark > STRONG_MARK and odds > -2)
        or (parts.paired and odds > -UNDECIDED)
    )
