"""Notice raw text in a corpus that was given as tokenised."""

import logging
import re

import numpy as np

from fairseq_dlsm.alignment.bitext import Bitext
from fairseq_dlsm.errors import UserError

logger = logging.getLogger(__name__)

_KATAKANA = "\u30a1-\u30fa\u30fc\uff66-\uff9f"
_CJK = f"\u3041-\u3096{_KATAKANA}\u3400-\u9fff\U00020000-\U0003134f"
_SOUTHEAST = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff"
_SEPARATORS = "\u0f0b\u1361\u200b"  # Tibetan's and Ethiopic's, and the space without width
_UNSPACED = re.compile(f"[{_CJK}{_SOUTHEAST}{_SEPARATORS}\\s]")
_PUNCTUATED = re.compile(f"[{_CJK}][，。！？、｡､,.!?]")
_LONG_RUN = re.compile(f"(?![{_KATAKANA}]{{12}})[{_CJK}]{{12}}|[{_SOUTHEAST}]{{30}}")
_LONGEST_WORD = 24
"""A side whose tokens are mostly longer is suspect in any script."""
_ATTACHED = re.compile(r"[^\W\d]{2}[,.!?;،؟।]$")
_MARKS = frozenset(",.!?;،؟।")
_MOST_CLAUSES = 0.05
"""For each pair. Fewer are stray lines, which get a warning."""
_MOST_RATIO = 2.5
"""No tokenised text has so many tokens for each token of its translation."""
_REMEDY = "add --raw to split it into words, or --no-raw if it is"
PYTHON_REMEDY = "give raw=True to split it into words, or raw=False if it is"


def check_tokenised(bitext: Bitext, remedy: str = _REMEDY) -> None:
    """Refuse a side whose tokens are whole clauses, and warn of one whose words carry their punctuation."""
    words = bitext.words
    unspaced = [k for k, w in enumerate(words) if len(w) > _LONGEST_WORD or not w.isascii() and _UNSPACED.search(w)]
    clauses = [k for k in unspaced if _PUNCTUATED.search(words[k]) or _LONG_RUN.search(words[k])]
    attached = [k for k, word in enumerate(words) if word[-1:] in _MARKS and _ATTACHED.search(word)]
    detached = [k for k, word in enumerate(words) if word in _MARKS]
    for side, name in enumerate(("source", "target")):
        counts, others = bitext.counts[side], bitext.counts[1 - side].sum()
        too_few = 2 * counts[unspaced].sum() > counts.sum() and others > _MOST_RATIO * counts.sum()
        if too_few or counts[clauses].sum() > _MOST_CLAUSES * bitext.usable:
            example = _example(bitext, side, clauses if counts[clauses].any() else unspaced)
            raise UserError(f"the {name} is not tokenised: {example}; {remedy}")
        if counts[clauses].any():
            logger.warning("the %s is not all tokenised: %s; --raw splits it", name, _example(bitext, side, clauses))
        elif counts[attached].sum() > counts[detached].sum():
            example = _example(bitext, side, attached)
            logger.warning("the %s does not look tokenised: %s; --raw gives better links", name, example)


def check_sentences(bitext: Bitext) -> None:
    """For a call that may hold just one pair, where lengths say little: refuse tokens that hold a clause's end."""
    clauses = [k for k, word in enumerate(bitext.words) if not word.isascii() and _PUNCTUATED.search(word)]
    for side, name in enumerate(("source", "target")):
        if bitext.counts[side, clauses].sum() > _MOST_CLAUSES * bitext.usable:
            raise UserError(f"the {name} is not tokenised: {_example(bitext, side, clauses)}; {PYTHON_REMEDY}")


def _example(bitext: Bitext, side: int, words: list[int]) -> str:
    for batch in bitext.chunks():
        for place in np.flatnonzero(np.isin(batch.words, words) & (batch.sides == side)):
            line = batch.numbers[(np.searchsorted(batch.starts, place, "right") - 1) // 2] + 1
            return f"line {line} has the token {bitext.words[batch.words[place]][:40]!r}"
    raise AssertionError("the words occur on this side")
