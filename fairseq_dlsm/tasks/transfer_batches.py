"""Sentences that are too long for a batch or for the network. fairseq would stop at them with an assertion."""

from typing import Any

import numpy as np

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.dictionary import OpenDictionary


def check_lengths(
    dataset: Any, dictionary: OpenDictionary, max_tokens: int | None, positions: int | None, skip: bool, first_line: int
) -> int | None:
    """The most tokens that a sentence may have. A longer one is refused, unless it is to be skipped and others fit.

    `first_line` is the number of the dataset's first sentence, or 0 if its sentences are not in the order of a file.
    """
    limit = min(filter(None, (max_tokens, positions)), default=None)
    too_long = np.flatnonzero(dataset.sizes > (limit or np.inf))
    if len(too_long) == 0 or (skip and (first_line or len(too_long) < len(dataset.sizes))):
        return limit
    index = int(too_long[0])
    text = dictionary.string(dataset.collater([dataset[index]])["net_input"]["src_tokens"][0])
    where = f"line {first_line + index}" if first_line else "a sentence"
    cause, remedy = (
        (f"--max-tokens {limit}", "raise it") if limit == max_tokens else (f"the model's {limit}", "split it")
    )
    skipping = "" if skip else ", or skip such lines with --skip-invalid-size-inputs-valid-test"
    raise UserError(f"{where} ({text[:40]!r}) has {dataset.sizes[index]} tokens, more than {cause}; {remedy}{skipping}")
