"""Choosing, opening and running Hugging Face models, for transfer, evaluation and alignment alike."""
