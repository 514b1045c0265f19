"""Datasets and dictionaries as fairseq sees them."""
