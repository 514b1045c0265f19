"""Ask the language model about single words, where the counts have nothing to say."""

from collections.abc import Sequence

from fairseq_dlsm.backbones.chat import Chat, Preamble
from fairseq_dlsm.rewriting.llm.contrast import Contrast
from fairseq_dlsm.rewriting.llm.edits import Text
from fairseq_dlsm.rewriting.llm.knowledge import StyleWord
from fairseq_dlsm.rewriting.llm.prompts import VERDICTS
from fairseq_dlsm.rewriting.llm.pruning import fixed_words

SURE = 2.0
"""The log-odds from which a word that the target never uses is taken for a style word."""
SHORTEST = 4
_STYLED = Preamble(
    "Say whether a word or phrase, by itself and with no context, has the style that is named. Answer Yes or No.",
    (
        ('Is "gonna" slangy?', "Yes"),
        ('Is "tractor" slangy?', "No"),
        ('Is "opened" enthusiastic?', "No"),
        ('Is "superb" enthusiastic?', "Yes"),
        ('Is "connard" rude?', "Yes"),
        ('Is "after that" rude?', "No"),
        ('Is "perhaps" hedged and tentative?', "Yes"),
        ('Is "окно" hedged and tentative?', "No"),
    ),
)


def unlisted_words(chat: Chat, contrast: Contrast, texts: Sequence[Text]) -> list[list[StyleWord]]:
    """Each sentence's style words that were too rare for the fit to find. Only an open style of words has any."""
    if contrast.closed or contrast.boundary is None or not contrast.has_own_words:
        return [[] for _ in texts]
    unseen = []
    for text in texts:
        known = fixed_words(text, contrast).union(*(span for span, _ in contrast.find(text)))
        keys = (key for at, key in enumerate(text.keys) if at not in known and key.isalpha() and len(key) >= SHORTEST)
        unseen.append([key for key in dict.fromkeys(keys) if not contrast.counts(key)[1]])
    name, description = contrast.knowledge.domains[contrast.domain]
    verdicts = suit(chat, list(dict.fromkeys(key for keys in unseen for key in keys)), description or name)
    return [[StyleWord(contrast.domain, contrast.target, k) for k in keys if verdicts[k] > SURE] for keys in unseen]


def suit(chat: Chat, terms: Sequence[str], style: str) -> dict[str, float]:
    """For each term, the model's log-odds that it has a style."""
    return ask_each(chat, _STYLED, terms, f'Is "{{}}" {style}?', VERDICTS)


def ask_each(chat: Chat, preamble: Preamble, terms: Sequence[str], form: str, words: Sequence[str]) -> dict[str, float]:
    """For each term, the log-odds that the answer is the first of two words."""
    scores = chat.choose(preamble, [form.replace("{}", term, 1) for term in terms], words) if terms else []
    return {term: first - second for term, (first, second) in zip(terms, scores, strict=True)}
