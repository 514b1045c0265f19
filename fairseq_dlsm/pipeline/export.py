"""Turn the best checkpoint of a fit into a self-contained model folder."""

import dataclasses
import filecmp
import json
import logging
from pathlib import Path
from typing import Any

from fairseq_dlsm.models.checkpoints import read_checkpoint, write_checkpoint
from fairseq_dlsm.models.dictionary import OpenDictionary
from fairseq_dlsm.models.stored_state import StoredState
from fairseq_dlsm.pipeline import verdict
from fairseq_dlsm.pipeline.cleaning import clean_checkpoint, public_name, write_word_lists
from fairseq_dlsm.pipeline.commands import Commands
from fairseq_dlsm.pipeline.running import LOG, read_records
from fairseq_dlsm.pipeline.teaching.grading import learn_confidence
from fairseq_dlsm.pipeline.verdict import LEXICON_STRENGTH
from fairseq_dlsm.pipeline.workspace import SAMPLES_FILE, write_text
from fairseq_dlsm.rewriting import escalating
from fairseq_dlsm.rewriting.description import write_description
from fairseq_dlsm.rewriting.kinds import KINDS, kind_of
from fairseq_dlsm.rewriting.proposing import Source
from fairseq_dlsm.rewriting.rewriter import Rewriter
from fairseq_dlsm.tasks.data.folder import DataFolder, evenly
from fairseq_dlsm.tasks.transfer_config import prior_paths
from fairseq_dlsm.tasks.transfer_state import TransferState
from fairseq_dlsm.text.privacy import PrivateWords

logger = logging.getLogger(__name__)


def export(
    commands: Commands,
    checkpoints: Path,
    out: Path,
    negation: str,
    private: PrivateWords,
    own_dictionary: bool,
    teacher: Rewriter | None = None,
) -> None:
    """Write the model's files into `out`. `model.json` comes last, and marks the model as whole."""
    data, preset, device = commands.work / "data", commands.preset, "cuda" if commands.schedule.gpus else "cpu"
    name = "checkpoint_best.pt" if preset.select else "checkpoint_last.pt"
    checkpoint = read_checkpoint(checkpoints / name)
    trained = TransferState.from_checkpoint(checkpoint["task_state"])
    if "priors" in preset.stages:
        trained.priors = list(prior_paths(commands.prior_pattern, trained.domains))
    trained.priors = list(trained.read_priors(str(data / "dict.txt"))) or None
    checkpoint.pop("last_optimizer_state", None)
    # The checkpoint and its folder hold these themselves from here on.
    checkpoint["cfg"]["task"].update(dict.fromkeys(("priors", "lexicon", "base", "embedder", "sentence_prior")))
    checkpoint["task_state"] = trained.to_checkpoint()
    state = clean_checkpoint(checkpoint, private, own_dictionary)
    write_word_lists(state, data / "dict.txt", out)
    settings = checkpoint["cfg"]["model"]
    kind = kind_of(settings["_name"] if isinstance(settings, dict) else settings._name)
    copied = KINDS[kind].code.export_sources(trained, out)
    rewriter = KINDS[kind].code.open_checkpoint(checkpoint, out, device)
    rewriter = rewriter.with_settings({"negation": negation})

    strengths = (LEXICON_STRENGTH,) if preset.lexicon else preset.strengths
    if (asked := checkpoint["cfg"]["task"]["strength"]) is not None:
        strengths = (asked,)
    held_out = _held_out(DataFolder(str(data)), state, min(preset.trial_sentences, commands.schedule.updates // 2))
    learned = {}
    if teacher:
        logger.info("teacher: judging its student's rewrites of %d held-out sentences", len(held_out))
        learned = {"confidence": learn_confidence(rewriter, teacher, held_out)}
        rewriter = rewriter.with_settings(learned)
    attempts = [verdict.attempt(rewriter, held_out, strength, preset) for strength in strengths]
    best = verdict.best_of(attempts)

    rewriter = dataclasses.replace(rewriter, strength=best.strength, min_confidence=best.min_confidence)
    settings = {name: value for name, value in rewriter.settings().items() if name != "weights"} | learned
    escalation = {escalating.SETTING: escalating.choose_setting(rewriter, held_out)} if teacher else {}
    state.strength, state.settings = best.strength, {k: v for k, v in settings.items() if k != "strength"}
    write_checkpoint({**checkpoint, "task_state": state.to_checkpoint()}, out / "model.pt")
    records = read_records(checkpoints / LOG)
    write_text(out / "training.jsonl", "".join(f"{json.dumps(record)}\n" for record in records))
    write_text(commands.work / SAMPLES_FILE, "".join(f"{line}\n" for line in verdict.samples(best, state.domains)))
    seen = [name for name in state.domains if filecmp.cmp(data / name / "train.bin", data / name / "valid.bin", False)]
    warnings = verdict.warnings(best, state.domains, seen, paired=bool(commands.prepared["pairs"]))
    description = {
        "kind": kind,
        "sources": [{**source, "name": public_name(source["name"])} for source in copied],
        "domains": state.domains,
        "update": checkpoint["optimizer_history"][-1]["num_updates"],
        **rewriter.settings(),
        **escalation,
        "strengths": [attempt.trial()._asdict() for attempt in attempts],
        "verdict": verdict.summary(best, state.domains, seen),
        "warnings": [*warnings, *_stopped_early(records, commands)],
    }
    write_description(out, description)


def _held_out(data: DataFolder, state: StoredState, count: int) -> list[Source]:
    """About `count` validation sentences, each to be rewritten in the next domain."""
    dictionary, domains, found = OpenDictionary(state.symbols), len(state.domains), []
    for domain, name in enumerate(state.domains):
        rows = data.open_sentences("valid", name, dictionary)
        for index in evenly(len(rows), max(10, count // domains)):
            if words := state.codec.join(
                [dictionary[token] for token in rows[index][:-1].tolist()[: state.codec.max_tokens]]
            ):
                found.append(Source(tuple(words), domain, (domain + 1) % domains))
    return found


def _stopped_early(records: list[dict[str, Any]], commands: Commands) -> list[str]:
    done, planned = max((record["update"] for record in records), default=0), commands.schedule.updates
    if commands.schedule.stop_minutes is None or done >= planned:
        return []
    return [f"training stopped early, at update {done} of {planned}; fit again with more --minutes"]
