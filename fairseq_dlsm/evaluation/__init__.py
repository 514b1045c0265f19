"""Score any system's output. Nothing here imports fairseq, and only the judges import torch."""

from fairseq_dlsm.evaluation.judges import Judges
from fairseq_dlsm.evaluation.results import Evaluation, Row
from fairseq_dlsm.evaluation.scoring import evaluate

__all__ = ["Evaluation", "Judges", "Row", "evaluate"]
