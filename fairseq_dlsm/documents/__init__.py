"""Prose out of documents and tables, and back, with everything else as it was. It loads no torch."""

from fairseq_dlsm.documents.corpus import prose_of
from fairseq_dlsm.documents.edits import word_diff
from fairseq_dlsm.documents.formats import Document, open_document, read_document
from fairseq_dlsm.documents.kinds import FORMATS, SUFFIXES
from fairseq_dlsm.documents.terms import read_glossary, read_terms
from fairseq_dlsm.documents.transferring import Counts, transfer_document, transfer_file

__all__ = [
    "FORMATS",
    "SUFFIXES",
    "Counts",
    "Document",
    "open_document",
    "prose_of",
    "read_document",
    "read_glossary",
    "read_terms",
    "transfer_document",
    "transfer_file",
    "word_diff",
]
