"""The `model.pt` of an `llm` model. It has no weights, and only leads fairseq's commands to the folder around it."""

from pathlib import Path

from fairseq_dlsm.models.checkpoints import write_checkpoint
from fairseq_dlsm.storage import Format

TASK, ARCH = "llm_transfer", "dlsm_llm"
FILE = "model.pt"
STATE = Format()
"""Its `task_state`."""


def write_stub(folder: Path) -> None:
    """With just the settings that fairseq reads when it loads a checkpoint."""
    settings = {
        "task": {"_name": TASK, "data": None},
        "model": {"_name": ARCH},
        "generation": {"print_alignment": None},
    }
    history = {"optimizer_history": [{"best_loss": None}], "extra_state": {}}
    write_checkpoint({"cfg": settings, "model": {}, "task_state": STATE.stamp({}), **history}, folder / FILE)
