"""The `llm` preset: a frozen language model proposes, the corpus decides what may change, and the model judges.

`knowledge` is what a fit has learned, `contrast` what the counts say of two domains, and `prompts` all that the model
is told. A sentence goes through `proposer`, which calls `pruning` on its `edits`, and then `judge`.
"""
