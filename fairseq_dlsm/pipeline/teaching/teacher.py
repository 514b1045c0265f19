"""The teacher of a fit: the folder that `--teacher` names, or a model that is fitted for the purpose."""

import dataclasses
import logging
import shutil
from pathlib import Path

from fairseq_dlsm.backbones import sources
from fairseq_dlsm.backbones.allocator import release_memory
from fairseq_dlsm.backbones.chat.bases import Serving
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.pipeline.llm import fit as fitting
from fairseq_dlsm.pipeline.options import FitOptions
from fairseq_dlsm.pipeline.presets import LLM
from fairseq_dlsm.pipeline.workspace import SAMPLES_FILE
from fairseq_dlsm.rewriting import escalating
from fairseq_dlsm.rewriting.description import DESCRIPTION, TEACHER
from fairseq_dlsm.rewriting.rewriter import Rewriter
from fairseq_dlsm.storage import whole_folder
from fairseq_dlsm.text.corpus import Corpus

logger = logging.getLogger(__name__)


def open_teacher(corpus: Corpus, work: Path, options: FitOptions, cpu: bool) -> Rewriter:
    """The one in the `work` folder, which is put there first if need be."""
    folder, named = work / TEACHER, Path(options.teacher)
    fitted = (named / DESCRIPTION).is_file()
    serving = Serving(options.endpoint, options.teacher if options.endpoint and not fitted else None)
    if not (folder / DESCRIPTION).exists():
        with whole_folder(folder, lambda _: None) as partial:
            if fitted:
                escalating.open_teacher(named, corpus.domains, "cpu", serving, network=False)
                shutil.copytree(named, partial, dirs_exist_ok=True)
            else:
                _fit(corpus, partial, work, options, cpu)
        release_memory()
    try:
        return escalating.open_teacher(folder, corpus.domains, "cpu" if cpu else None, serving)
    except sources.Unavailable as error:  # In a fit, --base names the student's network.
        raise UserError(
            f"the teacher: {str(error).partition('; ')[0]}; give --endpoint URL, or fit it again"
        ) from error


def _fit(corpus: Corpus, out: Path, work: Path, options: FitOptions, cpu: bool) -> None:
    reading = {name: value for name, value in options.prepare.items() if name in ("tokenize", "max_tokens")}
    options = dataclasses.replace(options, preset=LLM, teacher="auto", prepare={**reading, "base": options.teacher})
    try:
        fitting.fit(corpus, out, work, options, cpu)
    except UserError as error:
        if not isinstance(error.__cause__, sources.Unavailable):
            raise
        cause = str(error.__cause__).replace("--base", "--teacher")
        raise UserError(f"{cause}. --teacher none needs no teacher, but rewrites worse") from error
    if samples := (work / SAMPLES_FILE).read_text("utf-8"):
        logger.info("\nSome of the teacher's first rewrites, at random:\n\n%s", samples)
