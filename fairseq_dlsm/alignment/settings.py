"""How to train and how to choose links. Each field is a flag of `dlsm align`, with hyphens for underscores."""

import math
import os
from dataclasses import dataclass, field, fields
from typing import Any

from fairseq_dlsm.errors import UserError

MAX_LENGTH = 2048
"""The default limit on the tokens of a sentence. A pair needs memory in proportion to the product of its lengths."""

THRESHOLD = 0.45
ENCODER = "sentence-transformers/LaBSE"
"""What `--encoder` alone names."""

OPTIMIZERS = ("adagrad", "sgd-fixed", "sgd-epoch", "sgd-decay", "sgd-geometric", "lbfgs")
METHODS = ("posterior", "forward", "reverse", "intersection", "union", "grow-diag-final-and")


def _option(default: Any, text: str, least: float = 0, most: float = math.inf, choices: tuple[str, ...] = ()) -> Any:
    return field(default=default, metadata={"help": text, "least": least, "most": most, "choices": choices})


def _check(options: Any) -> None:
    for option in fields(options):
        value, rule, flag = getattr(options, option.name), option.metadata, "--" + option.name.replace("_", "-")
        if rule["choices"]:
            if value not in rule["choices"]:
                raise UserError(f"{flag} is {value!r}; choose from {', '.join(rule['choices'])}")
        elif (
            value is not None
            and not isinstance(value, str | os.PathLike)
            and not (rule["least"] <= value <= rule["most"] and math.isfinite(value))
        ):
            ceiling = f" and at most {rule['most']:g}" if math.isfinite(rule["most"]) else ""
            raise UserError(f"{flag} is {value}; give a number of at least {rule['least']:g}{ceiling}")


@dataclass(frozen=True)
class Settings:
    """The model and its training. The defaults are meant for every language."""

    stem_length: int | None = _option(None, "letters of a word that the emissions see, or 0 for all (default: 4 or 5)")
    smoothing: float | None = _option(
        None,
        "pseudo-counts that draw each emission row towards word frequency (default: by the corpus's size)",
        1e-3,
        1e9,
    )
    agreement: bool = _option(True, "train and decode the two directions together; without it, the plain model")
    model1_passes: int = _option(3, "passes of IBM Model 1 that start the emissions")
    rounds: int = _option(4, "rounds of block-coordinate descent: feature weights, then emissions")
    em: str = _option("batch", "how emissions are updated", choices=("batch", "online"))
    em_passes: int = _option(1, "EM passes in a round", 1)
    online_batch: int = _option(1000, "pairs in a step of online EM", 1)
    online_power: float = _option(0.7, "step k of online EM has size (k + 2) ** -POWER", 0.5, 1)
    optimizer: str = _option("adagrad", "how feature weights are updated", choices=OPTIMIZERS)
    weight_pairs: int = _option(2000, "pairs drawn for each epoch on the feature weights; 0 for all")
    batch_size: int = _option(16, "pairs in a step of SGD or AdaGrad", 1)
    learning_rate: float | None = _option(None, "the first rate (default: 0.3 for AdaGrad, 3 for SGD)", 1e-9, 1e9)
    rate_decay: float = _option(0.001, "eta of sgd-decay, g / (1 + g eta t), and sgd-geometric, g / (1 + eta) ** t")
    lbfgs_iterations: int = _option(5, "L-BFGS iterations in a round", 1)
    asynchronous: bool = _option(False, "let threads update the weights without locks; runs then differ")
    seed: int = _option(1, "seed of the order of pairs")
    encoder: str | None = _option(None, f"add a multilingual encoder's evidence, by name or folder (alone: {ENCODER})")
    encoder_layer: int | None = _option(None, "the layer to read (default: the best known, or two thirds up)", 1)
    encoder_pairs: int = _option(30_000, "of a larger corpus it reads a sample of this size, and teaches the rest", 1)

    def __post_init__(self) -> None:
        _check(self)
        if self.asynchronous and self.optimizer == "lbfgs":
            raise UserError("L-BFGS has no asynchronous form; drop --asynchronous or choose another --optimizer")
        if self.encoder_layer and not self.encoder:
            raise UserError("--encoder-layer needs an encoder; add --encoder")

    @property
    def encoder_name(self) -> str | None:
        """The encoder, as it reads from any folder."""
        name = ENCODER if self.encoder in (True, "auto") else self.encoder
        return os.path.abspath(name) if name and os.path.isdir(name) else name and str(name)


@dataclass(frozen=True)
class Decoding:
    """How links are chosen."""

    links: str = _option(
        "posterior",
        "posterior: links that pass --threshold; forward: at most one link for each target word; "
        "reverse: at most one for each source word; the others join those two",
        choices=METHODS,
    )
    threshold: float | None = _option(None, "least probability of a link (default: the model's)", 0, 1)

    def __post_init__(self) -> None:
        _check(self)
