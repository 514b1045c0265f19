"""Pretrained networks from Hugging Face inside the latent sequence model. Only this package imports transformers for transfer."""
