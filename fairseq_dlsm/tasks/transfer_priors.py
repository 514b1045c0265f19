"""The priors of the task's domains."""

from typing import TYPE_CHECKING

from fairseq_dlsm.models.priors import Priors

if TYPE_CHECKING:
    from fairseq_dlsm.tasks.transfer import TransferTask


def load_priors(task: "TransferTask") -> Priors | None:
    """The priors that the flags or the checkpoint name, ready to run."""
    return task.stored.load_priors(task.dictionary_name)
