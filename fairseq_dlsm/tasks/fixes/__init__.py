"""Every fix to fairseq, each with its cause. Importing this package loads neither torch nor fairseq.

The fixes know no task of ours by name. Where one needs the task's word, it calls a method that the task may have.
"""

import functools
import importlib

from fairseq_dlsm.tasks.fixes.importing import AwaitFairseq

__all__ = ["AwaitFairseq", "apply"]


@functools.cache
def apply() -> None:
    """Mend fairseq in this process."""
    for subject in ("commands", "checkpoints", "priors", "training", "memory"):
        importlib.import_module(f"{__name__}.{subject}").mend()
