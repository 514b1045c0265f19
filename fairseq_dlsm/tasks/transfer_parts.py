"""The pretrained parts of a task whose data was prepared for a Hugging Face base."""

from typing import TYPE_CHECKING

from fairseq_dlsm.backbones import sources
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.seq2seq.parts import Parts
from fairseq_dlsm.rewriting.seq2seq.spelling import Speller
from fairseq_dlsm.rewriting.seq2seq.word_styles import Text
from fairseq_dlsm.tasks.data.folder import evenly

if TYPE_CHECKING:
    from fairseq_dlsm.tasks.transfer import TransferTask

MOST_SENTENCES = 60_000
"""Of each domain, for the counts of words."""


def open_parts(task: "TransferTask") -> Parts | None:
    """The flags name the models in place of those that the data or the checkpoint names."""
    state, cfg = task.stored.pretrained, task.cfg
    named = {sources.BASE: cfg.base, sources.EMBEDDER: cfg.embedder, sources.LANGUAGE_MODEL: cfg.sentence_prior}
    if state is None:
        if any(named.values()):
            raise UserError("--base, --embedder and --sentence-prior are for data from dlsm prepare --base")
        return None
    state.update({role: sources.locate(name) for role, name in named.items() if name})
    speller = Speller.of(task.stored)

    def read_texts() -> list[Text]:
        datasets = (task.folder.sentences("train", domain) for domain in task.domains)
        return [[speller.words(rows[i].tolist()) for i in evenly(len(rows), MOST_SENTENCES)] for rows in datasets]

    return Parts(state, speller, Profile(task.stored.rates), task.folder.path, read_texts)
