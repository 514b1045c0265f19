"""The criterion `elbo`: flags and metrics around `models/latent/objective.py`."""

from dataclasses import dataclass
from typing import Any

import torch
from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.dataclass import FairseqDataclass
from fairseq.logging import metrics
from torch import Tensor

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.latent import objective as losses
from fairseq_dlsm.models.latent.editing import edit_loss
from fairseq_dlsm.models.latent.interfaces import Prior, Transducer
from fairseq_dlsm.models.latent.noise import Noise
from fairseq_dlsm.models.latent.reweighting import WholeSentences
from fairseq_dlsm.models.latent.sentences import PAD, Sentences
from fairseq_dlsm.models.latent.substitution import MOST_DOMAINS
from fairseq_dlsm.models.vocabulary import hide_rare
from fairseq_dlsm.tasks.criteria.corruption import Corruption
from fairseq_dlsm.tasks.criteria.sentence_prior import AdaptedPrior
from fairseq_dlsm.tasks.transfer_config import flag

CHOICES = {
    "objective": ("elbo", "bt_nll", "unmt", "edits"),
    "latent": ("greedy", "sample"),
    "reconstruction_gradient": ("stop", "gumbel", "reinforce"),
    "kl_estimator": ("gumbel", "reinforce", "stepwise", "reweighted", "exact"),
    "normalize_terms": ("token", "sentence"),
}
UNMT_NOISE = Noise(shuffle=3, drop=0.1, blank=0.2)


@dataclass
class ElboConfig(FairseqDataclass):
    objective: str = flag(
        "elbo",
        "elbo; bt_nll drops the entropy from the KL; unmt drops the KL and adds noise; "
        "edits, with --start-from-pairs, drops the KL and reconstructs mainly the words that a latent has changed",
    )
    kl_weight: float = flag(0.1, "the weight of the KL to the priors (the paper's lambda)")
    latent: str = flag("greedy", "greedy or sample: the latent that a sentence is reconstructed from")
    reconstruction_gradient: str = flag(
        "stop", "stop, gumbel or reinforce: how reconstruction teaches the inference network; the last two sample"
    )
    kl_estimator: str = flag(
        "gumbel",
        "gumbel or reinforce, at a sample; stepwise (or exact), over all words at each step of the latent; "
        "or reweighted, from whole-sentence scores of several latents",
    )
    gumbel_temperature: float = flag(1.0, "the temperature of the straight-through relaxation")
    normalize_terms: str = flag("token", "token: each term is a mean over its words; sentence: a sum, as in Eq. 3")
    start_updates: int = flag(0, "so many first updates train on self-reconstruction alone")
    start_from_pairs: bool = flag(False, "those updates train on the pairs alone, and there is no self-reconstruction")
    anneal_updates: int = flag(10000, "its weight alpha then falls from 1 to the floor over so many updates")
    alpha_floor: float = flag(0.0, "the last weight of self-reconstruction")
    substitute: bool = flag(
        False, "self-reconstruction reads a word-for-word twin, from the lexicon or the domains' typical words"
    )
    word_shuffle: float = flag(0.0, "noise in self-reconstruction: a word moves fewer than so many places")
    word_dropout: float = flag(0.0, "noise in self-reconstruction: the chance that a word is left out")
    word_blanking: float = flag(0.0, "noise in self-reconstruction: the chance that a word is blanked")
    latents: int = flag(4, "the latents that --kl-estimator reweighted draws for each sentence")


def _check(cfg: ElboConfig) -> None:
    for name, choices in CHOICES.items():
        if (value := getattr(cfg, name)) not in choices:
            raise UserError(f"--{name.replace('_', '-')} must be one of {', '.join(choices)}, not {value!r}")
    if cfg.objective == "edits" and not cfg.start_from_pairs:
        raise UserError("--objective edits needs a network that can edit already; add --start-from-pairs")
    if cfg.latents < 2:
        raise UserError(f"--latents must be at least 2, not {cfg.latents}")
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
            kl_weight=0.0 if cfg.objective in ("unmt", "edits") else cfg.kl_weight,
            entropy=cfg.objective == "elbo",
            latent=cfg.latent,
            reconstruction_gradient=cfg.reconstruction_gradient,
            kl_estimator=cfg.kl_estimator,
            temperature=cfg.gumbel_temperature,
            per_token=cfg.normalize_terms == "token",
            max_length=task.max_length,
            latents=cfg.latents,
        )
        self.noise = Noise(cfg.word_shuffle, cfg.word_dropout, cfg.word_blanking)
        if cfg.objective == "unmt" and not self.noise:
            self.noise = UNMT_NOISE
        self.corrupt = Corruption(task, cfg.substitute, self.noise)
        if cfg.substitute and len(task.domains) > MOST_DOMAINS:
            raise UserError(f"--substitute takes at most {MOST_DOMAINS} domains; name fewer with --domains")
        if cfg.start_from_pairs and (cfg.substitute or self.noise):
            raise UserError("--start-from-pairs has no self-reconstruction; drop --substitute and the noise")
        if task.priors is None and task.parts is not None:
            if self.objective.kl_weight and cfg.kl_estimator != "reweighted":
                raise UserError("a pretrained prior scores whole sentences; use --kl-estimator reweighted, or --priors")
        elif task.priors is None and self.objective.kl_weight:
            raise UserError("the KL term needs --priors; to train without them use --objective unmt or --kl-weight 0")

    def forward(self, model: Any, sample: dict[str, Any], reduce: bool = True) -> tuple[Tensor, int, dict[str, Any]]:
        tokens, domain, training = hide_rare(sample["net_input"]["src_tokens"]), sample["domain"], model.training
        prior = self.task.priors and self.task.priors.follow(next(model.parameters()))
        if self.task.parts is not None:
            self.task.parts.device = tokens.device
            self.task.parts.learn()
        cfg = self.cfg
        alpha = losses.annealed(self.update, cfg.start_updates, cfg.anneal_updates, cfg.alpha_floor)
        alpha *= training and not cfg.start_from_pairs
        only_pairs = training and cfg.start_from_pairs and self.update < cfg.start_updates
        has_pairs = training and sample.get("target") is not None
        paired = sample["target"][:, 0] != PAD if has_pairs else torch.zeros_like(domain, dtype=torch.bool)
        log: dict[str, Any] = {"nsentences": sample["nsentences"], "ntokens": sample["ntokens"]}

        def compute(network: Transducer) -> losses.Terms:
            terms = losses.Terms(*torch.zeros(len(losses.Terms._fields), device=tokens.device))
            if not (only_pairs or paired.all()):
                x = Sentences.of(tokens[~paired], domain[~paired]) if has_pairs else Sentences.of(tokens, domain)
                terms = self._unpaired(network, prior, x, alpha, log)
            if has_pairs and paired.any():
                y = Sentences.of(hide_rare(sample["target"][paired]), sample["target_domain"][paired])
                loss = losses.supervised_loss(network, Sentences.of(tokens[paired], domain[paired]), y, self.objective)
                terms, log["supervised"] = terms._replace(loss=terms.loss + loss), loss.detach()
            if training and (torch.distributed.is_initialized() or not terms.loss.requires_grad):
                # c10d waits for a gradient of every parameter, also of one that this rank's batch did not use.
                learned = [parameter.view(-1)[0] for parameter in network.parameters() if parameter.requires_grad]
                terms = terms._replace(loss=terms.loss + 0 * torch.stack(learned).float().sum())
            return terms

        if training:  # Workers must log the same keys in the same order, each a tensor for all or for none.
            log.update(alpha=alpha * sample["nsentences"], supervised=tokens.new_zeros(()).float(), pairs=paired.sum())
        terms = model(compute)
        log.update({name: value.detach().clone() for name, value in terms._asdict().items()})
        if not training:
            del log["self_reconstruction"]
        return terms.loss, sample["nsentences"], log

    def _unpaired(
        self, network: Transducer, prior: Prior | None, x: Sentences, alpha: float, log: dict[str, Any]
    ) -> losses.Terms:
        domains, objective = len(self.task.domains), self.objective
        latent_domain = (x.domain + torch.randint_like(x.domain, 1, domains)) % domains
        noisy = self.corrupt(x, latent_domain) if alpha else None
        if network.training and self.update < self.cfg.start_updates:
            return losses.self_reconstruction_loss(network, x, noisy or x, objective)
        if self.cfg.objective == "edits":
            steer = self.task.parts and self.task.parts.steering.away_from_source
            terms = edit_loss(network, x, latent_domain, objective, steer)
        elif objective.kl_estimator == "reweighted" and objective.kl_weight:
            whole = AdaptedPrior(self.task.parts) if prior is None else WholeSentences(prior)
            # A student would learn to write the words that it is pushed towards, wherever it is in doubt.
            timid = prior is None and not self.cfg.start_from_pairs
            steer = self.task.parts.steering.for_sampling if timid else None
            terms = losses.reweighted_loss(network, whole, x, latent_domain, objective, alpha, noisy, steer)
        else:
            terms = losses.training_loss(network, prior, x, latent_domain, objective, alpha, noisy)
        if not network.training and prior is not None:
            log["elbo"] = losses.elbo(network, prior, x, latent_domain, objective.limits(x)).sum()
        return terms

    @staticmethod
    def reduce_metrics(logging_outputs: list[dict[str, Any]]) -> None:
        """Losses are in nats."""
        totals = {key: sum(log.get(key, 0) for log in logging_outputs) for key in logging_outputs[0]}
        for name in (*losses.Terms._fields, "alpha", "elbo", "supervised"):
            count = totals.get({"elbo": "ntokens", "supervised": "pairs"}.get(name, "nsentences"))
            if name in totals and count:
                metrics.log_scalar(name, totals[name] / count, count, round=4)

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True
