"""Registered fairseq models."""
