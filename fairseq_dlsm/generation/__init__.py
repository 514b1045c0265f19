"""Decoding: search, guidance by the priors, and reranking."""
