"""One path for every way in: split into sentences, protect, propose, check, score, choose, restore.

`rewriter.py` goes from texts to sentences and back, and `choosing.py` from a sentence to its rewrite. The networks
come in as parts, so nothing here imports torch or fairseq.
"""
