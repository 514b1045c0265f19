"""Small named judges of candidate rewrites. They work on words, so none shares a network's vocabulary."""
