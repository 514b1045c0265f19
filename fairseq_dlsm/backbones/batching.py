"""Batches of like length, so that little time goes to padding."""

from collections.abc import Iterator, Sequence

BATCH_TOKENS = 1000


def by_length(lengths: Sequence[int], most: int = BATCH_TOKENS, spread: float = 1.25) -> Iterator[list[int]]:
    """The row numbers of each batch.

    A batch ends at `most` padded tokens, or, unless it is small, before a row `spread` times as long as its first.
    """
    batch: list[int] = []
    for row in sorted(range(len(lengths)), key=lengths.__getitem__):
        padded = (len(batch) + 1) * lengths[row]
        if batch and (padded > most or (padded > most / 5 and lengths[row] > spread * lengths[batch[0]])):
            yield batch
            batch = []
        batch.append(row)
    if batch:
        yield batch
