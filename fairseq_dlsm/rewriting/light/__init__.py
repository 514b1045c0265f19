"""Rewriting with a network that was trained on the user's corpus alone: search, guidance by the priors, reranking."""
