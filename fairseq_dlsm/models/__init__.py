"""The networks, priors and searches, and what a checkpoint stores. `latent/` holds the mathematics."""
