"""Turn the best checkpoint of a fit into a self-contained model folder."""

import json
import logging
import shutil
from pathlib import Path

from fairseq_dlsm.data.checkpoints import read_checkpoint, write_checkpoint
from fairseq_dlsm.data.folder import DataFolder
from fairseq_dlsm.loading.description import MODEL_FORMAT as MODEL_FORMAT
from fairseq_dlsm.loading.description import write_description
from fairseq_dlsm.loading.transferrer import Transferrer
from fairseq_dlsm.pipeline.calibration import LEXICON_STRENGTH, STRENGTHS, collapse_warnings, try_strengths
from fairseq_dlsm.pipeline.commands import Commands
from fairseq_dlsm.pipeline.running import LOG, read_records
from fairseq_dlsm.pipeline.workspace import write_text
from fairseq_dlsm.tasks.transfer_config import prior_paths
from fairseq_dlsm.tasks.transfer_state import TransferState

logger = logging.getLogger(__name__)


def export(commands: Commands, checkpoints: Path, out: Path) -> None:
    """Write the model's files into `out`. `model.json` comes last, and marks the model as whole."""
    data, preset = commands.work / "data", commands.preset
    checkpoint = read_checkpoint(checkpoints / "checkpoint_best.pt")
    state = TransferState.from_checkpoint(checkpoint["task_state"])
    state.priors = list(prior_paths(commands.prior_pattern, state.domains))
    state.priors = list(state.read_priors(str(data / "dict.txt")))
    checkpoint.pop("last_optimizer_state", None)
    checkpoint["cfg"]["task"].update(priors=None, lexicon=None)  # The checkpoint holds them itself from here on.
    checkpoint["task_state"] = state.to_checkpoint()
    shutil.copyfile(data / "dict.txt", out / "dict.txt")

    strengths: tuple[float, ...] = (LEXICON_STRENGTH,) if preset.lexicon else STRENGTHS
    if checkpoint["cfg"]["task"]["strength"] is not None:
        strengths = (state.strength,)
    model = Transferrer(checkpoint, out, "cuda" if commands.schedule.gpus else "cpu")
    trials = try_strengths(model, DataFolder(str(data)), strengths, min(400, commands.schedule.updates // 8))
    best = max(trials, key=lambda trial: trial.joint)
    logger.info("default strength %g: accuracy %g, self-BLEU %g on held-out text", *best[:3])

    state.strength = best.strength
    write_checkpoint({**checkpoint, "task_state": state.to_checkpoint()}, out / "model.pt")
    write_text(out / "training.jsonl", "".join(f"{json.dumps(r)}\n" for r in read_records(checkpoints / LOG)))
    description = {
        "kind": "light",
        "sources": [],
        "domains": state.domains,
        "update": checkpoint["optimizer_history"][-1]["num_updates"],
        "strength": state.strength,
        "strengths": [trial._asdict() for trial in trials],
        "warnings": collapse_warnings(best),
    }
    write_description(out, description)
