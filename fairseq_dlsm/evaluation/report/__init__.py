"""One self-contained HTML page about a run."""

from fairseq_dlsm.evaluation.report.history import read_history
from fairseq_dlsm.evaluation.report.page import render_report

__all__ = ["read_history", "render_report"]
