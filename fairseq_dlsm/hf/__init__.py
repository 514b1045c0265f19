"""Pretrained networks from Hugging Face inside the latent sequence model."""
