"""sacreBLEU's BLEU, kept as counts for each sentence so that any sample of sentences can be scored."""

from collections.abc import Sequence

import numpy as np
from sacrebleu.metrics import BLEU

from fairseq_dlsm.text.words import count_punctuation, is_unspaced

TOKENIZERS = ("none", "13a", "intl", "zh", "char")
ORDER = 4


def choose_tokenizer(lines: Sequence[str]) -> str:
    """`char` for scripts without spaces, `13a` for raw prose, and `none` for text that is already tokenised."""
    if sum(is_unspaced(character) for line in lines for character in line) > 3 * len(" ".join(lines).split()):
        return "char"
    attached, detached = count_punctuation(lines)
    return "13a" if 2 * attached > detached else "none"


def tokenize(lines: Sequence[str], tokenizer: str) -> list[list[str]]:
    """The words that BLEU sees in each line."""
    split = BLEU(tokenize=tokenizer).tokenizer
    return [split(line).split() for line in lines]


def bleu_counts(lines: Sequence[str], references: Sequence[Sequence[str]], tokenizer: str) -> np.ndarray:
    """(N, 10): the output's length, the closest reference's, then matched and total n-grams by order."""
    metric = BLEU(tokenize=tokenizer, effective_order=True)
    scores = (metric.sentence_score(line, wanted) for line, *wanted in zip(lines, *references, strict=True))
    rows = [[score.sys_len, score.ref_len, *score.counts, *score.totals] for score in scores]
    return np.array(rows, dtype=np.int64).reshape(-1, 2 + 2 * ORDER)


def bleu_of(counts: np.ndarray, order: int = ORDER) -> float:
    """Corpus BLEU from the sum of rows of `bleu_counts`."""
    length, reference_length, *ngrams = map(int, counts)
    matched, total = ngrams[:order], ngrams[ORDER : ORDER + order]
    return BLEU.compute_bleu(matched, total, length, reference_length, "exp", max_ngram_order=order).score
