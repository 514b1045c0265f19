"""Text rewriting without parallel data, and word alignment, as a fairseq plugin.

The public names load on first use, so that the aligner and `dlsm --help` start without torch or fairseq.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.tasks import fixes

if TYPE_CHECKING:
    from fairseq_dlsm.alignment import Aligner
    from fairseq_dlsm.documents.corpus import Corpus
    from fairseq_dlsm.evaluation import evaluate
    from fairseq_dlsm.hub import Model, fit, load
    from fairseq_dlsm.rewriting.result import Result, Rewrite

__version__ = "0.2.0"
__all__ = ["Aligner", "Corpus", "Model", "Result", "Rewrite", "UserError", "evaluate", "fit", "load"]
_HOMES = {"Aligner": "alignment", "Corpus": "documents.corpus", "evaluate": "evaluation"}
_HOMES |= dict.fromkeys(("Result", "Rewrite"), "rewriting.result")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES.get(name, 'hub')}"), name)


if "fairseq" in sys.modules:
    importlib.import_module("fairseq_dlsm.plugin")
else:
    sys.meta_path.insert(0, fixes.AwaitFairseq(lambda: importlib.import_module("fairseq_dlsm.plugin")))
