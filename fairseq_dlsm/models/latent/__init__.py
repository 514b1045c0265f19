"""The mathematics of the latent sequence model, on tensors alone."""
