"""A generator for a model of the task, and the directions in which it rewrites a batch."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.dictionary import hide_rare
from fairseq_dlsm.models.latent.sentences import Sentences
from fairseq_dlsm.models.pretrained_network import PretrainedTransducer
from fairseq_dlsm.rewriting.light.assembly import make_generator, make_rewriter
from fairseq_dlsm.rewriting.light.generator import Decoding, Generator
from fairseq_dlsm.rewriting.seq2seq import assembly
from fairseq_dlsm.tasks.generation.checked import CheckedGenerator
from fairseq_dlsm.tasks.transfer_config import check_strength

if TYPE_CHECKING:
    from fairseq_dlsm.tasks.transfer import TransferTask


def build(task: "TransferTask", model: Any, decoding: Decoding) -> Generator:
    """A generator for `model`, with the task's priors and lexicon. Above strength 0 it applies the checks."""
    strength, checks = check_strength(decoding.strength), not task.cfg.no_checks
    pretrained = isinstance(model.network, PretrainedTransducer)
    generator = unchecked(task, model, decoding, guided=bool(strength) and not pretrained)
    if not strength or decoding.sampling or not (checks or pretrained):
        return generator
    if pretrained and task.parts is not None:
        rewriter = assembly.make_rewriter(model.network, task.parts, task.stored)
    else:
        rewriter = make_rewriter(generator, task.stored)
    return CheckedGenerator.around(generator, rewriter, task.cfg.min_confidence, checks)


def unchecked(task: "TransferTask", model: Any, decoding: Decoding, guided: bool) -> Generator:
    """One without the checks. It has the priors only if it is to be `guided`."""
    prior = task.priors.follow(next(model.parameters())) if guided and task.priors else None
    generator = make_generator(model.network, task.dictionary, task.stored, prior, decoding)
    generator.max_length = task.max_length or generator.max_length
    if guided:
        generator.require_prior()
    return generator


@torch.no_grad()
def directions(
    task: "TransferTask", tokens: Tensor, source: int | None, target: int, model: Any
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
