"""`dlsm fit`: choose between a language model and a network to train, fit it, and report."""

import dataclasses
import hashlib
import importlib
import logging
import shlex
from pathlib import Path
from typing import Any

from fairseq_dlsm.backbones.devices import naming_device_faults
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.pipeline.llm import inputs
from fairseq_dlsm.pipeline.options import FitOptions
from fairseq_dlsm.pipeline.presets import LLM
from fairseq_dlsm.pipeline.workspace import SAMPLES_FILE, claim, has_work_inside, read_json, stored_request
from fairseq_dlsm.rewriting.description import DESCRIPTION, MODEL_FORMAT, read_description, work_folder
from fairseq_dlsm.rewriting.llm.loading import add_pairs
from fairseq_dlsm.storage import NO_ROOM
from fairseq_dlsm.text.corpus import Corpus

logger = logging.getLogger(__name__)


def fit(corpus: Corpus, out: Path, options: FitOptions, cpu: bool = False) -> None:
    """Fit a model into `out`, go on with the one that is there, or add pairs to a finished `llm` model."""
    kind = read_description(out)["kind"] if (out / DESCRIPTION).is_file() else None
    if kind == LLM and _are_corrections(corpus, out, options):
        added = add_pairs(out, corpus.pairs)
        logger.info("%s has learned %d new pair%s, of %d", out, added, "s" * (added != 1), len(corpus.pairs))
        return
    if kind == LLM if kind else _wants_language_model(corpus, out, options):
        fitting = importlib.import_module("fairseq_dlsm.pipeline.llm.fit")
    else:
        fitting = importlib.import_module("fairseq_dlsm.pipeline.training")  # It brings fairseq, which takes seconds.
    fitting.check(corpus, out, options)
    request = {"corpus": corpus.fingerprint(), **corpus.pair_fingerprints(), **_settings(options)}
    try:
        late = {"train_flags": "checkpoints/checkpoint_last.pt"}
        with naming_device_faults(), claim(out, request, late, _settings(FitOptions())) as work:
            if not (out / DESCRIPTION).exists():
                fitting.fit(corpus, out, work, options, cpu)
            description = read_json(out / DESCRIPTION, MODEL_FORMAT, ("domains", "warnings"))
    except OSError as error:
        if error.errno in NO_ROOM:
            raise UserError(f"cannot write in {out} ({error.strerror}); make room and run the command again") from error
        raise
    _report(out, work, description, options)


def _are_corrections(corpus: Corpus, out: Path, options: FitOptions) -> bool:
    """Whether the command only brings pairs, and is not the one that fitted the model from them."""
    if not corpus.has_only_pairs or options.describe or options.guides or options.preset not in ("auto", LLM):
        return False
    earlier = stored_request(work_folder(out))
    return (earlier.get("corpus"), earlier.get("pairs")) != (corpus.fingerprint(), corpus.pair_fingerprints()["pairs"])


def _wants_language_model(corpus: Corpus, out: Path, options: FitOptions) -> bool:
    if options.preset != "auto":
        return options.preset == LLM
    if inputs.is_needed(corpus, options):
        return bool(options.guides or options.endpoint) or not options.network_flags
    begun = has_work_inside(out) or (work_folder(out) / "data").exists()
    return not (begun or options.network_flags or options.prepare.get("base")) and inputs.is_best(corpus, options)


def _settings(options: FitOptions) -> dict[str, Any]:
    """What makes two fits the same. A server's address does not, and is never stored."""
    guides = sorted(hashlib.sha256(repr(guide).encode()).hexdigest() for guide in options.guides.items())
    return {**dataclasses.asdict(options), "guides": guides, "endpoint": None}


def _report(out: Path, work: Path, description: dict[str, Any], options: FitOptions) -> None:
    samples = (work / SAMPLES_FILE).read_text("utf-8").splitlines() if (work / SAMPLES_FILE).exists() else []
    logger.info("\n%s", "\n".join([*description.get("verdict", ()), *samples]))
    if description["format"] < MODEL_FORMAT:
        logger.warning("warning: a model this old holds some of your text; run dlsm clean %s before you share it", out)
    elif options.prepare.get("min_count") == 1:
        logger.warning("warning: with --min-count 1, the model lists even the words that your text has only once")
    for warning in description["warnings"]:
        logger.warning("warning: %s", warning)
    command = ["dlsm", "transfer", str(out), "--to", description["domains"][0]]
    served = ["--endpoint", "URL", "--base", str(options.serving.base)] if options.serving.endpoint else []
    logger.info("\nready: %s", shlex.join(command + served))
