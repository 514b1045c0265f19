"""Prose out of Markdown, subtitles and tables, and back, with every other byte as it was. It loads no torch."""

from fairseq_dlsm.documents.edits import word_diff
from fairseq_dlsm.documents.formats import FORMATS, SUFFIXES, prose_of
from fairseq_dlsm.documents.transferring import Counts, read_terms, transfer_document, transfer_file

__all__ = ["FORMATS", "SUFFIXES", "Counts", "prose_of", "read_terms", "transfer_document", "transfer_file", "word_diff"]
