"""What the writer and the readers of a prepared folder agree on. It loads neither torch nor fairseq."""

PREPARED_FORMAT = 1
ALL_DOMAINS = "all.domains"
"""The folder that holds every domain together."""
