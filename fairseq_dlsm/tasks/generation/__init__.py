"""What fairseq-generate and fairseq-interactive are handed in place of their own generator."""
