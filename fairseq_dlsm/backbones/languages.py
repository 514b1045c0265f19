"""Which pretrained models suit a corpus, by its language."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from fairseq_dlsm.errors import UserError

BASES = {"en": "facebook/bart-base", **dict.fromkeys(("de", "fr", "ro"), "google/flan-t5-base")}
"""The languages that each base was trained on."""
OTHER_BASE = "facebook/mbart-large-50"
ENGLISH_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
OTHER_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENGLISH_LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M"
OTHER_LANGUAGE_MODEL = "FacebookAI/xlm-roberta-base"
MOST_UNKNOWN = 0.01
"""The share of pieces that may be unknown. Those can still be copied."""
FEWEST_CHARACTERS = 1.15
"""A tokeniser whose pieces are shorter on average only has single letters or bytes for this script."""


def language_of(lines: Sequence[str]) -> str:
    """The ISO 639-1 code of most of the lines."""
    import py3langid

    chunks = (" ".join(lines[at : at + 20]) for at in range(0, len(lines), 20))
    return str(Counter(py3langid.classify(chunk)[0] for chunk in chunks).most_common(1)[0][0])


def lead_over(languages: Collection[str], text: str) -> float:
    """By how many nats the likeliest language of the text is likelier than the likeliest of `languages`."""
    import py3langid

    ranked = py3langid.rank(text)
    return float(ranked[0][1] - next((score for code, score in ranked if code in languages), ranked[0][1]))


def name_of(language: str) -> str:
    """The English name of a language's code, or "" if it has none."""
    from babel import Locale

    return str(Locale("en").languages.get(language, ""))


def base_for(language: str) -> str:
    return BASES.get(language, OTHER_BASE)


def embedder_for(language: str) -> str:
    return ENGLISH_EMBEDDER if language == "en" else OTHER_EMBEDDER


def language_model_for(language: str) -> str:
    return ENGLISH_LANGUAGE_MODEL if language == "en" else OTHER_LANGUAGE_MODEL


def check_spelling(name: str, tokenizer: Any, lines: Sequence[str]) -> None:
    """Refuse a base whose tokeniser cannot spell the lines. A literal `<unk>` in them is only text, and is copied."""
    special = re.compile("|".join(map(re.escape, ["<unk>", *tokenizer.all_special_tokens])))
    lines = [special.sub("", line) for line in lines]
    ids = [index for row in tokenizer(lines, add_special_tokens=False)["input_ids"] for index in row]
    unknown = ids.count(tokenizer.unk_token_id) / max(1, len(ids))
    if unknown > MOST_UNKNOWN:
        fault = f"{unknown:.0%} of the pieces are unknown to it"
    elif sum(map(len, lines)) < FEWEST_CHARACTERS * len(ids):
        fault = "it has to spell them letter by letter"
    else:
        return
    raise UserError(
        f"the tokeniser of {name} cannot spell the corpus's words: {fault}; "
        f"name a --base for its language, such as {OTHER_BASE}, or use --preset llm"
    )
