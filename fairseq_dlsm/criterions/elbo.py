"""The criterion `elbo`: flags and metrics around `latent/objective.py`."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import Any

import torch
from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.dataclass import FairseqDataclass
from fairseq.logging import metrics
from torch import Tensor

from fairseq_dlsm.data.dictionary import hide_rare
from fairseq_dlsm.data.word_tables import lexicon_table
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.latent import objective as losses
from fairseq_dlsm.latent.interfaces import Transducer
from fairseq_dlsm.latent.noise import Noise, add_noise, word_numbers
from fairseq_dlsm.latent.sentences import UNK, Sentences
from fairseq_dlsm.latent.substitution import MOST_DOMAINS, style_table, substitute
from fairseq_dlsm.tasks.transfer_config import flag

CHOICES = {
    "objective": ("elbo", "bt_nll", "unmt"),
    "latent": ("greedy", "sample"),
    "reconstruction_gradient": ("stop", "gumbel", "reinforce"),
    "kl_estimator": ("gumbel", "reinforce", "exact"),
    "normalize_terms": ("token", "sentence"),
}
UNMT_NOISE = Noise(shuffle=3, drop=0.1, blank=0.2)


@dataclass
class ElboConfig(FairseqDataclass):
    objective: str = flag("elbo", "elbo; bt_nll drops the entropy from the KL; unmt drops the KL and adds noise")
    kl_weight: float = flag(0.1, "the weight of the KL to the priors (the paper's lambda)")
    latent: str = flag("greedy", "greedy or sample: the latent that a sentence is reconstructed from")
    reconstruction_gradient: str = flag(
        "stop", "stop, gumbel or reinforce: how reconstruction teaches the inference network; the last two sample"
    )
    kl_estimator: str = flag("gumbel", "gumbel or reinforce, at a sample; or exact, for each step along the latent")
    gumbel_temperature: float = flag(1.0, "the temperature of the straight-through relaxation")
    normalize_terms: str = flag("token", "token: each term is a mean over its words; sentence: a sum, as in Eq. 3")
    start_updates: int = flag(0, "so many first updates train on self-reconstruction alone")
    anneal_updates: int = flag(10000, "its weight alpha then falls from 1 to the floor over so many updates")
    alpha_floor: float = flag(0.0, "the last weight of self-reconstruction")
    substitute: bool = flag(
        False, "self-reconstruction reads a word-for-word twin, from the lexicon or the domains' typical words"
    )
    word_shuffle: float = flag(0.0, "noise in self-reconstruction: a word moves fewer than so many places")
    word_dropout: float = flag(0.0, "noise in self-reconstruction: the chance that a word is left out")
    word_blanking: float = flag(0.0, "noise in self-reconstruction: the chance that a word is blanked")


def _check(cfg: ElboConfig) -> None:
    for name, choices in CHOICES.items():
        if (value := getattr(cfg, name)) not in choices:
            raise UserError(f"--{name.replace('_', '-')} must be one of {', '.join(choices)}, not {value!r}")
    if cfg.gumbel_temperature <= 0:
        raise UserError(f"--gumbel-temperature must be above 0, not {cfg.gumbel_temperature}")
    for name in ("word_dropout", "word_blanking"):
        if not 0 <= getattr(cfg, name) <= 1:
            raise UserError(f"--{name.replace('_', '-')} is a chance from 0 to 1, not {getattr(cfg, name)}")


@register_criterion("elbo", dataclass=ElboConfig)
class ElboCriterion(FairseqCriterion):
    """The loss is a mean over sentences. In validation it leaves self-reconstruction out, so alpha cannot move it."""

    def __init__(self, cfg: ElboConfig, task: Any) -> None:
        super().__init__(task)
        _check(cfg)
        self.cfg, self.update = cfg, 0
        self.objective = losses.Objective(
            kl_weight=0.0 if cfg.objective == "unmt" else cfg.kl_weight,
            entropy=cfg.objective == "elbo",
            latent=cfg.latent,
            reconstruction_gradient=cfg.reconstruction_gradient,
            kl_estimator=cfg.kl_estimator,
            temperature=cfg.gumbel_temperature,
            per_token=cfg.normalize_terms == "token",
            max_length=task.max_length,
        )
        self.noise = Noise(cfg.word_shuffle, cfg.word_dropout, cfg.word_blanking)
        if cfg.objective == "unmt" and not self.noise:
            self.noise = UNMT_NOISE
        if cfg.substitute and len(task.domains) > MOST_DOMAINS:
            raise UserError(f"--substitute takes at most {MOST_DOMAINS} domains; name fewer with --domains")
        if task.priors is None and self.objective.kl_weight:
            raise UserError("the KL term needs --priors; to train without them use --objective unmt or --kl-weight 0")
        self._tables: dict[tuple[int, int], Tensor] = {}

    def forward(self, model: Any, sample: dict[str, Any], reduce: bool = True) -> tuple[Tensor, int, dict[str, Any]]:
        x = Sentences.of(hide_rare(sample["net_input"]["src_tokens"]), sample["domain"])
        domains = len(self.task.domains)
        latent_domain = (x.domain + torch.randint_like(x.domain, 1, domains)) % domains
        prior = self.task.priors and self.task.priors.follow(next(model.parameters()))
        cfg, training = self.cfg, model.training
        alpha = losses.annealed(self.update, cfg.start_updates, cfg.anneal_updates, cfg.alpha_floor) * training
        noisy = self._corrupt(x, latent_domain) if alpha else None
        log: dict[str, Any] = {"nsentences": sample["nsentences"], "ntokens": sample["ntokens"]}

        def compute(network: Transducer) -> losses.Terms:
            if training and self.update < cfg.start_updates:
                terms = losses.self_reconstruction_loss(network, x, noisy or x, self.objective)
            else:
                terms = losses.training_loss(network, prior, x, latent_domain, self.objective, alpha, noisy)
            if not training and prior is not None:
                log["elbo"] = losses.elbo(network, prior, x, latent_domain, self.objective.limits(x)).sum()
            if training and torch.distributed.is_initialized():
                # c10d waits for a gradient of every parameter, also of one that this rank's batch did not use.
                unused = torch.stack([parameter.view(-1)[0] for parameter in network.parameters()]).float().sum()
                terms = terms._replace(loss=terms.loss + 0 * unused)
            return terms

        terms = model(compute)
        log.update({name: value.detach().clone() for name, value in terms._asdict().items()})
        if training:
            log["alpha"] = alpha * sample["nsentences"]
        else:
            del log["self_reconstruction"]
        return terms.loss, sample["nsentences"], log

    def _corrupt(self, x: Sentences, latent_domain: Tensor) -> Sentences | None:
        """The input of self-reconstruction, or None if that is `x` itself."""
        tokens, domain = x.tokens, x.domain
        if self.cfg.substitute:
            tokens, domain = substitute(tokens, domain, latent_domain, self._substitutions(tokens)), latent_domain
        if self.noise:
            starts, ends = (mask.to(tokens.device) for mask in self._word_boundaries)
            tokens = add_noise(tokens, word_numbers(tokens, starts, ends), self.noise)
        return None if tokens is x.tokens else Sentences.of(tokens, domain)

    def _substitutions(self, like: Tensor) -> dict[tuple[int, int], Tensor]:
        """The substitution table of each direction, made on first use."""
        if not self._tables:
            task, lexicon = self.task, self.task.stored.lexicon
            streams = [] if lexicon else [task.folder.token_stream(domain) for domain in task.domains]
            for own, other in permutations(range(len(task.domains)), 2):
                if lexicon:
                    table = lexicon_table(lexicon, task.dictionary, task.domains[own], task.domains[other])
                else:
                    table = style_table(streams[own], streams[other], task.dictionary.size)
                self._tables[own, other] = table.to(like.device)
        return self._tables

    @cached_property
    def _word_boundaries(self) -> tuple[Tensor, Tensor]:
        """(V,) the symbols that can start a word, and those that can end one."""
        state = self.task.stored
        if state.codec_state is None:  # Data from fairseq-preprocess: only the symbols tell of subwords.
            pieces = sum(symbol.startswith("▁") for symbol in state.symbols) > len(state.symbols) / 10
            starts = torch.tensor([symbol.startswith("▁") or not pieces for symbol in state.symbols])
            ends = torch.tensor([not symbol.endswith("@@") for symbol in state.symbols])
        else:
            starts, ends = (torch.tensor(f(state.symbols)) for f in (state.codec.word_starts, state.codec.word_ends))
        starts[: UNK + 1] = ends[: UNK + 1] = True
        return starts, ends

    @staticmethod
    def reduce_metrics(logging_outputs: list[dict[str, Any]]) -> None:
        """Losses are in nats."""
        totals = {key: sum(log.get(key, 0) for log in logging_outputs) for key in logging_outputs[0]}
        for name in (*losses.Terms._fields, "alpha", "elbo"):
            count = totals["ntokens" if name == "elbo" else "nsentences"]
            if name in totals and count:
                metrics.log_scalar(name, totals[name] / count, count, round=4)

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True
