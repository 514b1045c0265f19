"""What fairseq sees: the tasks, their criteria, datasets and generators, the optimizer, and the fixes to fairseq."""
