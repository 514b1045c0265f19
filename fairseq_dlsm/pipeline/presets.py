"""Named settings of `dlsm fit`, as data. Strings are flags of fairseq-train."""

from dataclasses import dataclass, field, replace
from typing import Any

NOISE = "--word-shuffle 3 --word-dropout 0.1 --word-blanking 0.2"
LLM = "llm"
LLM_SUMMARY = "a frozen language model, which is downloaded, is shown pairs that it infers from the corpus"
"""That preset trains nothing, and so has no `Preset`."""


@dataclass(frozen=True)
class Preset:
    summary: str
    model: str
    """The architecture, the objective and the optimiser. A `--strength` here is kept as the model's default."""
    prior: str
    """Likewise for the priors."""
    batch: int
    """Sentences an update."""
    epochs: float
    """The length of training, where time allows."""
    prior_epochs: float
    cost: float
    """The time that a training token takes, in millions of the operations of a large matrix product.

    With a pretrained base, the unit is a pass through that base, which each fit times.
    """
    prior_cost: tuple[float, float]
    """Likewise for a prior: a fixed part, and a part for each thousand words of vocabulary."""
    select: str
    """The validation metric that picks the checkpoint. Without one, the last is taken."""
    start_share: float = 0.0
    """The share of the updates that train on self-reconstruction alone, or a student on its pairs."""
    anneal_share: float = 0.25
    """The share over which its weight then falls."""
    decay: bool = True
    """Let the learning rate fall linearly to 0."""
    shared_prior: bool = True
    """Train one prior on all text and adapt it to each domain: their ratio then shows style, not noise."""
    lexicon: bool = False
    """Start from word correspondences induced from counts."""
    minutes: float | None = None
    """The time that the schedule keeps within, unless the user gives another."""
    prepare: dict[str, Any] = field(default_factory=dict)
    """Fields of `PrepareOptions`."""
    stages: tuple[str, ...] = ("priors", "model")
    """What is trained, in order, after the data is prepared and any lexicon induced."""
    strengths: tuple[float, ...] = (0.0, 0.35, 0.5, 0.65)
    """Those to choose the default from. Higher ones force a style on sentences that have none."""
    trial_sentences: int = 400
    """The held-out sentences that each is tried on."""
    overhead: float = 35
    """The seconds that go to starting, validating and trying the strengths, beside 15 for each domain."""
    start_cost: float = 0.23
    """What an update of the start costs, beside a later one."""
    enough_updates: int = 600
    """The network needs about so many updates, however few epochs' worth of text that is."""
    thresholds: tuple[float, ...] = (0.3, 0.35, 0.4, 0.45, 0.5)
    """Those to choose the default `min_confidence` from. A higher one withholds as many sound rewrites as spoiled."""
    most_spoiled: float = 0.22
    """The lowest of them is taken at which the confidences expect no larger share to be spoiled."""


_LIGHT = Preset(
    summary="domains that share most words; the light network, with guided decoding",
    model="--arch dlsm_light --kl-estimator stepwise --kl-weight 0.06 --substitute --alpha-floor 0.7 --lr 0.004 "
    "--clip-norm 1",
    prior="--arch lstm_lm --decoder-embed-dim 128 --decoder-hidden-size 256 --decoder-out-embed-dim 128 "
    "--share-decoder-input-output-embed --clip-norm 1",
    batch=64,
    epochs=10,
    prior_epochs=6,
    cost=33,
    prior_cost=(5.0, 1.45),
    select="joint",
    start_share=0.8,
    anneal_share=0.1,
    minutes=30,
)

_TRANSLATE = replace(
    _LIGHT,
    summary="domains that share few words; the same network, started from an induced lexicon",
    model="--arch dlsm_light --kl-estimator stepwise --kl-weight 0.03 --substitute --alpha-floor 0.1 --lr 0.004 "
    "--clip-norm 1 --word-shuffle 2 --word-dropout 0.05",
    epochs=12,
    select="elbo",
    start_share=0.5,
    lexicon=True,
)

_PRETRAINED = Preset(
    summary="styles of one language; a pretrained network with adapters, which is downloaded",
    model="--arch dlsm_pretrained --kl-estimator reweighted --kl-weight 1 --substitute --alpha-floor 1 --lr 0.0015 "
    "--end-learning-rate 0.0003 --clip-norm 1 --valid-sentences 12",
    prior="",
    batch=12,
    epochs=2,
    prior_epochs=0,
    cost=12,
    prior_cost=(0, 0),
    select="",
    start_share=0.9,
    anneal_share=0,
    minutes=30,
    prepare={"base": "auto"},
    stages=("model",),
    strengths=(0.0, 0.5),
    trial_sentences=60,
    overhead=170,
    start_cost=0.1,
    thresholds=(0.6,),
)

PAIR_SHARE = 0.35
"""Of a student's batch, the rows that are pairs. The others wait for the end of its start."""
STUDENT = replace(
    _PRETRAINED,
    model=f"--arch dlsm_pretrained --base-dropout --start-from-pairs --objective edits --pair-share {PAIR_SHARE} "
    "--kl-estimator reweighted --kl-weight 1 "  # They serve a user who gives --objective elbo.
    "--max-tokens 2500 --lr 0.0015 --end-learning-rate 0.0001 --clip-norm 1 --valid-sentences 12",
    batch=64,
    cost=2.2,
    start_share=0.45,
    start_cost=0.28,
    enough_updates=300,
    strengths=(0.5,),
    trial_sentences=200,
    thresholds=(0.6, 0.625, 0.65, 0.675, 0.7),
    most_spoiled=0.13,
)
"""What that becomes with enough pairs."""
STUDENT_VIEWS = 6
"""Where time allows, a student sees each pair so many times in each direction."""


def student_minutes() -> float:
    """The time of a fit with a teacher, which is under two hours of one or two cores."""
    import torch

    return 110 / min(2, torch.get_num_threads())


def _paper(task: str, kl_weight: float, anneal_epochs: int, pool: int, batch: int, noise: str = "") -> Preset:
    """The authors' settings. They train until validation stops improving; here that is 10 epochs past annealing."""
    return Preset(
        summary=f"the paper's model and settings for {task}; wants a GPU",
        model=f"--arch dlsm_lstm --pool-window {pool} --kl-weight {kl_weight} --lr 0.001 --clip-norm 5 "
        f"--strength 0 {noise}",
        prior="--arch lstm_lm --decoder-embed-dim 128 --decoder-hidden-size 512 --decoder-out-embed-dim 512 "
        "--dropout 0.3 --lr 0.001 --clip-norm 5",
        batch=batch,
        epochs=anneal_epochs + 10,
        prior_epochs=15,
        cost=330,
        prior_cost=(12.0, 4.5),
        select="elbo",
        anneal_share=anneal_epochs / (anneal_epochs + 10),
        decay=False,
        shared_prior=False,
        prepare={"min_count": 2, "vocab_size": 40000},
    )


PRESETS = {
    "pretrained": _PRETRAINED,
    "light": _LIGHT,
    "translate": _TRANSLATE,
    "paper-yelp": _paper("sentiment", 0.1, 3, 5, 32),
    "paper-shakespeare": _paper("author imitation", 0.1, 50, 5, 16),
    "paper-formality": _paper("formality", 0.1, 3, 5, 16),
    "paper-decipher": _paper("decipherment", 0.03, 5, 1, 32, NOISE),
    "paper-sr-bs": _paper("related languages", 0.001, 5, 1, 32, NOISE),
}
