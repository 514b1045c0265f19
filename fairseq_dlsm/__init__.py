"""Text rewriting without parallel data, and word alignment, as a fairseq plugin."""

import sys

__version__ = "0.1.0"

if "fairseq" in sys.modules:
    from fairseq_dlsm import plugin  # noqa: F401
