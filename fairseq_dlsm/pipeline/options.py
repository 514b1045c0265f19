"""What a fit is asked to do."""

import dataclasses
import shlex
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from fairseq_dlsm.backbones.chat.bases import Serving
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.pipeline.prepare import PrepareOptions
from fairseq_dlsm.pipeline.presets import LLM, PRESETS
from fairseq_dlsm.rewriting.negation import NEGATIONS

AUTO, NONE = "auto", "none"
MAX_SEED = 2**31 - 1
"""fairseq adds the epoch or the update to the seed, and numpy takes 32 bits."""


@dataclass(frozen=True)
class FitOptions:
    """The flags of `dlsm fit`, which documents them."""

    preset: str = "auto"
    minutes: float | None = None
    updates: int | None = None
    prior_updates: int | None = None
    spelling: bool = True
    seed: int = 1
    train_flags: str = ""
    prepare: dict[str, Any] = field(default_factory=dict)
    """Fields of `PrepareOptions`."""
    negation: str = "auto"
    teacher: str = "auto"
    describe: dict[str, str] = field(default_factory=dict)
    guides: dict[str | None, str] = field(default_factory=dict)
    """The text of each domain's style guide, or under None that of whichever is asked for."""
    endpoint: str | None = None

    def __post_init__(self) -> None:
        if self.preset not in ("auto", LLM, *PRESETS):
            raise UserError(f"there is no --preset {self.preset}; choose from auto, {LLM}, {', '.join(PRESETS)}")
        taught = self.preset == "pretrained" and self.teacher != NONE
        if (self.guides or self.endpoint) and self.preset not in ("auto", LLM) and not taught:
            without = f"--teacher {NONE}" if self.preset == "pretrained" else f"--preset {self.preset}"
            raise UserError(f"--guide and --endpoint are for --preset llm or a teacher; drop them with {without}")
        if self.endpoint and (self.teacher == AUTO if taught else not self.prepare.get("base")):
            flag = "--teacher" if taught else "--base"
            raise UserError(f"--endpoint needs the name by which its server knows the model; add {flag} NAME")
        if self.negation not in NEGATIONS:
            raise UserError(f"--negation must be one of {', '.join(NEGATIONS)}, not {self.negation!r:.40}")
        if self.prepare.get("base") and self.preset not in ("auto", LLM, "pretrained"):
            raise UserError(f"--preset {self.preset} trains from scratch; drop --base, or use --preset pretrained")
        if self.teacher not in (AUTO, NONE) and self.preset != "pretrained":
            raise UserError("a teacher goes with a pretrained network; add --preset pretrained, or drop --teacher")
        if not isinstance(self.describe, dict) or not all(isinstance(w, str) and w for w in self.describe.values()):
            raise UserError("--describe needs words for a domain, as in a=formal, or in Python {'a': 'formal'}")
        if self.prior_updates and (self.preset == "pretrained" or self.prepare.get("base")):
            raise UserError("a pretrained prior needs no training; drop --prior-updates")
        for name in ("minutes", "updates", "prior_updates"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 < float(value) < float("inf")):
                raise UserError(f"--{name.replace('_', '-')} must be above 0, not {value!r}")
        if not isinstance(self.seed, Integral) or not 0 <= self.seed <= MAX_SEED:
            raise UserError(f"--seed must be a whole number from 0 to {MAX_SEED}, not {self.seed!r}")
        try:
            shlex.split(self.train_flags)
        except ValueError as error:
            raise UserError(f"--train-flags cannot be read ({error}); quote it as for a shell") from None
        if unknown := sorted(self.prepare.keys() - {option.name for option in dataclasses.fields(PrepareOptions)}):
            raise UserError(f"fit has no keyword {unknown[0]!r}; see help(fairseq_dlsm.fit)")
        PrepareOptions(**self.prepare)

    @property
    def serving(self) -> Serving:
        """That of the fitted model. A server may know its model by a path, which the folder does not keep."""
        served = self.endpoint and self.preset != "pretrained"
        return Serving(self.endpoint, str(self.prepare["base"])) if served else Serving()

    @property
    def network_flags(self) -> list[str]:
        """Those that were given and only make sense for a network that is trained."""
        given = {"updates": self.updates, "prior_updates": self.prior_updates, "train_flags": self.train_flags}
        given |= {name: value for name, value in self.prepare.items() if name not in ("tokenize", "max_tokens", "base")}
        return [f"--{name.replace('_', '-')}" for name, value in given.items() if value]
