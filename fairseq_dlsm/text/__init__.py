"""Reading, tokenising and restoring text. Nothing here imports torch or fairseq."""
