"""Every fix to fairseq, each with its cause."""


def apply() -> None:
    """Mend fairseq in this process."""
