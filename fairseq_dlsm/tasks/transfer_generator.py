"""A generator for a model of the task, and the directions in which it rewrites a batch."""

from typing import Any

import torch
from torch import Tensor

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.latent.sentences import Sentences
from fairseq_dlsm.models.vocabulary import hide_rare
from fairseq_dlsm.rewriting.kinds import KINDS
from fairseq_dlsm.rewriting.light.assembly import make_generator
from fairseq_dlsm.rewriting.light.generator import Decoding, Generator
from fairseq_dlsm.tasks.generation.checked import CheckedGenerator
from fairseq_dlsm.tasks.transfer_base import TransferBase
from fairseq_dlsm.tasks.transfer_config import check_strength


def build(task: TransferBase, model: Any, decoding: Decoding) -> Generator:
    """A generator for `model`, with the task's priors and lexicon. Above strength 0 it applies the checks."""
    strength, checks, kind = check_strength(decoding.strength), not task.cfg.no_checks, KINDS[model.kind]
    guided = bool(strength) and kind.guided_by_priors
    prior = task.priors.follow(next(model.parameters())) if guided and task.priors else None
    generator = make_generator(model.network, task.dictionary, task.stored, prior, decoding)
    generator.max_length = task.max_length or generator.max_length
    if guided:
        generator.require_prior()
    if not strength or decoding.sampling or (guided and not checks):
        return generator
    rewriter = kind.code.around_generator(generator, task.stored, task.parts)
    return CheckedGenerator.around(generator, rewriter, task.cfg.min_confidence, checks, task.tally)


@torch.no_grad()
def directions(
    task: TransferBase, tokens: Tensor, source: int | None, target: int, model: Any
) -> tuple[Tensor, Tensor]:
    """The source and target domain (B,) of a batch. An unnamed source is the likeliest other under the priors."""
    targets = tokens.new_full((len(tokens),), target)
    others = [domain for domain in range(len(task.domains)) if domain != target] if source is None else [source]
    if len(others) == 1:
        return torch.full_like(targets, others[0]), targets
    if task.priors is None and task.parts is not None:
        words = [task.parts.speller.words(row) for row in hide_rare(tokens).tolist()]
        return targets.new_tensor(others)[task.parts.classifier.logits(words)[:, others].argmax(1).to(targets)], targets
    if task.priors is None:
        raise UserError(f"say which domain the text is in (--from, or --source-domain): {', '.join(task.domains)}")
    priors = task.priors.follow(next(model.parameters()))
    readings = [Sentences.of(hide_rare(tokens), torch.full_like(targets, domain)) for domain in others]
    scores = torch.stack([x.unpack(x.pick(priors.predict(x))).sum(1) for x in readings])
    return targets.new_tensor(others)[scores.argmax(0)], targets
