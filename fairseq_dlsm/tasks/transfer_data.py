"""The datasets of the task: a split for training, for validation, or for fairseq-generate."""

import itertools
import logging
from typing import Protocol

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.dictionary import OpenDictionary
from fairseq_dlsm.tasks.data.dataset import DomainDataset, PairedDataset, Part
from fairseq_dlsm.tasks.data.folder import DataFolder, evenly
from fairseq_dlsm.tasks.transfer_base import TransferBase

logger = logging.getLogger(__name__)


class HoldsData(Protocol):
    folder: DataFolder
    dictionary: OpenDictionary

    @property
    def domains(self) -> list[str]: ...


def training_dataset(task: TransferBase, split: str, shard: DataFolder) -> DomainDataset:
    """Every domain's sentences and pairs in `shard`, the folder whose turn it is in this epoch."""
    parts = [Part(index, shard.sentences(split, name)) for index, name in enumerate(task.domains)]
    paired = []
    for (a, first), (b, second) in itertools.combinations(enumerate(task.domains), 2):
        if pairs := shard.pairs(split, first, second):
            one, other = map(list, zip(*pairs, strict=True))
            paired += [Part(a, one, other, b), Part(b, other, one, a)]
    text = DomainDataset(parts, shuffle=True)
    if task.cfg.pair_views < 0:
        raise UserError(f"--pair-views must be at least 0, not {task.cfg.pair_views}")
    if not 0 <= task.cfg.pair_share <= 1:
        raise UserError(f"--pair-share must be from 0 to 1, not {task.cfg.pair_share}")
    if not paired or not task.cfg.pair_views:
        return text
    dataset = PairedDataset(parts, paired, task.cfg.pair_views, _planned_rows(task, text), task.cfg.pair_share)
    logger.info("%d pairs, in %.1f%% of the rows of a batch", dataset.paired // 2, 100 * dataset.share)
    return dataset


def _planned_rows(task: TransferBase, text: DomainDataset) -> float | None:
    """About how many sentences the whole run will train on, if its flags say."""
    cfg = task.cfg
    sizes = (cfg.run_batch_size, (cfg.run_max_tokens or 0) / text.sizes.mean())
    per_update = min(filter(None, sizes), default=0) * cfg.run_update_freq[0] * cfg.run_workers
    return min(filter(None, (cfg.run_updates * per_update, cfg.run_epochs * len(text))), default=None)


def validation_dataset(task: TransferBase, split: str) -> DomainDataset:
    """An even sample of each domain, which is transferred to the next one."""
    count = len(task.domains)
    return DomainDataset([_held_out(task, split, d, (d + 1) % count, task.cfg.valid_sentences) for d in range(count)])


def generation_dataset(task: HoldsData, split: str, source: int | None, target: int) -> DomainDataset:
    """All sentences of the `source` domain, with their references in the `target` domain."""
    if source is None:
        raise UserError(f"say which domain to read with --source-domain: {', '.join(task.domains)}")
    return DomainDataset([_held_out(task, split, source, target)])


def _held_out(task: HoldsData, split: str, source: int, target: int, most: int = 1 << 60) -> Part:
    folder, direction = task.folder, f"{task.domains[source]}-{task.domains[target]}"
    sentences = folder.open_sentences(split, task.domains[source], task.dictionary)
    chosen, references = evenly(len(sentences), most), []
    if folder.prefix(split, direction):
        references = folder.open_sentences(split, direction, task.dictionary)
        folder.check_references(folder.prefix(split, direction), len(references), len(sentences))
    if not references:
        return Part(source, [sentences[i] for i in chosen])
    return Part(source, [sentences[i] for i in chosen], [references[i] for i in chosen], target)
