"""The datasets of the task: a split for training, for validation, or for fairseq-generate."""

from typing import TYPE_CHECKING

from fairseq_dlsm.data.dataset import DomainDataset, Part
from fairseq_dlsm.data.folder import DataFolder, evenly
from fairseq_dlsm.errors import UserError

if TYPE_CHECKING:
    from fairseq_dlsm.tasks.transfer import TransferTask


def training_dataset(task: "TransferTask", split: str, shard: DataFolder) -> DomainDataset:
    """Every domain's sentences in `shard`, the folder whose turn it is in this epoch."""
    parts = [Part(index, shard.sentences(split, name)) for index, name in enumerate(task.domains)]
    return DomainDataset(parts, shuffle=True)


def validation_dataset(task: "TransferTask", split: str) -> DomainDataset:
    """An even sample of each domain, which is transferred to the next one."""
    count = len(task.domains)
    return DomainDataset([_held_out(task, split, d, (d + 1) % count, task.cfg.valid_sentences) for d in range(count)])


def generation_dataset(task: "TransferTask", split: str, source: int | None, target: int) -> DomainDataset:
    """All sentences of the `source` domain, with their references in the `target` domain."""
    if source is None:
        raise UserError(f"say which domain to read with --source-domain: {', '.join(task.domains)}")
    return DomainDataset([_held_out(task, split, source, target)])


def _held_out(task: "TransferTask", split: str, source: int, target: int, most: int = 1 << 60) -> Part:
    folder, direction = task.folder, f"{task.domains[source]}-{task.domains[target]}"
    sentences = folder.open_sentences(split, task.domains[source], task.dictionary)
    chosen, references = evenly(len(sentences), most), []
    if folder.prefix(split, direction):
        references = folder.open_sentences(split, direction, task.dictionary)
        if len(references) != len(sentences):
            raise UserError(
                f"{folder.prefix(split, direction)} has {len(references)} references for "
                f"{len(sentences)} sentences; give one for each"
            )
    return Part(source, [sentences[i] for i in chosen], [references[i] for i in chosen] if references else None)
