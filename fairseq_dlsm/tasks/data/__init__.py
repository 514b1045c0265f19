"""Datasets and their folders as fairseq sees them."""
