"""From a model folder to a `Rewriter`."""
