"""Choose a model's default strength, and notice a collapse, with no parallel data."""

from collections import Counter
from typing import NamedTuple

from sacrebleu.metrics import BLEU

from fairseq_dlsm.models.dictionary import hide_rare
from fairseq_dlsm.rewriting.light.generator import Decoding
from fairseq_dlsm.tasks.data.folder import DataFolder, evenly
from fairseq_dlsm.tasks.transfer_validation import WordJudge
from fairseq_dlsm.tasks.transferrer import Transferrer

STRENGTHS = (0.35, 0.5, 0.65)
"""Higher ones force a style on sentences that have none, which accuracy rewards and readers don't."""
LEXICON_STRENGTH = 0.15
"""Where the domains share no words, every output is in the right domain and self-BLEU says nothing to choose by."""


class Trial(NamedTuple):
    """Held-out sentences, transferred at one strength. All figures are percentages."""

    strength: float
    accuracy: float
    """By naive Bayes on words."""
    self_bleu: float
    unchanged: float
    commonest: float
    """How many more outputs than inputs are one and the same sentence, in the worst direction."""

    @property
    def joint(self) -> float:
        return float((self.accuracy * self.self_bleu) ** 0.5)


def try_strengths(model: Transferrer, data: DataFolder, strengths: tuple[float, ...], sentences: int) -> list[Trial]:
    """Transfer about so many validation `sentences`, each into the next domain, at each strength."""
    domains, dictionary = model.task.domains, model.task.dictionary
    judge = WordJudge([data.token_stream(domain) for domain in domains], dictionary.size)
    held_out = [data.open_sentences("valid", domain, dictionary) for domain in domains]
    held_out = [[part[i] for i in evenly(len(part), max(10, sentences // len(domains)))] for part in held_out]
    trials = []
    for strength in strengths:
        before: list[str] = []
        after: list[str] = []
        accurate, commonest = 0, 0.0
        for source, inputs in enumerate(held_out):
            target = (source + 1) % len(domains)
            outputs = [best[0]["tokens"] for best in model.generate(inputs, source, target, Decoding(strength))]
            accurate += sum(judge.domain_of(hide_rare(output)) == target for output in outputs)
            old, new = ([dictionary.string(tokens) for tokens in part] for part in (inputs, outputs))
            commonest = max(commonest, (max(Counter(new).values()) - max(Counter(old).values())) / len(old))
            before, after = before + old, after + new
        self_bleu = BLEU(tokenize="none", force=True).corpus_score(after, [before]).score
        unchanged = sum(old == new for old, new in zip(before, after, strict=True)) / len(before)
        figures = (100 * accurate / len(before), self_bleu, 100 * unchanged, 100 * commonest)
        trials.append(Trial(strength, *(round(figure, 1) for figure in figures)))
    return trials


def collapse_warnings(trial: Trial) -> list[str]:
    """What the user must hear about a model that behaves like this."""
    warnings = []
    if trial.unchanged >= 85:
        warnings.append(
            f"the model has collapsed to copying: {trial.unchanged:.0f}% of held-out sentences come back unchanged; "
            "raise --strength, or fit with more --minutes or on domains that differ more"
        )
    if trial.commonest >= 20:
        warnings.append(
            f"the model has collapsed to a stock sentence: {trial.commonest:.0f}% of its outputs are the same; "
            "lower --strength, or fit with more text or a lower --kl-weight in --train-flags"
        )
    return warnings
