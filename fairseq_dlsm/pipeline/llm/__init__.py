"""`dlsm fit --preset llm`: count the corpus, find its style words, and infer the examples. Nothing is trained."""
