"""Prose out of Markdown, subtitles and tables, and back, with every other byte as it was. It loads no torch."""

from fairseq_dlsm.documents.edits import word_diff
from fairseq_dlsm.documents.formats import FORMATS, SUFFIXES, prose_of

__all__ = ["FORMATS", "SUFFIXES", "prose_of", "word_diff"]
