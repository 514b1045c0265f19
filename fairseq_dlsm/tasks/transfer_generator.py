"""A generator for a model of the task, and the directions in which it rewrites a batch."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from fairseq_dlsm.data.dictionary import hide_rare
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.generation.generator import Decoding, Generator
from fairseq_dlsm.latent.sentences import Sentences
from fairseq_dlsm.tasks.transfer_config import check_strength

if TYPE_CHECKING:
    from fairseq_dlsm.tasks.transfer import TransferTask


def build(task: "TransferTask", model: Any, decoding: Decoding) -> Generator:
    """A generator for `model`, with the task's priors and lexicon."""
    generator = Generator(model.network, task.dictionary, decoding, copy_table=task.copy_table())
    if check_strength(decoding.strength):
        if task.priors is None:
            raise UserError("--strength above 0 needs priors, and the model has none; give --priors, or use 0")
        generator.prior = task.priors.follow(next(model.parameters()))
        generator.word_rates = task.stored.word_rates
    if (lexicon := task.stored.lexicon) is not None:
        generator.translate = lambda word, old, new: lexicon.translate(word, task.domains[old], task.domains[new])
    generator.max_length = task.max_length or generator.max_length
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
    if task.priors is None:
        raise UserError(f"say which domain the text is in (--from, or --source-domain): {', '.join(task.domains)}")
    priors = task.priors.follow(next(model.parameters()))
    readings = [Sentences.of(hide_rare(tokens), torch.full_like(targets, domain)) for domain in others]
    scores = torch.stack([x.unpack(x.pick(priors.predict(x))).sum(1) for x in readings])
    return targets.new_tensor(others)[scores.argmax(0)], targets
