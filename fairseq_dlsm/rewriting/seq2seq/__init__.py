"""Rewriting with a pretrained encoder-decoder from Hugging Face: the `pretrained` preset."""
