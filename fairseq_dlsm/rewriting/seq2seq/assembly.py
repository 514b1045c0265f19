"""Put together the parts that rewrite text with a pretrained network."""

from functools import partial

from fairseq_dlsm.models.pretrained_network import PretrainedTransducer
from fairseq_dlsm.models.stored_state import StoredState
from fairseq_dlsm.rewriting.checks import has_style
from fairseq_dlsm.rewriting.choosing import Chooser
from fairseq_dlsm.rewriting.counting import Repeats
from fairseq_dlsm.rewriting.doubts import SIGNS, Doubt
from fairseq_dlsm.rewriting.profile import STYLE_WORD, Profile
from fairseq_dlsm.rewriting.proposing import Domain, Source
from fairseq_dlsm.rewriting.rewriter import Rewriter
from fairseq_dlsm.rewriting.scoring import Scorer
from fairseq_dlsm.rewriting.seq2seq.judging import SOUND, WEIGHTS
from fairseq_dlsm.rewriting.seq2seq.parts import Parts
from fairseq_dlsm.rewriting.seq2seq.proposer import PretrainedProposer
from fairseq_dlsm.rewriting.seq2seq.scorers import Style
from fairseq_dlsm.rewriting.seq2seq.spelling import replain
from fairseq_dlsm.rewriting.seq2seq.twins import STRONG_MARK

MIN_CONFIDENCE = 0.6
"""For a checkpoint whose fit chose none."""
UNDECIDED = 0.5
"""A network that has learned from pairs gets every sentence whose log-odds for the target domain are below this."""


def make_rewriter(network: PretrainedTransducer, parts: Parts, state: StoredState) -> Rewriter:
    """A rewriter with the defaults that `state` holds."""
    profile, parts.device = parts.profile, network.rows.device
    proposer, style = PretrainedProposer(network, parts), Style(parts)
    sound = SOUND["student" if parts.paired else "steered"]
    scorers: list[Scorer] = [style, Repeats(), *(Doubt(s, profile) for s in SIGNS if s.__name__ in sound.weights)]
    chooser = Chooser(proposer, scorers, WEIGHTS, sound, profile, gate=partial(_has_style, parts))
    domains = list(map(Domain, state.domains))
    rewriter = Rewriter(
        domains,
        state.codec,
        chooser,
        state.strength,
        MIN_CONFIDENCE,
        off_style=style.is_off_style,
        arrival=style.arrival,
    )
    return rewriter.with_settings(state.settings)


def _has_style(parts: Parts, source: Source, profile: Profile) -> bool:
    """A word that the corpus hardly has may still mark the source's domain by the words that it resembles."""
    words = replain(source.words)
    logits = parts.classifier.logits([words])[0]
    odds = float(logits[source.domain] - logits[source.target])
    mark = max((parts.styles.mark(word, source.domain, source.target) for word in words), default=0)
    return (
        has_style(source, profile)
        or (mark >= STYLE_WORD and odds > 0)
        or (mark > STRONG_MARK and odds > -2)
        or (parts.paired and odds > -UNDECIDED)
    )
